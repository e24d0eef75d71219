// Complex arithmetic on a kernel's values, up to the transform of a few numbers in registers.
#pragma once

#include <complex>
#include <cstdint>
#include <vector>

#include "passes/lower/scope.h"

namespace plait::passes {

// exp(-2 pi i * numerator / denominator). It is exact at every quarter turn.
std::complex<double> root_of_unity(int64_t numerator, int64_t denominator);

struct ComplexValue {
  ValueId real;
  ValueId imag;
};

class ComplexArithmetic {
 public:
  ComplexArithmetic(Scope& scope, DType dtype) : scope_(scope), dtype_(dtype) {}

  ComplexValue add(ComplexValue a, ComplexValue b) const;
  ComplexValue subtract(ComplexValue a, ComplexValue b) const;
  ComplexValue multiply(ComplexValue a, ComplexValue b) const;
  ComplexValue scale(ComplexValue a, double factor) const;
  ComplexValue conjugate(ComplexValue a) const { return {a.real, negate(a.imag)}; }

  // The forward transform.
  std::vector<ComplexValue> butterfly(const std::vector<ComplexValue>& x) const;

 private:
  ValueId negate(ValueId a) const { return scope_.compute(ir::Op::neg, {a}); }
  ValueId multiply_add(ValueId a, ValueId b, ValueId c) const;
  // total + a * factor
  ComplexValue add_scaled(ComplexValue total, ComplexValue a, double factor) const;
  // Multiplies by a root of unity.
  ComplexValue rotate(ComplexValue a, int numerator, int denominator) const;
  std::vector<ComplexValue> odd_prime_butterfly(const std::vector<ComplexValue>& x) const;

  Scope& scope_;
  DType dtype_;
};

}  // namespace plait::passes
