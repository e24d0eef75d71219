// The sort primitive gives the elements or their positions. Where both are needed, the elements are gathered.
#include "frontend/ops/sorting.h"

#include <bit>
#include <cmath>

#include "frontend/gradients/tape.h"
#include "frontend/ops/promotion.h"
#include "frontend/ops/view_builder.h"
#include "frontend/record.h"

namespace plait {
namespace detail {
namespace {

using ir::Literal, ir::Op;

// With fewer elements in a row, or fewer for each that is wanted, groups save little.
constexpr int64_t kMinGroupedLength = 512;
constexpr int64_t kMinGroupedRatio = 32;

int last_axis(const Term& x) { return x.tensor().ndim() - 1; }

Shape with_last(const Shape& shape, std::initializer_list<Extent> last) {
  ExtentList extents = extents_of(shape);
  extents.pop_back();
  extents.insert(extents.end(), last);
  return Shape(extents);
}

Term reshaped(const Term& x, const Shape& shape) {
  x.call().check_shape(shape, x.dtype());
  return {x.call(), record_reshape(x.tensor(), shape, x.call().caller)};
}

Term sorted_positions(const Term& x, int axis, Extent count, SortOrder order) {
  ExtentList extents = extents_of(x.shape());
  extents[axis] = count;
  x.call().check_shape(Shape(extents), i64);
  return {x.call(),
          record_sort({axis, order == descending}, x.call().real(x.tensor()), count, x.call().caller)};
}

// Values whose first in the order is what max or min gives. Floats are not so for min, in which NaN wins.
Term comparable(const Term& x, SortOrder order) {
  if (order == descending || !is_float(x.dtype())) return x;
  const Term bits = abs(x).bitcast(signed_dtype(byte_size(x.dtype())));
  return where(x != x, bits.constant(Literal::highest(to_ir(bits.dtype()))), where(x < 0, -bits, bits));
}

// Cuts each row into groups. The first k elements lie in the k groups whose own first elements come first, so
// after one pass over the row only two short ones are sorted. Groups stay in their order, and so do ties.
Term positions_by_groups(const Term& x, int64_t length, int64_t count, SortOrder order) {
  const Call& call = x.call();
  const int axis = last_axis(x);
  const auto width = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(std::sqrt(length / count))));
  const int64_t groups = (length + width - 1) / width;
  const Term keys = comparable(x, order);
  const ir::DType dtype = to_ir(keys.dtype());
  const Term last = keys.constant(order == descending ? Literal::lowest(dtype) : Literal::highest(dtype));

  const Shape before(ExtentList(axis + 1, 0));
  const Term padded(call, record_pad(keys.tensor(), before, with_last(x.shape(), {groups * width}),
                                     last.tensor(), call.caller));
  const Term firsts = reshaped(padded, with_last(x.shape(), {groups, width}))
                          .reduce(order == descending ? ir::Combiner::max : ir::Combiner::min,
                                  ir::VariableSet::of(axis + 1), KeepDims::no);
  const Term chosen = sorted_positions(firsts, axis, count, order);
  const Term in_order = sorted_elements(chosen, axis, ascending);

  const auto number = [&](int64_t value) { return chosen.scalar(Literal::from_int(value, ir::DType::i64)); };
  const Term starts = reshaped(in_order, with_last(x.shape(), {count, 1})) * number(width);
  const Term places =
      reshaped(starts + Term::iota(call, width, x.tensor().device()), with_last(x.shape(), {count * width}));
  const Term candidates = where(places < number(length), comparable(pick(x, places, axis), order), last);
  return pick(places, sorted_positions(candidates, axis, count, order), axis);
}

// The axis goes to the end, or comes back from there.
Term swap_with_last(const Term& x, int axis) {
  if (axis == last_axis(x)) return x;
  ViewBuilder view(x.call(), x.tensor());
  view.keep(0, axis);
  view.keep(last_axis(x));
  view.keep(axis + 1, last_axis(x));
  view.keep(axis);
  return {x.call(), view.finish()};
}

// A GPU's sort selects the first few by itself.
bool has_use_for_groups(const Term& x, Extent length, Extent count) {
  if (x.tensor().device() != cpu) return false;
  const bool has_room = x.tensor().ndim() < kMaxRank && !same(element_count(x.shape()), 0);
  return has_room && are_numbers(length, count) && count.value() > 0 && length.value() >= kMinGroupedLength &&
         length.value() / count.value() >= kMinGroupedRatio;
}

Term positions_along(const Term& x, int axis, Extent count, SortOrder order) {
  const ir::DType dtype = to_ir(x.dtype());
  const Extent length = x.shape().extent(axis);
  if (!has_use_for_groups(x, length, count))
    return sorted_positions(ir::is_float8(dtype) ? x.cast(f16) : x, axis, count, order);
  const Term keys = swap_with_last(ir::is_narrow_float(dtype) ? x.cast(f32) : x, axis);
  const Term positions = positions_by_groups(keys, length.value(), count.value(), order);
  return axis == last_axis(x) ? positions : swap_with_last(positions, axis).copy();
}

}  // namespace

Term leading_positions(const Term& x, Extent count, SortOrder order) {
  return positions_along(x, last_axis(x), count, order);
}

Term sorted_elements(const Term& x, int axis, SortOrder order) {
  const Extent length = x.shape().extent(axis);
  // A gradient needs the positions anyway.
  if (is_watched(x.tensor()) || ir::is_float8(to_ir(x.dtype())))
    return pick(x, positions_along(x, axis, length, order), axis);
  const ir::Sorting sorting{.axis = axis, .descending = order == descending, .gives_elements = true};
  return {x.call(), record_sort(sorting, x.call().real(x.tensor()), length, x.call().caller)};
}

Term pick(const Term& x, const Term& positions, int axis) {
  if (same(element_count(x.shape()), 0)) return x.constant(0, positions.shape());
  const int rank = x.tensor().ndim();
  AffineView view;
  view.starts.resize(rank, 0);
  for (int own = 0; own < rank; ++own) view.mappings.push_back({own == axis ? rank : own, own, 1});
  return {x.call(), record_gather(x.tensor(), view, {&positions.tensor(), 1}, x.call().caller)};
}

}  // namespace detail

using detail::Term;

Tensor sort(Arg x, Axis axis, SortOrder order) {
  const Term input("sort", x);
  axis = input.call().axis(x.tensor(), axis);
  return sorted_elements(input, axis, order).tensor();
}

Tensor argsort(Arg x, Axis axis, SortOrder order) {
  const Term input("argsort", x);
  axis = input.call().axis(x.tensor(), axis);
  return detail::positions_along(input, axis, input.shape().extent(axis), order).tensor();
}

std::pair<Tensor, Tensor> topk(Arg x, Extent k, Axis axis, SortOrder order) {
  const Term input("topk", x);
  const detail::Call& call = input.call();
  axis = call.axis(x.tensor(), axis);
  const auto complaint = [&] {
    return absl::StrCat("cannot choose ", detail::describe(k), " elements along axis ", int{axis}, " of ",
                        detail::describe(x.tensor()));
  };
  call.require<ShapeError>(k, complaint);
  call.require<ShapeError>(input.shape().extent(axis) - k, complaint);
  const Term positions = detail::positions_along(input, axis, k, order);
  return {pick(input, positions, axis).tensor(), positions.tensor()};
}

}  // namespace plait
