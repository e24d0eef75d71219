// Powers by the few plain numbers for which products and a square root serve as well as Op::pow. Every other
// exponent is an argument of one kernel.
#pragma once

#include <optional>

#include "frontend/ops/term.h"

namespace plait::detail {

// The exponent, if it is one of those for a base of that dtype.
std::optional<double> small_exponent(const Operand& exponent, DType dtype);

Term small_power(const Term& x, double exponent);

}  // namespace plait::detail
