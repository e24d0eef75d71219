#include "runtime/memory/allocator.h"

#include <malloc.h>

#include <utility>

#include "runtime/errors.h"
#include "runtime/memory/large_blocks.h"
#include "runtime/memory/size_class.h"
#include "runtime/memory/small_blocks.h"

namespace plait::runtime {
namespace {

constexpr size_t kMaxRequest = size_t{1} << 62;

constinit thread_local AllocationFailures* injected_failures = nullptr;

std::byte* try_allocate(SizeClass size) {
  if (injected_failures != nullptr && injected_failures->fails_next()) return nullptr;
  return size.bytes <= small_blocks::kMaxBytes ? small_blocks::take(size) : large_blocks::take(size.bytes);
}

}  // namespace

std::byte* allocate_block(size_t bytes) {
  if (bytes > kMaxRequest) throw OutOfMemory(bytes);
  if (std::byte* block = try_allocate(size_class(bytes))) return block;
  release_pooled_memory();
  if (std::byte* block = try_allocate(size_class(bytes))) return block;
  throw OutOfMemory(bytes);
}

void free_block(std::byte* block, size_t bytes) noexcept {
  const SizeClass size = size_class(bytes);
  if (size.bytes <= small_blocks::kMaxBytes) return small_blocks::give(block, size);
  large_blocks::give(block, size.bytes);
}

size_t block_size(size_t bytes) { return size_class(bytes).bytes; }

size_t pooled_bytes() { return small_blocks::kept_bytes() + large_blocks::kept_bytes(); }

void release_pooled_memory() {
  large_blocks::release();
  small_blocks::release();
  malloc_trim(0);
}

size_t set_pool_limit(size_t bytes) { return large_blocks::set_limit(bytes); }

AllocationFailures::AllocationFailures(int64_t first, int64_t count)
    : first_(first), count_(count), outer_(std::exchange(injected_failures, this)) {}

AllocationFailures::~AllocationFailures() { injected_failures = outer_; }

bool AllocationFailures::fails_next() {
  const int64_t attempt = attempts_++;
  return attempt >= first_ && attempt - first_ < count_;
}

}  // namespace plait::runtime
