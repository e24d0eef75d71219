// Small blocks, which come from malloc. A freed block goes to a cache of the thread that freed it.
#pragma once

#include <cstddef>

#include "runtime/memory/size_class.h"

namespace plait::runtime::small_blocks {

inline constexpr size_t kMaxBytes = size_t{128} << 10;

// Returns null if the system is out of memory.
std::byte* take(SizeClass size);
void give(std::byte* block, SizeClass size) noexcept;

// These cover the caches of all threads, except any that is in use at that instant.
size_t kept_bytes();
void release();

}  // namespace plait::runtime::small_blocks
