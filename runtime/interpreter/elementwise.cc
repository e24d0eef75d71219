// Most ops, rounding included, are monotonic in each operand between a few turning points. Their extremes are
// then among their values at the operands' ends and at those points, so they are simply computed there. The
// ops that are not so have rules of their own.
#include "runtime/interpreter/elementwise.h"

#include <algorithm>
#include <array>
#include <cmath>

#include <absl/container/inlined_vector.h>
#include <absl/functional/function_ref.h>

#include "runtime/interpreter/arithmetic.h"
#include "runtime/interpreter/special_functions.h"

namespace plait::runtime::interpreter {
namespace {

using ir::DType;
using ir::Literal;
using ir::Op;
using Operands = std::span<const Estimate>;
using Corner = std::span<const Literal>;
using Samples = absl::InlinedVector<Literal, 8>;

constexpr size_t kMaxArity = 3;

Samples samples_of(const Estimate& operand) {
  const DType dtype = operand.value.dtype;
  if (operand.is_exact()) return {operand.value};
  if (dtype == DType::boolean) return {{dtype, 0}, {dtype, 1}};
  const Range range = operand.range();
  Samples samples;
  for (const double point : {range.low, range.high, -1.0, -0.0, 0.0, 1.0, std::nan("")}) {
    if (range.contains(point)) samples.push_back(Literal::from_double(point, dtype));
  }
  return samples;
}

// Visits every choice of one sample from each operand.
void for_each_corner(Operands operands, absl::FunctionRef<void(Corner)> visit) {
  std::array<Samples, kMaxArity> samples;
  for (size_t i = 0; i < kMaxArity; ++i)
    samples[i] = i < operands.size() ? samples_of(operands[i]) : Samples(1);
  for (const Literal a : samples[0]) {
    for (const Literal b : samples[1]) {
      for (const Literal c : samples[2]) visit(Corner(std::array{a, b, c}).first(operands.size()));
    }
  }
}

bool is_gamma(Op op) { return op == Op::lgamma || op == Op::digamma; }

int allowed_ulps(Op op) {
  if (is_gamma(op) || op == Op::erfc || op == Op::erfinv) return 8;
  constexpr std::array kMostAccurate = {Op::exp, Op::log, Op::sin, Op::cos, Op::tanh, Op::erf, Op::rsqrt};
  return std::ranges::count(kMostAccurate, op) != 0 ? 2 : 4;
}

// The magnitudes within `ulps` of the correctly rounded one.
template <class Float, class Wide>
Range magnitudes_near(Wide magnitude, int ulps) {
  using Limits = std::numeric_limits<Float>;
  if (magnitude / 2 > Limits::max()) return Range::of(kInfinity);
  const Wide library_error = 4 * std::numeric_limits<Wide>::epsilon();
  auto low = static_cast<Float>(magnitude * (1 - library_error));
  auto high = static_cast<Float>(magnitude * (1 + library_error));
  for (int step = 0; step < ulps; ++step) {
    low = std::nextafter(low, Float{0});
    high = std::nextafter(high, Limits::infinity());
  }
  return {low, high};
}

// What an approximate op may give where the true result is `truth`. Even a zero has the right sign.
Range allowed_around(long double truth, Op op, DType dtype) {
  if (std::isnan(truth)) return {.has_nan = true};
  const Range near = dtype == DType::f64
                         ? magnitudes_near<double>(std::abs(truth), allowed_ulps(op))
                         : magnitudes_near<float>(static_cast<double>(std::abs(truth)), allowed_ulps(op));
  const double low = round_to(dtype, near.low);
  const double high = round_to(dtype, near.high);
  return std::signbit(truth) ? Range{-high, -low} : Range{low, high};
}

// The same, given the first operand, on which the bounds of lgamma and digamma depend.
Range allowed_at(double x, long double truth, Op op, DType dtype) {
  Range range = allowed_around(truth, op, dtype);
  if (!is_gamma(op) || !(x < 0) || !std::isfinite(truth)) return range;
  const double epsilon =
      dtype == DType::f64 ? std::numeric_limits<double>::epsilon() : std::numeric_limits<float>::epsilon();
  const long double error = allowed_ulps(op) * epsilon *
                            reflected_magnitude(op == Op::lgamma ? precise_lgamma : precise_digamma, x);
  range.include(Range{round_to(dtype, truth - error), round_to(dtype, truth + error)});
  return range;
}

Estimate approximate_at(Op op, DType dtype, Corner operands) {
  const double x = operands.front().to_double();
  const double y = operands.back().to_double();
  const long double truth = compute_wide(op, dtype, x, y);
  const Literal value = Literal::from_double(round_to(dtype, truth), dtype);
  const auto is_special = [](double operand) { return operand == 0 || !std::isfinite(operand); };
  const bool fixed_by_c = (is_special(x) || is_special(y)) && (truth == 0 || std::abs(truth) == 1);
  return fixed_by_c ? Estimate{value} : Estimate::within(value, allowed_at(x, truth, op, dtype));
}

// A half fma may round once, or first to f32.
bool may_round_twice(Op op, DType dtype) { return op == Op::fma && ir::is_narrow_float(dtype); }

Range range_at(Op op, DType result, Corner corner) {
  const auto at = [&](size_t position) { return corner[position].to_double(); };
  if (is_approximate(op, result)) {
    return allowed_at(at(0), compute_wide(op, result, at(0), at(corner.size() - 1)), op, result);
  }
  Range range = Range::of(compute(op, result, corner).to_double());
  if (may_round_twice(op, result)) range.include(round_to(result, std::fma(at(0), at(1), at(2))));
  return range;
}

Estimate estimate_by_corners(Op op, Literal value, Operands operands) {
  if (ir::is_float(value.dtype)) {
    Range range;
    for_each_corner(operands, [&](Corner corner) { range.include(range_at(op, value.dtype, corner)); });
    return Estimate::within(value, range);
  }
  bool agree = true;
  for_each_corner(operands,
                  [&](Corner corner) { agree = agree && compute(op, value.dtype, corner) == value; });
  return agree ? Estimate{value} : Estimate::unknown(value);
}

// An interval shorter than 1 holds at most one turning point or pole.
Estimate estimate_periodic(Op op, Literal value, Operands operands) {
  const Range x = operands[0].range();
  const bool is_short = x.high - x.low < 1;
  Range range = estimate_by_corners(op, value, operands).range();
  if (op == Op::tan) {
    const bool has_pole = !is_short || std::signbit(std::cos(x.low)) != std::signbit(std::cos(x.high));
    if (has_pole) range.include(Range{-kInfinity, kInfinity});
    return Estimate::within(value, range);
  }
  const auto slope = [&](double at) { return op == Op::sin ? std::cos(at) : -std::sin(at); };
  if (!is_short || (slope(x.low) >= 0 && slope(x.high) <= 0))
    range.include(allowed_around(1, op, value.dtype));
  if (!is_short || (slope(x.low) <= 0 && slope(x.high) >= 0))
    range.include(allowed_around(-1, op, value.dtype));
  return Estimate::within(value, range);
}

// The poles are at 0 and the negative integers. Between two, digamma rises, and so lgamma is convex.
Estimate estimate_gamma(Op op, Literal value, Operands operands) {
  const Range x = operands[0].range();
  if (std::ceil(x.low) <= std::min(x.high, 0.0)) return Estimate::unknown(value);
  Range range = estimate_by_corners(op, value, operands).range();
  if (op == Op::lgamma && precise_digamma(x.low) < 0 && precise_digamma(x.high) > 0) {
    const long double on_tangent = precise_lgamma(x.low) + precise_digamma(x.low) * (x.high - x.low);
    range.include(allowed_at(x.low, on_tangent, op, value.dtype));
  }
  return Estimate::within(value, range);
}

// Whether floor(a / b) is one small integer for all operands: mod is monotonic only then.
bool has_one_quotient(Operands operands) {
  constexpr double kLargestSafeQuotient = 1 << 20;
  Range quotients;
  for_each_corner(operands, [&](Corner corner) {
    const std::array wide = {corner[0].cast(DType::f64), corner[1].cast(DType::f64)};
    quotients.include(compute(Op::floor_div, DType::f64, wide).to_double());
  });
  return quotients.is_single() && quotients.largest_magnitude() < kLargestSafeQuotient;
}

Estimate estimate_select(Literal value, Operands operands) {
  if (operands[0].is_exact()) return operands[operands[0].value.bits != 0 ? 1 : 2];
  if (!ir::is_float(value.dtype)) {
    const bool agree =
        operands[1].is_exact() && operands[2].is_exact() && operands[1].value == operands[2].value;
    return agree ? Estimate{value} : Estimate::unknown(value);
  }
  Range either = operands[1].range();
  either.include(operands[2].range());
  return Estimate::within(value, either);
}

Estimate estimate_from_unknown_integer(Op op, Literal value, DType source) {
  if (op != Op::cast || !ir::is_float(value.dtype)) return Estimate::unknown(value);
  return Estimate::within(value, {Literal::lowest(source).cast(value.dtype).to_double(),
                                  Literal::highest(source).cast(value.dtype).to_double()});
}

// Some operand is not exact.
Estimate estimate_inexact(Op op, Literal value, Operands operands) {
  if (op == Op::select) return estimate_select(value, operands);
  const DType source = operands[0].value.dtype;
  if (ir::is_integer(source)) return estimate_from_unknown_integer(op, value, source);
  const Range a = operands.front().range();
  const Range b = operands.back().range();
  switch (op) {
    case Op::bitcast:
      return Estimate::unknown(value);
    case Op::sin:
    case Op::cos:
    case Op::tan:
      return estimate_periodic(op, value, operands);
    case Op::lgamma:
    case Op::digamma:
      return estimate_gamma(op, value, operands);
    case Op::floor_div:
    case Op::mod:
      if (!has_one_quotient(operands)) return Estimate::unknown(value);
      break;
    case Op::pow:  // a negative base tells integer exponents from others
      if (std::signbit(a.low) && !b.is_single()) return Estimate::unknown(value);
      break;
    case Op::equal:
    case Op::not_equal:  // operands can meet between their ends
      if (a.low < b.high && b.low < a.high) return Estimate::unknown(value);
      break;
    default:
      break;
  }
  return estimate_by_corners(op, value, operands);
}

// No op promises the sign or the payload of a NaN, and two ops can show them.
bool reveals_nan_bits(Op op, Operands operands) {
  return (op == Op::bitcast || op == Op::copysign) && ir::is_float(operands.back().value.dtype) &&
         operands.back().range().has_nan;
}

// Rounding to f8e4m3 is not monotonic, since what overflows becomes NaN. So an op is estimated in f32, and
// the ends of its range are rounded here.
Estimate estimate_through_f32(Op op, DType result, Operands operands) {
  const double largest = Literal::largest_finite(DType::f8e4m3).to_double();
  const auto rounded = [&](double end) {
    return round_to(DType::f8e4m3, std::clamp(end, -largest, largest));
  };
  const auto with_ends_rounded = [&](const Range& range) {
    return range.has_numbers() ? Range{rounded(range.low), rounded(range.high), range.has_nan} : range;
  };
  absl::InlinedVector<Estimate, kMaxArity> wide(operands.begin(), operands.end());
  for (Estimate& operand : wide) {
    if (operand.value.dtype != DType::f8e4m3) continue;
    operand.value = operand.value.cast(DType::f32);
    if (operand.spread) operand.spread = with_ends_rounded(*operand.spread);
  }
  if (result != DType::f8e4m3) return estimate_elementwise(op, result, wide);

  // A cast rounds only once.
  const Estimate unrounded = estimate_elementwise(op, op == Op::cast ? DType::f64 : DType::f32, wide);
  const Literal value = unrounded.value.cast(result);
  if (unrounded.is_exact()) return {value};
  Range range = with_ends_rounded(*unrounded.spread);
  if (range.has_numbers())
    range.has_nan |= std::isnan(round_to(result, unrounded.spread->largest_magnitude()));
  return Estimate::within(value, range);
}

}  // namespace

Estimate estimate_elementwise(Op op, DType result, Operands operands) {
  if ((result == DType::f8e4m3 || operands.front().value.dtype == DType::f8e4m3) && op != Op::select &&
      op != Op::bitcast)
    return estimate_through_f32(op, result, operands);
  std::array<Literal, kMaxArity> storage;
  std::ranges::transform(operands, storage.begin(), &Estimate::value);
  const Corner values(storage.data(), operands.size());
  const bool exact = std::ranges::all_of(operands, &Estimate::is_exact);
  if (exact && is_approximate(op, result)) return approximate_at(op, result, values);

  const Literal value = compute(op, result, values);
  if (reveals_nan_bits(op, operands)) {
    if (op == Op::bitcast) return Estimate::unknown(value);
    return estimate_by_corners(op, value, std::array{operands[0], Estimate::unknown(values[1])});
  }
  if (!exact) return estimate_inexact(op, value, operands);
  return may_round_twice(op, result) ? estimate_by_corners(op, value, operands) : Estimate{value};
}

}  // namespace plait::runtime::interpreter
