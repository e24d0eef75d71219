// The optimized graph as it is drawn: a box for each node in each launch that computes it.
#pragma once

#include <string>
#include <vector>

#include "runtime/inspect/account.h"

namespace plait::runtime {

struct Box {
  int launch = 0;
  ir::NodeId node = 0;
  std::string label;   // the op, with any operands that are plain numbers, which get no boxes
  std::string detail;  // a view's index, or a reduction's axes
  const ir::SourceLine* line = nullptr;
  bool is_stored = false;
  std::vector<int> sources;  // earlier boxes: of its own launch, or stored by an earlier one
};

// In the order of the launches.
std::vector<Box> draw(const Subject& subject, const Account& account);

}  // namespace plait::runtime
