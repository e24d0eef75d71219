// Products of complex numbers. Each is a loop, since no reduction or scan of real numbers gives one.
#pragma once

#include "frontend/ops/term.h"

namespace plait::detail {

Term complex_product(const Term& z, ir::VariableSet axes, KeepDims keep);
Term running_complex_products(const Term& z, int axis);

}  // namespace plait::detail
