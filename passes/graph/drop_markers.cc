#include "passes/graph/drop_markers.h"

#include <algorithm>
#include <utility>

#include "passes/graph/rewrite.h"

namespace plait::passes {

ir::Graph drop_markers(ir::Graph graph, ir::Op marker) {
  if (std::ranges::count(graph.nodes, marker, &ir::Node::op) == 0) return graph;
  return rewrite(std::move(graph), [marker](ir::Node node, ir::Graph& result) {
    return node.op == marker ? node.operands[0] : result.add(std::move(node));
  });
}

}  // namespace plait::passes
