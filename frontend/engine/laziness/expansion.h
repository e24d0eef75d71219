// Recognizes expansions: values that are far larger than their inputs. Private to this folder.
#pragma once

#include <algorithm>
#include <cstdint>

#include "frontend/engine/laziness/thresholds.h"
#include "frontend/engine/node.h"

namespace plait::detail::laziness {

inline bool is_expansion(int64_t elements, int64_t input_elements) {
  return elements > kMinExpansionElements && elements / kExpansionRatio > input_elements;
}

// Returns the element count of a materialized node, but no more than its buffer holds, so that a broadcast
// view does not count as a large input.
inline int64_t distinct_elements(const Node& input) {
  if (input.layout == nullptr) return input.numel;
  return std::min(input.numel, static_cast<int64_t>(input.owner().buffer->size()) / input.element_size());
}

}  // namespace plait::detail::laziness
