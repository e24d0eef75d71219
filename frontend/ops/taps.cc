#include "frontend/ops/taps.h"

#include <algorithm>

#include "frontend/gradients/backward.h"
#include "frontend/gradients/named_rule.h"
#include "frontend/ops/promotion.h"
#include "frontend/ops/selection.h"
#include "frontend/ops/view_builder.h"

namespace plait::detail {
namespace {

// Runs are rounded up to a multiple of so many taps, which fill whole vectors. Fewer are better gathered.
constexpr int64_t kRunMultiple = 16;

Term weighted(const Term& weights, const Term& elements) {
  const Term products = weights * elements, zero = products.constant(0);
  return is_float(products.dtype()) ? where(weights == zero, zero, products) : products;
}

// As at_taps, for the last axis. It looks up only the start of each run, in a view of all the runs there are.
Term at_runs(const Term& x, const Term& positions) {
  const Call& call = x.call();
  const int axis = x.tensor().ndim() - 1;
  const Extent count = positions.shape().extent(1);
  ViewBuilder sliding(call, x.tensor());
  sliding.keep(0, axis);
  sliding.map_axis(axis, x.shape().extent(axis) - count + 1);
  sliding.map_axis(axis, count);
  const Tensor runs = sliding.finish();
  ViewBuilder chosen(call, runs);
  chosen.keep(0, axis);
  chosen.broadcast(positions.shape().extent(0));
  chosen.keep(axis + 1);
  const Tensor starts = narrow_view(call, positions.tensor(), 1, 0, 1);
  return {call, Selection(call, chosen, {{starts, axis, axis + 2}}).gather(runs)};
}

// Of a filter by runs, whose primitives would make a gradient for every run there is. The inputs are the
// filter's operand, the positions and the weights.
void run_filter_rule(Backward& backward, RuleArguments /*none*/) {
  const Call& call = backward.call();
  const Term x = backward.input(), g = backward.cotangent();
  const int axis = x.tensor().ndim() - 1;
  const Term shares = weighted(backward.input(2), {call, insert_axis(call, g.tensor(), axis + 1)});
  Tensor sums = x.constant(0, x.shape()).tensor();
  ViewBuilder view(call, sums);
  view.keep(0, axis);
  for (const int k : {0, 1}) view.broadcast(shares.shape().extent(axis + k));
  Selection(call, view, {{backward.input(1).tensor(), axis, axis + 2}})
      .scatter(ir::Op::scatter_add, sums, shares.tensor());
  backward.add(0, {call, sums});
}

bool fits_run_filter(const TapeEntry& entry, RuleArguments arguments) {
  if (entry.inputs.size() != 3 || !arguments.empty()) return false;
  const Tensor &x = entry.inputs[0], &positions = entry.inputs[1], &weights = entry.inputs[2];
  if (x.ndim() == 0 || positions.ndim() != 2) return false;
  ExtentList extents = extents_of(x.shape());
  extents.back() = positions.extent(0);
  const Tensor& result = entry.outputs.front();
  return is_wide_float(x) && positions.dtype() == i64 && weights.dtype() == x.dtype() &&
         result.dtype() == x.dtype() && same(weights.shape(), positions.shape()) &&
         same(result.shape(), Shape(extents));
}

}  // namespace

const NamedRule kRunFilterRule{"run_filter", run_filter_rule, fits_run_filter};

Term extent_term(const Term& like, Extent extent, DType dtype) {
  const Call& call = like.call();
  return {call, filled_with(call, {extent, call.caller}, dtype, {}, like.tensor().device())};
}

Term counting_along_first(const Term& like, Extent count, int rank) {
  const Term counted = Term::iota(like.call(), count, like.tensor().device());
  ViewBuilder view(like.call(), counted.tensor());
  view.keep(0);
  while (view.rank() < rank) view.broadcast(1);
  return {like.call(), view.finish()};
}

Term at_taps(const Term& x, int axis, const Term& positions) {
  ViewBuilder view(x.call(), x.tensor());
  view.keep(0, axis);
  for (const Extent extent : extents_of(positions.shape())) view.broadcast(extent);
  view.keep(axis + 1, x.tensor().ndim());
  return {x.call(), Selection(x.call(), view, {{positions.tensor(), axis, axis + 2}}).gather(x.tensor())};
}

Term spread_like_taps(const Term& table, int axis, const Term& taps) {
  return {table.call(), spread(table.call(), table.tensor(), axis + 2, taps.shape())};
}

AdjacentTaps::AdjacentTaps(const Term& x, int axis, Extent new_extent, Extent longest)
    : old_extent_(x.shape().extent(axis)),
      are_runs_(axis == x.tensor().ndim() - 1 && are_numbers(old_extent_, longest) &&
                std::min(longest.value(), old_extent_.value()) > kRunMultiple),
      count_(max(
          min(are_runs_ ? (longest + kRunMultiple - 1) / kRunMultiple * kRunMultiple : longest, old_extent_),
          1)),
      elements_(counting_along_first(x, new_extent, are_runs_ ? 2 : 1)) {}

Term AdjacentTaps::positions_from(const Term& first) const {
  return first.apply(ir::Op::minimum, extent_term(first, old_extent_ - count_))
             .apply(ir::Op::maximum, first.constant(0)) +
         counting_along_first(first, count_, are_runs_ ? 1 : 2);
}

Term filtered(const Term& x, int axis, const Taps& taps) {
  const Term elements = taps.are_runs ? at_runs(x, taps.positions) : at_taps(x, axis, taps.positions);
  Term sums = weighted(spread_like_taps(taps.weights, axis, elements), elements)
                  .reduce(ir::Combiner::sum, ir::VariableSet::of(axis + taps.tap_axis()), KeepDims::no);
  if (taps.are_runs && may_need_gradient(x.tensor()))
    note_rule(kRunFilterRule, {&x.tensor(), &taps.positions.tensor(), &taps.weights.tensor()}, sums.tensor());
  return sums;
}

std::vector<int> cheapest_axis_order(const Term& x, const Shape& size) {
  const int rank = x.tensor().ndim();
  std::vector<int> order = {rank - 1};
  for (int axis = rank - 2; axis >= rank - std::ssize(size); --axis) {
    const bool grows = is_nonnegative(x.shape().extent(axis) - size.extent(axis - rank)) == Certainty::never;
    order.insert(grows ? order.end() : order.begin(), axis);
  }
  return order;
}

}  // namespace plait::detail
