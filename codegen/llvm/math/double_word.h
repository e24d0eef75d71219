// Numbers of twice a float's precision, as sums of two floats.
#pragma once

#include "codegen/llvm/math/value.h"

namespace plait::codegen::math {

struct DoubleWord {
  Value high;
  Value low;  // what `high` lacks
};

// Each gives the rounded result and its error, which add up to the exact one if it is finite.

inline DoubleWord exact_sum(Value a, Value b) {
  const Value sum = a + b;
  const Value share_of_b = sum - a;
  return {sum, (a - (sum - share_of_b)) + (b - share_of_b)};
}

inline DoubleWord exact_sum_of_ordered(Value larger, Value smaller) {
  const Value sum = larger + smaller;
  return {sum, (larger - sum) + smaller};
}

// It takes a fused multiply-add, and an error that does not underflow.
inline DoubleWord exact_product(Value a, Value b) {
  const Value product = a * b;
  return {product, fma(a, b, -product)};
}

}  // namespace plait::codegen::math
