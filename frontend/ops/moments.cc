#include "frontend/ops/moments.h"

#include "frontend/gradients/backward.h"
#include "frontend/gradients/named_rule.h"
#include "frontend/ops/view_builder.h"
#include "frontend/record.h"

namespace plait::detail {
namespace {

// Returns `normal`, which is x, or x centered, times `scale`: the reciprocal root of its mean square. The
// rule needs two means that do not depend on each other, where the formula's derivative takes three passes.
Term as_norm_of(const Term& x, Term normal, const Term& scale, ir::VariableSet axes, bool is_centered) {
  note_rule(kNormRule, {&x.tensor(), &scale.tensor()}, normal.tensor(),
            {static_cast<double>(axes.bits()), is_centered ? 1.0 : 0.0});
  return normal;
}

void norm_rule(Backward& backward, RuleArguments arguments) {
  const auto axes = ir::VariableSet::from_bits(static_cast<uint64_t>(arguments[0]));
  const Term g = backward.cotangent(), result = backward.output();
  const Term centered = arguments[1] != 0 ? g - mean_along(g, axes) : g;
  backward.add(0, (centered - result * mean_along(g * result, axes)) * backward.input(1));
}

Term sum_along(const Term& x, ir::VariableSet axes) {
  if (same(reduced_count(x.shape(), axes), 0)) return x.constant(0, reduced_shape(x.shape(), axes, keepdims));
  return x.reduce(ir::Combiner::sum, axes, keepdims);
}

}  // namespace

// Its inputs are x and the scale. Its arguments are a bit for each axis, and whether it is centered.
const NamedRule kNormRule{"norm", norm_rule, [](const TapeEntry& entry, RuleArguments arguments) {
                            const Tensor& x = entry.inputs.front();
                            return is_elementwise_of(entry, 2) && have_one_type(x, entry.outputs.front()) &&
                                   is_wide_float(x) && arguments.size() == 2 &&
                                   is_integer_in(arguments[0], 0, int64_t{1} << x.ndim());
                          }};

Tensor for_norm(const Call& call, const Tensor& x, DType input, DType result) {
  if (result == f64) return promoted(call, x, f64);
  const DType working = dtype_for_differences(input);
  return working == f64 ? cast_as_asked(call, x, f64) : promoted(call, x, working);
}

Term first_along(const Term& x, ir::VariableSet axes) {
  const Call& call = x.call();
  const Shape shape = reduced_shape(x.shape(), axes, keepdims);
  const Extent count = reduced_count(x.shape(), axes);
  if (same(count, 0)) return x.constant(0, shape);
  // A view of a materialized x would be a second input of the kernel, which could then not write over x. The
  // copy is never made.
  const Term source = detached(x).copy();
  if (!count.is_number()) {
    // There may be none, and only a pad reads under a condition.
    const Shape nothing(ExtentList(shape.size(), 0));
    return {call, record_pad(source.tensor(), nothing, shape, x.constant(0).tensor(), call.caller)};
  }
  ViewBuilder first(call, source.tensor());
  for (int axis = 0; axis < x.tensor().ndim(); ++axis) first.map_axis(axis, shape.extent(axis));
  return {call, first.finish()};
}

Term mean_along(const Term& x, ir::VariableSet axes) {
  return sum_along(x, axes) / x.count(reduced_count(x.shape(), axes));
}

// The corrected two-pass algorithm. The first pass estimates the mean. It sums differences from the first
// element, so the estimate is exact for equal elements, whose own sum would round or overflow. The second
// pass measures what the estimate missed, such as the part of a large mean that its dtype cannot hold. The
// results are the same function of x for any estimate, so that needs no gradient.
Moments moments_along(const Term& x, ir::VariableSet axes) {
  // These two means need not round correctly, and a short row would wait for their divisions.
  const Term share = 1 / x.count(reduced_count(x.shape(), axes));
  const Term first = first_along(x, axes);
  const Term estimate = first + sum_along(detached(x) - first, axes) * share;
  const Term deviations = x - estimate;
  const Term missed = sum_along(deviations, axes) * share;
  const Term mean = estimate + missed;
  return {mean, (mean - estimate) - missed, mean_along(deviations * deviations, axes) - missed * missed};
}

Term reciprocal_root(const Term& power, double eps) {
  constexpr double kLeastF32 = 0x1p-149;
  if (power.dtype() == f32 && eps > 0 && eps < kLeastF32) eps = kLeastF32;
  return (power + power.scalar(eps)).apply(ir::Op::rsqrt);
}

Term standardized(const Term& x, const Moments& moments, ir::VariableSet axes, double eps) {
  const Term scale = reciprocal_root(moments.variance, eps);
  return as_norm_of(x, fma(x - moments.mean, scale, moments.mean_error * scale), scale, axes,
                    /*is_centered=*/true);
}

Term with_unit_power(const Term& x, ir::VariableSet axes, double eps) {
  const Term scale = reciprocal_root(mean_along(x * x, axes), eps);
  return as_norm_of(x, x * scale, scale, axes, /*is_centered=*/false);
}

}  // namespace plait::detail
