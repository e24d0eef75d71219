// The memory under a tensor.
#pragma once

#include <cstddef>
#include <functional>

#include <plait/dtype.h>
#include <plait/error.h>

namespace plait::detail {
struct Buffer;
struct TensorAccess;
}  // namespace plait::detail

#pragma GCC visibility push(default)
namespace plait {

// A shared handle to bytes that do not change while it lives.
class Storage {
 public:
  // Wraps the caller's memory, which plait never copies or writes. It must not change until `release` runs.
  static Storage borrow(const void* data, size_t nbytes, std::function<void()> release = {},
                        Device device = cpu, Caller = Caller::current());

  Storage(const Storage& other);
  Storage(Storage&& other) noexcept;
  Storage& operator=(Storage other) noexcept;
  ~Storage();

  size_t nbytes() const;
  Device device() const;
  // Of the first byte, on that device. On a GPU, the bytes are ready for work queued on
  // cuda_stream(device()).
  const void* data() const;

 private:
  friend struct detail::TensorAccess;
  Storage() = default;

  detail::Buffer* buffer_ = nullptr;
};

}  // namespace plait
#pragma GCC visibility pop
