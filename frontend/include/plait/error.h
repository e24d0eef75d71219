// What plait throws. A message gives the caller's file and line, the op, and what is wrong.
#pragma once

#include <memory>
#include <stdexcept>
#include <vector>

#include <plait/caller.h>

#pragma GCC visibility push(default)
namespace plait {

class Function;
class Tensor;

class Error : public std::runtime_error {
 public:
  using runtime_error::runtime_error;

  // If a call of a Function threw it: the arguments, even those that were moved in. They are unchanged,
  // unless a device failed.
  std::vector<Tensor> arguments() const;

 private:
  friend class Function;
  std::shared_ptr<const std::vector<Tensor>> arguments_;
};

// Shapes that do not agree, an axis that does not exist, or a size past the limits.
class ShapeError : public Error {
 public:
  using Error::Error;
};

// A dtype that the op does not take, or a number that does not fit one.
class DTypeError : public Error {
 public:
  using Error::Error;
};

// A position outside its axis, or a malformed list of indices.
class IndexError : public Error {
 public:
  using Error::Error;
};

// A matrix that a function of linalg cannot take: it is singular, or is not positive definite.
class LinAlgError : public Error {
 public:
  using Error::Error;
};

// A device that is not available, or operands on different devices.
class DeviceError : public Error {
 public:
  using Error::Error;
};

// A file that cannot be read or written, or whose contents are not valid.
class FileError : public Error {
 public:
  using Error::Error;
};

// An allocation failed. Existing tensors keep their values.
class MemoryError : public Error {
 public:
  using Error::Error;
};

}  // namespace plait
#pragma GCC visibility pop
