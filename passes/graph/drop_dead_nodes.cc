#include "passes/graph/drop_dead_nodes.h"

#include "passes/graph/rewrite.h"

namespace plait::passes {

ir::Graph drop_dead_nodes(ir::Graph graph) {
  std::vector<bool> live(graph.nodes.size());
  for (const ir::Output& output : graph.outputs) live[output.node] = true;
  for (ir::NodeId id = graph.size() - 1; id >= 0; --id) {
    if (graph[id].op == ir::Op::measure) live[id] = true;  // Its size is used without an edge.
    if (!live[id]) continue;
    for (const ir::NodeId operand : graph[id].operands) live[operand] = true;
  }
  constexpr ir::NodeId kDropped = -1;
  ir::NodeId id = 0;
  return rewrite(std::move(graph), [&](ir::Node node, ir::Graph& result) {
    return live[id++] ? result.add(std::move(node)) : kDropped;
  });
}

}  // namespace plait::passes
