// Pooling is a reduction over a view of the input's windows.
#include <plait/pooling.h>

#include "frontend/gradients/backward.h"
#include "frontend/gradients/named_rule.h"
#include "frontend/ops/promotion.h"
#include "frontend/ops/windows.h"

namespace plait {
namespace {

using detail::describe, detail::Term, detail::Windows;

ir::VariableSet last_axes(const Term& x, int count) {
  return ir::VariableSet::below(x.tensor().ndim()) - ir::VariableSet::below(x.tensor().ndim() - count);
}

// The axes that the windows slide over become two sets: across the windows, and then inside one.
Term windows_of(const Term& padded, const Windows& windows) {
  const int rank = padded.tensor().ndim();
  detail::ViewBuilder view(padded.call(), padded.tensor());
  view.keep(0, rank - static_cast<int>(windows.axes().size()));
  windows.map_across(view, rank);
  windows.map_inside(view, rank);
  return {padded.call(), view.finish()};
}

// Of equal elements in a window, the first takes the whole gradient, where a maximum would share it. The
// inputs are the windows and, if there is padding, windows that are 1 inside the image. The argument is the
// rank of a window.
void max_pool_rule(detail::Backward& backward, detail::RuleArguments arguments) {
  const detail::Call& call = backward.call();
  const int rank = static_cast<int>(arguments[0]);
  const auto first_largest = [&](const Term& x) {
    return x.reduce(ir::Combiner::argmax, last_axes(x, rank), keepdims);
  };
  const Term windows = backward.input();
  Term first = first_largest(windows);
  // The padding wins only a tie among -inf, and then it comes before the window's first real element.
  if (backward.input_count() > 1) first = first.apply(ir::Op::maximum, first_largest(backward.input(1)));
  const Shape window(detail::words_of(windows.shape()).last(rank));
  const Term counted = Term::iota(call, detail::element_count(window), windows.tensor().device());
  const Term positions(call, detail::record_reshape(counted.tensor(), window, call.caller));
  const Term g(call, detail::record_reshape(backward.cotangent().tensor(), first.shape(), call.caller));
  backward.add(0, where(positions == first, g, g.constant(0)));
}

bool fits_max_pool(const detail::TapeEntry& entry, detail::RuleArguments arguments) {
  const Tensor &windows = entry.inputs.front(), &inside = entry.inputs.back(),
               &largest = entry.outputs.front();
  const int rank = windows.ndim() - largest.ndim();
  return entry.inputs.size() <= 2 && arguments.size() == 1 && arguments[0] == rank && rank > 0 &&
         detail::is_wide_float(windows) && detail::is_wide_float(inside) && inside.ndim() >= rank &&
         inside.ndim() <= windows.ndim() &&
         std::ranges::equal(detail::words_of(detail::shape_of(windows)).last(inside.ndim()),
                            detail::words_of(detail::shape_of(inside))) &&
         std::ranges::equal(detail::words_of(detail::shape_of(windows)).first(largest.ndim()),
                            detail::words_of(detail::shape_of(largest)));
}

class Pool {
 public:
  Pool(std::string_view op, int rank, Arg x, const Shape& window, const PoolOptions& options)
      : x_(op, x),
        rank_(rank),
        options_(options),
        windows_(x_.call(), x.tensor(), rank,
                 {window, options.stride.empty() ? window : options.stride, options.padding, options.dilation,
                  options.ceil_mode}) {
    for (const Windows::Axis& axis : windows_.axes()) {
      x_.call().require<ShapeError>(axis.size - 2 * axis.padding, [&] {
        return absl::StrCat("the padding ", describe(options.padding), " is more than half of the window ",
                            describe(window));
      });
    }
  }

  Tensor max() const {
    const Term x = ir::is_narrow_float(detail::to_ir(x_.dtype())) ? x_.cast(f32) : x_;
    const Term lowest = x.constant(ir::Literal::lowest(detail::to_ir(x.dtype())));
    const Term windows = windows_of(windows_.padded(x, lowest), windows_);
    const Term largest = reduce(ir::Combiner::max, windows);
    if (detail::may_need_gradient(windows.tensor())) note_max_rule(windows, largest);
    return largest.cast(x_.dtype()).tensor();
  }

  Tensor mean() const {
    const Term x = x_.cast(detail::working_dtype(x_.dtype()));
    const Term total = reduce(ir::Combiner::sum, windows_of(windows_.padded(x, x.constant(0)), windows_));
    return (total / divisor(x)).cast(detail::float_dtype(x_.dtype())).tensor();
  }

 private:
  void note_max_rule(const Term& windows, const Term& largest) const {
    detail::TapeEntry entry{{windows.tensor()}, {largest.tensor()}};
    const Term is_inside = windows_.padded(windows.constant(1, image_shape()), windows.constant(0));
    if (!detail::same(is_inside.shape(), image_shape()))
      entry.inputs.push_back(windows_of(is_inside, windows_).tensor());
    const auto rank = static_cast<double>(rank_);
    note_rule(with_named_rule(std::move(entry), detail::kMaxPoolRule, {&rank, 1}));
  }

  Shape image_shape() const { return detail::words_of(x_.shape()).last(rank_); }

  Term reduce(ir::Combiner combiner, const Term& windows) const {
    return windows.reduce(combiner, last_axes(windows, rank_), KeepDims::no);
  }

  // How many elements count in each window.
  Term divisor(const Term& x) const {
    Extent size = 1;
    bool is_uniform = true;
    for (const Windows::Axis& axis : windows_.axes()) {
      size = size * axis.size;
      is_uniform = is_uniform && detail::same(axis.overrun, 0) &&
                   (options_.count_include_pad || detail::same(axis.padding, 0));
    }
    if (is_uniform) return x.count(size);
    const Term ones = x.constant(1, image_shape());
    const Term counts = windows_.padded(ones, x.constant(options_.count_include_pad ? 1 : 0), x.constant(0));
    return reduce(ir::Combiner::sum, windows_of(counts, windows_));
  }

  Term x_;
  int rank_;
  const PoolOptions& options_;
  Windows windows_;
};

}  // namespace

const detail::NamedRule detail::kMaxPoolRule{"max_pool", max_pool_rule, fits_max_pool};

Tensor max_pool1d(Arg x, const Shape& window, const PoolOptions& options) {
  return Pool("max_pool1d", 1, x, window, options).max();
}

Tensor max_pool2d(Arg x, const Shape& window, const PoolOptions& options) {
  return Pool("max_pool2d", 2, x, window, options).max();
}

Tensor avg_pool1d(Arg x, const Shape& window, const PoolOptions& options) {
  return Pool("avg_pool1d", 1, x, window, options).mean();
}

Tensor avg_pool2d(Arg x, const Shape& window, const PoolOptions& options) {
  return Pool("avg_pool2d", 2, x, window, options).mean();
}

}  // namespace plait
