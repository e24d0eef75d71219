// An adaptive pool is a sliding one if its windows are evenly spaced. Otherwise it looks up its windows, and
// reduces one axis at a time.
#include <numeric>
#include <optional>
#include <utility>

#include "frontend/gradients/backward.h"
#include "frontend/gradients/named_rule.h"
#include "frontend/gradients/rules.h"
#include "frontend/ops/pooling.h"
#include "frontend/ops/promotion.h"
#include "frontend/ops/taps.h"

namespace plait::detail {
namespace {

// The new extent of each pooled axis.
Shape checked_size(const Term& x, int rank, const Shape& size) {
  const Call& call = x.call();
  if (call.real(x.tensor()).ndim() < rank) call.fail<ShapeError>(describe(x.tensor()), " has too few axes");
  ExtentList extents;
  for (int k = 0; k < rank; ++k) {
    extents.push_back(window_option(call, "size", size, k, rank, 0));
    call.require<ShapeError>(x.shape().extent(k - rank) - 1, [&] {
      return absl::StrCat("axis ", x.tensor().ndim() - rank + k, " of ", describe(x.tensor()),
                          " has no elements to pool");
    });
  }
  return Shape(extents);
}

struct EvenWindows {
  Shape window;
  PoolOptions options;
};

// Windows are evenly spaced if dividing the old extent by the new one leaves 0. If it leaves 1 they are too,
// and each shares an element with the next.
std::optional<EvenWindows> even_windows(const Term& x, const Shape& size) {
  ExtentList windows, strides;
  for (int axis = -static_cast<int>(size.size()); axis < 0; ++axis) {
    const Extent from = x.shape().extent(axis), to = size.extent(axis);
    if (same(to, 0)) return std::nullopt;
    if (same(to, 1) || same(from, to)) {
      windows.push_back(same(to, 1) ? from : 1);
      strides.push_back(1);
      continue;
    }
    if (!are_numbers(from, to) || from.value() < to.value() || from.value() % to.value() > 1)
      return std::nullopt;
    strides.push_back(from / to);
    windows.push_back(from / to + from.value() % to.value());
  }
  return EvenWindows{Shape(windows), {.stride = Shape(strides)}};
}

// The most elements in a window. A window starts a multiple of grain / to after the start of an element.
Extent longest_window(Extent from, Extent to) {
  const Extent parts = max(to, 1);
  const Extent grain = are_numbers(from, to) ? std::gcd(from.value(), parts.value()) : 1;
  return max((from + 2 * parts - grain - 1) / parts, 1);
}

// The first and the last position of the windows with these numbers.
std::pair<Term, Term> window_ends(const Term& numbers, Extent from, Extent to) {
  const Term old_extent = extent_term(numbers, from), new_extent = extent_term(numbers, to);
  const Term scaled = numbers * old_extent;
  return {scaled.apply(ir::Op::floor_div, new_extent),
          (scaled + old_extent + -1).apply(ir::Op::floor_div, new_extent)};
}

// The inputs are the pool's operand and its indices. The argument is the number of pooled axes.
void indexed_pool_rule(Backward& backward, RuleArguments arguments) {
  const Call& call = backward.call();
  const int rank = static_cast<int>(arguments[0]);
  const Term x = backward.input(), flat = with_last_axes_joined(x, rank);
  const Term sums = added_along(with_last_axes_joined(backward.cotangent(), rank),
                                with_last_axes_joined(backward.input(1), rank), flat.tensor().ndim() - 1,
                                flat.shape().extent(-1));
  backward.add(0, {call, record_reshape(sums.tensor(), x.shape(), call.caller)});
}

bool fits_indexed_pool(const TapeEntry& entry, RuleArguments arguments) {
  const Tensor &x = entry.inputs.front(), &indices = entry.inputs.back(), &largest = entry.outputs.front();
  if (entry.inputs.size() != 2 || arguments.size() != 1 || !is_integer_in(arguments[0], 1, x.ndim() + 1))
    return false;
  const auto others = static_cast<size_t>(x.ndim() - arguments[0]);
  return is_wide_float(x) && largest.dtype() == x.dtype() && largest.ndim() == x.ndim() &&
         indices.dtype() == i64 && same(indices.shape(), largest.shape()) &&
         std::ranges::equal(words_of(shape_of(x)).first(others), words_of(shape_of(largest)).first(others));
}

// The indices hold nothing if neither the caller nor a gradient needs them.
std::pair<Tensor, Tensor> uneven_max(const Term& given, const Shape& size, bool wants_indices) {
  const int rank = static_cast<int>(size.size()), all = given.tensor().ndim();
  const Term x = ir::is_narrow_float(to_ir(given.dtype())) ? given.cast(f32) : given;
  const bool needs_indices = wants_indices || may_need_gradient(x.tensor());
  const DType offset_dtype = dtype_for_offsets(element_count(words_of(x.shape()).last(rank)));
  Term largest = x;
  std::optional<Term> offsets;  // of each maximum so far, along the axes that have been pooled
  for (const int axis : cheapest_axis_order(x, size)) {
    const Extent from = x.shape().extent(axis), to = size.extent(axis - all);
    const auto [first, last] = window_ends(counting_along_first(x, to, 1), from, to);
    // A shorter window repeats its last element.
    const Term positions =
        (first + counting_along_first(x, longest_window(from, to), 2)).apply(ir::Op::minimum, last);
    const Term windows = at_taps(largest, axis, positions);
    largest = windows.reduce(ir::Combiner::max, ir::VariableSet::of(axis), KeepDims::no);
    if (!needs_indices) continue;
    const Term step = extent_term(x, element_count(words_of(x.shape()).subspan(axis + 1)));
    const Term own = spread_like_taps((positions * step).cast(offset_dtype), axis, windows);
    offsets = offset_of_largest(windows, largest, offsets ? at_taps(*offsets, axis, positions) + own : own,
                                ir::VariableSet::of(axis));
  }
  Tensor indices;
  if (offsets) {
    indices = offsets->cast(i64).tensor();
    // The indices are computed from the maxima, so those cannot hold a rule that holds the indices.
    largest = largest.copy();
    note_rule(kIndexedPoolRule, {&x.tensor(), &indices}, largest.tensor(), {static_cast<double>(rank)});
  }
  return {largest.cast(given.dtype()).tensor(), indices};
}

std::pair<Tensor, Tensor> adaptive_max(const Term& x, int rank, const Shape& given_size, bool wants_indices) {
  const Shape size = checked_size(x, rank, given_size);
  const std::optional<EvenWindows> even = even_windows(x, size);
  if (!even) return uneven_max(x, size, wants_indices);
  const SlidingPool pool(x, rank, even->window, even->options);
  return wants_indices ? pool.max_with_indices() : std::pair(pool.max(), Tensor());
}

Tensor adaptive_average(const Term& x, int rank, const Shape& given_size) {
  const Shape size = checked_size(x, rank, given_size);
  return adaptive_mean(x.cast(working_dtype(x.dtype())), size).cast(float_dtype(x.dtype())).tensor();
}

}  // namespace

const NamedRule kIndexedPoolRule{"indexed_pool", indexed_pool_rule, fits_indexed_pool};

Term adaptive_mean(const Term& x, const Shape& size) {
  const int all = x.tensor().ndim();
  if (const std::optional<EvenWindows> even = even_windows(x, size))
    return {x.call(), SlidingPool(x, static_cast<int>(size.size()), even->window, even->options).mean()};
  Term sums = x, counts = x.constant(1);
  for (const int axis : cheapest_axis_order(x, size)) {
    const Extent from = x.shape().extent(axis), to = size.extent(axis - all);
    if (same(from, to)) continue;
    const AdjacentTaps windows(x, axis, to, longest_window(from, to));
    const auto [first, last] = window_ends(windows.elements(), from, to);
    const Term positions = windows.positions_from(first);
    sums = filtered(
        sums, axis,
        {positions, ((first <= positions) & (positions <= last)).cast(x.dtype()), windows.are_runs()});
    ExtentList along(all - axis, 1);
    along.front() = to;
    const Term lengths = (last - first + 1).cast(x.dtype());
    counts = counts * Term(x.call(), record_reshape(lengths.tensor(), Shape(along), x.call().caller));
  }
  return sums / counts;
}

}  // namespace plait::detail

namespace plait {

Tensor adaptive_max_pool1d(Arg x, const Shape& size) {
  return detail::adaptive_max({"adaptive_max_pool1d", x}, 1, size, false).first;
}

Tensor adaptive_max_pool2d(Arg x, const Shape& size) {
  return detail::adaptive_max({"adaptive_max_pool2d", x}, 2, size, false).first;
}

Tensor adaptive_max_pool3d(Arg x, const Shape& size) {
  return detail::adaptive_max({"adaptive_max_pool3d", x}, 3, size, false).first;
}

Tensor adaptive_avg_pool1d(Arg x, const Shape& size) {
  return detail::adaptive_average({"adaptive_avg_pool1d", x}, 1, size);
}

Tensor adaptive_avg_pool2d(Arg x, const Shape& size) {
  return detail::adaptive_average({"adaptive_avg_pool2d", x}, 2, size);
}

Tensor adaptive_avg_pool3d(Arg x, const Shape& size) {
  return detail::adaptive_average({"adaptive_avg_pool3d", x}, 3, size);
}

std::pair<Tensor, Tensor> adaptive_max_pool1d_with_indices(Arg x, const Shape& size) {
  return detail::adaptive_max({"adaptive_max_pool1d", x}, 1, size, true);
}

std::pair<Tensor, Tensor> adaptive_max_pool2d_with_indices(Arg x, const Shape& size) {
  return detail::adaptive_max({"adaptive_max_pool2d", x}, 2, size, true);
}

std::pair<Tensor, Tensor> adaptive_max_pool3d_with_indices(Arg x, const Shape& size) {
  return detail::adaptive_max({"adaptive_max_pool3d", x}, 3, size, true);
}

}  // namespace plait
