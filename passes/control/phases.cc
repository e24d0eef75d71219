#include "passes/control/phases.h"

#include <algorithm>
#include <utility>

#include <absl/container/btree_map.h>

namespace plait::passes {

Phases::Phases(const FlatGraph& flat, const Block& block, std::span<const Demands> controls)
    : kept_(controls.size() + 1), last_used_(2 * controls.size() + 1) {
  struct Uses {
    int first;
    int last;
  };
  absl::btree_map<ir::NodeId, Uses> unvisited;
  const auto use = [&](const auto& nodes, Uses more) {
    for (const ir::NodeId node : nodes) {
      Uses& uses = unvisited.try_emplace(node, more).first->second;
      uses = {std::min(uses.first, more.first), std::max(uses.last, more.last)};
    }
  };
  int phase = 0;
  for (const Demands& demands : controls) {
    use(demands.copied, {phase, phase});
    use(demands.read, {phase + 1, phase + 1});
    phase += 2;
  }
  use(block.outputs, {phase, phase});
  // Consumers come first.
  while (!unvisited.empty()) {
    const auto [id, uses] = *unvisited.rbegin();
    unvisited.erase(id);
    if (flat.is_free[id]) {
      use(flat[id].operands, uses);
      continue;
    }
    last_used_[uses.last].push_back(id);
    if (flat[id].op == ir::Op::input || !std::ranges::binary_search(block.nodes, id)) continue;
    const int piece = uses.first / 2;
    use(flat[id].operands, {2 * piece, 2 * piece});
    if (uses.last > 2 * piece) kept_[piece].push_back(id);
  }
  for (std::vector<ir::NodeId>& nodes : kept_) std::ranges::reverse(nodes);
}

}  // namespace plait::passes
