#include "frontend/function/footprint.h"

#include <algorithm>
#include <cstdlib>
#include <tuple>

#include "frontend/engine/strides.h"

namespace plait::detail {
namespace {

uintptr_t number_of(const std::byte* address) { return reinterpret_cast<uintptr_t>(address); }

bool holds(const Node& node, uintptr_t begin, uintptr_t end) {
  const runtime::Buffer& buffer = *node.owner().buffer;
  return number_of(buffer.data()) <= begin && end <= number_of(buffer.data()) + buffer.size();
}

// Adds a region that begins no lower, if the two overlap and their elements line up. Two buffers overlap if
// they borrow the same memory.
bool absorb(Region& region, const Region& next) {
  const uintptr_t begin = number_of(region.begin);
  const uintptr_t offset = number_of(next.begin) - begin;
  if (next.holder->dtype != region.holder->dtype || offset >= static_cast<uintptr_t>(region.bytes) ||
      offset % region.holder->element_size() != 0)
    return false;
  const int64_t bytes = std::max(region.bytes, static_cast<int64_t>(offset) + next.bytes);
  if (!holds(*region.holder, begin, begin + bytes)) {
    if (!holds(*next.holder, begin, begin + bytes)) return false;
    region.holder = next.holder;
  }
  region.members.push_back(next.members.front());
  region.bytes = bytes;
  region.used = std::min(region.used + next.used, bytes);
  return true;
}

}  // namespace

Footprint footprint_of(const Node& node) {
  Footprint footprint{.span = node.element_size(), .used = node.element_size()};
  const Strides strides = strides_of(node);
  for (int axis = 0; axis < node.rank(); ++axis) {
    const int64_t distance = (node.shape[axis] - 1) * strides[axis] * node.element_size();
    footprint.below += std::max<int64_t>(-distance, 0);
    footprint.span += std::abs(distance);
    if (distance != 0) footprint.used *= node.shape[axis];
  }
  footprint.used = std::min(footprint.used, footprint.span);  // windows may overlap
  return footprint;
}

std::vector<Region> regions_of(std::span<const Node* const> nodes) {
  std::vector<Region> singles;
  for (size_t position = 0; position < nodes.size(); ++position) {
    if (nodes[position] == nullptr) continue;
    const auto [below, span, used] = footprint_of(*nodes[position]);
    singles.push_back({{position}, nodes[position], nodes[position]->address() - below, span, used});
  }
  std::ranges::sort(singles, {}, [](const Region& each) {
    return std::tuple(each.holder->dtype, number_of(each.begin), each.members.front());
  });
  std::vector<Region> regions;
  for (Region& single : singles) {
    if (regions.empty() || !absorb(regions.back(), single)) regions.push_back(std::move(single));
  }
  return regions;
}

}  // namespace plait::detail
