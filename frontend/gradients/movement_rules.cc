// The primitives that move elements and compute nothing, and contractions, whose gradients move through
// views.
#include "frontend/gradients/rules.h"
#include "frontend/gradients/view_adjoint.h"
#include "frontend/ops/selection.h"
#include "frontend/ops/view_builder.h"
#include "ir/check.h"

namespace plait::detail {
namespace {

using ir::Op;

AffineView region_at(const Shape& starts) {
  AffineView region;
  for (int axis = 0; axis < std::ssize(starts); ++axis) {
    region.starts.push_back(starts.extent(axis));
    region.mappings.push_back({axis, axis, 1});
  }
  return region;
}

Term with_zeros_in(const Term& x, const AffineView& region, const Shape& shape) {
  Tensor cleared = x.tensor();
  record_update(cleared, region, x.constant(0, shape).tensor(), x.call().caller);
  return {x.call(), cleared};
}

// A border is a gather along each axis, at positions that are padded in the same way.
Term through_border(Term g, const Pad& pad, const Shape& source) {
  const Call call = g.call();
  for (int axis = 0; axis < std::ssize(source); ++axis) {
    const Extent extent = source.extent(axis);
    if (same(extent, g.shape().extent(axis))) continue;
    const Tensor positions =
        record_pad(Term::iota(call, extent, g.tensor().device()).tensor(), {pad.before.extent(axis)},
                   {g.shape().extent(axis)}, pad.border, call.caller);
    g = added_along(g, {call, spread(call, positions, axis + 1, g.shape())}, axis, extent);
  }
  return g;
}

std::span<const Tensor> inputs_from(const Backward& backward, size_t first) {
  return std::span(backward.entry().inputs).subspan(first);
}

// Whether each of a scatter's values is the last to go to its place.
Term is_last(const Backward& backward, const AffineView& view) {
  const Call& call = backward.call();
  const Term values = backward.input(1);
  const Extent count = element_count(values.shape());
  const bool fits_i32 = count.is_number() && count.value() <= INT32_MAX;  // which halves the table below
  const Term counted = Term::iota(call, count, values.tensor().device()).cast(fits_i32 ? i32 : i64);
  const Term numbers(call, record_reshape(counted.tensor(), values.shape(), call.caller));
  Tensor owners = numbers.constant(-1, backward.input(0).shape()).tensor();
  record_scatter(Op::scatter, owners, view, numbers.tensor(), inputs_from(backward, 2), call.caller);
  return numbers == Term(call, record_gather(owners, view, inputs_from(backward, 2), call.caller));
}

// As in a reduction by max or min, the operands that equal an element of the result share its gradient.
void extreme_scatter_rule(Backward& backward, const Node& node) {
  const Call& call = backward.call();
  const std::span<const Tensor> indices = inputs_from(backward, 2);
  const auto at_values = [&](const Term& x) {
    return Term(call, record_gather(x.tensor(), view_of(node), indices, node.where));
  };
  const auto is_chosen = [](const Term& x, const Term& extreme) { return (x == extreme) | (x != x); };
  const Term g = backward.cotangent();
  const Term keeps_base = is_chosen(backward.input(0), backward.output());
  const Term takes_value = is_chosen(backward.input(1), at_values(backward.output()));
  Tensor ties = keeps_base.cast(i64).tensor();
  record_scatter(Op::scatter_add, ties, view_of(node), takes_value.cast(i64).tensor(), indices, node.where);
  const Term share = g / Term(call, ties).cast(g.dtype());
  if (backward.wants(0)) backward.add(0, where(keeps_base, share, g.constant(0)));
  if (backward.wants(1)) backward.add(1, where(takes_value, at_values(share), g.constant(0)));
}

}  // namespace

Term added_along(const Term& values, const Term& positions, int axis, Extent extent) {
  const int rank = values.tensor().ndim();
  AffineView view = region_at(Shape(ExtentList(rank, 0)));
  view.mappings[axis].axis = rank;
  ExtentList extents = extents_of(values.shape());
  extents[axis] = extent;
  const Term wide = widened(values);
  Tensor sums = wide.constant(0, Shape(extents)).tensor();
  record_scatter(Op::scatter_add, sums, view, wide.tensor(), {&positions.tensor(), 1}, values.call().caller);
  return {values.call(), sums};
}

void view_rule(Backward& backward, const Node& node) {
  add_view_gradient(backward, 0, view_of(node), backward.cotangent());
}

// The gradient of an operand would be the cotangent times the other operand, summed by the view that
// broadcast it. That is one contraction.
void contraction_rule(Backward& backward, const Node& node) {
  const Call& call = backward.call();
  const ir::Reduction& reduction = std::get<Reduce>(node.attributes).reduction;
  ir::check(reduction.combiner == ir::Combiner::dot, "attention has a rule of its own");
  const Shape& space = backward.entry().inputs[2].shape();
  // The other operand is to be conjugated. It spans the whole space, so the cotangent and the result are.
  const Term cotangent = conj(backward.cotangent());
  ViewBuilder everywhere(call, cotangent.tensor());
  for (int axis = 0, kept = 0; axis < std::ssize(space); ++axis) {
    if (reduction.axes.contains(axis)) {
      everywhere.broadcast(space.extent(axis));
    } else {
      everywhere.keep(kept++);
    }
  }
  const Term g(call, everywhere.finish());
  for (const size_t side : {0, 1}) {
    if (!backward.wants(side)) continue;
    const Node& operand = *TensorAccess::node(backward.entry().inputs[2 + side]);
    const bool is_view = &operand != TensorAccess::node(backward.entry().inputs[side]);
    const AffineView view = is_view ? view_of(operand) : region_at(Shape(ExtentList(space.size(), 0)));
    const ir::VariableSet still = still_axes(view, space);
    const Term other = backward.input(3 - side);
    add_through_view(
        backward, side, view, still,
        conj(still.empty() ? g * other
                           : Term(call, record_contraction(ir::Combiner::dot, g.tensor(), other.tensor(),
                                                           still, call.caller))));
  }
}

void pad_rule(Backward& backward, const Node& node) {
  const Pad& pad = *std::get<std::unique_ptr<const Pad>>(node.attributes);
  const Term g = backward.cotangent();
  const Shape& source = backward.entry().inputs[0].shape();
  if (backward.input_count() == 1) return backward.add(0, through_border(g, pad, source));
  const AffineView inside = region_at(pad.before);
  if (backward.wants(0)) backward.add(0, {g.call(), record_view(g.tensor(), source, inside, node.where)});
  if (backward.wants(1)) backward.add(1, with_zeros_in(g, inside, source));
}

void concat_rule(Backward& backward, const Node& node) {
  const int axis = std::get<ir::Concatenation>(node.attributes).axis;
  const Term g = backward.cotangent();
  Extent start = 0;
  for (size_t part = 0; part < backward.input_count(); ++part) {
    const Extent length = backward.input(part).shape().extent(axis);
    if (backward.wants(part))
      backward.add(part, {g.call(), narrow_view(g.call(), g.tensor(), axis, start, length)});
    start = start + length;
  }
}

void update_rule(Backward& backward, const Node& node) {
  const Term g = backward.cotangent();
  const Shape& region = backward.entry().inputs[1].shape();
  if (backward.wants(1))
    backward.add(1, {g.call(), record_view(g.tensor(), region, view_of(node), node.where)});
  if (backward.wants(0)) backward.add(0, with_zeros_in(g, view_of(node), region));
}

void gather_rule(Backward& backward, const Node& node) {
  const Term source = backward.input();
  const Term g = widened(backward.cotangent());
  Tensor& total = backward.total(0);
  Tensor sums =
      (total.defined() ? widened({g.call(), std::move(total)}) : g.constant(0, source.shape())).tensor();
  record_scatter(Op::scatter_add, sums, view_of(node), g.tensor(), inputs_from(backward, 1), node.where);
  total = Term(g.call(), sums).cast(source.dtype()).tensor();
}

void sort_rule(Backward& backward, const Node& node) {
  const Term source = backward.input();
  ir::Sorting sorting = std::get<ir::Sorting>(node.attributes);
  sorting.gives_elements = false;
  const Term positions(source.call(),
                       record_sort(sorting, source.tensor(), node.shape.extent(sorting.axis), node.where));
  backward.add(0,
               added_along(backward.cotangent(), positions, sorting.axis, source.shape().extent(sorting.axis))
                   .cast(source.dtype()));
}

void scatter_rule(Backward& backward, const Node& node) {
  if (node.op == Op::scatter_max || node.op == Op::scatter_min) return extreme_scatter_rule(backward, node);
  const Term g = backward.cotangent();
  const std::span<const Tensor> indices = inputs_from(backward, 2);
  const bool adds = node.op == Op::scatter_add;
  if (backward.wants(1)) {
    const Term found(g.call(), record_gather(g.tensor(), view_of(node), indices, node.where));
    backward.add(1, adds ? found : where(is_last(backward, view_of(node)), found, g.constant(0)));
  }
  if (!backward.wants(0)) return;
  Tensor kept = g.tensor();
  if (!adds)
    record_scatter(Op::scatter, kept, view_of(node), g.constant(0, backward.input(1).shape()).tensor(),
                   indices, node.where);
  backward.add(0, {g.call(), kept});
}

}  // namespace plait::detail
