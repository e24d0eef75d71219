// Arithmetic notation for values that build code: nodes of a graph, or statements of a kernel.
#pragma once

#include <concepts>

#include "ir/op.h"

namespace plait::passes::notation {

// A class that derives from this gets the functions below. It must have `apply(op, {other operands})`, and
// `constant(number)`, which gives a number of its own dtype.
struct Value {};

template <class T>
concept IsValue = std::derived_from<T, Value>;

auto operator-(IsValue auto x) { return x.apply(ir::Op::neg); }
auto operator!(IsValue auto x) { return x.apply(ir::Op::bit_not); }
auto operator+(IsValue auto a, IsValue auto b) { return a.apply(ir::Op::add, {b}); }
auto operator-(IsValue auto a, IsValue auto b) { return a.apply(ir::Op::sub, {b}); }
auto operator*(IsValue auto a, IsValue auto b) { return a.apply(ir::Op::mul, {b}); }
auto operator/(IsValue auto a, IsValue auto b) { return a.apply(ir::Op::div, {b}); }
auto operator&(IsValue auto a, IsValue auto b) { return a.apply(ir::Op::bit_and, {b}); }
auto operator|(IsValue auto a, IsValue auto b) { return a.apply(ir::Op::bit_or, {b}); }
auto operator<(IsValue auto a, IsValue auto b) { return a.apply(ir::Op::less, {b}); }

auto operator+(IsValue auto a, double b) { return a + a.constant(b); }
auto operator-(double a, IsValue auto b) { return b.constant(a) - b; }
auto operator*(IsValue auto a, double b) { return a * a.constant(b); }
auto operator<(IsValue auto a, double b) { return a < a.constant(b); }
auto operator>(IsValue auto a, double b) { return a.constant(b) < a; }

auto abs(IsValue auto x) { return x.apply(ir::Op::abs); }
auto sqrt(IsValue auto x) { return x.apply(ir::Op::sqrt); }
auto maximum(IsValue auto a, IsValue auto b) { return a.apply(ir::Op::maximum, {b}); }
auto copysign(IsValue auto magnitude, IsValue auto sign) { return magnitude.apply(ir::Op::copysign, {sign}); }
auto copysign(double magnitude, IsValue auto sign) { return copysign(sign.constant(magnitude), sign); }
auto equal(IsValue auto a, IsValue auto b) { return a.apply(ir::Op::equal, {b}); }
auto is_zero(IsValue auto x) { return equal(x, x.constant(0)); }
auto is_nan(IsValue auto x) { return x.apply(ir::Op::not_equal, {x}); }
auto select(IsValue auto condition, IsValue auto a, IsValue auto b) {
  return condition.apply(ir::Op::select, {a, b});
}

}  // namespace plait::passes::notation
