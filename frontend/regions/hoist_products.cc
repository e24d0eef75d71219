#include "frontend/regions/hoist_products.h"

#include <algorithm>
#include <vector>

#include "frontend/ops/view_builder.h"
#include "frontend/transforms/replay.h"

namespace plait::detail {
namespace {

// A value for all the steps may be this many times as large as the slices that it is computed from.
constexpr int64_t kMaxGrowth = 8;
// Each step saves reading the weights, and instead has its result written to memory and read again. That pays
// if the weights are this many times as large, and too large for the loop to hold in registers.
constexpr int64_t kMinWeightsPerResult = 8;
constexpr int64_t kMinWeights = 1024;

// For each node: 0 if it is the same in every step. Otherwise the elements of the largest slice that it is
// computed from, or this if it cannot be computed for all the steps at once.
constexpr int64_t kStaysInside = -1;

int64_t slice_behind(const Subgraph::Entry& entry, const std::vector<int64_t>& earlier, int counter) {
  const Node& node = *entry.node;
  if (entry.is_boundary) return 0;
  int64_t slice = 0;
  for (const int need : entry.needs) {
    if (earlier[need] == kStaysInside) return kStaysInside;
    slice = std::max(slice, earlier[need]);
  }
  if (slice == 0 && slices_over_steps(node, counter)) return estimated_elements(node.shape);
  const bool is_plain = node.form != Form::parameter && !node.has_results() && node.op != ir::Op::barrier &&
                        (noted_rule(node) == nullptr || noted_rule(node)->values.empty());
  const bool grows = slice > 0 && estimated_elements(node.shape) > kMaxGrowth * slice;
  return is_plain && !grows && !mentions_counter(node, counter) ? slice : kStaysInside;
}

bool is_worth_hoisting(const Subgraph& graph, const Subgraph::Entry& entry,
                       const std::vector<int64_t>& slices) {
  const auto* reduce = std::get_if<Reduce>(&entry.node->attributes);
  if (reduce == nullptr || reduce->reduction.combiner != ir::Combiner::dot) return false;
  const int64_t least = std::max(kMinWeights, kMinWeightsPerResult * estimated_elements(entry.node->shape));
  return std::ranges::any_of(entry.needs, [&](int need) {
    return slices[need] == 0 && estimated_weights(*graph.entries()[need].node) >= least;
  });
}

}  // namespace

Tensors hoist_products(const Call& call, const Trace& trace, const Tensors& state, Tensors results) {
  const int counter = trace.counters().back().size;
  const Extent count = extent_of(trace.counters().back().count);
  const Subgraph graph(results, trace.number());
  std::vector<int64_t> slices;
  Tensors views;
  Tensors products;
  for (const Subgraph::Entry& entry : graph.entries()) {
    const bool stays = trace.may_not_run() && !entry.is_boundary && entry.node->op == ir::Op::check_index;
    slices.push_back(stays ? kStaysInside : slice_behind(entry, slices, counter));
    if (slices.back() <= 0) continue;
    if (mentions_counter(*entry.node, counter)) views.push_back(TensorAccess::handle_to(entry.node));
    if (is_worth_hoisting(graph, entry, slices)) products.push_back(TensorAccess::handle_to(entry.node));
  }
  if (products.empty()) return results;

  Replay all_steps(call, trace.number(), {.batch = count});
  for (const Tensor& view : views) all_steps.bind_to_steps(view, counter);
  Replay one_step(call, trace.number());
  one_step.bind(state, state);
  for (const Tensor& product : products) {
    const Tensor all = all_steps.batched(product);
    ViewBuilder own(call, all);
    own.start_at(0, extent_of(ir::Expr::size(counter)));
    own.keep(1, all.ndim());
    one_step.bind(product, {own.finish()});
  }
  return one_step(results);
}

}  // namespace plait::detail
