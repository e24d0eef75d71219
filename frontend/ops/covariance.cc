#include <algorithm>
#include <cmath>

#include <plait/contractions.h>
#include <plait/elementwise.h>
#include <plait/manipulation.h>
#include <plait/reductions.h>
#include <plait/views.h>

#include "frontend/gradients/backward.h"
#include "frontend/ops/moments.h"
#include "frontend/ops/promotion.h"
#include "frontend/ops/statistics.h"
#include "frontend/ops/view_builder.h"

namespace plait {
namespace {

using detail::Call, detail::describe, detail::Term;

Tensor transposed(const Call& call, const Tensor& matrix) { return transpose({matrix, call.caller}, 0, 1); }

// [variables, observations]
Term as_rows(const Call& call, const Tensor& x, bool rowvar) {
  if (call.defined(x).ndim() > 2) call.fail<ShapeError>(describe(x), " has more than two axes");
  if (x.ndim() == 2) return {call, rowvar ? x : transposed(call, x)};
  return {call, detail::record_reshape(x, {1, detail::element_count(x.shape())}, call.caller)};
}

struct Variables {
  Term rows;       // in the dtype that they are computed in
  DType operands;  // what those of x and y promote to
};

// Each variable less its first observation. That changes no covariance, and a large mean is gone before
// anything rounds: wide integers beside f32 too.
Variables variables_of(const Call& call, const Tensor& x, const CovarianceOptions& options) {
  const Term first = as_rows(call, x, options.rowvar);
  const Term second = options.y ? as_rows(call, *options.y, options.rowvar) : first;
  call.check_same_device(first.tensor(), second.tensor());
  if (!call.agree(first.shape().extent(1), second.shape().extent(1)))
    call.fail<ShapeError>(describe(x), " and ", describe(options.y.value()),
                          " differ in their numbers of observations");
  const DType operands = promote(call, first.dtype(), second.dtype());
  const DType dtype = detail::is_complex(operands) ? operands : detail::dtype_for_differences(operands);
  const auto shifted = [&](const Term& given) {
    const Term wide = detail::is_wide_integer(given.dtype())
                          ? given.cast(f64)
                          : Term(call, promoted(call, given.tensor(), dtype));
    return promoted(call, (wide - first_along(wide, ir::VariableSet::of(1))).tensor(), dtype);
  };
  return {{call, options.y ? concat({shifted(first), shifted(second)}, 0, call.caller) : shifted(first)},
          operands};
}

// One for each observation, in the dtype of the variables' real parts.
Term weights_for(const Term& variables, const Tensor& weights, const char* name, bool are_whole) {
  const Call& call = variables.call();
  call.check_same_device(variables.tensor(), call.real(weights));
  if (weights.ndim() != 1 || !call.agree(weights.extent(0), variables.shape().extent(1)))
    call.fail<ShapeError>(name, " must have one element for each observation, but is ", describe(weights));
  for (const double weight : detail::known_elements({call, weights})) {
    if (weight < 0) call.fail<ShapeError>(name, " may not be negative, but one is ", weight);
    if (are_whole && weight != std::floor(weight))
      call.fail<DTypeError>(name, " must be whole numbers, but one is ", weight);
  }
  return {call, promoted(call, weights, detail::part_dtype(variables.dtype()))};
}

// Multiplies or divides by a real term, one part at a time.
Term scaled(const Term& z, ir::Op op, const Term& factor) {
  if (!detail::is_complex(z.dtype())) return z.apply(op, factor);
  return make_complex(real(z).apply(op, factor), imag(z).apply(op, factor));
}

// Always a matrix, in the dtype that it is computed in.
Term covariances(const Term& x, const CovarianceOptions& options) {
  const Call& call = x.call();
  const auto total = [&](const Term& y) { return Term(call, sum({y.tensor(), call.caller}, -1, keepdims)); };
  const Term one = real(x).constant(1, {x.shape().extent(1)});
  const Term importance = options.aweights ? weights_for(x, *options.aweights, "aweights", false) : one;
  const Term weights =
      options.fweights ? weights_for(x, *options.fweights, "fweights", true) * importance : importance;
  const bool is_weighted = options.fweights || options.aweights;
  const auto weighted = [&](const Term& y) { return is_weighted ? scaled(y, ir::Op::mul, weights) : y; };

  const Term count = is_weighted ? total(weights) : one.count(x.shape().extent(1));
  const Term ddof = count.scalar(options.ddof.value_or(options.bias ? 0 : 1));
  const Term freedom = count - (options.aweights ? ddof * total(weights * importance) / count : ddof);
  const Term centered = x - scaled(total(weighted(x)), ir::Op::div, count);
  const Term products(
      call, matmul({centered.tensor(), call.caller}, transposed(call, conj(weighted(centered)).tensor())));
  return scaled(products, ir::Op::div, where(freedom < 0, freedom.constant(0), freedom));
}

// Each row over its largest part, so that no product of two overflows or vanishes.
Term near_one(const Term& rows) {
  const Extent count = rows.shape().extent(1);
  if (detail::same(count, 0)) return rows;
  const Term sizes = abs(real(detached(rows))).apply(ir::Op::maximum, abs(imag(detached(rows))));
  return scaled(rows, ir::Op::div, sizes.reduce(ir::Combiner::max, ir::VariableSet::of(1), keepdims));
}

Tensor squeezed(const Term& matrix, DType operands) {
  const Tensor rounded = rounded_statistic(matrix, operands);
  return detail::same(rounded.extent(0), 1) ? detail::record_reshape(rounded, {}, matrix.call().caller)
                                            : rounded;
}

}  // namespace

Tensor cov(Arg x, const CovarianceOptions& options) {
  const auto [rows, operands] = variables_of({"cov", x.caller()}, x.tensor(), options);
  return squeezed(covariances(rows, options), operands);
}

Tensor corrcoef(Arg x, const std::optional<Tensor>& y, bool rowvar) {
  const Call call{"corrcoef", x.caller()};
  const CovarianceOptions options{.y = y, .rowvar = rowvar};
  const auto [rows, operands] = variables_of(call, x.tensor(), options);
  const Term matrix = covariances(near_one(rows), options);
  const Term across = Term(call, diagonal({real(matrix).tensor(), call.caller})).apply(ir::Op::sqrt);
  const Term down(call, insert_axis(call, across.tensor(), 1));
  // Rounding may take a quotient just past 1.
  const auto correlations = [&](const Term& part) {
    const Term r = part / down / across;
    return where(r > 1, r.constant(1), where(r < -1, r.constant(-1), r));
  };
  const Term real_part = correlations(real(matrix));
  return squeezed(
      detail::is_complex(matrix.dtype()) ? make_complex(real_part, correlations(imag(matrix))) : real_part,
      operands);
}

}  // namespace plait
