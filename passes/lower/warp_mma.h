// Lowers a tree's Mma to a GPU's tensor cores.
#pragma once

#include "passes/lower/values.h"

namespace plait::passes {

void lower_warp_mma(Scope& scope, const tree::Mma& mma, Values& values);

}  // namespace plait::passes
