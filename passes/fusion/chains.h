// Recognises the chains of ir/graph/chain.h.
#pragma once

#include <optional>
#include <vector>

#include <absl/container/inlined_vector.h>

#include "ir/algebra/size_oracle.h"
#include "ir/graph/graph.h"

namespace plait::passes {

// For each node, those that have it as an operand.
using Consumers = std::vector<absl::InlinedVector<ir::NodeId, 2>>;

// The table of scores that a dot or a logsumexp takes in, if that reduction's kernel should compute it.
// Nothing else then needs the table, the dots behind it, or any value between them.
std::optional<ir::NodeId> find_chained_scores(const ir::Graph& graph, const Consumers& consumers,
                                              ir::NodeId reduction, ir::SizeOracle& sizes);

}  // namespace plait::passes
