// The named ops that read or write at positions that tensors hold.
#include <limits>
#include <optional>
#include <utility>

#include <plait/indexing.h>
#include <plait/manipulation.h>
#include <plait/ordering.h>

#include "frontend/engine/update_guard.h"
#include "frontend/function/recording.h"
#include "frontend/ops/comparisons.h"
#include "frontend/ops/promotion.h"
#include "frontend/ops/selection.h"
#include "frontend/ops/term.h"

namespace plait {
namespace {

using detail::Call, detail::describe, detail::Selection, detail::Term, detail::ViewBuilder;

// What take reads.
Selection slices_at(const Call& call, const Tensor& x, const Tensor& indices, int given_axis) {
  const int axis = call.axis(call.defined(x), given_axis);
  const Tensor checked = checked_indices(call, indices, x, axis);
  ViewBuilder view(call, x);
  view.keep(0, axis);
  for (const Extent extent : detail::extents_of(indices.shape())) view.broadcast(extent);
  view.keep(axis + 1, x.ndim());
  return {call, view, {{checked, axis, axis + indices.ndim()}}};
}

// The shape in which x is indexed along one axis by `other`, which has as many axes or, in front, more.
Shape shape_along(const Call& call, const Tensor& x, int axis, const Tensor& other) {
  detail::ExtentList extents = detail::extents_of(x.shape());
  extents[axis] = 1;
  std::optional<Shape> shape = broadcast(call, Shape(extents), other.shape());
  if (!shape) {
    call.fail<ShapeError>("cannot broadcast ", describe(x), " with ", describe(other),
                          " along the axes other than ", axis);
  }
  return *std::move(shape);
}

// A view of x in that shape, which stays at the start of the axis.
ViewBuilder view_along(const Call& call, const Tensor& x, int axis, const Shape& shape) {
  ViewBuilder view(call, x);
  int source_axis = x.ndim() - static_cast<int>(shape.size());
  for (const Extent extent : detail::extents_of(shape)) {
    if (source_axis >= 0 && source_axis != axis && !detail::same(x.shape().extent(source_axis), 1)) {
      view.map_axis(source_axis, extent);
    } else {
      view.broadcast(extent);
    }
    ++source_axis;
  }
  return view;
}

// The table and the values have one dtype.
Term search(const Term& table, const Term& sought, Side side) {
  const Call& call = table.call();
  const int axis = call.real(table.tensor()).ndim() - 1;
  const Shape shape = axis == 0 ? sought.shape() : shape_along(call, table.tensor(), axis, sought.tensor());
  call.check_shape(shape, i64);
  detail::AffineView view = view_along(call, table.tensor(), axis, shape).view();
  view.mappings.push_back({static_cast<int>(shape.size()), axis, 1});
  return {call,
          record_search(side == Side::left ? ir::Op::search_left : ir::Op::search_right, table.tensor(), view,
                        spread(call, sought.tensor(), static_cast<int>(shape.size()), shape), call.caller)};
}

// For integers and floats that no dtype holds. Nothing in the table lies between a value and what it converts
// to, so the conversion only decides on which side of that one's equals the value belongs.
Term search_across_kinds(const Term& table, const Term& sought, Side side) {
  if (sought.dtype() == f8e4m3)
    return search_across_kinds(table, sought.cast(f32), side);  // for its infinity
  const Term ordered =
      detail::is_float(sought.dtype())
          ? where(sought != sought, sought.constant(std::numeric_limits<double>::infinity()), sought)
          : sought;
  const Term near = ordered.cast(table.dtype());
  const Term is_after =
      compare_across_kinds(side == Side::left ? ir::Op::less : ir::Op::less_equal, near, ordered);
  return where(is_after, search(table, near, Side::right), search(table, near, Side::left));
}

// By a scatter that has a combiner.
Tensor combined_at(ir::Op op, Arg x, const Tensor& indices, const Operand& values, Axis axis) {
  const Call call{ir::name(op), x.caller()};
  const Selection selection = slices_at(call, x.tensor(), indices, axis);
  const DType dtype = x.tensor().dtype();
  if (op != ir::Op::scatter_add) call.real(x.tensor());
  if (dtype == boolean && op == ir::Op::scatter_add)
    call.fail<DTypeError>("cannot add to ", describe(x.tensor()), ": convert with astype");
  // Half types accumulate in f32.
  Tensor totals = cast(call, x.tensor(), detail::is_float(dtype) ? detail::working_dtype(dtype) : dtype);
  const Tensor given =
      detail::exceeds_half(values, dtype)
          ? broadcast_view(
                call, Term(call, values, {.dtype = f32, .device = totals.device(), .half = dtype}).tensor(),
                selection.shape())
          : cast(call, value_for(call, x.tensor(), selection.shape(), values), totals.dtype());
  // Its result most often replaces x.
  detail::UpdateGuard guard(call, x.tensor(), &given, detail::UpdateGuard::Changes::part,
                            selection.indices());
  selection.scatter(op, totals, given);
  Tensor result = cast(call, std::exchange(totals, {}), dtype);
  guard.protect(result);
  return result;
}

}  // namespace

Tensor take(Arg x, const Tensor& indices, Axis axis) {
  return slices_at({"take", x.caller()}, x.tensor(), indices, axis).gather(x.tensor());
}

Tensor take_along_axis(Arg x, const Tensor& indices, Axis axis) {
  const Call call{"take_along_axis", x.caller()};
  const Tensor& source = call.defined(x.tensor());
  const int along = call.axis(source, axis);
  if (call.defined(indices).ndim() != source.ndim())
    call.fail<ShapeError>("the indices ", describe(indices), " do not have the rank of ", describe(source));
  const ViewBuilder view = view_along(call, source, along, shape_along(call, source, along, indices));
  return Selection(call, view, {{checked_indices(call, indices, source, along), along, source.ndim()}})
      .gather(source);
}

Tensor scatter_add(Arg x, const Tensor& indices, Operand values, Axis axis) {
  return combined_at(ir::Op::scatter_add, x, indices, values, axis);
}

Tensor scatter_max(Arg x, const Tensor& indices, Operand values, Axis axis) {
  return combined_at(ir::Op::scatter_max, x, indices, values, axis);
}

Tensor scatter_min(Arg x, const Tensor& indices, Operand values, Axis axis) {
  return combined_at(ir::Op::scatter_min, x, indices, values, axis);
}

namespace {

// For each place below the total, how many of the rising ends are not above it. A CPU marks the ends and
// counts the marks, in linear time. A GPU is quicker to search.
Tensor ends_up_to_each(const Call& call, const Tensor& ends, Extent total) {
  if (ends.device() != cpu)
    return searchsorted({ends, call.caller}, Term::iota(call, total, ends.device()).tensor(), Side::right);
  const Term each(call, ends);
  Tensor marks = each.constant(0, {total}).tensor();
  if (detail::same(total, 0)) return marks;
  detail::record_scatter(ir::Op::scatter_add, marks, {.starts = {0}, .mappings = {{1, 0, 1}}},
                         each.constant(1, ends.shape()).tensor(), {&ends, 1}, call.caller);
  return cumsum({marks, call.caller}, 0);
}

// `ends` has the running totals of the counts. The first of those that wraps is negative.
Extent total_of(const Call& call, const Tensor& counts, const Tensor& ends) {
  if (detail::same(counts.extent(0), 0)) return 0;
  if (detail::TensorAccess::node(counts)->is_traced) {
    const auto over_all = [](ir::Combiner combiner, const Term& x) {
      return x.reduce(combiner, ir::VariableSet::of(0), KeepDims::no);
    };
    const Term each(call, counts);
    const Term is_wrong = over_all(ir::Combiner::max, (each < 0) | (Term(call, ends) < 0));
    return measured_extent(call,
                           where(is_wrong, each.constant(-1), over_all(ir::Combiner::sum, each)).tensor());
  }
  if (counts.min(call.caller).item<int64_t>(call.caller) < 0)
    call.fail<ShapeError>("one of the counts is negative");
  if (ends.min(call.caller).item<int64_t>(call.caller) < 0)
    call.fail<ShapeError>("the sum of the counts does not fit in 63 bits");
  return ends[-1].item<int64_t>(call.caller);
}

}  // namespace

Tensor repeat(Arg x, const Tensor& counts, Axis axis) {
  const Call call{"repeat", x.caller()};
  const Extent length = call.defined(x.tensor()).extent(call.axis(x.tensor(), axis));
  call.check_same_device(x.tensor(), call.defined(counts));
  if (detail::kind_of(counts.dtype()) != detail::NumberKind::integer)
    call.fail<DTypeError>("the counts ", describe(counts), " are not integers");
  if (!broadcasts_to(call, counts.shape(), {length}))
    call.fail<ShapeError>("the counts ", describe(counts), " do not fit axis ", int{axis}, " of ",
                          describe(x.tensor()));
  const Tensor each = broadcast_view(call, cast(call, counts, i64), {length});
  const Tensor ends = cumsum({each, call.caller}, 0).eval(call.caller);
  const Extent total = total_of(call, each, ends);
  return take(x, ends_up_to_each(call, ends, total), axis);
}

Tensor one_hot(Arg indices, Extent classes, DType dtype) {
  const Call call{"one_hot", indices.caller()};
  const Tensor& given = call.defined(indices.tensor());
  call.check_dtype(dtype);
  const Term positions = Term::iota(call, classes, given.device());
  call.require<IndexError>(detail::max(classes - 1, -detail::element_count(given.shape())),
                           [] { return "every index is out of range, as there are no classes"; });
  const Term chosen(call, insert_axis(call, checked_indices(call, given, classes), given.ndim()));
  return cast_as_asked(call, (chosen == positions).tensor(), dtype);
}

Tensor searchsorted(Arg sorted, Operand values, Side side) {
  const Call call{"searchsorted", sorted.caller()};
  const Tensor& table = call.defined(sorted.tensor());
  call.axis(table, -1);
  const Tensor* given = values.tensor();
  if (given != nullptr) call.check_same_device(table, call.defined(*given));
  const DType own = given != nullptr ? given->dtype() : detail::OperandAccess::number_dtype(values);
  DType dtype = table.dtype();
  if (detail::is_float(own) != detail::is_float(dtype)) {
    const Term sought(
        call, values,
        {.dtype = detail::OperandAccess::is_huge(values) ? f64 : own, .device = table.device()});
    const std::optional<DType> both = detail::is_float(sought.dtype()) == detail::is_float(dtype) ? f64
                                      : detail::is_float(own) ? detail::dtype_that_holds(dtype, own)
                                                              : detail::dtype_that_holds(own, dtype);
    if (!both) return search_across_kinds({call, table}, sought, side).tensor();
    return search(Term(call, table).cast(*both), sought.cast(*both), side).tensor();
  }
  if (given != nullptr) {
    dtype = promote(call, dtype, own);
  } else if (detail::kind_of(values) > detail::kind_of(dtype)) {
    dtype = i64;
  } else if (!detail::OperandAccess::named(values) && detail::is_float(dtype) &&
             detail::overflows_f32(detail::OperandAccess::number(values))) {
    return search(Term(call, table).cast(f64), {call, values, {.dtype = f64, .device = table.device()}}, side)
        .tensor();
  }
  detail::Common common{.dtype = dtype, .device = table.device()};
  if (detail::exceeds_half(values, dtype)) common.half = std::exchange(common.dtype, f32);
  return search({call, promoted(call, table, common.dtype)}, {call, values, common}, side).tensor();
}

}  // namespace plait
