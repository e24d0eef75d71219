// Sorts of short rows, which the ops that read a few of their places can compute themselves, by a network.
#pragma once

#include "frontend/engine/node.h"
#include "ir/graph/sorting_network.h"

namespace plait::detail::laziness {

inline bool is_short_sort(const Node& node) {
  if (node.form != Form::sort) return false;
  const auto& sorting = std::get<ir::Sorting>(node.attributes);
  const Extent length = node.shape.extent(sorting.axis);
  return sorting.gives_elements && length.is_number() && length.value() <= ir::kLongestSortingNetwork;
}

}  // namespace plait::detail::laziness
