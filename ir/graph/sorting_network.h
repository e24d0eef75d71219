// Sorting networks: fixed lists of comparisons, which sort any elements with no branch.
#pragma once

#include <bit>
#include <cstdint>
#include <utility>
#include <vector>

namespace plait::ir {

// If only a few places of sorted rows up to this length are read, they are computed by a network of
// elementwise ops. A longer one would fill a kernel.
inline constexpr int64_t kLongestSortingNetwork = 25;

// Batcher's merge exchange. Each pair puts the lesser of two places in the first, and the greater in the
// second.
inline std::vector<std::pair<int, int>> sorting_network(int length) {
  std::vector<std::pair<int, int>> pairs;
  const auto top = static_cast<int>(std::bit_ceil(static_cast<unsigned>(length))) / 2;
  // After each round, the places that lie a multiple of `step` apart are in order.
  for (int step = top; step > 0; step /= 2) {
    const auto compare = [&](int distance, bool from_odd_steps) {
      for (int place = 0; place + distance < length; ++place) {
        if (((place & step) != 0) == from_odd_steps) pairs.emplace_back(place, place + distance);
      }
    };
    compare(step, false);
    for (int reach = top; reach > step; reach /= 2) compare(reach - step, true);
  }
  return pairs;
}

}  // namespace plait::ir
