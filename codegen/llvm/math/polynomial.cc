#include "codegen/llvm/math/polynomial.h"

namespace plait::codegen::math {
namespace {

// Horner's rule on the coefficients first, first + step, and so on.
Value horner(Value x, std::span<const double> coefficients, size_t first, size_t step) {
  if (first + step >= coefficients.size()) return x.like(coefficients[first]);
  return fma(horner(x, coefficients, first + step, step), x, coefficients[first]);
}

}  // namespace

Value polynomial(Value x, const Coefficients& p) {
  constexpr size_t kLongestChain = 7;
  const std::span<const double> coefficients = p.of(x);
  if (coefficients.size() <= kLongestChain) return horner(x, coefficients, 0, 1);
  // Two chains halve the latency. The constant term comes last, as its addition decides the accuracy.
  const Value square = x * x;
  return fma(fma(horner(square, coefficients, 2, 2), x, horner(square, coefficients, 1, 2)), x,
             coefficients[0]);
}

}  // namespace plait::codegen::math
