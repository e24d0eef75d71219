#include "runtime/memory/buffer.h"

#include "ir/check.h"
#include "runtime/counters.h"
#include "runtime/memory/allocator.h"

namespace plait::runtime {

BufferRef Buffer::allocate(size_t bytes) {
  BufferRef buffer(new Buffer(Origin::pooled, nullptr, bytes, {}));
  buffer->data_ = allocate_block(bytes);
  counters.bytes_allocated.add(static_cast<int64_t>(bytes));
  return buffer;
}

BufferRef Buffer::adopt(void* data, size_t bytes, std::function<void()> release) {
  return BufferRef(new Buffer(Origin::adopted, data, bytes, std::move(release)));
}

BufferRef Buffer::borrow(const void* data, size_t bytes, std::function<void()> release) {
  return BufferRef(new Buffer(Origin::borrowed, const_cast<void*>(data), bytes, std::move(release)));
}

BufferRef Buffer::on_gpu(int gpu, Origin origin, const void* data, size_t bytes,
                         std::function<void()> release) {
  BufferRef buffer(new Buffer(origin, const_cast<void*>(data), bytes, std::move(release)));
  buffer->gpu_ = gpu;
  return buffer;
}

Buffer::~Buffer() {
  if (origin_ == Origin::pooled && gpu_ == kOnHost && data_ != nullptr) free_block(data_, size_);
  if (release_) release_();
}

std::byte* Buffer::mutable_data() const {
  ir::check(origin_ != Origin::borrowed, "borrowed memory is never written");
  return data_;
}

bool Buffer::overlaps(const std::byte* begin, size_t bytes) const {
  return std::less()(begin, data() + size_) && std::less()(data(), begin + bytes);
}

}  // namespace plait::runtime
