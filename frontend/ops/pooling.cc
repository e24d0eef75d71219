// A sliding pool is a reduction over a view of the input's windows.
#include "frontend/ops/pooling.h"

#include <algorithm>
#include <limits>

#include "frontend/gradients/backward.h"
#include "frontend/gradients/named_rule.h"
#include "frontend/ops/promotion.h"
#include "frontend/ops/taps.h"

namespace plait::detail {
namespace {

ir::VariableSet last_axes(const Term& x, int count) {
  return ir::VariableSet::below(x.tensor().ndim()) - ir::VariableSet::below(x.tensor().ndim() - count);
}

// A result of reducing the windows along the axes, which come back with extent 1.
Term with_window_axes(const Term& reduced, const Term& windows, ir::VariableSet axes) {
  const Call& call = reduced.call();
  return {call,
          record_reshape(reduced.tensor(), reduced_shape(windows.shape(), axes, keepdims), call.caller)};
}

// The element at the pool's index takes the whole gradient, where a maximum would share it among equal ones.
// The inputs are the windows and, if there is padding, windows that are 1 inside the image. The argument is
// the rank of a window.
void max_pool_rule(Backward& backward, RuleArguments arguments) {
  const Call& call = backward.call();
  const int rank = static_cast<int>(arguments[0]);
  const Term windows = backward.input();
  const ir::VariableSet axes = last_axes(windows, rank);
  const Shape window(words_of(windows.shape()).last(rank));
  const Term counted = Term::iota(call, element_count(window), windows.tensor().device())
                           .cast(dtype_for_offsets(element_count(window)));
  const Term positions(call, record_reshape(counted.tensor(), window, call.caller));
  Term chosen = offset_of_largest(windows, backward.output(), positions, axes);
  // The padding wins only a tie among -inf, and then it comes before the window's first real element.
  if (backward.input_count() > 1) {
    const Term is_inside = backward.input(1);
    const Term first_inside =
        is_inside.reduce(ir::Combiner::argmax, last_axes(is_inside, rank), KeepDims::no);
    chosen = chosen.apply(ir::Op::maximum, first_inside.cast(chosen.dtype()));
  }
  const Term g = with_window_axes(backward.cotangent(), windows, axes);
  backward.add(0, where(positions == with_window_axes(chosen, windows, axes), g, g.constant(0)));
}

bool fits_max_pool(const TapeEntry& entry, RuleArguments arguments) {
  const Tensor &windows = entry.inputs.front(), &inside = entry.inputs.back(),
               &largest = entry.outputs.front();
  const int rank = windows.ndim() - largest.ndim();
  return entry.inputs.size() <= 2 && arguments.size() == 1 && arguments[0] == rank && rank > 0 &&
         is_wide_float(windows) && largest.dtype() == windows.dtype() && is_wide_float(inside) &&
         inside.ndim() >= rank && inside.ndim() <= windows.ndim() &&
         std::ranges::equal(words_of(shape_of(windows)).last(inside.ndim()), words_of(shape_of(inside))) &&
         std::ranges::equal(words_of(shape_of(windows)).first(largest.ndim()), words_of(shape_of(largest)));
}

}  // namespace

const NamedRule kMaxPoolRule{"max_pool", max_pool_rule, fits_max_pool};

Term with_last_axes_joined(const Term& x, int count) {
  ExtentList extents = extents_of(x.shape());
  extents.erase(extents.end() - count, extents.end());
  extents.push_back(element_count(words_of(x.shape()).last(count)));
  return {x.call(), record_reshape(x.tensor(), Shape(extents), x.call().caller)};
}

DType dtype_for_offsets(Extent limit) {
  return limit.is_number() && limit.value() <= std::numeric_limits<int32_t>::max() ? i32 : i64;
}

// Each element gets a score, whose maximum is the offset or its negative. Beside a NaN, nothing equals
// `largest`.
Term offset_of_largest(const Term& windows, const Term& largest, const Term& offsets, ir::VariableSet axes) {
  Term score = where(windows == with_window_axes(largest, windows, axes), -offsets,
                     offsets.constant(ir::Literal::lowest(to_ir(offsets.dtype()))));
  if (is_float(windows.dtype())) score = where(windows != windows, offsets, score);
  return abs(score.reduce(ir::Combiner::max, axes, KeepDims::no));
}

SlidingPool::SlidingPool(const Term& x, int rank, const Shape& window, const PoolOptions& options)
    : x_(x),
      rank_(rank),
      options_(options),
      windows_(x.call(), x.tensor(), rank,
               {window, options.stride.empty() ? window : options.stride, options.padding, options.dilation,
                options.ceil_mode}) {
  for (const Windows::Axis& axis : windows_.axes()) {
    x_.call().require<ShapeError>(axis.size - 2 * axis.padding, [&] {
      return absl::StrCat("the padding ", describe(options.padding), " is more than half of the window ",
                          describe(window));
    });
  }
}

Tensor SlidingPool::max() const { return largest_of(windows_for_max()).cast(x_.dtype()).tensor(); }

std::pair<Tensor, Tensor> SlidingPool::max_with_indices() const {
  const Term windows = windows_for_max(), largest = largest_of(windows);
  return {largest.cast(x_.dtype()).tensor(), indices_of(windows, largest).tensor()};
}

Tensor SlidingPool::mean() const {
  const Term x = x_.cast(working_dtype(x_.dtype()));
  const Term total = reduce(ir::Combiner::sum, windows_of(windows_.padded(x, x.constant(0))));
  return (total / divisor(x)).cast(float_dtype(x_.dtype())).tensor();
}

// The axes that the windows slide over become two sets: across the windows, and then inside one.
Term SlidingPool::windows_of(const Term& padded) const {
  const int rank = padded.tensor().ndim();
  ViewBuilder view(padded.call(), padded.tensor());
  view.keep(0, rank - rank_);
  windows_.map_across(view, rank);
  windows_.map_inside(view, rank);
  return {padded.call(), view.finish()};
}

Term SlidingPool::reduce(ir::Combiner combiner, const Term& windows) const {
  return windows.reduce(combiner, last_axes(windows, rank_), KeepDims::no);
}

Term SlidingPool::windows_for_max() const {
  const Term x = ir::is_narrow_float(to_ir(x_.dtype())) ? x_.cast(f32) : x_;
  return windows_of(windows_.padded(x, x.constant(ir::Literal::lowest(to_ir(x.dtype())))));
}

Term SlidingPool::largest_of(const Term& windows) const {
  Term largest = reduce(ir::Combiner::max, windows);
  if (!may_need_gradient(windows.tensor())) return largest;
  TapeEntry entry{{windows.tensor()}, {largest.tensor()}};
  const Term is_inside = windows_.padded(windows.constant(1, image_shape()), windows.constant(0));
  if (!same(is_inside.shape(), image_shape())) entry.inputs.push_back(windows_of(is_inside).tensor());
  const auto rank = static_cast<double>(rank_);
  note_rule(with_named_rule(std::move(entry), kMaxPoolRule, {&rank, 1}));
  return largest;
}

// Positions in the image are row-major, and so are built up an axis at a time.
Term SlidingPool::indices_of(const Term& windows, const Term& largest) const {
  const Term zero = x_.constant(ir::Literal{ir::DType::i64, 0});
  Term corners = zero, first_inside = zero;  // of each window
  Term offsets = zero;                       // of each element, from its window's corner
  Extent reach = 0;                          // the largest of those
  bool has_padding = false;
  for (int k = 0; k < rank_; ++k) {
    const Windows::Axis& axis = windows_.axes()[k];
    const Extent extent = x_.shape().extent(k - rank_);
    const Term length = extent_term(x_, extent), dilation = extent_term(x_, axis.dilation);
    const Term starts = counting_along_first(x_, axis.count, rank_ - k) * extent_term(x_, axis.stride) -
                        extent_term(x_, axis.padding);
    corners = corners * length + starts;
    first_inside =
        first_inside * length +
        starts.apply(ir::Op::maximum, axis.dilation == 1 ? zero : starts.apply(ir::Op::mod, dilation));
    offsets = offsets * length + counting_along_first(x_, axis.size, rank_ - k) * dilation;
    reach = reach * extent + (axis.size - 1) * axis.dilation;
    has_padding |= !same(axis.padding, 0);
  }
  const Term indices = corners + offset_of_largest(windows, largest, offsets.cast(dtype_for_offsets(reach)),
                                                   last_axes(windows, rank_))
                                     .cast(i64);
  if (!has_padding) return indices;
  // The padding ties only with a window whose elements all have the lowest value.
  return where(largest == largest.constant(ir::Literal::lowest(to_ir(largest.dtype()))), first_inside,
               indices);
}

// How many elements count in each window.
Term SlidingPool::divisor(const Term& x) const {
  if (options_.divisor_override == 0) x.call().fail<Error>("divisor_override cannot be 0");
  if (options_.divisor_override) return extent_term(x, *options_.divisor_override, x.dtype());
  Extent size = 1;
  bool is_uniform = true;
  for (const Windows::Axis& axis : windows_.axes()) {
    size = size * axis.size;
    is_uniform = is_uniform && same(axis.overrun, 0) && (options_.count_include_pad || same(axis.padding, 0));
  }
  if (is_uniform) return x.count(size);
  const Term ones = x.constant(1, image_shape());
  const Term counts = windows_.padded(ones, x.constant(options_.count_include_pad ? 1 : 0), x.constant(0));
  return reduce(ir::Combiner::sum, windows_of(counts));
}

}  // namespace plait::detail

namespace plait {

Tensor max_pool1d(Arg x, const Shape& window, const PoolOptions& options) {
  return detail::SlidingPool({"max_pool1d", x}, 1, window, options).max();
}

Tensor max_pool2d(Arg x, const Shape& window, const PoolOptions& options) {
  return detail::SlidingPool({"max_pool2d", x}, 2, window, options).max();
}

Tensor max_pool3d(Arg x, const Shape& window, const PoolOptions& options) {
  return detail::SlidingPool({"max_pool3d", x}, 3, window, options).max();
}

Tensor avg_pool1d(Arg x, const Shape& window, const PoolOptions& options) {
  return detail::SlidingPool({"avg_pool1d", x}, 1, window, options).mean();
}

Tensor avg_pool2d(Arg x, const Shape& window, const PoolOptions& options) {
  return detail::SlidingPool({"avg_pool2d", x}, 2, window, options).mean();
}

Tensor avg_pool3d(Arg x, const Shape& window, const PoolOptions& options) {
  return detail::SlidingPool({"avg_pool3d", x}, 3, window, options).mean();
}

std::pair<Tensor, Tensor> max_pool1d_with_indices(Arg x, const Shape& window, const PoolOptions& options) {
  return detail::SlidingPool({"max_pool1d", x}, 1, window, options).max_with_indices();
}

std::pair<Tensor, Tensor> max_pool2d_with_indices(Arg x, const Shape& window, const PoolOptions& options) {
  return detail::SlidingPool({"max_pool2d", x}, 2, window, options).max_with_indices();
}

std::pair<Tensor, Tensor> max_pool3d_with_indices(Arg x, const Shape& window, const PoolOptions& options) {
  return detail::SlidingPool({"max_pool3d", x}, 3, window, options).max_with_indices();
}

}  // namespace plait
