#include "frontend/function/weight_panels.h"

#include <algorithm>

namespace plait::detail {
namespace {

// The widest register tile of any CPU, and its narrowest.
constexpr int64_t kMaxPanelBytes = 256;
constexpr int64_t kMinPanelBytes = 64;
// A product with no more rows streams its matrix as it lies, and packs nothing.
constexpr int64_t kMaxStreamedRows = 4;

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

// The axes along which a view or an input is no broadcast.
ir::VariableSet own_axes(const ir::Node& node) {
  ir::VariableSet own;
  if (const auto* map = std::get_if<ir::IndexMap>(&node.attributes)) {
    for (const ir::Expr& index : map->source_index) own |= index.variables();
  } else if (const auto* input = std::get_if<ir::Input>(&node.attributes)) {
    for (int axis = 0; axis < node.rank(); ++axis) {
      if (input->strides[axis] != 0) own.insert(axis);
    }
  }
  return own;
}

// Of an operand of a dot: the last axis of the result, if the operand serves many rows.
int column_axis(const ir::Node& operand, const ir::Reduction& reduction) {
  const ir::VariableSet own = own_axes(operand);
  int columns = kNoAxis;
  ir::Expr rows = 1;
  for (int axis = 0; axis < operand.rank(); ++axis) {
    if (reduction.axes.contains(axis) || operand.shape[axis] == 1) continue;
    columns = axis;
    if (!own.contains(axis)) rows = rows * operand.shape[axis];
  }
  return rows.as_constant().value_or(kMaxStreamedRows + 1) > kMaxStreamedRows ? columns : kNoAxis;
}

int axis_wanted_of(const ir::Node& operand, const ir::Node& user, int wanted_of_user) {
  if (const auto* reduction = std::get_if<ir::Reduction>(&user.attributes))
    return reduction->combiner == ir::Combiner::dot ? column_axis(operand, *reduction) : kNoAxis;
  const auto* map = std::get_if<ir::IndexMap>(&user.attributes);
  return map != nullptr && wanted_of_user >= 0 ? source_axis(*map, wanted_of_user) : kNoAxis;
}

std::optional<Panels> panels_of(const ir::Node& input, int axis) {
  const ir::Exprs& strides = input.as<ir::Input>().strides;
  const int64_t extent = input.shape[axis].as_constant().value_or(1);
  // Narrower types are converted as they are packed.
  if (!is_float(input.dtype) || byte_size(input.dtype) < 4 || strides[axis] == 0) return std::nullopt;
  for (int64_t bytes = kMaxPanelBytes; bytes >= kMinPanelBytes; bytes /= 2) {
    const int64_t width = bytes / byte_size(input.dtype);
    if (extent % width != 0) continue;
    return extent == width && strides[axis] == 1 ? std::nullopt : std::optional(Panels{axis, width});
  }
  return std::nullopt;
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
