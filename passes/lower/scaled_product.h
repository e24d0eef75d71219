// The arithmetic of a float product. A partial product is a significand and an exponent of its own, so it
// neither overflows nor underflows, however the factors are shared among lanes, threads and chunks.
#pragma once

#include "passes/lower/scope.h"

namespace plait::passes {

// A scaled value is the State (significand, exponent), and stands for significand * 2^exponent. Zeros,
// infinities and NaN are their own significands, so they multiply as they always do.

// Exactly x. The significand is below 4 in magnitude, and at least 1 unless x is subnormal. The exponent is a
// signed integer as wide as x.
State to_scaled(Scope& scope, ValueId x);

// The same number, with a significand from 1 to 2.
State normalized(Scope& scope, const State& scaled);

// The same number, with an i64 exponent, which no count of factors can overflow.
State with_wide_exponent(const Scope& scope, const State& scaled);

// The normalized product. Its exponent has the dtype of a's, which is no narrower than b's.
State multiply_scaled(Scope& scope, const State& a, const State& b);

// Rounds once to the significand's dtype. The significand is from 1 to 2^64 in magnitude.
ValueId from_scaled(Scope& scope, const State& scaled);

}  // namespace plait::passes
