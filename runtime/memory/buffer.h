// Memory that holds tensors' elements, shared by reference count.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <utility>

#include "runtime/memory/free_list.h"

namespace plait::runtime {

class BufferRef;
class Faults;

class Buffer : public Pooled<Buffer> {
 public:
  enum class Origin : uint8_t {
    pooled,    // from plait's allocator
    adopted,   // allocated by the caller, and now owned by plait
    borrowed,  // still the caller's, and never written
  };

  // Uninitialised host memory, aligned to ir::kBufferAlignment. Throws OutOfMemory.
  static BufferRef allocate(size_t bytes);
  // `release`, if not empty, is called once the last reference is gone.
  static BufferRef adopt(void* data, size_t bytes, std::function<void()> release);
  static BufferRef borrow(const void* data, size_t bytes, std::function<void()> release);
  // Wraps GPU memory, which the host cannot read. Whatever its origin, only `release` frees it.
  static BufferRef on_gpu(int gpu, Origin origin, const void* data, size_t bytes,
                          std::function<void()> release);

  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer();

  const std::byte* data() const { return data_; }
  std::byte* mutable_data() const;
  size_t size() const { return size_; }
  Origin origin() const { return origin_; }
  std::optional<int> gpu() const { return gpu_ == kOnHost ? std::nullopt : std::optional(gpu_); }

  int64_t use_count() const { return references_.load(std::memory_order_acquire); }
  bool is_shared() const { return use_count() > 1; }
  bool overlaps(const std::byte* begin, size_t bytes) const;

  // Returns the index checks behind its elements that failed or may still fail, which is usually null. Only
  // the code that writes the elements may set them.
  const std::shared_ptr<const Faults>& faults() const { return faults_; }
  void set_faults(std::shared_ptr<const Faults> faults) { faults_ = std::move(faults); }

 private:
  friend class BufferRef;
  static constexpr int kOnHost = -1;

  Buffer(Origin origin, void* data, size_t bytes, std::function<void()> release)
      : origin_(origin), data_(static_cast<std::byte*>(data)), size_(bytes), release_(std::move(release)) {}

  std::atomic<int64_t> references_ = 1;
  Origin origin_;
  int gpu_ = kOnHost;
  std::byte* data_;
  size_t size_;
  std::function<void()> release_;
  std::shared_ptr<const Faults> faults_;
};

class BufferRef {
 public:
  BufferRef() = default;
  BufferRef(const BufferRef& other) : buffer_(other.buffer_) {
    if (buffer_ != nullptr) buffer_->references_.fetch_add(1, std::memory_order_relaxed);
  }
  BufferRef(BufferRef&& other) noexcept : buffer_(std::exchange(other.buffer_, nullptr)) {}
  BufferRef& operator=(BufferRef other) noexcept {
    std::swap(buffer_, other.buffer_);
    return *this;
  }
  ~BufferRef() {
    if (buffer_ == nullptr) return;
    if (!buffer_->is_shared() || buffer_->references_.fetch_sub(1, std::memory_order_acq_rel) == 1) {
      delete buffer_;
    }
  }

  Buffer* operator->() const { return buffer_; }
  Buffer& operator*() const { return *buffer_; }
  bool operator==(const BufferRef&) const = default;

 private:
  friend class Buffer;
  explicit BufferRef(Buffer* buffer) : buffer_(buffer) {}

  Buffer* buffer_ = nullptr;
};

}  // namespace plait::runtime
