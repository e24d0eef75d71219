// The runtime's failures. The frontend turns them into the public error types.
#pragma once

#include <cstddef>
#include <cstdint>
#include <new>
#include <stdexcept>

namespace plait::runtime {

class OutOfMemory : public std::bad_alloc {
 public:
  enum class Place : uint8_t { host, device };

  explicit OutOfMemory(size_t bytes, Place place = Place::host) : bytes_(bytes), place_(place) {}
  size_t bytes() const { return bytes_; }
  Place place() const { return place_; }

 private:
  size_t bytes_;
  Place place_;
};

// A GPU is not available, or a call to its driver failed.
class DeviceFailure : public std::runtime_error {
 public:
  using runtime_error::runtime_error;
};

inline constexpr const char* kNoCudaAfterFork =
    "CUDA does not work in a child that was forked after its first use";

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
