// When each node of a block is computed, and when it is last used. The block's loops and branches run in
// order, with a straight piece before each, and one after the last. So piece k is phase 2k, and what follows
// it 2k + 1.
#pragma once

#include <span>
#include <vector>

#include "passes/control/flat_graph.h"

namespace plait::passes {

// What a loop or a branch needs.
struct Demands {
  std::vector<ir::NodeId> copied;  // into buffers of its own, by the piece before it
  std::vector<ir::NodeId> read;
};

// A node is computed in the last piece that is in time for its first use.
class Phases {
 public:
  Phases(const FlatGraph& flat, const Block& block, std::span<const Demands> controls);

  // The nodes that a piece computes and that later phases use, in order.
  const std::vector<ir::NodeId>& kept_by(int piece) const { return kept_[piece]; }
  // The nodes, of this block or of one around it, that no later phase uses. None is free.
  const std::vector<ir::NodeId>& last_used_in(int phase) const { return last_used_[phase]; }

 private:
  std::vector<std::vector<ir::NodeId>> kept_;
  std::vector<std::vector<ir::NodeId>> last_used_;
};

}  // namespace plait::passes
