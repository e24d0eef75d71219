#include <algorithm>
#include <limits>

#include <plait/reductions.h>

#include "frontend/errors.h"
#include "frontend/gradients/backward.h"
#include "frontend/gradients/named_rule.h"
#include "frontend/ops/complex_products.h"
#include "frontend/ops/moments.h"
#include "frontend/ops/promotion.h"
#include "frontend/ops/term.h"

namespace plait {
namespace {

using detail::Term, detail::float_dtype, detail::to_ir, detail::working_dtype;
using ir::Combiner;

// One call of a reduction, with its axes checked.
class Reduction {
 public:
  Reduction(std::string_view op, Arg x) : x_(op, x), axes_(ir::VariableSet::below(x.tensor().ndim())) {}
  Reduction(std::string_view op, Arg x, const Axes& axes, KeepDims keep)
      : x_(op, x), axes_(x_.call().axes(x.tensor(), axes)), keep_(keep) {}

  Tensor sum() const { return accumulate(Combiner::sum, 0); }
  Tensor prod() const { return accumulate(Combiner::prod, 1); }
  Tensor max() const { return extreme(Combiner::max).cast(x_.dtype()).tensor(); }
  Tensor min() const { return extreme(Combiner::min).cast(x_.dtype()).tensor(); }
  Tensor argmax() const { return extreme(Combiner::argmax).tensor(); }
  Tensor argmin() const { return extreme(Combiner::argmin).tensor(); }
  Tensor any() const { return fold(x_.cast(boolean), Combiner::max, 0).tensor(); }
  Tensor all() const { return fold(x_.cast(boolean), Combiner::min, 1).tensor(); }
  Tensor count_nonzero() const { return fold(x_.cast(boolean).cast(i64), Combiner::sum, 0).tensor(); }

  Tensor mean() const {
    if (is_complex()) return make_complex(part_mean(real(x_)), part_mean(imag(x_))).tensor();
    const Term total = fold(for_moments(), Combiner::sum, 0);
    return rounded_moment(total / total.count(count()));
  }
  Tensor logsumexp() const {
    return rounded(fold(as_float(), Combiner::logsumexp, -std::numeric_limits<double>::infinity()));
  }
  Tensor var(double correction) const { return rounded_moment(variance(correction)); }
  Tensor stddev(double correction) const {
    const Term squared = variance(correction);
    const Term root = squared.apply(ir::Op::sqrt);
    note_rule(detail::kStddevRule, {&squared.tensor()}, root.tensor());
    return rounded_moment(root);
  }

 private:
  Reduction(const Reduction& whole, Term part)
      : x_(std::move(part)), axes_(whole.axes_), keep_(whole.keep_) {}
  Term part_mean(Term part) const { return {x_.call(), Reduction(*this, std::move(part)).mean()}; }

  bool is_complex() const { return detail::is_complex(x_.dtype()); }
  Extent count() const { return detail::reduced_count(x_.shape(), axes_); }

  Term as_float() const { return x_.cast(working_dtype(x_.dtype())); }
  Tensor rounded(Term result) const { return std::move(result).cast(float_dtype(x_.dtype())).tensor(); }
  // f32 would keep seven digits of a timestamp.
  Term for_moments() const { return x_.cast(detail::dtype_for_differences(x_.dtype())); }
  Tensor rounded_moment(const Term& result) const {
    return detail::is_wide_integer(x_.dtype()) || is_complex() ? result.tensor() : rounded(result);
  }

  Term fold(const Term& operand, Combiner combiner, double if_empty) const {
    if (detail::same(count(), 0))
      return operand.constant(if_empty, detail::reduced_shape(x_.shape(), axes_, keep_));
    if (is_complex() && combiner == Combiner::prod) return complex_product(operand, axes_, keep_);
    return operand.reduce(combiner, axes_, keep_);
  }

  Tensor accumulate(Combiner combiner, double identity) const {
    if (is_complex()) return fold(x_, combiner, identity).tensor();
    if (detail::is_float(x_.dtype())) return rounded(fold(as_float(), combiner, identity));
    return fold(x_.cast(ir::is_unsigned(to_ir(x_.dtype())) ? u64 : i64), combiner, identity).tensor();
  }

  Term extreme(Combiner combiner) const {
    for (const int axis : axes_) {
      x_.call().require<ShapeError>(x_.shape().extent(axis) - 1, [&] {
        return absl::StrCat("axis ", axis, " of ", detail::describe(x_.tensor()),
                            " has no elements to choose from");
      });
    }
    return (ir::is_narrow_float(to_ir(x_.dtype())) ? as_float() : x_).reduce(combiner, axes_, keep_);
  }

  Term variance(double correction) const {
    if (is_complex())
      return Reduction(*this, real(x_)).variance(correction) +
             Reduction(*this, imag(x_)).variance(correction);
    const Term squares =
        fold(detail::same(count(), 0) ? for_moments() : shifted(), Combiner::squared_deviations, 0);
    return squares / squares.count(count(), correction);
  }

  // The elements less the first of those they are reduced with. The variance is the same, and a large mean is
  // gone before anything rounds.
  Term shifted() const {
    const Term first = first_along(x_, axes_);
    const DType exact = detail::dtype_for_differences(x_.dtype());
    if (x_.dtype() != i64 && x_.dtype() != u64) return x_.cast(exact) - first.cast(exact);
    // Not even f64 holds these, but u64 holds their distance.
    const Term is_below = x_ < first;
    const Term distance = where(is_below, first - x_, x_ - first).cast(u64).cast(f64);
    return where(is_below, -distance, distance);
  }

  Term x_;
  ir::VariableSet axes_;
  KeepDims keep_ = KeepDims::no;
};

// Of the root of a variance. Equal elements sit on a kink, as those of abs do at 0, and not on the root's
// infinite slope.
void stddev_rule(detail::Backward& backward, detail::RuleArguments /*none*/) {
  const Term g = backward.cotangent(), result = backward.output();
  const Term is_flat = result == g.constant(0);
  backward.add(0, where(is_flat, g.constant(0), g * 0.5 / where(is_flat, g.constant(1), result)));
}

}  // namespace

const detail::NamedRule detail::kStddevRule{"stddev", stddev_rule, fits_unary};

Tensor sum(Arg x) { return Reduction("sum", x).sum(); }
Tensor sum(Arg x, const Axes& axes, KeepDims keep) { return Reduction("sum", x, axes, keep).sum(); }

Tensor prod(Arg x) { return Reduction("prod", x).prod(); }
Tensor prod(Arg x, const Axes& axes, KeepDims keep) { return Reduction("prod", x, axes, keep).prod(); }

Tensor max(Arg x) { return Reduction("max", x).max(); }
Tensor max(Arg x, const Axes& axes, KeepDims keep) { return Reduction("max", x, axes, keep).max(); }

Tensor min(Arg x) { return Reduction("min", x).min(); }
Tensor min(Arg x, const Axes& axes, KeepDims keep) { return Reduction("min", x, axes, keep).min(); }

Tensor argmax(Arg x) { return Reduction("argmax", x).argmax(); }
Tensor argmax(Arg x, const Axes& axes, KeepDims keep) { return Reduction("argmax", x, axes, keep).argmax(); }

Tensor argmin(Arg x) { return Reduction("argmin", x).argmin(); }
Tensor argmin(Arg x, const Axes& axes, KeepDims keep) { return Reduction("argmin", x, axes, keep).argmin(); }

Tensor any(Arg x) { return Reduction("any", x).any(); }
Tensor any(Arg x, const Axes& axes, KeepDims keep) { return Reduction("any", x, axes, keep).any(); }

Tensor all(Arg x) { return Reduction("all", x).all(); }
Tensor all(Arg x, const Axes& axes, KeepDims keep) { return Reduction("all", x, axes, keep).all(); }

Tensor count_nonzero(Arg x) { return Reduction("count_nonzero", x).count_nonzero(); }
Tensor count_nonzero(Arg x, const Axes& axes, KeepDims keep) {
  return Reduction("count_nonzero", x, axes, keep).count_nonzero();
}

Tensor mean(Arg x) { return Reduction("mean", x).mean(); }
Tensor mean(Arg x, const Axes& axes, KeepDims keep) { return Reduction("mean", x, axes, keep).mean(); }

Tensor logsumexp(Arg x) { return Reduction("logsumexp", x).logsumexp(); }
Tensor logsumexp(Arg x, const Axes& axes, KeepDims keep) {
  return Reduction("logsumexp", x, axes, keep).logsumexp();
}

Tensor var(Arg x) { return Reduction("var", x).var(0); }
Tensor var(Arg x, const Axes& axes, KeepDims keep, double correction) {
  return Reduction("var", x, axes, keep).var(correction);
}

Tensor stddev(Arg x) { return Reduction("stddev", x).stddev(0); }
Tensor stddev(Arg x, const Axes& axes, KeepDims keep, double correction) {
  return Reduction("stddev", x, axes, keep).stddev(correction);
}

}  // namespace plait
