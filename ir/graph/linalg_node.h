// Facts about a linalg node that take its operands' types. The node has been verified.
#pragma once

#include <vector>

#include "ir/graph/graph.h"

namespace plait::ir {

inline MatrixExtents matrix_extents(const Graph& graph, const Node& node) {
  return matrix_extents(node.as<Linalg>(), graph[node.operands.front()].shape,
                        graph[node.operands.back()].shape);
}

// A result node has these extents in every run, but may write them as other expressions: a size parameter
// can stand for the lesser of two others, or for the 2 of a complex axis.
inline std::vector<LinalgResult> linalg_results(const Graph& graph, const Node& node) {
  return linalg_results(node.as<Linalg>(), matrix_extents(graph, node));
}

}  // namespace plait::ir
