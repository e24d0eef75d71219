#include "passes/graph/rewrite_sorts.h"

#include <algorithm>

#include <absl/container/flat_hash_map.h>

#include "ir/graph/sorting_network.h"
#include "passes/graph/rewrite.h"
#include "passes/strategies/sort/items.h"

namespace plait::passes {
namespace {

using ir::Graph, ir::Literal, ir::Node, ir::NodeId, ir::Op;

// The network for more places would fill a kernel.
constexpr size_t kMaxPlaces = 4;
// A smaller sort is not worth a plan for each length.
constexpr int64_t kMaxUnpinnedElements = int64_t{1} << 16;
// Of the elementwise ops before a sort, so many are repeated for each place of its rows.
constexpr size_t kMaxSlicedOps = 16;

Exprs own_positions(int rank) {
  Exprs positions;
  for (int axis = 0; axis < rank; ++axis) positions.push_back(Expr::variable(axis));
  return positions;
}

// Whether it is short, and only a few views read it, each at one place along its axis. Guards then pin its
// length and those places.
bool suits_a_network(const Graph& graph, NodeId id, ir::SizeOracle& sizes) {
  const Node& sort = graph[id];
  const auto& sorting = sort.as<ir::Sorting>();
  const Exprs& shape = graph[sort.operands[0]].shape;
  const int64_t length = sizes.sample(shape[sorting.axis]);
  if (!sorting.gives_elements || length > ir::kLongestSortingNetwork ||
      std::ranges::count(graph.outputs, id, &ir::Output::node) > 0)
    return false;
  Exprs pinned = {shape[sorting.axis]};
  for (const Node& user : graph.nodes) {
    if (std::ranges::count(user.operands, id) == 0) continue;
    if (user.op != Op::view || pinned.size() > kMaxPlaces) return false;
    const Expr& place = pinned.emplace_back(user.as<ir::IndexMap>().source_index[sorting.axis]);
    if (!place.variables().empty() || sizes.sample(place) < 0 || sizes.sample(place) >= length) return false;
  }
  if (std::ranges::all_of(pinned, &Expr::is_constant)) return true;
  return !sizes.is_at_most(product(shape), kMaxUnpinnedElements) &&
         std::ranges::all_of(pinned,
                             [&](const Expr& size) { return sizes.assume_equal(size, sizes.sample(size)); });
}

// Its nodes have the sort's shape, but for an extent of 1 along the axis.
class Network {
 public:
  Network(Graph& graph, const Node& sort, int length)
      : graph_(graph), sorting_(sort.as<ir::Sorting>()), dtype_(sort.dtype), shape_(sort.shape) {
    shape_[sorting_.axis] = 1;
    for (int place = 0; place < length; ++place) {
      absl::flat_hash_map<NodeId, NodeId> sliced;
      elements_.push_back(slice(sort.operands[0], place, sliced));
      keys_.push_back(is_float(dtype_) ? key_of(elements_.back()) : elements_.back());
    }
    sorted_ = keys_;
    for (auto [first, second] : ir::sorting_network(length)) {
      if (sorting_.descending) std::swap(first, second);
      const NodeId lower = apply(Op::minimum, sorted_[first], sorted_[second]);
      sorted_[second] = apply(Op::maximum, sorted_[first], sorted_[second]);
      sorted_[first] = lower;
    }
  }

  // Floats with one key may differ in their bits. So it goes through the row, and takes each that has the
  // key, until as many elements have been passed as stand before the place.
  NodeId element_at(int place) {
    const NodeId key = sorted_[place];
    if (!is_float(dtype_)) return key;
    const DType counts = graph_[key].dtype;
    const auto counted = [&](NodeId total, NodeId condition) {
      return apply(Op::add, total, graph_.add({Op::cast, counts, shape_, {condition}}));
    };
    NodeId passed = add_broadcast(graph_, integer(0, counts), shape_);
    for (int earlier = 0; earlier < place; ++earlier)
      passed = counted(passed, apply(Op::not_equal, sorted_[earlier], key));
    NodeId result = elements_[0];
    for (size_t k = 1; k < keys_.size(); ++k) {
      passed = counted(passed, apply(Op::equal, keys_[k - 1], key));
      const NodeId is_taken = apply(Op::bit_and, apply(Op::equal, keys_[k], key),
                                    apply(Op::less, passed, integer(place + 1, counts)));
      result = select(is_taken, elements_[k], result);
    }
    return result;
  }

 private:
  NodeId integer(int64_t value, DType dtype) {
    return graph_.add({Op::constant, dtype, {}, {}, Literal::from_int(value, dtype)});
  }
  NodeId apply(Op op, NodeId a, NodeId b) {
    return graph_.add(
        {op, info(op).typing == ir::Typing::compare ? DType::boolean : graph_[a].dtype, shape_, {a, b}});
  }
  NodeId select(NodeId condition, NodeId a, NodeId b) {
    return graph_.add({Op::select, graph_[b].dtype, shape_, {condition, a, b}});
  }

  // It goes below elementwise ops, so that the parts of a concat there are read directly.
  NodeId slice(NodeId id, int place, absl::flat_hash_map<NodeId, NodeId>& sliced) {
    Node node = graph_[id];
    if (node.rank() == 0) return id;
    if (const auto found = sliced.find(id); found != sliced.end()) return found->second;
    if (is_elementwise(node.op) && sliced.size() < kMaxSlicedOps) {
      sliced[id] = id;  // so that it counts while its operands are sliced
      for (NodeId& operand : node.operands) operand = slice(operand, place, sliced);
      node.shape = shape_;
    } else {
      Exprs index = own_positions(node.rank());
      index[sorting_.axis] = place;
      node = {Op::view, node.dtype, shape_, {id}, ir::IndexMap{std::move(index), {}}};
    }
    return sliced[id] = graph_.add(std::move(node));
  }

  // An integer that rises with the float, and is the same for both zeros, and for all NaNs.
  NodeId key_of(NodeId element) {
    const DType dtype = signed_dtype_of(byte_size(dtype_));
    const NodeId bits = graph_.add({Op::bitcast, dtype, shape_, {element}});
    const NodeId highest = integer(Literal::highest(dtype).to_int(), dtype);
    const NodeId magnitude = apply(Op::bit_and, bits, highest);
    const NodeId negated = graph_.add({Op::neg, dtype, shape_, {magnitude}});
    const NodeId number = select(apply(Op::less, bits, integer(0, dtype)), negated, magnitude);
    return select(apply(Op::less, integer(infinity_bits(dtype_), dtype), magnitude), highest, number);
  }

  Graph& graph_;
  ir::Sorting sorting_;
  DType dtype_;
  Exprs shape_;
  std::vector<NodeId> elements_;
  std::vector<NodeId> keys_;
  std::vector<NodeId> sorted_;  // keys
};

NodeId swap_with_last(Graph& graph, NodeId id, int axis) {
  Exprs shape = graph[id].shape;
  Exprs index = own_positions(graph[id].rank());
  std::swap(shape[axis], shape.back());
  std::swap(index[axis], index.back());
  return graph.add({Op::view, graph[id].dtype, std::move(shape), {id}, ir::IndexMap{std::move(index), {}}});
}

NodeId along_last_axis(Graph& graph, Node sort) {
  const int axis = std::exchange(std::get<ir::Sorting>(sort.attributes).axis, sort.rank() - 1);
  std::swap(sort.shape[axis], sort.shape.back());
  sort.operands[0] = swap_with_last(graph, sort.operands[0], axis);
  return swap_with_last(graph, graph.add(std::move(sort)), axis);
}

}  // namespace

std::optional<Graph> rewrite_sorts(const Graph& graph, const ir::Target& target, ir::SizeOracle& sizes) {
  absl::flat_hash_map<NodeId, bool> is_network;  // for each sort that changes
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (graph[id].op != Op::sort) continue;
    if (const bool suits = suits_a_network(graph, id, sizes);
        suits || (target.is_gpu() && graph[id].as<ir::Sorting>().axis != graph[id].rank() - 1))
      is_network[id] = suits;
  }
  if (is_network.empty()) return std::nullopt;

  absl::flat_hash_map<NodeId, Network> networks;  // by the result's node for their sort, which is left dead
  NodeId next = 0;
  return rewrite(graph, [&](Node node, Graph& result) {
    if (const auto changed = is_network.find(next++); changed != is_network.end()) {
      if (!changed->second) return along_last_axis(result, std::move(node));
      const NodeId sort = result.add(node);
      const Expr& length = result[node.operands[0]].shape[node.as<ir::Sorting>().axis];
      networks.try_emplace(sort, result, node, static_cast<int>(sizes.sample(length)));
      return sort;
    }
    if (const auto network = node.op == Op::view ? networks.find(node.operands[0]) : networks.end();
        network != networks.end()) {
      Expr& place =
          std::get<ir::IndexMap>(node.attributes).source_index[result[network->first].as<ir::Sorting>().axis];
      node.operands[0] = network->second.element_at(static_cast<int>(sizes.sample(std::exchange(place, 0))));
    }
    return result.add(std::move(node));
  });
}

}  // namespace plait::passes
