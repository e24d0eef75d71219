// Each replaces NaN with a value that does not count, and reduces the rest.
#include <limits>

#include <plait/reductions.h>

#include "frontend/gradients/backward.h"
#include "frontend/gradients/named_rule.h"
#include "frontend/ops/promotion.h"
#include "frontend/ops/statistics.h"

namespace plait {
namespace {

using detail::Term;
using ir::Combiner;

constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

class NanReduction {
 public:
  NanReduction(std::string_view op, Arg x, const Axes& axes, KeepDims keep)
      : x_(op, x), axes_(axes), reduced_(call().axes(x.tensor(), axes)), keep_(keep), is_number_(x_ == x_) {}

  Tensor sum() const { return reduce(plait::sum, filled(x_, 0), keep_).tensor(); }
  Tensor prod() const { return reduce(plait::prod, filled(x_, 1), keep_).tensor(); }

  Tensor mean() const {
    const Term x = for_statistics(x_);
    if (detail::is_complex(x.dtype()))
      return make_complex(mean_of(real(x), keep_), mean_of(imag(x), keep_)).tensor();
    return rounded_statistic(mean_of(x, keep_), x_.dtype());
  }
  Tensor var(double correction) const { return rounded_statistic(variance(correction), x_.dtype()); }
  Tensor stddev(double correction) const {
    const Term squared = variance(correction);
    const Term root = squared.apply(ir::Op::sqrt);
    note_rule(detail::kStddevRule, {&squared.tensor()}, root.tensor());
    return rounded_statistic(root, x_.dtype());
  }

  // The combiner is max or min.
  Term extreme(Combiner combiner, KeepDims keep) const {
    for (const int axis : reduced_) {
      call().require<ShapeError>(x_.shape().extent(axis) - 1, [&] {
        return absl::StrCat("axis ", axis, " of ", detail::describe(x_.tensor()),
                            " has no elements to choose from");
      });
    }
    const bool is_max = combiner == Combiner::max;
    const Reducer reducer = is_max ? Reducer{plait::max} : Reducer{plait::min};
    if (!detail::is_float(call().real(x_.tensor()).dtype())) return reduce(reducer, x_, keep);
    const double highest = ir::Literal::highest(detail::to_ir(x_.dtype())).to_double();
    const Term found = reduce(reducer, filled(x_, is_max ? -highest : highest), keep);
    return where(reduce(plait::any, is_number_, keep), found, found.constant(kNaN));
  }

  Tensor position_of_extreme(Combiner combiner) const {
    const Term is_extreme = x_ == extreme(combiner, keepdims);
    const Term first = reduce(plait::argmax, is_extreme, keep_);
    if (!detail::is_float(x_.dtype())) return first.tensor();
    const Term positions = where(reduce(plait::any, is_extreme, keep_), first, first.constant(-1));
    if (!positions.tensor().is_traced()) {
      positions.tensor().eval(call().caller);
      if ((positions < 0).tensor().any(call().caller).item<bool>(call().caller))
        call().fail<ShapeError>("all the elements to choose from are NaN");
    }
    return positions.tensor();
  }

 private:
  using Reducer = Tensor (*)(Arg, const Axes&, KeepDims);

  const detail::Call& call() const { return x_.call(); }
  Term reduce(Reducer reducer, const Term& x, KeepDims keep) const {
    return {call(), reducer({x.tensor(), call().caller}, axes_, keep)};
  }
  Term filled(const Term& x, double fill) const { return where(is_number_, x, x.constant(fill)); }
  Term count_like(const Term& x, KeepDims keep) const {
    return x.rounded_alike(reduce(count_nonzero, is_number_, keep).cast(f64));
  }
  Term mean_of(const Term& x, KeepDims keep) const {
    return reduce(plait::sum, filled(x, 0), keep) / count_like(x, keep);
  }

  // The corrected two-pass algorithm: the second pass also measures what rounding did to the mean. The result
  // is the same function of x for any estimate of the mean, so that needs no gradient.
  Term squared_deviations(const Term& x) const {
    const Term deviations = filled(x - mean_of(detached(x), keepdims), 0);
    const Term missed = reduce(plait::sum, deviations, keep_);
    const Term squares =
        reduce(plait::sum, deviations * deviations, keep_) - missed * (missed / count_like(x, keep_));
    return where(squares < 0, x.constant(0), squares);
  }

  Term variance(double correction) const {
    const Term x = for_statistics(x_);
    const Term squares = detail::is_complex(x.dtype())
                             ? squared_deviations(real(x)) + squared_deviations(imag(x))
                             : squared_deviations(x);
    const Term divisor = count_like(squares, keep_) - squares.scalar(correction);
    return where(divisor > 0, squares / where(divisor > 0, divisor, divisor.constant(1)),
                 squares.constant(kNaN));
  }

  Term x_;
  Axes axes_;
  ir::VariableSet reduced_;
  KeepDims keep_;
  Term is_number_;
};

}  // namespace

Tensor nansum(Arg x) { return nansum(x, detail::all_axes("nansum", x)); }
Tensor nansum(Arg x, const Axes& axes, KeepDims keep) { return NanReduction("nansum", x, axes, keep).sum(); }

Tensor nanprod(Arg x) { return nanprod(x, detail::all_axes("nanprod", x)); }
Tensor nanprod(Arg x, const Axes& axes, KeepDims keep) {
  return NanReduction("nanprod", x, axes, keep).prod();
}

Tensor nanmean(Arg x) { return nanmean(x, detail::all_axes("nanmean", x)); }
Tensor nanmean(Arg x, const Axes& axes, KeepDims keep) {
  return NanReduction("nanmean", x, axes, keep).mean();
}

Tensor nanmin(Arg x) { return nanmin(x, detail::all_axes("nanmin", x)); }
Tensor nanmin(Arg x, const Axes& axes, KeepDims keep) {
  return NanReduction("nanmin", x, axes, keep).extreme(Combiner::min, keep).tensor();
}

Tensor nanmax(Arg x) { return nanmax(x, detail::all_axes("nanmax", x)); }
Tensor nanmax(Arg x, const Axes& axes, KeepDims keep) {
  return NanReduction("nanmax", x, axes, keep).extreme(Combiner::max, keep).tensor();
}

Tensor nanargmin(Arg x) { return nanargmin(x, detail::all_axes("nanargmin", x)); }
Tensor nanargmin(Arg x, const Axes& axes, KeepDims keep) {
  return NanReduction("nanargmin", x, axes, keep).position_of_extreme(Combiner::min);
}

Tensor nanargmax(Arg x) { return nanargmax(x, detail::all_axes("nanargmax", x)); }
Tensor nanargmax(Arg x, const Axes& axes, KeepDims keep) {
  return NanReduction("nanargmax", x, axes, keep).position_of_extreme(Combiner::max);
}

Tensor nanvar(Arg x) { return nanvar(x, detail::all_axes("nanvar", x)); }
Tensor nanvar(Arg x, const Axes& axes, KeepDims keep, double correction) {
  return NanReduction("nanvar", x, axes, keep).var(correction);
}

Tensor nanstd(Arg x) { return nanstd(x, detail::all_axes("nanstd", x)); }
Tensor nanstd(Arg x, const Axes& axes, KeepDims keep, double correction) {
  return NanReduction("nanstd", x, axes, keep).stddev(correction);
}

}  // namespace plait
