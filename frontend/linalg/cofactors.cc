// Cofactors are the determinant times the transposed inverse. That formula fails for a singular matrix, and
// its derivative for a nearly singular one. But cofactors are polynomials, so they and their derivatives are
// the mean of those a small step to both sides, to within the square of the step.
#include "frontend/linalg/cofactors.h"

#include <limits>
#include <numbers>

#include "frontend/gradients/backward.h"
#include "frontend/gradients/named_rule.h"
#include "frontend/linalg/matrices.h"
#include "frontend/linalg/routines.h"
#include "frontend/ops/promotion.h"
#include "frontend/regions/control.h"

namespace plait::detail {
namespace {

using ir::Combiner, ir::LinalgRoutine, ir::Op, ir::VariableSet;

constexpr double kUnbounded = std::numeric_limits<double>::infinity();

bool is_wide(const Term& a) { return part_dtype(a.dtype()) == f64; }

// This is within a factor of 2 of the magnitude.
Term size_of(const Term& z) { return abs(real(z)) + abs(imag(z)); }

Term over_each_matrix(const Term& a, Combiner combiner) {
  const int rank = a.tensor().ndim();
  return a.reduce(combiner, VariableSet::below(rank) - VariableSet::below(rank - 2), keepdims);
}

Term largest_of(const Term& a) { return over_each_matrix(size_of(detached(a)), Combiner::max); }

Term conjugate_determinant(const Term& a) {
  return as_matrix(conj(apply_routine(LinalgRoutine::det, a).front()));
}

// It is accurate even for a nearly singular matrix, whose tiny pivot is the same number in both factors.
Term by_inverse(const Term& a) { return conjugate_determinant(a) * inverse_adjoint(a); }

// The step is 0 for the matrices that do not need it. Its direction has no structure, and so leads away from
// every singular matrix.
template <class Function>
Term mean_on_both_sides(const Term& a, const Term& needs_step, const Function& function) {
  const Term largest = largest_of(a);
  const Term positions = Term::iota(a.call(), rows_of(a), a.tensor().device()).cast(largest.dtype());
  const Term direction = ((as_column(positions) + 1) * (positions + 2)).apply(Op::sin);
  const double root_of_epsilon = is_wide(a) ? 0x1p-26 : 0x1p-12;
  const Term length = where(largest > 0, largest, largest.constant(root_of_epsilon)) * root_of_epsilon;
  const Term step = only_where(needs_step, direction * length).cast(a.dtype());
  return (function(a + step) + function(a - step)) * 0.5;
}

// A determinant may overflow or underflow where its cofactors do not. Such a matrix is scaled by the power of
// two that brings its determinant near 1.
Term by_scaling_or_steps(const Term& a, const Term& is_out_of_range) {
  const Term logarithm = as_matrix(apply_routine(LinalgRoutine::slogdet, detached(a))[1]);
  const Term order = logarithm.count(rows_of(a));
  const Term exponent = only_where(as_matrix(is_out_of_range) & (abs(logarithm) < kUnbounded),
                                   (logarithm * std::numbers::log2e / order).apply(Op::round));
  const auto power_of_two = [&](const Term& x) { return x.apply(Op::exp2).cast(a.dtype()); };
  const Term is_singular = logarithm == logarithm.constant(-kUnbounded);
  return mean_on_both_sides(a * power_of_two(-exponent), is_singular, by_inverse) *
         power_of_two(exponent * (order + -1));
}

// The formula's two terms cancel, so its relative error is epsilon times the condition number. Past the
// limit, steps do better.
void cofactors_rule(Backward& backward, RuleArguments /*none*/) {
  const Term a = backward.input(), g = backward.cotangent();
  const Term inverse = inverse_adjoint(detached(a));
  const Term condition = largest_of(a) * over_each_matrix(size_of(inverse), Combiner::sum);
  const Term is_tame = condition < (is_wide(a) ? 0x1p35 : 0x1p16);
  backward.add(0, mean_on_both_sides(a, is_tame.apply(Op::bit_not), [&](const Term& moved) {
                 const Term x = inverse_adjoint(moved), c = conjugate_determinant(moved) * x;
                 return over_each_matrix(conj(g) * c, Combiner::sum) * x - times(c, adjoint(g), x);
               }));
}

bool fits_cofactors(const TapeEntry& entry, RuleArguments arguments) {
  const Tensor& c = entry.outputs.front();
  return fits_unary(entry, arguments) && c.ndim() >= 2 && same(c.extent(-1), c.extent(-2)) &&
         c.dtype() == inexact_dtype(c.dtype());
}

}  // namespace

const NamedRule kCofactorsRule{"cofactors", cofactors_rule, fits_cofactors};

Term cofactors(const Term& a, const Term& determinant) {
  const Call& call = a.call();
  const Term size = size_of(determinant);
  const double least = is_wide(a) ? std::numeric_limits<double>::min() : std::numeric_limits<float>::min();
  const Term is_out_of_range = (size < least) | (size == size.constant(kUnbounded));
  const Term is_any =
      is_out_of_range.reduce(Combiner::max, VariableSet::below(size.tensor().ndim()), KeepDims::no);
  const Tensors results = record_cond(
      call, is_any.tensor(), [&] { return Tensors{by_scaling_or_steps(a, is_out_of_range).tensor()}; },
      [&] { return Tensors{(as_matrix(conj(determinant)) * inverse_adjoint(a)).tensor()}; });
  note_rule(kCofactorsRule, {&a.tensor()}, results.front());
  return {call, results.front()};
}

}  // namespace plait::detail
