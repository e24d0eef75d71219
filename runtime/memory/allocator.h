// Host memory, in size classes. Freed blocks are kept for reuse, up to a limit: small ones by the thread that
// freed them, large ones by the process, which saves faulting their pages in again.
#pragma once

#include <cstddef>
#include <cstdint>

namespace plait::runtime {

// Aligned to ir::kBufferAlignment. Throws OutOfMemory, if releasing the pooled memory does not help.
std::byte* allocate_block(size_t bytes);
// `bytes` is what was asked for.
void free_block(std::byte* block, size_t bytes) noexcept;

// The size of the blocks that serve a request: at most a quarter more, beyond the smallest classes.
size_t block_size(size_t bytes);

// Of the blocks that wait for reuse, on all threads.
size_t pooled_bytes();
void release_pooled_memory();
// For the large blocks. Gives the oldest back to the system until the rest fit, and returns the old limit.
size_t set_pool_limit(size_t bytes);

// For tests. Until the end of the scope, this thread's attempts to get a block are numbered from 0, and
// `count` of them fail, from `first` on. An allocation makes two attempts before it throws.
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
