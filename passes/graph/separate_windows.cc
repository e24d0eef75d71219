#include "passes/graph/separate_windows.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "passes/cost/prices.h"
#include "passes/graph/drop_dead_nodes.h"
#include "passes/graph/rewrite.h"

namespace plait::passes {
namespace {

using ir::Expr, ir::Exprs, ir::Node, ir::NodeId, ir::Op;

// So many runs make one of the next length.
constexpr int64_t kRadix = 4;
// A window of up to so many runs is put together from them directly.
constexpr int64_t kMaxRuns = 7;
constexpr int64_t kMaxStride = 16;
constexpr double kMinGain = 1.5;
// So many, in all windows together, repay a kernel that serves one size of window.
constexpr double kMinPinnedTaps = 1 << 22;

// Windows of `length` elements start `stride` apart, along one axis of the result.
struct Slide {
  int axis;
  int64_t length;
  int64_t stride;
};

// What a reduction's windows slide over: a view with the result's rank, which has each element once.
struct Windows {
  Node image;
  std::vector<Slide> slides;
};

std::optional<Op> elementwise_op_of(const Node& node) {
  if (node.op != Op::reduce || node.as<ir::Reduction>().fixed_order) return std::nullopt;
  const ir::Combiner combiner = node.as<ir::Reduction>().combiner;
  if (combiner == ir::Combiner::sum) return Op::add;
  if (combiner == ir::Combiner::max) return Op::maximum;
  if (combiner == ir::Combiner::min) return Op::minimum;
  return std::nullopt;
}

// The stride for which the view sees its two axes only as stride * across + inside, if the windows then
// overlap.
std::optional<int64_t> find_stride(const Node& view, int across, int inside) {
  const auto& map = view.as<ir::IndexMap>();
  Exprs all = map.source_index;
  all.insert(all.end(), map.conditions.begin(), map.conditions.end());
  const auto has_it = [&](const Expr& expr) { return expr.variables().contains(across); };
  if (std::ranges::none_of(all, has_it)) return std::nullopt;
  const int64_t most = std::min(kMaxStride, view.shape[inside].as_constant().value_or(0) - 1);
  for (int64_t stride = 1; stride <= most; ++stride) {
    const Expr position = stride * Expr::variable(across) + Expr::variable(inside);
    const auto follows_position = [&](const Expr& expr) {
      return expr.substitute(across, 0).substitute(inside, position) == expr;
    };
    if (std::ranges::all_of(all, follows_position)) return stride;
  }
  return std::nullopt;
}

std::optional<Windows> find_windows(const Node& reduce, const Node& view) {
  const ir::VariableSet reduced = reduce.as<ir::Reduction>().axes;
  std::vector<int> kept;
  for (const int axis : ir::VariableSet::below(view.rank()) - reduced) kept.push_back(axis);
  Windows windows{view, {}};
  windows.image.shape = reduce.shape;
  Exprs positions(view.rank());  // of the view's axes, in the image's
  ir::VariableSet unmatched = reduced;
  for (int axis = 0; axis < reduce.rank(); ++axis) {
    int follower = kept[axis];
    for (const int inside : unmatched) {
      const std::optional<int64_t> stride = find_stride(view, kept[axis], inside);
      if (!stride) continue;
      const Slide& slide =
          windows.slides.emplace_back(Slide{axis, view.shape[inside].constant_term(), *stride});
      windows.image.shape[axis] = (reduce.shape[axis] - 1) * slide.stride + slide.length;
      unmatched.erase(follower = inside);
      break;
    }
    positions[follower] = Expr::variable(axis);
  }
  for (const int axis : unmatched) {
    if (view.shape[axis] != 1) return std::nullopt;
  }
  const auto move = [&](Expr& expr) {
    expr = expr.replace([&](const ir::Atom& leaf) {
      return leaf.kind == ir::Atom::Kind::variable ? positions[leaf.id] : Expr(leaf);
    });
  };
  auto& map = std::get<ir::IndexMap>(windows.image.attributes);
  std::ranges::for_each(map.source_index, move);
  std::ranges::for_each(map.conditions, move);
  return windows;
}

bool pays(const Windows& windows, const Node& reduce, Op op, const ir::Target& target,
          ir::SizeOracle& sizes) {
  double taps = 1;
  for (const Slide& slide : windows.slides) taps *= static_cast<double>(slide.length);
  if (taps <= kMaxRuns * 2) return false;
  // Both prices are for each result.
  const double tap = 1 + info(op).cost;
  double separated = 0;
  double stages = 0;
  double density = 1;  // the elements of a stage for each result
  for (const Slide& slide : windows.slides) density *= static_cast<double>(slide.stride);
  for (const Slide& slide : windows.slides) {
    int64_t runs = slide.length;
    for (; runs > kMaxRuns; runs /= kRadix, ++stages)
      separated += density * (kRadix * tap + price_of_staging(target));
    density /= static_cast<double>(slide.stride);
    separated += density * (static_cast<double>(runs) * tap + price_of_staging(target));
    ++stages;
  }
  const double saved = taps * tap - kMinGain * separated;
  return saved > 0 && saved * sizes.estimate(product(reduce.shape)) > stages * kLaunch;
}

class Slider {
 public:
  Slider(ir::Graph& graph, Op op, const Slide& slide) : graph_(graph), op_(op), slide_(slide) {}

  // Reduces each of so many windows of the image.
  NodeId run(NodeId image, const Expr& count) {
    // Each element of `runs` stands for `length` of the image, from its own position on.
    NodeId runs = image;
    int64_t length = 1;
    int64_t covered = 0;  // of each window, by its pieces so far
    std::vector<NodeId> pieces;
    const auto add_piece = [&](int64_t start) {
      pieces.push_back(shifted(runs, start, slide_.stride, count));
      covered = start + length;
    };
    for (; slide_.length - covered > kMaxRuns * length; length *= kRadix) {
      // The pieces of a sum must not overlap, so it takes what longer runs would leave over.
      while (op_ == Op::add && (slide_.length - covered) % (kRadix * length) != 0) add_piece(covered);
      const Expr longer_runs = graph_[runs].shape[slide_.axis] - (kRadix - 1) * length;
      std::vector<NodeId> parts;
      for (int64_t part = 0; part < kRadix; ++part)
        parts.push_back(shifted(runs, part * length, 1, longer_runs));
      runs = combined(parts);
    }
    while (covered < slide_.length) add_piece(std::min(covered, slide_.length - length));
    return combined(pieces);
  }

 private:
  NodeId shifted(NodeId source, int64_t start, int64_t stride, const Expr& count) {
    Exprs shape = graph_[source].shape;
    shape[slide_.axis] = count;
    ir::IndexMap map;
    for (int axis = 0; axis < std::ssize(shape); ++axis) map.source_index.push_back(Expr::variable(axis));
    map.source_index[slide_.axis] = stride * Expr::variable(slide_.axis) + start;
    return graph_.add({Op::view, graph_[source].dtype, std::move(shape), {source}, std::move(map)});
  }

  NodeId combined(const std::vector<NodeId>& parts) {
    NodeId total = parts[0];
    for (const NodeId part : std::span(parts).subspan(1))
      total = graph_.add({op_, graph_[part].dtype, graph_[part].shape, {total, part}});
    return total;
  }

  ir::Graph& graph_;
  Op op_;
  Slide slide_;
};

NodeId add_separated(const Node& reduce, const Windows& windows, Op op, ir::Graph& graph) {
  NodeId value = graph.add(windows.image);
  for (const Slide& slide : windows.slides)
    value = Slider(graph, op, slide).run(value, reduce.shape[slide.axis]);
  if (op != Op::add || !is_float(reduce.dtype)) return value;
  // A sum starts from +0, and so is never -0.
  const NodeId zero = graph.add({Op::constant, reduce.dtype, {}, {}, ir::Literal{reduce.dtype, 0}});
  return graph.add({Op::add, reduce.dtype, reduce.shape, {value, zero}});
}

// Gives the parameters in a view's reduced extents and in its steps their present values, and returns them. A
// program that pools with several windows has made parameters of those.
Exprs pin_windows(Node& view, ir::VariableSet reduced, const ir::SizeOracle& sizes) {
  Exprs pinned;
  const auto pin = [&](const Expr& parameter) {
    if (std::ranges::count(pinned, parameter) == 0) pinned.push_back(parameter);
    return sizes.sample(parameter);
  };
  for (const int axis : reduced) {
    if (view.shape[axis].as_size()) view.shape[axis] = pin(view.shape[axis]);
  }
  const auto pin_steps = [&](Expr& expr) {
    for (const int axis : expr.variables()) {
      const Expr step = expr.coefficient(axis).value_or(0);
      if (step.as_size() || (-step).as_size())
        expr = expr + ((step.as_size() ? pin(step) : -pin(-step)) - step) * Expr::variable(axis);
    }
  };
  auto& map = std::get<ir::IndexMap>(view.attributes);
  std::ranges::for_each(map.source_index, pin_steps);
  std::ranges::for_each(map.conditions, pin_steps);
  return pinned;
}

std::optional<NodeId> improve(Node reduce, ir::Graph& graph, const ir::Target& target,
                              ir::SizeOracle& sizes) {
  const std::optional<Op> op = elementwise_op_of(reduce);
  if (!op || graph[reduce.operands[0]].op != Op::view) return std::nullopt;
  Node view = graph[reduce.operands[0]];
  const Exprs pinned = pin_windows(view, reduce.as<ir::Reduction>().axes, sizes);
  const std::optional<Windows> windows = find_windows(reduce, view);
  if (!windows || windows->slides.empty()) return std::nullopt;
  const auto is_guarded = [&](const Expr& parameter) {
    return sizes.assume_equal(parameter, sizes.sample(parameter));
  };
  if (!pinned.empty() &&
      (sizes.approximate(product(view.shape)) < kMinPinnedTaps || !std::ranges::all_of(pinned, is_guarded)))
    return std::nullopt;
  // With no window along an axis, the image would be longer than its source.
  const auto has_a_window = [&](const Slide& slide) {
    return sizes.assume_nonnegative(reduce.shape[slide.axis] - 1);
  };
  if (pays(*windows, reduce, *op, target, sizes) && std::ranges::all_of(windows->slides, has_a_window))
    return add_separated(reduce, *windows, *op, graph);
  if (pinned.empty()) return std::nullopt;
  // Small windows of a known size are unrolled.
  reduce.operands[0] = graph.add(std::move(view));
  return graph.add(std::move(reduce));
}

}  // namespace

ir::Graph separate_windows(ir::Graph graph, const ir::Target& target, ir::SizeOracle& sizes) {
  bool has_changed = false;
  graph = rewrite(std::move(graph), [&](Node node, ir::Graph& result) {
    const std::optional<NodeId> better = improve(node, result, target, sizes);
    has_changed |= better.has_value();
    return better ? *better : result.add(std::move(node));
  });
  if (has_changed) graph = drop_dead_nodes(std::move(graph));
  return graph;
}

}  // namespace plait::passes
