// The elementwise ops that are composed of several primitives.
#include <limits>
#include <numbers>

#include <plait/elementwise.h>

#include "frontend/gradients/backward.h"
#include "frontend/gradients/named_rule.h"
#include "frontend/ops/operands.h"
#include "frontend/ops/promotion.h"
#include "frontend/ops/term.h"
#include "ir/float_environment.h"

namespace plait {
namespace {

using detail::Backward, detail::Call, detail::Common, detail::Term, detail::is_float;
using detail::RuleArguments, ir::Op;

constexpr double kHalfRoot = std::numbers::sqrt2 / 2;
constexpr double kInfinity = std::numeric_limits<double>::infinity();

// Half types round once, at the end.
Tensor in_working_precision(std::string_view name, Arg arg, Term (*formula)(const Term&)) {
  const Term x(name, arg);
  return formula(x.cast(detail::working_dtype(x.dtype()))).cast(detail::float_dtype(x.dtype())).tensor();
}

struct FloatOperands {
  Term first;
  Term second;
  DType result;  // narrower than the terms, if a number is outside its normal range
};

FloatOperands as_floats(std::string_view name, const Operand& a, const Operand& b) {
  const Call call{name, a.caller()};
  Common common = unify(call, {&a, &b});
  common.dtype = detail::float_dtype(common.dtype);
  return {Term(call, a, common), Term(call, b, common), common.promoted()};
}

Term everywhere(const Term& x, bool value) {
  return x.constant(ir::Literal{ir::DType::boolean, value ? 1U : 0U}, x.shape());
}

Term is_infinity(const Term& x) { return abs(x) == x.constant(kInfinity); }

// z / abs(z), or 0. Dividing by the larger part first keeps the absolute value in range.
Term direction_of(const Term& z) {
  const Term x = real(z), y = imag(z), zero = x.constant(0), one = x.constant(1);
  const Term larger = detached(abs(x).apply(Op::maximum, abs(y)));
  const Term is_zero = larger == zero;
  const auto scaled = [&](const Term& part) {
    return where(is_infinity(part) & (larger == larger), one.apply(Op::copysign, part),
                 part / where(is_zero, one, larger));
  };
  const Term re = where(is_zero, zero, scaled(x)), im = where(is_zero, zero, scaled(y));
  const Term length = where(is_zero, one, re.apply(Op::hypot, im));
  return make_complex(re / length, im / length);
}

// Keeps NaN as Op::maximum does, but is one instruction, since it need not order the zeros.
Term at_least(const Term& x, double bound) {
  const Term floor = x.constant(bound);
  return where(x < floor, floor, x);
}

// x / (1 + decay), where the decay overflows as x falls. The bound makes the limit 0, not -inf / inf.
Term gated(const Term& x, const Term& decay) { return at_least(x, -1e30) / (decay + 1); }

// A formula that overflows on its way to a limit has no derivative there, so a rule says what its slope is.
Term with_slope(const detail::NamedRule& rule, const Term& x, Term result) {
  note_rule(rule, {&x.tensor()}, result.tensor());
  return result;
}

Term logistic(const Term& x) { return with_slope(detail::kSigmoidRule, x, 1 / (exp(-x) + 1)); }

// Of x * logistic(u), where x * du/dx is `stretch`.
Term slope_of_gate(const Term& u, const Term& stretch) {
  const Term s = logistic(u);
  return s * fma(stretch, -s + 1, s.constant(1));
}

// Far enough out that a gate is 0 or 1 in any precision, and near enough that nothing overflows.
Term within_reach(const Term& x) { return -at_least(-at_least(x, -1e3), -1e3); }

// gelu_tanh: (1 + tanh(u)) / 2 is 1 / (1 + exp(-2u)), where u is sqrt(2 / pi) * (x + 0.044715 x^3).
constexpr double kLinear = -2 * std::numbers::log2e * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
constexpr double kCubic = 0.044715 * kLinear;

void sigmoid_rule(Backward& backward, RuleArguments /*none*/) {
  const Term s = backward.output();
  backward.add(0, backward.cotangent() * (s * (-s + 1)));
}

void silu_rule(Backward& backward, RuleArguments /*none*/) {
  const Term near = within_reach(backward.input());
  backward.add(0, backward.cotangent() * slope_of_gate(near, near));
}

void gelu_rule(Backward& backward, RuleArguments /*none*/) {
  const Term near = within_reach(backward.input());
  const Term density = exp(near * near * -0.5) * (kHalfRoot * std::numbers::inv_sqrtpi);
  backward.add(0, backward.cotangent() * fma(near, density, (near * kHalfRoot).apply(Op::erf) * 0.5 + 0.5));
}

void gelu_tanh_rule(Backward& backward, RuleArguments /*none*/) {
  const Term near = within_reach(backward.input());
  const ir::DefaultFloatEnvironment environment;
  const auto cubic = [&](double factor) {
    const double scale = -std::numbers::ln2;
    return near * fma(near * near, near.constant(factor * scale * kCubic), near.constant(scale * kLinear));
  };
  backward.add(0, backward.cotangent() * slope_of_gate(cubic(1), cubic(3)));
}

void relu_rule(Backward& backward, RuleArguments /*none*/) {
  const Term zero = backward.cotangent().constant(0);
  backward.add(0, where(backward.output() <= zero, zero, backward.cotangent()));
}

void logaddexp_rule(Backward& backward, RuleArguments /*none*/) {
  const Term left = backward.input(0), right = backward.input(1), zero = left.constant(0);
  const Term difference = left - right;
  const Term lead = where((left == right) & (difference != difference), zero, difference);
  // As in logsumexp, -inf gets no gradient, even beside another.
  const Term g = where(backward.output() == zero.constant(-kInfinity), zero, backward.cotangent());
  backward.add(0, g * logistic(lead));
  backward.add(1, g * logistic(-lead));
}

}  // namespace

const detail::NamedRule detail::kSigmoidRule{"sigmoid", sigmoid_rule, fits_unary};
const detail::NamedRule detail::kSiluRule{"silu", silu_rule, fits_unary};
const detail::NamedRule detail::kGeluRule{"gelu", gelu_rule, fits_unary};
const detail::NamedRule detail::kGeluTanhRule{"gelu_tanh", gelu_tanh_rule, fits_unary};
const detail::NamedRule detail::kReluRule{"relu", relu_rule, fits_unary};
const detail::NamedRule detail::kLogAddExpRule{
    "logaddexp", logaddexp_rule,
    [](const TapeEntry& entry, RuleArguments /*none*/) { return is_elementwise_of(entry, 2); }};

Tensor reciprocal(Arg x) {
  const Term value("reciprocal", x);
  if (detail::is_complex(value.dtype())) return (1 / value).tensor();
  return (1 / value.cast(detail::float_dtype(value.dtype()))).tensor();
}

Tensor sign(Arg x) {
  const Term value("sign", x);
  if (value.dtype() == boolean) return value.copy().tensor();
  if (detail::is_complex(value.dtype())) return direction_of(value).tensor();
  return where(value > 0, value.constant(1), where(value < 0, value.constant(-1), abs(value))).tensor();
}

Tensor isnan(Arg x) {
  const Term value("isnan", x);
  return (detail::is_inexact(value.dtype()) ? value.apply(Op::not_equal, value) : everywhere(value, false))
      .tensor();
}

Tensor isinf(Arg x) {
  const Term value("isinf", x);
  if (detail::is_complex(value.dtype()))
    return (is_infinity(real(value)) | is_infinity(imag(value))).tensor();
  return (is_float(value.dtype()) ? is_infinity(value) : everywhere(value, false)).tensor();
}

Tensor isfinite(Arg x) {
  const Term value("isfinite", x);
  if (detail::is_complex(value.dtype()))
    return ((abs(real(value)) < kInfinity) & (abs(imag(value)) < kInfinity)).tensor();
  return (is_float(value.dtype()) ? abs(value) < kInfinity : everywhere(value, true)).tensor();
}

Tensor signbit(Arg x) {
  const Term value("signbit", x);
  if (!is_float(value.dtype())) return (value < 0).tensor();
  return (value.bitcast(detail::signed_dtype(detail::byte_size(value.dtype()))) < 0).tensor();
}

Tensor nextafter(Operand from, Operand toward) {
  const auto [start, goal, dtype] = as_floats("nextafter", from, toward);
  const Term a = start.cast(dtype), b = goal.cast(dtype);
  const Term rises = a.cast(goal.dtype()) < goal, falls = goal < a.cast(goal.dtype());
  // As integers, the floats of one sign count up with their magnitude.
  const Term bits = a.bitcast(detail::signed_dtype(detail::byte_size(dtype)));
  const Term grows = rises == (a > 0);
  const Term neighbour = (bits + where(grows, bits.constant(1), bits.constant(-1))).bitcast(dtype);
  const Term tiniest = a.constant(ir::Literal{detail::to_ir(dtype), 1}).apply(Op::copysign, b);
  const Term moved = where(a == a.constant(0), tiniest, neighbour);
  const Term result = where(rises | falls, moved, where(a == b, b, a + b));
  note_rule(detail::kPassThroughRule, {&a.tensor(), &b.tensor()}, result.tensor());
  return result.tensor();
}

Tensor logaddexp(Operand a, Operand b) {
  const auto [first, second, dtype] = as_floats("logaddexp", a, b);
  const Term x = first.cast(detail::working_dtype(first.dtype()));
  const Term y = second.cast(x.dtype());
  // Equal infinities are 0 apart, though their difference is NaN.
  const Term gap = where(x == y, x.constant(0), abs(x - y));
  const Term result = x.apply(Op::maximum, y) + exp(-gap).apply(Op::log1p);
  note_rule(detail::kLogAddExpRule, {&x.tensor(), &y.tensor()}, result.tensor());
  return result.cast(dtype).tensor();
}

Tensor relu(Arg x) {
  const Term value("relu", x);
  Tensor result = value.apply(Op::maximum, value.constant(0)).tensor();
  note_rule(detail::kReluRule, {&value.tensor()}, result);
  return result;
}

Tensor sigmoid(Arg x) { return in_working_precision("sigmoid", x, logistic); }

Tensor silu(Arg x) {
  return in_working_precision(
      "silu", x, [](const Term& v) { return with_slope(detail::kSiluRule, v, gated(v, exp(-v))); });
}

Tensor gelu(Arg x) {
  return in_working_precision("gelu", x, [](const Term& v) {
    // Below the bound erf is -1 in any precision, and the limit is 0, not inf - inf.
    const Term half = at_least(v, -10) * 0.5;
    return with_slope(detail::kGeluRule, v, fma(half, (v * kHalfRoot).apply(Op::erf), half));
  });
}

Tensor gelu_tanh(Arg x) {
  return in_working_precision("gelu_tanh", x, [](const Term& v) {
    const Term decay = (v * fma(v * v, v.constant(kCubic), v.constant(kLinear))).apply(Op::exp2);
    return with_slope(detail::kGeluTanhRule, v, gated(v, decay));
  });
}

}  // namespace plait
