#include "passes/graph/split_scatters.h"

#include <algorithm>
#include <bit>
#include <optional>

#include "ir/graph/lookup.h"
#include "passes/cost/chunking.h"
#include "passes/graph/rewrite.h"

namespace plait::passes {
namespace {

using ir::Expr, ir::Exprs, ir::Node, ir::NodeId, ir::Op;

constexpr double kMinChunkLength = 64;
// Clearing a table and adding it up must cost little beside filling it.
constexpr double kMinValuesPerElement = 4;

struct Chunks {
  int axis;  // of the values
  int64_t count;
};

std::optional<Chunks> choose_chunks(const ir::Graph& graph, const Node& scatter, ir::SizeOracle& sizes) {
  const Exprs& domain = domain_of(graph, scatter);
  const ir::VariableSet independent = independent_axes(graph, scatter);
  if (std::max(std::ssize(domain), std::ssize(scatter.shape)) >= ir::kMaxRank) return std::nullopt;
  double values = 1;
  double apart = 1;
  double longest = 1;
  int axis = 0;
  for (int each = 0; each < std::ssize(domain); ++each) {
    const double extent = sizes.estimate(domain[each]);
    values *= extent;
    if (independent.contains(each)) {
      apart *= extent;
    } else if (extent > longest) {
      std::tie(longest, axis) = std::pair(extent, each);
    }
  }
  if (values <= kSerialScatter) return std::nullopt;
  const Expr elements = product(scatter.shape);
  const double most = std::min({kScatterWriters / apart, longest / kMinChunkLength,
                                values / (kMinValuesPerElement * sizes.estimate(elements))});
  // Whatever sizes the plan comes to serve, the tables are no larger than the values.
  for (auto count = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(most))); count > 1;
       count /= 2) {
    if (sizes.assume_nonnegative(floor_div(product(domain), count) - elements)) return Chunks{axis, count};
  }
  return std::nullopt;
}

// The value that changes no element.
ir::Literal identity_of(const Node& scatter) {
  if (scatter.op == Op::scatter_max) return ir::Literal::lowest(scatter.dtype);
  if (scatter.op == Op::scatter_min) return ir::Literal::highest(scatter.dtype);
  return ir::Literal::from_int(0, scatter.dtype);
}

ir::Combiner reduction_of(Op scatter) {
  if (scatter == Op::scatter_add) return ir::Combiner::sum;
  return scatter == Op::scatter_max ? ir::Combiner::max : ir::Combiner::min;
}

bool combines(const Node& node) { return scatter_combiner(node.op).has_value(); }

NodeId split(Node scatter, const Chunks& chunks, ir::Graph& graph) {
  const auto constant = [&](ir::Literal value) {
    return graph.add({Op::constant, value.dtype, {}, {}, value});
  };
  const NodeId identity = constant(identity_of(scatter));
  // The chunk is a new first axis, of the values and of the tables.
  Exprs domain = domain_of(graph, scatter);
  const Expr extent = domain[chunks.axis];
  domain[chunks.axis] = ceil_div(extent, chunks.count);
  const Expr chunk = Expr::variable(0);
  ir::IndexMap map;
  for (int axis = 0; axis < std::ssize(domain); ++axis) map.source_index.push_back(Expr::variable(axis + 1));
  Expr& position = map.source_index[chunks.axis];
  position = chunk * domain[chunks.axis] + position;
  map.conditions = {extent - 1 - position};  // past the end, the identity goes to position 0
  domain.insert(domain.begin(), chunks.count);
  for (size_t k = 1; k < scatter.operands.size(); ++k) {
    NodeId& operand = scatter.operands[k];
    const ir::DType dtype = graph[operand].dtype;
    if (graph[operand].rank() == 0) continue;
    const NodeId fill = k == 1 ? identity : constant(ir::Literal::from_int(0, dtype));
    operand = graph.add({Op::view, dtype, domain, {operand, fill}, map});
  }
  Exprs& index = std::get<ir::Lookup>(scatter.attributes).index;
  for (Expr& each : index) {
    each = each.replace([](const ir::Atom& leaf) {
      return leaf.kind == ir::Atom::Kind::variable ? Expr::variable(leaf.id + 1) : Expr(leaf);
    });
  }
  index.insert(index.begin(), chunk);

  const ir::DType dtype = scatter.dtype;
  const Exprs shape = scatter.shape;
  const Op op = scatter.op;
  scatter.shape.insert(scatter.shape.begin(), chunks.count);
  const NodeId base = std::exchange(scatter.operands[0], add_broadcast(graph, identity, scatter.shape));
  const NodeId tables = graph.add(std::move(scatter));
  const NodeId merged = graph.add(
      {Op::reduce, dtype, shape, {tables}, ir::Reduction{reduction_of(op), ir::VariableSet::of(0)}});
  const NodeId result = graph.add({scatter_combiner(op).value_or(Op::add), dtype, shape, {base, merged}});
  if (op != Op::scatter_add) return result;
  // An element that gets nothing keeps its bits, even those of -0.
  const NodeId is_untouched = graph.add({Op::equal, ir::DType::boolean, shape, {merged, identity}});
  return graph.add({Op::select, dtype, shape, {is_untouched, base, result}});
}

}  // namespace

ir::Graph split_scatters(ir::Graph graph, ir::SizeOracle& sizes) {
  if (std::ranges::none_of(graph.nodes, combines)) return graph;
  return rewrite(std::move(graph), [&](Node node, ir::Graph& result) {
    const std::optional<Chunks> chunks = combines(node) ? choose_chunks(result, node, sizes) : std::nullopt;
    return chunks ? split(std::move(node), *chunks, result) : result.add(std::move(node));
  });
}

}  // namespace plait::passes
