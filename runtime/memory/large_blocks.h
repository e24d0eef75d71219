// Large blocks, each from its own mmap. Freed blocks go to a lock-free pool for the whole process, which
// saves faulting their pages in again.
#pragma once

#include <cstddef>

namespace plait::runtime::large_blocks {

// Returns null if the system is out of memory.
std::byte* take(size_t bytes);
void give(std::byte* block, size_t bytes) noexcept;

size_t kept_bytes();
void release();
// Releases the oldest blocks until the rest fit, and returns the previous limit.
size_t set_limit(size_t bytes);

}  // namespace plait::runtime::large_blocks
