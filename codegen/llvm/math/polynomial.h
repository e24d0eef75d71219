// Polynomials whose coefficients depend on the float type.
#pragma once

#include <span>

#include "codegen/llvm/math/value.h"

namespace plait::codegen::math {

struct Coefficients {
  std::span<const double> f32;
  std::span<const double> f64;

  std::span<const double> of(const Value& x) const { return x.dtype() == DType::f32 ? f32 : f64; }
};

// P(x)
Value polynomial(Value x, const Coefficients& p);

// x + x^2 P(x)
inline Value identity_plus(Value x, const Coefficients& p) { return fma(x * x, polynomial(x, p), x); }

// x^2 P(x^2), which is +0 at zero, so that fma(x, correction, x) keeps the sign of a zero.
inline Value odd_correction(Value x, const Coefficients& p) {
  const Value square = x * x;
  return fma(square, polynomial(square, p), 0);
}

// x + x^3 P(x^2)
inline Value odd_polynomial(Value x, const Coefficients& p) { return fma(x, odd_correction(x, p), x); }

}  // namespace plait::codegen::math
