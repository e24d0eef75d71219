#include <algorithm>
#include <cmath>

#include <plait/contractions.h>
#include <plait/elementwise.h>
#include <plait/manipulation.h>
#include <plait/reductions.h>
#include <plait/views.h>

#include "frontend/ops/promotion.h"
#include "frontend/ops/statistics.h"
#include "frontend/ops/view_builder.h"

namespace plait {
namespace {

using detail::Call, detail::describe, detail::Term;

Tensor transposed(const Call& call, const Tensor& matrix) { return transpose({matrix, call.caller}, 0, 1); }

// [variables, observations]
Term variables_of(const Call& call, const Tensor& x, const CovarianceOptions& options) {
  const auto as_rows = [&](const Tensor& given) {
    if (call.defined(given).ndim() > 2) call.fail<ShapeError>(describe(given), " has more than two axes");
    if (given.ndim() == 2) return options.rowvar ? given : transposed(call, given);
    return detail::record_reshape(given, {1, detail::element_count(given.shape())}, call.caller);
  };
  const Tensor first = as_rows(x);
  if (!options.y) return {call, first};
  const Tensor second = as_rows(*options.y);
  call.check_same_device(first, second);
  if (!call.agree(first.extent(1), second.extent(1)))
    call.fail<ShapeError>(describe(x), " and ", describe(*options.y),
                          " differ in their numbers of observations");
  return {call, concat({first, second}, 0, call.caller)};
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
Term covariances(const Term& variables, const CovarianceOptions& options) {
  const Call& call = variables.call();
  const auto total = [&](const Term& y) { return Term(call, sum({y.tensor(), call.caller}, -1, keepdims)); };
  const Term x = for_statistics(variables);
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

Tensor squeezed(const Term& matrix, DType operands) {
  const Tensor rounded = rounded_statistic(matrix, operands);
  return detail::same(rounded.extent(0), 1) ? detail::record_reshape(rounded, {}, matrix.call().caller)
                                            : rounded;
}

}  // namespace

Tensor cov(Arg x, const CovarianceOptions& options) {
  const Term variables = variables_of({"cov", x.caller()}, x.tensor(), options);
  return squeezed(covariances(variables, options), variables.dtype());
}

Tensor corrcoef(Arg x, const std::optional<Tensor>& y, bool rowvar) {
  const Call call{"corrcoef", x.caller()};
  const CovarianceOptions options{.y = y, .rowvar = rowvar};
  const Term variables = variables_of(call, x.tensor(), options);
  const Term matrix = covariances(variables, options);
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
      variables.dtype());
}

}  // namespace plait
