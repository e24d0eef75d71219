// Blocks from malloc. A freed one is kept by the thread that freed it.
#pragma once

#include <cstddef>

#include "runtime/memory/size_class.h"

namespace plait::runtime::small_blocks {

inline constexpr size_t kMaxBytes = size_t{128} << 10;

// Null if the system has none to give.
std::byte* take(SizeClass size);
void give(std::byte* block, SizeClass size) noexcept;

// These reach every thread, but for one that is taking or giving a block at that instant.
size_t kept_bytes();
void release();

}  // namespace plait::runtime::small_blocks
