#include "frontend/function/weight_panels.h"

#include <algorithm>

namespace plait::detail {
namespace {

// What a node's users want of it: one of its axes as columns, or one of these.
constexpr int kUnused = -2;
constexpr int kNoAxis = -1;

// The axis of the view's source that is the given axis of the view, and nothing else.
int source_axis(const ir::IndexMap& map, int axis) {
  const auto mentions = [&](const ir::Expr& index) { return index.variables().contains(axis); };
  const auto found = std::ranges::find(map.source_index, ir::Expr::variable(axis));
  const bool is_plain = map.conditions.empty() && found != map.source_index.end() &&
                        std::ranges::count_if(map.source_index, mentions) == 1;
  return is_plain ? static_cast<int>(found - map.source_index.begin()) : kNoAxis;
}

int axis_wanted_of(const ir::Node& operand, const ir::Node& user, int wanted_of_user) {
  if (const auto* reduction = std::get_if<ir::Reduction>(&user.attributes))
    return reduction->combiner == ir::Combiner::dot ? column_axis(operand, *reduction).value_or(kNoAxis)
                                                    : kNoAxis;
  const auto* map = std::get_if<ir::IndexMap>(&user.attributes);
  return map != nullptr && wanted_of_user >= 0 ? source_axis(*map, wanted_of_user) : kNoAxis;
}

}  // namespace

std::vector<std::optional<Panels>> choose_panels(const ir::Graph& graph) {
  std::vector<int> wanted(graph.nodes.size(), kUnused);
  for (const ir::Output& output : graph.outputs) wanted[output.node] = kNoAxis;
  std::vector<std::optional<Panels>> panels(graph.input_count);
  for (size_t id = graph.nodes.size(); id-- > 0;) {
    const ir::Node& node = graph.nodes[id];
    if (node.op == ir::Op::input && wanted[id] >= 0)
      panels[node.as<ir::Input>().index] = panels_of(node, wanted[id]);
    for (const ir::NodeId operand : node.operands) {
      const int axis = axis_wanted_of(graph[operand], node, wanted[id]);
      wanted[operand] = wanted[operand] == kUnused || wanted[operand] == axis ? axis : kNoAxis;
    }
  }
  return panels;
}

}  // namespace plait::detail
