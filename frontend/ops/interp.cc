// Piecewise linear interpolation between points that need not be evenly spaced.
#include <cmath>
#include <limits>

#include <plait/indexing.h>
#include <plait/manipulation.h>

#include "frontend/ops/promotion.h"
#include "frontend/ops/sorting.h"
#include "frontend/ops/statistics.h"
#include "frontend/ops/view_builder.h"

namespace plait {
namespace {

using detail::Call, detail::describe, detail::Term;

Term first_of(const Term& x) { return {x.call(), narrow_view(x.call(), x.tensor(), 0, 0, 1)}; }
Term last_of(const Term& x) {
  return {x.call(), narrow_view(x.call(), x.tensor(), 0, x.shape().extent(0) - 1, 1)};
}
Term joined(const Term& before, const Term& x, const Term& after) {
  return {x.call(), concat({before.tensor(), x.tensor(), after.tensor()}, 0, x.call().caller)};
}

// All three are vectors. x and xp have one float dtype, and that of fp is no wider.
Term interpolated(const Term& x, const Term& xp, const Term& fp, const InterpOptions& options) {
  const Call& call = x.call();
  if (detail::is_complex(fp.dtype())) {
    const auto zero_if = [](const std::optional<double>& given) { return given ? std::optional(0.0) : none; };
    return make_complex(interpolated(x, xp, real(fp), options),
                        interpolated(x, xp, imag(fp), {zero_if(options.left), zero_if(options.right)}));
  }
  // Beyond either end these two are one point.
  const Term after(call, searchsorted({xp.tensor(), call.caller}, x.tensor(), Side::right));
  const Term last(call,
                  filled_with(call, {xp.shape().extent(0) - 1, call.caller}, i64, {}, x.tensor().device()));
  const Term previous = (after + -1).apply(ir::Op::maximum, after.constant(0));
  const Term next = after.apply(ir::Op::minimum, last);
  const Term start = pick(xp, previous, 0), end = pick(xp, next, 0);
  const Term is_between = start < end;
  // Any number is as good as at the end of a stretch that starts at -inf.
  const Term divides = is_between & (start > -std::numeric_limits<double>::infinity());
  const Term otherwise = where(is_between & (start < x), x.constant(1), x.constant(0));
  const Term fraction = where(divides, x - start, otherwise) / where(divides, end - start, x.constant(1));
  const auto like_fp = [&](const Term& y) { return Term(call, promoted(call, y.tensor(), fp.dtype())); };
  Term result = lerp(pick(fp, previous, 0), pick(fp, next, 0), like_fp(fraction));
  if (options.left) result = where(x < first_of(xp), fp.scalar(*options.left), result);
  if (options.right) result = where(last_of(xp) < x, fp.scalar(*options.right), result);
  return where(x != x, like_fp(x), result);
}

// The points of one period are sorted, and get a neighbour from the periods on both sides.
Term interpolated_periodically(const Term& x, const Term& xp, const Term& fp, double length) {
  const Term period = x.scalar(length);
  const Term phases = xp.apply(ir::Op::mod, period);
  const Term order = leading_positions(phases, xp.shape().extent(0), ascending);
  const Term sorted = pick(phases, order, 0), values = pick(fp, order, 0);
  return interpolated(x.apply(ir::Op::mod, period),
                      joined(last_of(sorted) - period, sorted, first_of(sorted) + period),
                      joined(last_of(values), values, first_of(values)), {});
}

}  // namespace

Tensor interp(Arg x, const Tensor& xp, const Tensor& fp, const InterpOptions& options) {
  const Call call{"interp", x.caller()};
  const Tensor& at = call.real(x.tensor());
  call.check_same_device(at, call.real(xp));
  call.check_same_device(at, call.defined(fp));
  if (xp.ndim() != 1 || fp.ndim() != 1 || !call.agree(xp.extent(0), fp.extent(0)))
    call.fail<ShapeError>("xp and fp must be vectors of one length, not ", describe(xp), " and ",
                          describe(fp));
  call.require<ShapeError>(xp.extent(0) - 1, [] { return "there are no points to interpolate between"; });
  if (options.period && !(std::abs(*options.period) > 0 && std::isfinite(*options.period)))
    call.fail<ShapeError>("the period must be finite and not 0, but is ", *options.period);

  const DType dtype = promote(call, promote(call, fp.dtype(), at.dtype()), xp.dtype());
  const DType of_values = detail::is_complex(dtype) ? dtype : detail::dtype_for_differences(dtype);
  // Timestamps keep their digits, even beside f32 values.
  const bool are_wide = detail::is_wide_integer(at.dtype()) || detail::is_wide_integer(xp.dtype());
  const auto as_places = [&](const Tensor& given) {
    if (detail::part_dtype(of_values) == f64) return Term(call, promoted(call, given, f64));
    return are_wide ? Term(call, cast_as_asked(call, given, f64)) : Term(call, given).cast(f32);
  };
  const Term places = as_places(detail::record_reshape(at, {detail::element_count(at.shape())}, call.caller));
  const Term values(call, promoted(call, fp, of_values));
  const Term result =
      options.period ? interpolated_periodically(places, as_places(xp), values, std::abs(*options.period))
                     : interpolated(places, as_places(xp), values, options);
  return detail::record_reshape(rounded_statistic(result, dtype), at.shape(), call.caller);
}

}  // namespace plait
