// Host memory, in size classes. Freed blocks are kept for reuse, up to a limit: small ones by the thread that
// freed them, large ones by the process, which saves faulting their pages in again.
#pragma once

#include <cstddef>
#include <cstdint>

namespace plait::runtime {

// Returns a block aligned to ir::kBufferAlignment. Throws OutOfMemory if allocation still fails after the
// pooled memory has been released.
std::byte* allocate_block(size_t bytes);
// `bytes` must be the size that was passed to allocate_block.
void free_block(std::byte* block, size_t bytes) noexcept;

// Returns the size of the block that serves a request. Except in the smallest classes, it is at most 25%
// larger.
size_t block_size(size_t bytes);

// Returns the total size of the freed blocks that are kept for reuse, on all threads.
size_t pooled_bytes();
void release_pooled_memory();
// Sets the limit on pooled large blocks, releases the oldest until the rest fit, and returns the previous
// limit.
size_t set_pool_limit(size_t bytes);

// Injects failures, for tests. While this exists, the thread's attempts to get a block are numbered from 0,
// and `count` of them fail, starting at `first`. An allocation makes two attempts before it throws.
class AllocationFailures {
 public:
  AllocationFailures(int64_t first, int64_t count);
  AllocationFailures(const AllocationFailures&) = delete;
  AllocationFailures& operator=(const AllocationFailures&) = delete;
  ~AllocationFailures();

  int64_t attempts() const { return attempts_; }
  bool fails_next();

 private:
  int64_t first_;
  int64_t count_;
  int64_t attempts_ = 0;
  AllocationFailures* outer_;
};

}  // namespace plait::runtime
