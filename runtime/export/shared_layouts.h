// Makes an export's functions agree on the layout of each weight, so that it can be stored once.
//
// A trace packs a weight in panels only if all of its uses want that. Functions are traced one by one, so one
// that multiplies many rows has panels where one that multiplies a single row has the plain matrix. This
// applies the same rule to all of them together: the first then reads the plain matrix too.
#pragma once

#include <span>

#include "ir/graph/program.h"

namespace plait::runtime {

// Replaces each packed constant whose elements another of the programs has in a plain layout. It goes by
// their values, so it serves programs that came from graph files too.
void share_layouts(std::span<ir::Program* const> programs);

}  // namespace plait::runtime
