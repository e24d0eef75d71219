// A chain is a reduction that takes in a table of scores, which elementwise ops compute from shallow dots:
// f(a bᵀ) c, for one. If the table is far larger than the operands, one kernel computes the whole chain, and
// the table is never stored. An op that counts on this, as attention's gradient does, reads the limits here.
#pragma once

#include <cstdint>

namespace plait::ir {

// Of the depth of the dots, and of the width of the result.
inline constexpr int64_t kMaxChainWidth = 512;
// Each side of the table is at least this long, and at least so many times that depth and that width.
inline constexpr int64_t kMinChainSide = 512;
inline constexpr int64_t kMinChainExpansion = 8;

}  // namespace plait::ir
