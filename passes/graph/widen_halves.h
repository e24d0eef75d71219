// Computes each op on a half or an 8-bit float in f32 and rounds its result, so that back ends only move and
// convert those. f32 has over twice their digits, so rounding twice changes no result of + - * / or sqrt.
#pragma once

#include "ir/graph/graph.h"

namespace plait::passes {

ir::Graph widen_halves(ir::Graph graph);

}  // namespace plait::passes
