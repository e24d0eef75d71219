// The gradient of the determinant, which exists for every matrix.
#pragma once

#include "frontend/ops/term.h"

namespace plait::detail {

// The conjugate of the matrix of cofactors of a, whose determinant is given.
Term cofactors(const Term& a, const Term& determinant);

}  // namespace plait::detail
