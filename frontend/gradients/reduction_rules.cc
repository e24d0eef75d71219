// Reductions and scans.
#include <limits>

#include "frontend/gradients/rules.h"
#include "frontend/ops/moments.h"
#include "frontend/ops/selection.h"
#include "frontend/ops/view_builder.h"
#include "ir/check.h"

namespace plait::detail {
namespace {

using ir::Combiner;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

Term is_zero(const Term& x) { return x == x.constant(0); }
Term is_infinite(const Term& x) { return abs(x) == x.constant(kInfinity); }
Term is_finite(const Term& x) { return abs(x) < kInfinity; }
Term is_normal(const Term& x) {
  const double least =
      x.dtype() == f64 ? std::numeric_limits<double>::min() : std::numeric_limits<float>::min();
  return is_finite(x) & (x.constant(least) <= abs(x));
}
Term operator!(const Term& condition) { return condition.apply(ir::Op::bit_not); }

// Whether x is what a maximum or a minimum chose. NaN wins both.
Term is_chosen(const Term& x, const Term& extreme) { return (x == extreme) | (x != x); }

// True at the one factor that does most to take a product out of range: the largest if the product is large,
// and else the smallest. A NaN comes before either.
Term is_extreme_factor(const Term& x, const Term& all, ir::VariableSet axes) {
  const Call& call = x.call();
  const Term rank = where(abs(all) > 1, -abs(x), abs(x));
  const Term counted = Term::iota(call, reduced_count(x.shape(), axes), x.tensor().device());
  const Shape along_axes =
      reduced_shape(x.shape(), ir::VariableSet::below(x.tensor().ndim()) - axes, keepdims);
  const Term positions(call, record_reshape(counted.tensor(), along_axes, call.caller));
  return positions == rank.reduce(Combiner::argmin, axes, keepdims);
}

// For each factor, the product of the others. Dividing the product of all gives that, unless the factor is
// zero or that product is out of range. So a second product leaves out the zeros, or else the extreme factor.
// Each branch is kept finite where it is not taken, so that the derivative of this is right too.
Term product_of_others(const Term& x, const Term& all, ir::VariableSet axes) {
  const auto sum = [&](const Term& y) { return y.reduce(Combiner::sum, axes, keepdims); };
  const Term zero = x.constant(0), one = x.constant(1);
  const Term zeros = sum(is_zero(x).cast(x.dtype()));
  const Term is_out_of_range = is_zero(zeros) & !is_normal(all);
  const Term is_left_out = is_zero(x) | (is_out_of_range & is_extreme_factor(x, all, axes));
  const Term rest = where(is_left_out, one, x).reduce(Combiner::prod, axes, keepdims);
  const Term left_out = sum(where(is_left_out, x, zero));

  // Each of two zeros has the other as a factor. If the rest only overflows, that still makes 0.
  const Term other_zero = where(is_zero(x) & (zeros == x.constant(2)), left_out - x, zero);
  const Term among_zeros = where(is_finite(rest), rest, zero) * other_zero + where(all == all, zero, all);
  const Term of_left_out = where(zeros > 1, among_zeros, rest);

  // rest * left_out / factor. A large factor divides the rest, and a small one what was left out: so neither
  // quotient leaves the range unless the result does.
  const Term divides_rest = is_out_of_range & is_finite(left_out);
  const Term factor = where(is_left_out, one, where(is_infinite(x), one.apply(ir::Op::copysign, x), x));
  const Term is_small = divides_rest & (abs(factor) < 1);
  const Term divided = where(divides_rest, rest, all) / where(is_small, one, factor) *
                       (where(divides_rest, left_out, one) / where(is_small, factor, one));

  // Beside a zero, the only infinity or NaN makes the product NaN, but not that of the others.
  const Term spoils_a_zero = (zeros > 0) & !is_finite(x) & (sum((!is_finite(x)).cast(x.dtype())) == one);
  return where(is_left_out, of_left_out, where(spoils_a_zero, zero, divided));
}

// The softmax of x, times g. Elements of +inf share g evenly, and one of -inf gets none, even if all are.
Term through_logsumexp(const Term& g, const Term& x, const Term& result, ir::VariableSet axes) {
  const Term zero = x.constant(0);
  const Term shift = detached(where(result == x.constant(-kInfinity), zero, result));
  const Term weights = exp(where(x == x.constant(kInfinity), zero, x - shift));
  // The weights would sum to 1, but for infinities and the rounding of a large result.
  const Term total = weights.reduce(Combiner::sum, axes, keepdims);
  return weights * (g / where(is_zero(total), x.constant(1), total));
}

Term scanned(Combiner combiner, const Term& x, int axis) {
  return {x.call(), record_scan(combiner, x.tensor(), axis, x.call().caller)};
}

Term summed_from_the_end(const Term& x, int axis) {
  const auto flipped = [&](const Term& y) {
    return Term(y.call(), slice_axis(y.call(), y.tensor(), axis, Slice(none, none, -1)));
  };
  return flipped(scanned(Combiner::sum, flipped(x), axis));
}

// Dividing serves any element but a zero, which needs the products that leave it out. For the second zero
// those are 0, but their derivative is not.
Term through_running_products(const Term& g, const Term& x, const Term& products, int axis) {
  const Term one = x.constant(1);
  const Term zeros = scanned(Combiner::sum, is_zero(x).cast(x.dtype()), axis);
  // A product that overflows adds nothing if its cotangent is 0.
  const auto weighted_from_here = [&](const Term& running) {
    return summed_from_the_end(g * where(is_zero(g) & is_infinite(running), one, running), axis);
  };
  const Term divided = weighted_from_here(products) / where(is_zero(x), one, x);
  Term gradient = where(is_zero(x), x.constant(0), divided);
  for (int nth = may_need_gradient(x.tensor()) ? 2 : 1; nth > 0; --nth) {
    const Term is_nth_zero = is_zero(x) & (zeros == x.constant(nth));
    const Term without_it = scanned(Combiner::prod, where(is_nth_zero, one, x), axis);
    gradient = where(is_nth_zero, weighted_from_here(without_it), gradient);
  }
  return gradient;
}

}  // namespace

void reduction_rule(Backward& backward, const Node& node) {
  const Call& call = backward.call();
  const ir::Reduction& reduction = std::get<Reduce>(node.attributes).reduction;
  const ir::VariableSet axes = reduction.axes;
  const Term x = backward.input();
  const auto with_its_axes = [&](const Term& reduced) {
    return Term(call,
                record_reshape(reduced.tensor(), reduced_shape(x.shape(), axes, keepdims), call.caller));
  };
  const auto sum = [&](const Term& y) { return y.reduce(Combiner::sum, axes, keepdims); };
  const Term g = with_its_axes(backward.cotangent());
  const Term result = with_its_axes(backward.output());
  switch (reduction.combiner) {
    case Combiner::sum:
      return backward.add(0, {call, broadcast_view(call, g.tensor(), x.shape())});
    case Combiner::prod:
      return backward.add(0, g * product_of_others(x, result, axes));
    case Combiner::max:
    case Combiner::min: {
      const Term chosen = is_chosen(x, result);
      return backward.add(0, where(chosen, g / sum(chosen.cast(x.dtype())), g.constant(0)));
    }
    case Combiner::squared_deviations:
      return backward.add(0, g * 2 * (x - mean_along(x, axes)));
    case Combiner::logsumexp:
      return backward.add(0, through_logsumexp(g, x, result, axes));
    default:
      ir::fail("a reduction that gives a float has a rule");
  }
}

void scan_rule(Backward& backward, const Node& node) {
  const auto [combiner, axis] = std::get<ir::Scan>(node.attributes);
  const Term g = backward.cotangent();
  const Term x = backward.input();
  if (combiner == Combiner::sum) return backward.add(0, summed_from_the_end(g, axis));
  if (combiner == Combiner::prod)
    return backward.add(0, through_running_products(g, x, backward.output(), axis));

  // Of equal extremes, the latest is the one.
  const Call& call = backward.call();
  const Extent extent = x.shape().extent(axis);
  const Term positions(call,
                       spread(call, Term::iota(call, extent, node.device).tensor(), axis + 1, x.shape()));
  const Term sources =
      scanned(Combiner::max, where(is_chosen(x, backward.output()), positions, positions.constant(0)), axis);
  backward.add(0, added_along(g, sources, axis, extent));
}

}  // namespace plait::detail
