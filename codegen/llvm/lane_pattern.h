// A load whose lanes lie near one another in a fixed pattern, as when two lanes share a byte of packed
// weights, is a few loads of adjacent elements and a shuffle.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "ir/algebra/expr.h"

namespace plait::codegen {

// The windows have no element below the lowest active lane's, or above the highest's.
struct LanePattern {
  static constexpr int kInactive = -1;

  int width = 1;                // of each window, in elements
  std::vector<int64_t> starts;  // of the windows, from the element of lane 0
  std::vector<int> places;      // of each lane, in the windows laid end to end
};

// Nothing, unless the distances between the lanes and the truth of the conditions are known now, and few
// windows of at most `max_width` elements cover the lanes.
std::optional<LanePattern> find_lane_pattern(const ir::Expr& index, const ir::Conditions& conditions,
                                             int lanes, int max_width);

}  // namespace plait::codegen
