// A loop with a small state as one kernel. The state stays in registers, and all the small tensors of an
// iteration are unrolled into single values. Independent problems go across lanes and tasks.
#pragma once

#include <optional>
#include <vector>

#include "ir/algebra/size_oracle.h"
#include "ir/plan/plan.h"
#include "ir/target.h"
#include "passes/control/flat_graph.h"

namespace plait::passes {

struct RecurrenceMemory {
  enum class Kind : uint8_t { node, result, status };

  Kind kind = Kind::node;
  int number = 0;  // of a node outside the loop, or of one of the loop's results

  bool operator==(const RecurrenceMemory&) const = default;
};

struct Recurrence {
  ir::Kernel kernel;
  ir::Launch launch;  // Its buffers are numbers of `memories`.
  std::vector<RecurrenceMemory> memories;
  // For each state: whether it is large, and so is updated in the buffer of its result. That must hold its
  // initial value before the launch.
  std::vector<bool> is_in_memory;
  std::vector<ir::NodeId> nodes;  // that it computes, in order
};

// Nothing, if an iteration is too much work to unroll, or has an op that cannot be.
std::optional<Recurrence> plan_recurrence(const FlatGraph& flat, ir::NodeId loop, const ir::Target& target,
                                          ir::SizeOracle& sizes);

}  // namespace plait::passes
