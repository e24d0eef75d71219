// Blocks that are mapped one by one. A freed one is kept by the process, which saves faulting its pages in
// again. Nothing here takes a lock.
#pragma once

#include <cstddef>

namespace plait::runtime::large_blocks {

// Null if the system has none to give.
std::byte* take(size_t bytes);
void give(std::byte* block, size_t bytes) noexcept;

size_t kept_bytes();
void release();
// Releases the oldest blocks until the rest fit, and returns the previous limit.
size_t set_limit(size_t bytes);

}  // namespace plait::runtime::large_blocks
