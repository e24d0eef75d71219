// Facts about the nodes that take positions from tensors.
#pragma once

#include <cstddef>
#include <span>

#include "ir/graph/graph.h"

namespace plait::ir {

inline constexpr int kStatusWordBytes = 8;

// How many the graph's checks of indices write.
int status_words(const Graph& graph);
// The word that the node itself may mark: that of a check of indices, or of matrices.
std::optional<int> status_word(const Node& node);

// The rest are for a node that has a Lookup.

// The shape that its first variables run over.
const Exprs& domain_of(const Graph& graph, const Node& node);
// That, and then the limits: an extent for each of its variables.
Exprs variable_extents(const Graph& graph, const Node& node);
// One for each limit. A search has none.
std::span<const NodeId> index_operands(const Node& node);
// The axes of the domain that occur in the index. Values of a scatter that differ along one never meet.
VariableSet independent_axes(const Graph& graph, const Node& node);

// Whether it is the variable times a factor that has no variable in it, plus something free of the variable.
bool is_linear_in(const Expr& index, int variable);

}  // namespace plait::ir
