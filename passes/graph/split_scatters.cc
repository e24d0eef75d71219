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

std::optional<Chunks> choose_chunks(const ir::Graph& graph, const Node& scatter, const ir::Target& target,
                                    ir::SizeOracle& sizes) {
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
  const Chunking chunking = chunking_for(target);
  if (values <= chunking.serial_scatter) return std::nullopt;
  const Expr elements = product(scatter.shape);
  const double most = std::min({chunking.scatter_writers / apart, longest / kMinChunkLength,
                                values / (kMinValuesPerElement * sizes.estimate(elements))});
  // Whatever sizes the plan comes to serve, the tables are no larger than the values.
  for (auto count = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(most))); count > 1;
       count /= 2) {
    if (sizes.assume_nonnegative(floor_div(product(domain), count) - elements)) return Chunks{axis, count};
  }
  return std::nullopt;
}

NodeId split(Node scatter, const Chunks& chunks, const ir::Target& target, ir::Graph& graph) {
  const auto constant = [&](int64_t value, ir::DType dtype) {
    return graph.add({Op::constant, dtype, {}, {}, ir::Literal::from_int(value, dtype)});
  };
  // The chunk is a new first axis, of the values and of the tables.
  Exprs domain = domain_of(graph, scatter);
  const Expr extent = domain[chunks.axis];
  domain[chunks.axis] = ceil_div(extent, chunks.count);
  const Expr chunk = Expr::variable(0);
  ir::IndexMap map;
  for (int axis = 0; axis < std::ssize(domain); ++axis) map.source_index.push_back(Expr::variable(axis + 1));
  // Adjacent threads of a GPU read adjacent values.
  Expr& position = map.source_index[chunks.axis];
  position = target.is_gpu() ? position * chunks.count + chunk : chunk * domain[chunks.axis] + position;
  map.conditions = {extent - 1 - position};  // past the end, a zero is added
  domain.insert(domain.begin(), chunks.count);
  for (size_t k = 1; k < scatter.operands.size(); ++k) {
    NodeId& operand = scatter.operands[k];
    const ir::DType dtype = graph[operand].dtype;
    if (graph[operand].rank() > 0)
      operand = graph.add({Op::view, dtype, domain, {operand, constant(0, dtype)}, map});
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
  const NodeId zero = constant(0, dtype);
  scatter.shape.insert(scatter.shape.begin(), chunks.count);
  const NodeId base = std::exchange(scatter.operands[0], add_broadcast(graph, zero, scatter.shape));
  const NodeId tables = graph.add(std::move(scatter));
  const NodeId added = graph.add(
      {Op::reduce, dtype, shape, {tables}, ir::Reduction{ir::Combiner::sum, ir::VariableSet::of(0)}});
  // An element that gets nothing keeps its bits, even those of -0.
  const NodeId is_untouched = graph.add({Op::equal, ir::DType::boolean, shape, {added, zero}});
  const NodeId sum = graph.add({Op::add, dtype, shape, {base, added}});
  return graph.add({Op::select, dtype, shape, {is_untouched, base, sum}});
}

}  // namespace

ir::Graph split_scatters(ir::Graph graph, const ir::Target& target, ir::SizeOracle& sizes) {
  if (std::ranges::count(graph.nodes, Op::scatter_add, &Node::op) == 0) return graph;
  return rewrite(std::move(graph), [&](Node node, ir::Graph& result) {
    const std::optional<Chunks> chunks =
        node.op == Op::scatter_add ? choose_chunks(result, node, target, sizes) : std::nullopt;
    return chunks ? split(std::move(node), *chunks, target, result) : result.add(std::move(node));
  });
}

}  // namespace plait::passes
