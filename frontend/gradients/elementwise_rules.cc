// At a tie or a kink, each rule gives what PyTorch's does. As there, the gradient by x + iy is the derivative
// by x plus i times that by y, so a holomorphic op multiplies it by the conjugate of its derivative.
#include <array>
#include <numbers>
#include <optional>

#include "frontend/gradients/rules.h"
#include "frontend/ops/promotion.h"
#include "ir/check.h"

namespace plait::detail {
namespace {

using ir::Op;
using std::numbers::ln10, std::numbers::ln2;

Term zero_where(const Term& condition, const Term& x) { return where(condition, x.constant(0), x); }
Term one_minus_square(const Term& x) { return (-x + 1) * (x + 1); }

// The derivative of digamma. It is a formula, so it has derivatives of its own.
Term trigamma(const Term& x) {
  using std::numbers::pi;
  // The Bernoulli numbers from B_14 down to B_2. With these, the asymptotic series serves f64 from kShift on.
  constexpr std::array kBernoulli = {7. / 6, -691. / 2730, 5. / 66, -1. / 30, 1. / 42, -1. / 30, 1. / 6};
  constexpr int kShift = 12;
  const Term y = where(x < 0, -x + 1, x);
  const Term t = 1 / (y + kShift);
  const Term square = t * t;
  Term series = x.constant(0);
  for (const double number : kBernoulli) series = (series + number) * square;
  Term sum = t + (square * 0.5 + t * series);
  for (int k = kShift - 1; k >= 0; --k) {
    const Term reciprocal = 1 / (y + k);
    sum = sum + reciprocal * reciprocal;
  }
  // The reflection formula. Where it is not used, its argument stays away from the poles.
  const Term pole = pi / (where(x < 0, x - x.apply(Op::round), x.constant(0.5)) * pi).apply(Op::sin);
  return where(x < 0, pole * pole - sum, sum);
}

// Of an op of one operand x, with the result r. Nothing stands for zero.
std::optional<Term> unary(Op op, const Term& g, const Term& x, const Term& r) {
  switch (op) {
    case Op::cast:
    case Op::barrier:
      return g;
    case Op::neg:
      return -g;
    case Op::real:
      return real(g);
    case Op::imag:
      return imag(g);
    case Op::conj:
      return conj(g);
    case Op::abs:
      return where(x > 0, g, where(x < 0, -g, g.constant(0)));
    case Op::sqrt:
      return g * 0.5 / r;
    case Op::rsqrt:
      return g * (r * r * r * -0.5);
    case Op::exp:
      return g * r;
    case Op::exp2:
      return g * (r * ln2);
    case Op::expm1:
      return g * exp(x);
    case Op::log:
      return g / x;
    case Op::log2:
      return g / (x * ln2);
    case Op::log10:
      return g / (x * ln10);
    case Op::log1p:
      return g / (x + 1);
    case Op::sin:
      return g * x.apply(Op::cos);
    case Op::cos:
      return -g * x.apply(Op::sin);
    case Op::tan:
      return g * (r * r + 1);
    case Op::asin:
      // On a branch cut, only the result tells which side x is on.
      if (is_complex(x.dtype())) return g / r.apply(Op::cos);
      return g * one_minus_square(x).apply(Op::rsqrt);
    case Op::acos:
      if (is_complex(x.dtype())) return -g / r.apply(Op::sin);
      return -g * one_minus_square(x).apply(Op::rsqrt);
    case Op::atan:
      return g / (x * x + 1);
    case Op::sinh:
      return g * x.apply(Op::cosh);
    case Op::cosh:
      return g * x.apply(Op::sinh);
    case Op::tanh:
      return g * one_minus_square(r);
    case Op::asinh:
      if (is_complex(x.dtype())) return g / r.apply(Op::cosh);
      return g / x.apply(Op::hypot, x.constant(1));
    case Op::acosh:
      return g * (x + -1).apply(Op::rsqrt) * (x + 1).apply(Op::rsqrt);
    case Op::atanh:
      return g / one_minus_square(x);
    case Op::erf:
      return g * (exp(-(x * x)) * (2 * std::numbers::inv_sqrtpi));
    case Op::erfc:
      return g * (exp(-(x * x)) * (-2 * std::numbers::inv_sqrtpi));
    case Op::erfinv:
      return g * (exp(r * r) * (0.5 / std::numbers::inv_sqrtpi));
    case Op::lgamma:
      return g * x.apply(Op::digamma);
    case Op::digamma:
      return g * trigamma(x);
    case Op::bitcast:
    case Op::floor:
    case Op::ceil:
    case Op::round:
    case Op::trunc:
      return std::nullopt;
    default:
      ir::fail("an op that gives a float has a rule");
  }
}

// By the first operand, or else by the second.
std::optional<Term> binary(Op op, bool by_first, const Term& g, const Term& x, const Term& y, const Term& r) {
  const Term& own = by_first ? x : y;
  const Term& other = by_first ? y : x;
  switch (op) {
    case Op::add:
      return g;
    case Op::sub:
      return by_first ? g : -g;
    case Op::mul:
      return g * other;
    case Op::div:
      return by_first ? g / y : -(g / y * r);
    case Op::floor_div:
      return std::nullopt;
    case Op::mod:
      return by_first ? g : -(g * x.apply(Op::floor_div, y));
    case Op::pow: {
      // Where the derivative is 0 but its formula is not, an operand is replaced, so no inf is made at all.
      const Term zero = x.constant(0);
      const Term one = x.constant(1);
      if (by_first) return g * (y * where((y == zero) & (x == zero), one, x).apply(Op::pow, y + -1));
      return g * (r * where((x == zero) & (real(zero) <= real(y)), one, x).apply(Op::log));
    }
    case Op::maximum:
      return where(x == y, g * 0.5, zero_where(own < other, g));
    case Op::minimum:
      return where(x == y, g * 0.5, zero_where(other < own, g));
    case Op::atan2: {
      const Term radius = x.apply(Op::hypot, y);
      const Term safe = where(radius == radius.constant(0), radius.constant(1), radius);
      return (by_first ? g : -g) * (other / safe / safe);
    }
    case Op::hypot:
      return g * (own / where(r == r.constant(0), r.constant(1), r));
    case Op::copysign:
      if (!by_first) return std::nullopt;
      return zero_where(x == x.constant(0), where(x == r, g, -g));
    default:
      ir::fail("an op that gives a float has a rule");
  }
}

// The transpose of times_slope, as a map between real vectors.
std::optional<Term> times_adjoint(const TapeEntry& entry, Op op, size_t position, const Term& g) {
  if (takes_a_part(op)) return times_slope(entry, Op::make_complex, op == Op::real ? 0 : 1, g);
  if (op == Op::make_complex) return position == 0 ? real(g) : imag(g);
  const bool has_real_slope = !is_complex(g.dtype()) || ir::info(op).typing != ir::Typing::same ||
                              op == Op::add || op == Op::sub || op == Op::neg || op == Op::conj;
  if (has_real_slope) return times_slope(entry, op, position, g);
  return conj(times_slope(entry, op, position, conj(g)).value());
}

}  // namespace

std::optional<Term> times_slope(const TapeEntry& entry, Op op, size_t position, const Term& g) {
  const auto operand = [&](size_t k) { return widened({g.call(), entry.inputs[k]}); };
  if (op == Op::select) {
    const Term zero = g.constant(0);
    return position == 1 ? where(operand(0), g, zero) : where(operand(0), zero, g);
  }
  if (op == Op::make_complex)
    return position == 0 ? make_complex(g, g.constant(0)) : make_complex(g.constant(0), g);
  if (op == Op::fma) return position == 2 ? g : g * operand(1 - position);
  const Term result = widened({g.call(), entry.outputs.front()});
  if (entry.inputs.size() == 1) return unary(op, g, operand(0), result);
  return binary(op, position == 0, g, operand(0), operand(1), result);
}

void elementwise_rule(Backward& backward, const Node& node) {
  const Term g = widened(backward.cotangent());
  for (size_t position = 0; position < backward.input_count(); ++position) {
    if (!backward.wants(position)) continue;
    if (const std::optional<Term> gradient = times_adjoint(backward.entry(), node.op, position, g))
      backward.add(position, *gradient);
  }
}

}  // namespace plait::detail
