#include "passes/graph/sink_lookups.h"

#include <algorithm>
#include <optional>

#include "ir/algebra/bounds.h"
#include "ir/graph/lookup.h"
#include "passes/graph/fold_views.h"
#include "passes/graph/rewrite.h"

namespace plait::passes {
namespace {

using ir::Expr, ir::Exprs, ir::Node, ir::NodeId, ir::Op, ir::VariableSet;

// The nodes of a formula that is computed after gathering, each counted as often as it is used. It leaves
// room for unpacking quantized elements whose scales and offsets are packed too, as in GGUF's Q5_K.
constexpr int kMaxFormula = 128;
// A gather of a concat reads every part for each element.
constexpr size_t kMaxParts = 8;

bool has_few_parts(const Node& node) { return node.op == Op::concat && node.operands.size() <= kMaxParts; }

// Whether each element follows from those at the same position of the operands.
bool is_pointwise(const Node& node) { return is_elementwise(node.op) || node.op == Op::check_index; }

// Whether a look-up of that rank may have the index. Its later variables stand for computed positions.
bool can_index(const Expr& index, int rank) {
  if (index.complexity() > kMaxIndexComplexity) return false;
  for (const int variable : index.variables() - VariableSet::below(rank)) {
    if (!is_linear_in(index, variable)) return false;
  }
  return true;
}

class Sinker {
 public:
  Sinker(const Node& lookup, ir::Graph& graph, ir::SizeOracle& sizes)
      : lookup_(lookup),
        graph_(graph),
        sizes_(sizes),
        bounds_(variable_extents(graph, lookup), &sizes),
        computed_(
            VariableSet::below(lookup.rank() + static_cast<int>(lookup.as<ir::Lookup>().limits.size())) -
            VariableSet::below(lookup.rank())) {}

  NodeId search() && {
    Element element = start();
    see_through_views(element);
    return look_up(element);
  }

  NodeId gather() && {
    const Element element = start();
    int budget = kMaxFormula;
    takes_formulas_ = sizes_.approximate(product(lookup_.shape)) <=
                          sizes_.approximate(product(graph_[element.node].shape)) &&
                      is_short(element.node, budget);
    NodeId result = sink(element, kMaxFormula);
    if (has_gathered_) return result;
    // Indices that choose among equal elements are still to be computed, for their checks.
    for (const NodeId index : index_operands(lookup_)) {
      const NodeId either = graph_.add({Op::equal, ir::DType::boolean, graph_[index].shape, {index, index}});
      result = graph_.add({Op::select, lookup_.dtype, lookup_.shape, {either, result, result}});
    }
    return result;
  }

 private:
  struct Element {
    NodeId node;
    Exprs index;
  };

  Element start() const {
    Element element{lookup_.operands[0], lookup_.as<ir::Lookup>().index};
    for (Expr& index : element.index) index = bounds_.simplify(index);
    return element;
  }

  bool is_short(NodeId id, int& budget) const {
    const Node& node = graph_[id];
    if (--budget < 0) return false;
    const auto is_short_too = [&](NodeId operand) { return is_short(operand, budget); };
    if (node.rank() == 0) return true;
    if (expands_a_table(node)) return std::ranges::all_of(index_operands(node), is_short_too);
    const bool is_formula = node.op == Op::view || has_few_parts(node) || is_pointwise(node);
    return !is_formula || std::ranges::all_of(node.operands, is_short_too);
  }

  // As a codebook does. Other gathers are stored, or a chain such as p = p[p] would double its loads each
  // time.
  bool expands_a_table(const Node& node) const {
    return node.op == Op::gather && sizes_.approximate(product(graph_[node.operands[0]].shape)) <
                                        sizes_.approximate(product(node.shape));
  }

  void see_through_views(Element& element) const {
    while (graph_[element.node].op == Op::view && graph_[element.node].operands.size() == 1) {
      const Node& view = graph_[element.node];
      Exprs composed;
      for (const Expr& source : view.as<ir::IndexMap>().source_index) {
        if (!can_index(composed.emplace_back(bounds_.substitute(source, element.index)), lookup_.rank()))
          return;
      }
      element = {view.operands[0], std::move(composed)};
    }
  }

  NodeId look_up(const Element& element) {
    Node node = lookup_;
    node.operands[0] = element.node;
    std::get<ir::Lookup>(node.attributes).index = element.index;
    if (node.op == Op::gather) node.dtype = graph_[element.node].dtype;
    return graph_.add(std::move(node));
  }

  NodeId sink(Element element, int depth_left) {
    see_through_views(element);
    Node node = graph_[element.node];
    const bool is_computed = std::ranges::any_of(
        element.index, [&](const Expr& index) { return index.variables().intersects(computed_); });
    if (node.rank() == 0) return add_broadcast(graph_, element.node, lookup_.shape);
    // Unlike a gather, a view is unsafe at sizes that leave a limit at 0.
    if (!is_computed && has_positive_extents()) {
      return graph_.add(
          {Op::view, node.dtype, lookup_.shape, {element.node}, ir::IndexMap{std::move(element.index), {}}});
    }
    if (has_few_parts(node) && takes_formulas_ && depth_left > 0 && has_positive_extents() &&
        can_choose_part(node, element))
      return sink_parts(node, element, depth_left - 1);
    if (expands_a_table(node) && takes_formulas_ && depth_left > 0) {
      if (const std::optional<NodeId> joined = join_gather(node, element, depth_left - 1)) return *joined;
    }
    const bool is_conversion = info(node.op).typing == ir::Typing::convert;
    if (depth_left == 0 || !(is_conversion || (takes_formulas_ && is_pointwise(node)))) {
      has_gathered_ = true;
      return look_up(element);
    }
    for (NodeId& operand : node.operands) {
      if (graph_[operand].rank() > 0) operand = sink({operand, element.index}, depth_left - 1);
    }
    node.shape = lookup_.shape;
    return graph_.add(std::move(node));
  }

  // One gather that reads the inner one's source. It has the index tensors of both, the inner one's gathered.
  std::optional<NodeId> join_gather(const Node& inner, const Element& element, int depth_left) {
    const ir::Lookup& positions = inner.as<ir::Lookup>();
    Node joined = lookup_;
    joined.dtype = inner.dtype;
    joined.operands[0] = inner.operands[0];
    auto& [indices, limits] = std::get<ir::Lookup>(joined.attributes);
    if (limits.size() + positions.limits.size() > ir::kMaxRank) return std::nullopt;

    Exprs variables = element.index;
    for (const Expr& limit : positions.limits) {
      variables.push_back(Expr::variable(joined.rank() + static_cast<int>(limits.size())));
      limits.push_back(limit);
    }
    const ir::Bounds bounds(variable_extents(graph_, joined), &sizes_);
    indices.clear();
    for (const Expr& index : positions.index) indices.push_back(bounds.substitute(index, variables));
    if (!std::ranges::all_of(indices, [&](const Expr& index) { return can_index(index, joined.rank()); }))
      return std::nullopt;

    for (const NodeId operand : index_operands(inner))
      joined.operands.push_back(graph_[operand].rank() > 0 ? sink({operand, element.index}, depth_left)
                                                           : operand);
    has_gathered_ = true;
    return graph_.add(std::move(joined));
  }

  // Whether the part that holds the element does not depend on the index tensors, and no part is empty.
  bool can_choose_part(const Node& concat, const Element& element) const {
    const int axis = concat.as<ir::Concatenation>().axis;
    return !element.index[axis].variables().intersects(computed_) &&
           std::ranges::all_of(concat.operands, [&](NodeId part) {
             return sizes_.assume_nonnegative(graph_[part].shape[axis] - 1);
           });
  }

  // Reads each part at the nearest position that it has, and selects the part that holds the element.
  NodeId sink_parts(const Node& concat, const Element& element, int depth_left) {
    constexpr ir::DType kBoolean = ir::DType::boolean;
    const int axis = concat.as<ir::Concatenation>().axis;
    const NodeId yes = graph_.add({Op::constant, kBoolean, {}, {}, ir::Literal{kBoolean, 1}});
    const NodeId no = graph_.add({Op::constant, kBoolean, {}, {}, ir::Literal{kBoolean, 0}});
    std::optional<NodeId> result;
    Expr position = element.index[axis];  // counted from the start of the part
    for (const NodeId part : concat.operands) {
      const Expr extent = graph_[part].shape[axis];
      Element inside{part, element.index};
      inside.index[axis] = extent == 1 ? Expr(0) : bounds_.simplify(min(max(position, 0), extent - 1));
      const NodeId value = sink(std::move(inside), depth_left);
      if (result) {
        const NodeId is_reached =
            graph_.add({Op::view, kBoolean, lookup_.shape, {yes, no}, ir::IndexMap{{}, {position}}});
        result = graph_.add({Op::select, concat.dtype, lookup_.shape, {is_reached, value, *result}});
      } else {
        result = value;
      }
      position = position - extent;
    }
    return result.value();
  }

  bool has_positive_extents() const {
    return std::ranges::all_of(variable_extents(graph_, lookup_),
                               [&](const Expr& extent) { return sizes_.assume_nonnegative(extent - 1); });
  }

  const Node& lookup_;
  ir::Graph& graph_;
  ir::SizeOracle& sizes_;
  ir::Bounds bounds_;
  VariableSet computed_;
  bool has_gathered_ = false;
  bool takes_formulas_ = false;
};

}  // namespace

ir::Graph sink_lookups(ir::Graph graph, ir::SizeOracle& sizes) {
  const auto reads_source = [](const Node& node) { return node.op == Op::gather || is_search(node.op); };
  if (std::ranges::none_of(graph.nodes, reads_source)) return graph;
  return rewrite(std::move(graph), [&](Node node, ir::Graph& result) {
    if (!reads_source(node)) return result.add(std::move(node));
    Sinker sinker(node, result, sizes);
    return node.op == Op::gather ? std::move(sinker).gather() : std::move(sinker).search();
  });
}

}  // namespace plait::passes
