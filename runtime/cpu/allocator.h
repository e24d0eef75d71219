// Host memory, in size classes. Freed blocks are kept for reuse, up to a limit: small ones by the thread that
// freed them, large ones by the process, which saves faulting their pages in again.
#pragma once

#include <cstddef>

namespace plait::runtime {

// Aligned to ir::kBufferAlignment. Throws OutOfMemory.
std::byte* allocate_block(size_t bytes);
// `bytes` is what was asked for.
void free_block(std::byte* block, size_t bytes) noexcept;

// The size of the blocks that serve a request: at most a quarter more, beyond the smallest classes.
size_t block_size(size_t bytes);

// Of the large blocks that wait for reuse.
size_t pooled_bytes();
// Gives the oldest blocks back to the system until the rest fit, and returns the previous limit.
size_t set_pool_limit(size_t bytes);

}  // namespace plait::runtime
