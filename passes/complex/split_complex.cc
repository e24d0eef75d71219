#include "passes/complex/split_complex.h"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>
#include <vector>

#include "ir/graph/regions.h"
#include "passes/complex/formulas.h"
#include "passes/fusion/products.h"
#include "passes/graph/rewrite.h"

namespace plait::passes {
namespace {

using complex::Parts, complex::Real;
using ir::Expr, ir::Exprs, ir::NodeId, ir::Op;

bool has_complex_nodes(const ir::Graph& graph) {
  bool found = false;
  for (const ir::Node& node : graph.nodes)
    for_each_nested_node(node,
                         [&](const ir::Node& each, auto /*counters*/) { found |= is_complex(each.dtype); });
  return found;
}

Exprs followed_by(Exprs exprs, Expr last) {
  exprs.push_back(std::move(last));
  return exprs;
}

Exprs first_variables(int count) {
  Exprs variables;
  for (int axis = 0; axis < count; ++axis) variables.push_back(Expr::variable(axis));
  return variables;
}

// From strides that count complex numbers to those of their pairs.
Exprs strides_of_pairs(Exprs strides) {
  for (Expr& stride : strides) stride = stride * 2;
  return followed_by(std::move(strides), 1);
}

// What stands for a node of the old graph. A real node has only `whole`.
struct Split {
  std::array<NodeId, 2> parts = {};
  // A complex node's pairs. Those of a computed one are made only when something wants them.
  std::optional<NodeId> whole;
  bool is_in_pairs = false;  // Its parts are views of its pairs.
  bool was_real = false;     // It is a real value that was cast, or a view of one.
};

class Splitter {
 public:
  explicit Splitter(ir::Graph graph)
      : old_{.nodes = std::exchange(graph.nodes, {})}, graph_(std::move(graph)) {}

  ir::Graph run() && {
    for (const ir::Node& node : old_.nodes) {
      const NodeId first = graph_.size();
      splits_.push_back(split(node));
      set_origins(first, node.origin);
    }
    for (ir::Output& output : graph_.outputs) {
      if (is_complex(old_[output.node].dtype) && !output.strides.empty())
        output.strides = strides_of_pairs(std::move(output.strides));
      output.node = whole(output.node);
    }
    return std::move(graph_);
  }

 private:
  void set_origins(NodeId first, ir::Origin origin) {
    for (ir::Node& node : std::span(graph_.nodes).subspan(first)) {
      if (node.origin.id < 0) node.origin = origin;
    }
  }

  NodeId add_view(NodeId source, Exprs shape, Exprs index) {
    return graph_.add(
        {Op::view, graph_[source].dtype, std::move(shape), {source}, ir::IndexMap{std::move(index), {}}});
  }

  NodeId whole(NodeId old) {
    Split& split = splits_[old];
    if (split.whole) return *split.whole;
    const ir::Node& node = old_[old];
    const NodeId first = graph_.size();
    ir::Node pairs{
        Op::concat, part_dtype(node.dtype), followed_by(node.shape, 2), {}, ir::Concatenation{node.rank()}};
    for (const NodeId part : split.parts)
      pairs.operands.push_back(add_view(part, followed_by(node.shape, 1), first_variables(node.rank())));
    split.whole = graph_.add(std::move(pairs));
    set_origins(first, node.origin);
    return *split.whole;
  }

  Real real(NodeId old) { return {graph_, whole(old)}; }
  Parts parts(NodeId old) { return {{graph_, splits_[old].parts[0]}, {graph_, splits_[old].parts[1]}}; }

  // A formula of operands of rank 0 has that rank, whatever the node's is.
  NodeId with_shape_of(const ir::Node& node, Real value) {
    return graph_[value.id()].shape.empty() ? add_broadcast(graph_, value.id(), node.shape) : value.id();
  }
  Split from_parts(const ir::Node& node, Parts z) {
    return {{with_shape_of(node, z.re), with_shape_of(node, z.im)}};
  }

  // The node with whole operands. If it is complex it gets the shape of its pairs, and its attributes are
  // still to be adapted to that.
  ir::Node on_wholes(ir::Node node) {
    for (NodeId& operand : node.operands) operand = whole(operand);
    if (is_complex(node.dtype)) node.shape.push_back(2);
    node.dtype = part_dtype(node.dtype);
    return node;
  }

  Split from_pairs(ir::Node pairs) {
    const Exprs shape(pairs.shape.begin(), pairs.shape.end() - 1);
    Split split{.whole = graph_.add(std::move(pairs)), .is_in_pairs = true};
    for (const int part : {0, 1})
      split.parts[part] =
          add_view(*split.whole, shape, followed_by(first_variables(std::ssize(shape)), part));
    return split;
  }

  // For an op that treats each part by itself.
  Split part_by_part(const ir::Node& node) {
    Split split;
    for (const int part : {0, 1}) {
      ir::Node each = node;
      each.dtype = part_dtype(node.dtype);
      for (NodeId& operand : each.operands)
        operand = is_complex(old_[operand].dtype) ? splits_[operand].parts[part] : whole(operand);
      split.parts[part] = graph_.add(std::move(each));
    }
    return split;
  }

  Split split(const ir::Node& node) {
    if (is_complex(node.dtype)) return split_complex_node(node);
    if (is_elementwise(node.op) && is_complex(old_[node.operands.front()].dtype))
      return {.whole = with_shape_of(node, real_result(node))};
    ir::Node same = on_wholes(node);
    for (ir::Region* region : regions_of(same)) *region = ir::Region(split_complex(**region));
    return {.whole = graph_.add(std::move(same))};
  }

  Real real_result(const ir::Node& node) {
    const Parts z = parts(node.operands.front()), w = parts(node.operands.back());
    if (takes_a_part(node.op)) return node.op == Op::real ? z.re : z.im;
    if (node.op == Op::cast) return z.re.cast(node.dtype) | z.im.cast(node.dtype);
    const Real are_equal = equal(z.re, w.re) & equal(z.im, w.im);
    return node.op == Op::equal ? are_equal : !are_equal;
  }

  Split split_complex_node(const ir::Node& node) {
    if (is_scatter(node.op)) return split_scatter(node);
    switch (node.op) {
      case Op::input:
        return split_input(node);
      case Op::constant:
      case Op::scalar:
        return split_number(node);
      case Op::view:
        return split_view(node);
      case Op::concat:
      case Op::result:
        return from_pairs(on_wholes(node));
      case Op::update:
        return split_update(node);
      case Op::gather:
        return split_gather(node);
      case Op::reduce:
        return node.operands.size() == 1 ? part_by_part(node) : split_dot(node);
      case Op::scan:
      case Op::select:
      case Op::barrier:
      case Op::stop_gradient:
        return part_by_part(node);
      case Op::cast:
        return split_cast(node);
      case Op::make_complex:
        return from_parts(node, {real(node.operands[0]), real(node.operands[1])});
      default:
        const Parts z = parts(node.operands.front()), w = parts(node.operands.back());
        return from_parts(node, node.operands.size() == 1 ? apply(node.op, z) : apply(node.op, z, w));
    }
  }

  Split split_input(const ir::Node& node) {
    ir::Node pairs = on_wholes(node);
    Exprs& strides = std::get<ir::Input>(pairs.attributes).strides;
    strides = strides_of_pairs(std::move(strides));
    return from_pairs(std::move(pairs));
  }

  Split from_real(const ir::Node& node, Real re) {
    Split split = from_parts(node, {re, re.constant(0)});
    split.was_real = true;
    return split;
  }

  Split split_number(ir::Node node) {
    node.dtype = part_dtype(node.dtype);
    if (auto* literal = std::get_if<ir::Literal>(&node.attributes)) literal->dtype = node.dtype;
    return from_real(node, {graph_, graph_.add(node)});
  }

  Split split_cast(const ir::Node& node) {
    const NodeId operand = node.operands.front();
    const ir::DType dtype = part_dtype(node.dtype);
    if (!is_complex(old_[operand].dtype)) return from_real(node, real(operand).cast(dtype));
    return from_parts(node, {parts(operand).re.cast(dtype), parts(operand).im.cast(dtype)});
  }

  Split split_view(const ir::Node& node) {
    // A fill has rank 0, so it cannot be a pair.
    if (node.operands.size() > 1) return part_by_part(node);
    if (const Split source = splits_[node.operands.front()]; !source.is_in_pairs) {
      Split split = part_by_part(node);
      split.was_real = source.was_real;
      return split;
    }
    ir::Node pairs = on_wholes(node);
    std::get<ir::IndexMap>(pairs.attributes).source_index.push_back(Expr::variable(node.rank()));
    return from_pairs(std::move(pairs));
  }

  Split split_update(const ir::Node& node) {
    ir::Node pairs = on_wholes(node);
    std::get<ir::Placement>(pairs.attributes)
        .base_index.push_back(Expr::variable(old_[node.operands[1]].rank()));
    return from_pairs(std::move(pairs));
  }

  Split split_gather(const ir::Node& node) {
    if (!splits_[node.operands.front()].is_in_pairs) return part_by_part(node);
    Split split;
    for (const int part : {0, 1}) {
      ir::Node each = on_wholes(node);
      each.shape = node.shape;
      std::get<ir::Lookup>(each.attributes).index.push_back(part);
      split.parts[part] = graph_.add(std::move(each));
    }
    return split;
  }

  // The axis of the parts comes between the variables of the values' axes and those of the index operands.
  Split split_scatter(const ir::Node& node) {
    ir::Node pairs = on_wholes(node);
    const Exprs domain = graph_[pairs.operands[1]].shape;
    const int rank = old_[node.operands[1]].rank();
    for (NodeId& indices : std::span(pairs.operands).subspan(2)) {
      if (graph_[indices].rank() > 0) indices = add_view(indices, domain, first_variables(rank));
    }
    auto& lookup = std::get<ir::Lookup>(pairs.attributes);
    for (Expr& index : lookup.index) {
      for (int variable = rank + static_cast<int>(lookup.limits.size()); variable-- > rank;)
        index = index.substitute(variable, Expr::variable(variable + 1));
    }
    lookup.index.push_back(Expr::variable(rank));
    return from_pairs(std::move(pairs));
  }

  // Four real products, or two if an operand is real.
  Split split_dot(const ir::Node& node) {
    const Split a = splits_[node.operands[0]], b = splits_[node.operands[1]];
    ir::Reduction reduction = node.as<ir::Reduction>();
    const auto reduce = [&](absl::InlinedVector<NodeId, 4> operands) {
      return Real(graph_, graph_.add({Op::reduce, part_dtype(node.dtype), node.shape, std::move(operands),
                                      reduction}));
    };
    const ir::VariableSet left = axes_used_by(old_, node.operands[0]) - reduction.axes;
    const ir::VariableSet right = axes_used_by(old_, node.operands[1]) - reduction.axes;
    if (left.includes(right) || right.includes(left)) {
      // One operand is a vector. Each product would read the other again, where sums share one pass over it.
      const Parts z = parts(node.operands[0]), w = parts(node.operands[1]);
      const Parts terms = a.was_real   ? Parts{z.re * w.re, z.re * w.im}
                          : b.was_real ? Parts{z.re * w.re, z.im * w.re}
                                       : apply(Op::mul, z, w);
      reduction.combiner = ir::Combiner::sum;
      return from_parts(node, {reduce({terms.re.id()}), reduce({terms.im.id()})});
    }
    const auto dot = [&](int of_a, int of_b) { return reduce({a.parts[of_a], b.parts[of_b]}); };
    if (a.was_real) return from_parts(node, {dot(0, 0), dot(0, 1)});
    if (b.was_real) return from_parts(node, {dot(0, 0), dot(1, 0)});
    return from_parts(node, {dot(0, 0) - dot(1, 1), dot(0, 1) + dot(1, 0)});
  }

  ir::Graph old_;
  ir::Graph graph_;
  std::vector<Split> splits_;  // for each old node
};

}  // namespace

ir::Graph split_complex(ir::Graph graph) {
  return has_complex_nodes(graph) ? Splitter(std::move(graph)).run() : graph;
}

}  // namespace plait::passes
