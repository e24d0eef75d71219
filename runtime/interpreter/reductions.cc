#include "runtime/interpreter/reductions.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "ir/check.h"
#include "runtime/interpreter/arithmetic.h"
#include "runtime/interpreter/elementwise.h"

namespace plait::runtime::interpreter {
namespace {

using ir::DType;
using ir::Literal;
using ir::Op;
using Wide = long double;

struct Format {
  Wide roundoff;  // u
  Wide largest;
  Wide smallest;
};

template <class Float>
constexpr Format kFormat = {std::numeric_limits<Float>::epsilon() / 2, std::numeric_limits<Float>::max(),
                            std::numeric_limits<Float>::denorm_min()};

const Format& format_of(const Run& run) { return run.dtype == DType::f64 ? kFormat<double> : kFormat<float>; }

// How many roundings an element may pass through on its way into a sum.
Wide sum_depth(const Run& run) {
  const auto count = static_cast<double>(run.count);
  return std::min(count - 1, std::log2(count) + 64);
}

// (1 + u)^roundings - 1, and a little for the interpreter's own arithmetic.
Wide compound_error(const Run& run, Wide roundings) {
  return std::expm1(static_cast<double>(roundings * format_of(run).roundoff)) * 1.01L;
}

Literal rounded(const Run& run, Wide value) {
  return Literal::from_double(round_to(run.dtype, value), run.dtype);
}

// Rounding the ends loses nothing: the result is itself a value of the dtype.
Range between(const Run& run, Wide low, Wide high) {
  return {round_to(run.dtype, low), round_to(run.dtype, high)};
}

// Keeps what each addition rounds away, so that its error does not grow with the count.
class Total {
 public:
  void add(Wide term) {
    const Wide next = sum_ + term;
    if (std::isfinite(next))
      lost_ += std::abs(sum_) >= std::abs(term) ? (sum_ - next) + term : (term - next) + sum_;
    sum_ = next;
  }
  Wide value() const { return sum_ + lost_; }

 private:
  Wide sum_ = 0;
  Wide lost_ = 0;
};

// The largest power of two that divides a finite number other than zero.
double lowest_bit(double value) {
  constexpr uint64_t kFraction = (uint64_t{1} << (std::numeric_limits<double>::digits - 1)) - 1;
  const double magnitude = std::abs(value);
  const auto bits = std::bit_cast<uint64_t>(magnitude);
  // Clearing the lowest set bit of the fraction takes just that much away.
  return (bits & kFraction) == 0 ? magnitude : magnitude - std::bit_cast<double>(bits & (bits - 1));
}

// The most that a sum can be, given the most that each term can be.
class UpperBound {
 public:
  void add(double term) {
    total_.add(term);
    if (term > 0) positive_ += term;
    if (std::isfinite(term)) magnitude_ += std::abs(term);
    must_be_lowest_ = must_be_lowest_ || term == -kInfinity;
  }
  Wide magnitude() const { return magnitude_; }
  // Some partial sum may be +inf.
  bool may_overflow(const Run& run, Wide error) const {
    return positive_ * (1 + error) > format_of(run).largest;
  }
  Wide value(const Run& run, Wide error) const {
    if (must_be_lowest_) return -kInfinity;
    return may_overflow(run, error) ? kInfinity : total_.value() + error * magnitude_;
  }

 private:
  Total total_;
  Wide positive_ = 0;
  Wide magnitude_ = 0;
  bool must_be_lowest_ = false;
};

// Its estimate is that of the terms so far.
class Sum {
 public:
  explicit Sum(const Run& run) : run_(run) {}

  void add(const Estimate& term) {
    const Range range = term.range();
    if (!range.has_numbers()) nan_ = term;
    if (nan_) return;
    total_.add(term.value.to_double());
    above_.add(range.high);
    below_.add(-range.low);
    may_be_nan_ = may_be_nan_ || range.has_nan;
    may_be_negative_zero_ = may_be_negative_zero_ && range.contains(-0.0);
    if (!term.is_exact()) grain_ = 0;
    if (grain_ != 0 && range.low != 0 && std::isfinite(range.low))
      grain_ = std::min(grain_, lowest_bit(range.low));
  }

  Estimate estimate(Wide depth) const {
    if (nan_) return *nan_;
    // If every partial sum is a small multiple of the grain, no order rounds at all.
    const bool never_rounds = above_.magnitude() * format_of(run_).roundoff < grain_;
    const Wide error = never_rounds ? 0 : compound_error(run_, depth);
    Range range = between(run_, 0 - below_.value(run_, error), above_.value(run_, error));
    range.has_nan = may_be_nan_ || (above_.may_overflow(run_, error) && below_.may_overflow(run_, error));
    if (may_be_negative_zero_) range.include(-0.0);
    return Estimate::within(rounded(run_, total_.value()), range);
  }

 private:
  const Run& run_;
  Total total_;
  UpperBound above_;
  UpperBound below_;          // of the negated terms
  double grain_ = kInfinity;  // divides every term; 0 if some term is not exact
  bool may_be_nan_ = false;
  bool may_be_negative_zero_ = true;
  std::optional<Estimate> nan_;  // a term that must be one
};

// A product with an exponent of its own, which neither overflows nor underflows.
class ScaledProduct {
 public:
  void multiply(double factor) {
    int exponent = 0;
    significand_ = std::frexp(significand_ * factor, &exponent);
    if (std::isfinite(significand_)) exponent_ += exponent;
  }
  // Far beyond a double's range, the exponent is cut short, so that only an infinite factor gives infinity.
  Wide value() const {
    constexpr int64_t kFar = 4096;
    return std::ldexp(significand_, static_cast<int>(std::clamp(exponent_, -kFar, kFar)));
  }

 private:
  Wide significand_ = 1;
  int64_t exponent_ = 0;
};

// Each multiplication may round, in any order, but only the result is held to the dtype's range.
class Product {
 public:
  explicit Product(const Run& run) : run_(run) {}

  void add(const Estimate& factor) {
    const Range range = factor.range();
    if (!range.has_numbers()) nan_ = factor;
    if (nan_) return;
    product_.multiply(factor.value.to_double());
    least_.multiply(range.smallest_magnitude());
    most_.multiply(range.largest_magnitude());
    has_sign_ = has_sign_ && std::signbit(range.low) == std::signbit(range.high);
    negative_ = negative_ != std::signbit(range.low);
    may_be_nan_ = may_be_nan_ || range.has_nan;
    may_have_zero_ = may_have_zero_ || range.smallest_magnitude() == 0;
    may_have_infinity_ = may_have_infinity_ || std::isinf(range.largest_magnitude());
  }

  Estimate estimate(Wide roundings) const {
    if (nan_) return *nan_;
    const Wide least = least_.value();
    const Wide most = most_.value();
    // The least is NaN if a factor must be infinite and another may be 0, and the most the other way round.
    if (std::isnan(least) && std::isnan(most)) return {rounded(run_, std::nan(""))};
    const Wide error = compound_error(run_, roundings);
    const Wide low = std::isfinite(least) ? least * std::max<Wide>(1 - error, 0) : kInfinity;
    const Wide high = most > 0 ? most * (1 + error) : 0;
    Range range{.has_nan = may_be_nan_ || (may_have_zero_ && may_have_infinity_)};
    if (!has_sign_ || !negative_) range.include(between(run_, low, high));
    if (!has_sign_ || negative_) range.include(between(run_, -high, -low));
    return Estimate::within(rounded(run_, product_.value()), range);
  }

 private:
  const Run& run_;
  ScaledProduct product_;
  ScaledProduct least_;  // of the magnitudes
  ScaledProduct most_;
  bool has_sign_ = true;
  bool negative_ = false;
  bool may_be_nan_ = false;
  bool may_have_zero_ = false;
  bool may_have_infinity_ = false;
  std::optional<Estimate> nan_;  // a factor that must be one
};

template <class Accumulator>
Estimate estimate_whole(const Run& run, Wide roundings) {
  Accumulator accumulator(run);
  for (int64_t i = 0; i < run.count; ++i) accumulator.add(run.at(i));
  return accumulator.estimate(roundings);
}

// A scan may combine its elements one after another.
template <class Accumulator>
void estimate_prefixes(const Run& run, absl::FunctionRef<void(int64_t, const Estimate&)> visit) {
  Accumulator accumulator(run);
  for (int64_t i = 0; i < run.count; ++i) {
    accumulator.add(run.at(i));
    visit(i, accumulator.estimate(i));
  }
}

// Updating and merging means is backward stable: it gives nearly the exact result for data that moved by
// depth * u of their norm. The root of the result is a norm too, so it moves by no more than the data do. The
// textbook formula, which cancels, errs by the root of u instead and falls outside.
Estimate estimate_squared_deviations(const Run& run) {
  Total total;
  Wide squares = 0;
  Wide squared_doubt = 0;
  for (int64_t i = 0; i < run.count; ++i) {
    const Estimate element = run.at(i);
    const double value = element.value.to_double();
    if (element.is_exact() && !std::isfinite(value)) return {rounded(run, std::nan(""))};
    const Range range = element.range();
    const Wide doubt = element.is_bounded() ? std::max(range.high - value, value - range.low) : kInfinity;
    total.add(value);
    squares += Wide{range.largest_magnitude()} * range.largest_magnitude();
    squared_doubt += doubt * doubt;
  }
  const Wide mean = total.value() / run.count;
  Total deviations;
  for (int64_t i = 0; i < run.count; ++i) {
    const Wide deviation = run.at(i).value.to_double() - mean;
    deviations.add(deviation * deviation);
  }
  const Literal value = rounded(run, deviations.value());
  // A merge scales the square of a difference of means by a count.
  const bool may_overflow = 4 * squares * run.count > format_of(run).largest;
  if (may_overflow || !std::isfinite(squared_doubt)) return Estimate::unknown(value);

  constexpr int kRoundingsOfOneUpdate = 6;
  const Wide error = compound_error(run, sum_depth(run) + kRoundingsOfOneUpdate);
  const Wide shift = std::sqrt(squared_doubt) + error * std::sqrt(squares);
  const Wide low = std::max<Wide>(std::sqrt(deviations.value()) - shift, 0);
  const Wide high = std::sqrt(deviations.value()) + shift;
  const Wide underflow = kRoundingsOfOneUpdate * format_of(run).smallest * run.count * sum_depth(run);
  return Estimate::within(value, between(run, std::max<Wide>(low * low * (1 - error) - underflow, 0),
                                         high * high * (1 + error) + underflow));
}

class LogSumExp {
 public:
  void add(Wide x) {
    if (x > largest_ || std::isnan(x)) {
      scaled_sum_ = scaled_sum_ * std::exp(largest_ - x) + 1;
      largest_ = x;
    } else if (std::isfinite(x)) {
      scaled_sum_ += std::exp(x - largest_);
    }
  }
  Wide value() const { return std::isfinite(largest_) ? largest_ + std::log(scaled_sum_) : largest_; }

 private:
  Wide largest_ = -kInfinity;
  Wide scaled_sum_ = 0;
};

// It rises with each element. A relative error of the scaled sum is an absolute one of the result. Each level
// of the sum may rescale by an exp (4u), multiply and add; rounding the exponents and the last log cost at
// most 6u log n together; adding the maximum back is relative to the result.
Estimate estimate_logsumexp(const Run& run) {
  LogSumExp nominal;
  LogSumExp lowest;
  LogSumExp highest;
  bool may_be_nan = false;
  for (int64_t i = 0; i < run.count; ++i) {
    const Estimate element = run.at(i);
    const Range range = element.range();
    if (!range.has_numbers()) return element;
    nominal.add(element.value.to_double());
    lowest.add(range.low);
    highest.add(range.high);
    may_be_nan = may_be_nan || range.has_nan;
  }
  const Wide roundings = 6 * (sum_depth(run) + 1 + std::log(static_cast<double>(run.count)));
  const auto error = [&](Wide result) {
    return std::isfinite(result) ? (roundings + 2 * std::abs(result)) * format_of(run).roundoff : 0;
  };
  Range range =
      between(run, lowest.value() - error(lowest.value()), highest.value() + error(highest.value()));
  range.has_nan = may_be_nan;
  return Estimate::within(rounded(run, nominal.value()), range);
}

// For combiners whose result no order changes.
Estimate fold(Op op, const Run& run) {
  Estimate result = run.at(0);
  for (int64_t i = 1; i < run.count; ++i)
    result = estimate_elementwise(op, run.dtype, std::array{result, run.at(i)});
  return result;
}

// The same as estimate_elementwise gives, and far quicker for the finite floats that most dots consist of.
Estimate estimate_product(const Estimate& a, const Estimate& b) {
  const DType dtype = a.value.dtype;
  const Range x = a.range(), y = b.range();
  if (!ir::is_float(dtype) || x.has_nan || y.has_nan ||
      !std::isfinite(x.largest_magnitude() + y.largest_magnitude()))
    return estimate_elementwise(Op::mul, dtype, std::array{a, b});
  const Literal value = Literal::from_double(a.value.to_double() * b.value.to_double(), dtype);
  if (a.is_exact() && b.is_exact()) return {value};
  Range range;
  for (const double corner : {x.low * y.low, x.low * y.high, x.high * y.low, x.high * y.high})
    range.include(Literal::from_double(corner, dtype).to_double());
  return Estimate::within(value, range);
}

// How much more than its rounding a term of narrow operands may be off by, which may be infinitely much.
Wide leeway_of(const std::array<Estimate, 2>& factors, NarrowOperands narrow) {
  constexpr Wide kNormal = std::numeric_limits<float>::min();
  // A sum is subnormal only if it has a term with so low a bit, and a term of bf16 has 16.
  constexpr Wide kTinyTerm = kNormal * 0x1p17;
  // A scale this large may overflow with a sum of 31 bits.
  constexpr Wide kHugeFactor = 0x1p96;
  const Range x = factors[0].range(), y = factors[1].range();
  const Wide term = Wide{x.largest_magnitude()} * y.largest_magnitude();
  const auto may_be_subnormal = [&](const Range& range) {
    return range.low < kNormal && range.high > -kNormal && range.largest_magnitude() > 0;
  };
  Wide leeway = 0;
  if (narrow.may_flush && (may_be_subnormal(x) || may_be_subnormal(y)))
    leeway += kNormal * std::max(x.largest_magnitude(), y.largest_magnitude());
  if (narrow.may_flush && term > 0 && term < kTinyTerm) leeway += 2 * kNormal;
  // A part may be 0, which makes NaN of an infinity.
  if (narrow.may_split)
    leeway += std::isfinite(term)
                  ? 0x1p-16 * term + kNormal * std::max(x.largest_magnitude(), y.largest_magnitude())
                  : kInfinity;
  if (narrow.may_scale_sums)
    leeway +=
        std::max(x.largest_magnitude(), y.largest_magnitude()) < kHugeFactor ? 0x1p-22 * term : kInfinity;
  return leeway;
}

// A product may go into the sum unrounded, so one that rounds counts as anything between its neighbours.
// Terms may be added one after another.
Estimate estimate_dot(const Run& a, const Run& b, NarrowOperands narrow) {
  const auto product = [&](int64_t i) {
    const std::array factors = {a.at(i), b.at(i)};
    const Estimate term = estimate_product(factors[0], factors[1]);
    Range range = term.range();
    // An infinite scale makes NaN of a code of 0, but need not make NaN of the sum of its group.
    if (narrow.may_scale_sums && !range.has_numbers()) return Estimate::unknown(term.value);
    if (!ir::is_float(a.dtype) || !range.has_numbers()) return term;
    const double x = factors[0].value.to_double();
    const double y = factors[1].value.to_double();
    const bool is_unrounded = !std::isfinite(x) || !std::isfinite(y) ||
                              (std::fma(x, y, -range.low) == 0 && Wide{x} * y == range.low);
    const Wide leeway =
        narrow.may_flush || narrow.may_scale_sums || narrow.may_split ? leeway_of(factors, narrow) : 0;
    if (term.is_exact() && is_unrounded && leeway == 0) return term;
    // An addend of the other sign can bring back a product that would overflow by itself.
    if (std::isinf(range.low) || std::isinf(range.high) || std::isinf(leeway))
      return Estimate::unknown(term.value);
    const Wide slack = 2 * format_of(a).roundoff * range.largest_magnitude() + format_of(a).smallest + leeway;
    range.include(between(a, range.low - slack, range.high + slack));
    return Estimate::within(term.value, range);
  };
  const Run terms{a.dtype, a.count, product};
  return ir::is_float(a.dtype) ? estimate_whole<Sum>(terms, a.count) : fold(Op::add, terms);
}

// A mean of the values. If each weight is off by a factor within e^±d, the mean moves by at most e^2d - 1 of
// the largest distance from it. Each element may rescale the totals, by an exp and a few roundings.
Estimate estimate_softmax_dot(const Run& scores, const Run& values) {
  Wide largest = -kInfinity;
  Wide score_doubt = 0;
  bool is_regular = true;
  for (int64_t i = 0; i < scores.count; ++i) {
    const Estimate score = scores.at(i);
    const double value = score.value.to_double();
    if (score.is_exact() && !(value < kInfinity)) return {rounded(scores, std::nan(""))};
    largest = std::max<Wide>(largest, value);
    if (score.is_exact()) continue;
    is_regular = is_regular && score.is_bounded() && std::isfinite(score.range().largest_magnitude());
    score_doubt = std::max<Wide>(score_doubt, score.range().high - score.range().low);
  }
  if (largest == -kInfinity)
    return is_regular ? Estimate{rounded(scores, 0)} : Estimate::unknown(rounded(scores, 0));

  Total weights;
  Total weighted;
  Wide magnitude = 0;
  Wide value_doubt = 0;
  for (int64_t i = 0; i < scores.count; ++i) {
    const Wide weight = std::exp(scores.at(i).value.to_double() - largest);
    const Estimate value = values.at(i);
    const Range range = value.range();
    weights.add(weight);
    if (weight != 0) weighted.add(weight * value.value.to_double());
    is_regular = is_regular && !range.has_nan && std::isfinite(range.largest_magnitude());
    magnitude = std::max<Wide>(magnitude, range.largest_magnitude());
    value_doubt = std::max<Wide>(value_doubt, range.high - range.low);
  }
  const Wide mean = weighted.value() / weights.value();
  const Format& format = format_of(scores);
  if (!is_regular || magnitude * scores.count > format.largest / 2 || score_doubt > 1)
    return Estimate::unknown(rounded(scores, mean));
  const Wide rounding = compound_error(scores, 16 * (scores.count + 1));
  const Wide error = (2 * std::expm1(2 * score_doubt) + rounding) * magnitude + value_doubt +
                     2 * scores.count * format.smallest;
  return Estimate::within(rounded(scores, mean), between(scores, mean - error, mean + error));
}

// The position is known if the winner, at its worst, still beats every other element at its best.
Estimate estimate_position(bool of_largest, const Run& run) {
  const auto beats = [&](Op comparison, const Estimate& a, const Estimate& b) {
    return estimate_elementwise(comparison, DType::boolean, of_largest ? std::array{b, a} : std::array{a, b});
  };
  int64_t position = 0;
  Estimate winner = run.at(0);
  bool nan_in_doubt = false;
  for (int64_t i = 0; i < run.count; ++i) {
    const Estimate element = run.at(i);
    nan_in_doubt =
        nan_in_doubt || (ir::is_float(run.dtype) && !element.is_exact() && element.range().has_nan);
    if (std::isnan(element.value.to_double())) {
      const Literal first_nan = Literal::from_int(i, DType::i64);
      return nan_in_doubt ? Estimate::unknown(first_nan) : Estimate{first_nan};
    }
    if (beats(Op::less, {element.value}, {winner.value}).value.bits != 0) {
      position = i;
      winner = element;
    }
  }
  bool known = !nan_in_doubt;
  for (int64_t i = 0; known && i < run.count; ++i) {
    known = i == position || beats(i < position ? Op::less : Op::less_equal, winner, run.at(i)).is_exact();
  }
  const Literal value = Literal::from_int(position, DType::i64);
  return known ? Estimate{value} : Estimate::unknown(value);
}

}  // namespace

Estimate estimate_reduction(ir::Combiner combiner, std::span<const Run> runs, NarrowOperands narrow) {
  const Run& run = runs.front();
  switch (combiner) {
    case ir::Combiner::sum:
      return ir::is_float(run.dtype) ? estimate_whole<Sum>(run, sum_depth(run)) : fold(Op::add, run);
    case ir::Combiner::prod:
      return ir::is_float(run.dtype) ? estimate_whole<Product>(run, run.count - 1) : fold(Op::mul, run);
    case ir::Combiner::max:
      return fold(Op::maximum, run);
    case ir::Combiner::min:
      return fold(Op::minimum, run);
    case ir::Combiner::argmax:
    case ir::Combiner::argmin:
      return estimate_position(combiner == ir::Combiner::argmax, run);
    case ir::Combiner::squared_deviations:
      return estimate_squared_deviations(run);
    case ir::Combiner::logsumexp:
      return estimate_logsumexp(run);
    case ir::Combiner::dot:
      return estimate_dot(run, runs.back(), narrow);
    case ir::Combiner::softmax_dot:
      return estimate_softmax_dot(run, runs.back());
  }
  ir::fail("unknown combiner");
}

Estimate estimate_plain_sum(const Run& run) {
  if (!is_float(run.dtype)) return estimate_reduction(ir::Combiner::sum, {&run, 1});
  return estimate_whole<Sum>(run, static_cast<Wide>(run.count - 1));
}

void estimate_scan(ir::Combiner combiner, const Run& run,
                   absl::FunctionRef<void(int64_t, const Estimate&)> visit) {
  using enum ir::Combiner;
  if (ir::depends_on_order(combiner, run.dtype))
    return combiner == sum ? estimate_prefixes<Sum>(run, visit) : estimate_prefixes<Product>(run, visit);
  const Op op = combiner == sum    ? Op::add
                : combiner == prod ? Op::mul
                : combiner == max  ? Op::maximum
                                   : Op::minimum;
  Estimate running = run.at(0);
  for (int64_t i = 0; i < run.count; ++i) {
    if (i > 0) running = estimate_elementwise(op, run.dtype, std::array{running, run.at(i)});
    visit(i, running);
  }
}

}  // namespace plait::runtime::interpreter
