// Lowers a register tile of multiply-adds: the inner loop of every GEMM, GEMV and attention kernel.
#pragma once

#include "passes/lower/values.h"

namespace plait::passes {

void lower_mma(Scope& scope, const tree::Mma& mma, Values& values);

}  // namespace plait::passes
