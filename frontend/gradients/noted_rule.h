// A traced node keeps the rule that a composite op noted for it, since a gradient may be taken of it later:
// after a map, a loop or a Function has recorded it again.
#pragma once

#include <vector>

#include "frontend/engine/node.h"
#include "frontend/gradients/tape.h"
#include "ir/algebra/counters.h"

namespace plait::detail {

// Its `outputs` are empty, since they own it. An input need not be among the nodes that they are computed
// from.
struct NotedRule : TapeEntry {
  // If with_rule made the outputs, each is a copy of one of these. Otherwise there are none, and one output.
  Tensors values;
  std::vector<ir::Counter> counters;  // of the loops that were being recorded
};

// Null if the node has none.
inline const NotedRule* noted_rule(const Node& node) {
  return node.is_traced && node.extras != nullptr ? node.extras->rule.get() : nullptr;
}

}  // namespace plait::detail
