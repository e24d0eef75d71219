// The size classes of host memory: 1, 2, 3 and 4 cache lines, and then four classes between each power of two
// and the next.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>

#include "ir/graph/graph.h"

namespace plait::runtime {

inline constexpr size_t kLine = ir::kBufferAlignment;

struct SizeClass {
  size_t index;
  size_t bytes;
};

constexpr SizeClass size_class(size_t bytes) {
  const size_t last_line = (std::max<size_t>(bytes, 1) - 1) / kLine;
  const size_t shift = std::bit_width(last_line >> 3);
  const size_t step = last_line >> shift;
  return {4 * shift + step, ((step + 1) << shift) * kLine};
}

}  // namespace plait::runtime
