#include "passes/strategies/small_matrices/number.h"

#include <utility>

#include "passes/lower/scaled_product.h"

namespace plait::passes::small {

using ir::Op;

Real Real::apply(Op op, std::initializer_list<Real> others) const {
  absl::InlinedVector<ValueId, 4> operands = {id_};
  for (const Real& other : others) operands.push_back(other.id_);
  writer_->cost += info(op).cost;
  return {*writer_, writer_->scope->compute(op, std::move(operands))};
}

Real multiply_add(Real a, Real b, Real c) {
  return a.writer().scope->target().has_fma ? a.apply(Op::fma, {b, c}) : a * b + c;
}

Number operator-(const Number& z) { return {-z.re, z.im ? std::optional(-*z.im) : std::nullopt}; }
Number conj(const Number& z) { return {z.re, z.im ? std::optional(-*z.im) : std::nullopt}; }

Number operator*(const Number& z, const Number& w) {
  if (z.im && w.im) return {z.re * w.re - *z.im * *w.im, z.re * *w.im + *z.im * w.re};
  if (z.im || w.im) return {z.re * w.re, z.im ? *z.im * w.re : z.re * *w.im};
  return {z.re * w.re};
}

Number select(Real condition, const Number& z, const Number& w) {
  Number chosen{select(condition, z.re, w.re)};
  if (z.im || w.im) chosen.im = select(condition, z.im_or_zero(), w.im_or_zero());
  return chosen;
}

Number less_product(const Number& sum, const Number& z, const Number& w) {
  Number rest{multiply_add(-z.re, w.re, sum.re), sum.im};
  if (z.im && w.im) rest.re = multiply_add(*z.im, *w.im, rest.re);
  if (w.im) rest.im = multiply_add(-z.re, *w.im, rest.im_or_zero());
  if (z.im) rest.im = multiply_add(-*z.im, w.re, rest.im_or_zero());
  return rest;
}

Real is_zero(const Number& z) { return z.im ? is_zero(z.re) & is_zero(*z.im) : is_zero(z.re); }
Real magnitude(const Number& z) { return z.im ? z.re.apply(Op::hypot, {*z.im}) : abs(z.re); }
Real squared_magnitude(const Number& z) {
  return z.im ? multiply_add(z.re, z.re, *z.im * *z.im) : z.re * z.re;
}
Real rough_magnitude(const Number& z) { return z.im ? maximum(abs(z.re), abs(*z.im)) : abs(z.re); }

// Smith's method, which squares neither part.
Divisor::Divisor(const Number& z) : length_(z.re) {
  if (!z.im) return;
  const Real is_steep = abs(z.re) < abs(*z.im), one = z.re.constant(1);
  const Real slope = select(is_steep, z.re, *z.im) / select(is_steep, *z.im, z.re);
  turn_ = {select(is_steep, slope, one), -select(is_steep, one, slope)};
  length_ = (z * *turn_).re;
}

Number Divisor::divide(const Number& dividend) const {
  const Number z = turn_ ? dividend * *turn_ : dividend;
  return {z.re / length_, z.im ? std::optional(*z.im / length_) : std::nullopt};
}

Scale scale_for(Real size) {
  Writer& writer = size.writer();
  const Real own(writer, to_scaled(*writer.scope, size.id())[1]);
  const Real exponent = maximum(own, own.constant(size.dtype() == DType::f32 ? -126 : -1022));
  const auto power = [&](Real of_two) {
    return Real(writer, from_scaled(*writer.scope, {size.constant(1).id(), of_two.id()}));
  };
  return {power(-exponent), power(exponent), exponent};
}

Matrix identity(int rows, int columns, Real model) {
  Matrix eye(rows, Row(columns, {model.constant(0)}));
  for (int k = 0; k < std::min(rows, columns); ++k) eye[k][k] = {model.constant(1)};
  return eye;
}

void swap_where(Real condition, Number& a, Number& b) {
  b = select(condition, std::exchange(a, select(condition, b, a)), b);
}

}  // namespace plait::passes::small
