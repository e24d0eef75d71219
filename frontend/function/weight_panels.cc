#include "frontend/function/weight_panels.h"

#include <algorithm>

namespace plait::detail {
namespace {

constexpr int kNoAxis = -1;

// What a node's users want of it.
struct Wish {
  int columns = kNoAxis;
  int depth = kNoAxis;  // if dot instructions take it, and then they take elements of this dtype
  ir::DType narrow = ir::DType::f32;
  bool operator==(const Wish&) const = default;
};

// The axis of the view's source that is the given axis of the view, and nothing else.
int source_axis(const ir::IndexMap& map, int axis) {
  const auto mentions = [&](const ir::Expr& index) { return index.variables().contains(axis); };
  const auto found = std::ranges::find(map.source_index, ir::Expr::variable(axis));
  const bool is_plain = map.conditions.empty() && found != map.source_index.end() &&
                        std::ranges::count_if(map.source_index, mentions) == 1;
  return is_plain ? static_cast<int>(found - map.source_index.begin()) : kNoAxis;
}

// The dtype that an operand was widened from. Both kinds of byte count as one.
ir::DType narrow_dtype(const ir::Graph& graph, ir::NodeId id) {
  const auto widens = [&](const ir::Node& node) {
    return node.op == ir::Op::cast && byte_size(graph[node.operands[0]].dtype) < byte_size(node.dtype);
  };
  while (graph[id].op == ir::Op::view || widens(graph[id])) id = graph[id].operands[0];
  return graph[id].dtype == ir::DType::u8 ? ir::DType::i8 : graph[id].dtype;
}

Wish wish_of_dot(const ir::Graph& graph, const ir::Node& operand, const ir::Node& dot) {
  const auto& reduction = dot.as<ir::Reduction>();
  Wish wish{.columns = column_axis(operand, reduction).value_or(kNoAxis)};
  const ir::DType narrow = narrow_dtype(graph, dot.operands[0]);
  const bool has_instruction =
      narrow == ir::DType::bf16 || narrow == ir::DType::i8 || narrow == ir::DType::i16;
  if (has_instruction && narrow == narrow_dtype(graph, dot.operands[1]))
    wish = {wish.columns, reduction.axes.last(), narrow};
  return wish;
}

Wish wish_for(const ir::Graph& graph, const ir::Node& operand, const ir::Node& user, const Wish& of_user) {
  if (const auto* reduction = std::get_if<ir::Reduction>(&user.attributes))
    return reduction->combiner == ir::Combiner::dot ? wish_of_dot(graph, operand, user) : Wish();
  if (user.op == ir::Op::cast) return of_user;
  const auto* map = std::get_if<ir::IndexMap>(&user.attributes);
  if (map == nullptr || of_user.columns == kNoAxis) return {};
  return {source_axis(*map, of_user.columns),
          of_user.depth == kNoAxis ? kNoAxis : source_axis(*map, of_user.depth), of_user.narrow};
}

std::optional<Panels> panels_for(const ir::Node& input, const Wish& wish) {
  std::optional<Panels> panels = wish.columns == kNoAxis ? std::nullopt : panels_of(input, wish.columns);
  const int64_t fields = 4 / byte_size(wish.narrow);
  if (panels && wish.depth != kNoAxis && byte_size(input.dtype) == byte_size(wish.narrow) &&
      own_axes(input).contains(wish.depth) &&
      input.shape[wish.depth].as_constant().value_or(1) % fields == 0) {
    panels->depth_axis = wish.depth;
    panels->fields = fields;
  }
  return panels;
}

}  // namespace

std::vector<std::optional<Panels>> choose_panels(const ir::Graph& graph) {
  std::vector<std::optional<Wish>> wishes(graph.nodes.size());
  for (const ir::Output& output : graph.outputs) wishes[output.node] = Wish();
  std::vector<std::optional<Panels>> panels(graph.input_count);
  for (size_t id = graph.nodes.size(); id-- > 0;) {
    const ir::Node& node = graph.nodes[id];
    const Wish own = wishes[id].value_or(Wish());
    if (node.op == ir::Op::input) panels[node.as<ir::Input>().index] = panels_for(node, own);
    for (const ir::NodeId operand : node.operands) {
      const Wish wish = wish_for(graph, graph[operand], node, own);
      wishes[operand] = wishes[operand].value_or(wish) == wish ? wish : Wish();
    }
  }
  return panels;
}

}  // namespace plait::detail
