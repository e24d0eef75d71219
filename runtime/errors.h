// The runtime's failures. The frontend turns them into the public error types.
#pragma once

#include <cstddef>
#include <new>
#include <stdexcept>

namespace plait::runtime {

class OutOfMemory : public std::bad_alloc {
 public:
  explicit OutOfMemory(size_t bytes) : bytes_(bytes) {}
  size_t bytes() const { return bytes_; }

 private:
  size_t bytes_;
};

class BadSetting : public std::invalid_argument {
 public:
  using invalid_argument::invalid_argument;
};

// The process is exiting, and has begun to destroy the compiler.
class CompilerGone : public std::runtime_error {
 public:
  CompilerGone() : runtime_error("no kernel can be compiled this late in the exit of the process") {}
};

// Compiled code disagrees with the interpreter.
class Mismatch : public std::runtime_error {
 public:
  using runtime_error::runtime_error;
};

}  // namespace plait::runtime
