// A unit as the tables that the runner reads.
#pragma once

#include "codegen/export/unit.h"
#include "codegen/tables/arena.h"
#include "runner/export/export.h"

namespace plait::codegen::exporting {

// The result lies in the arena, and refers to the unit. Its symbols are the unit's kernels, if they are for a
// CPU, and the runner's routines.
const PlaitExport& write_export_tables(const Unit& unit, Arena& arena);

}  // namespace plait::codegen::exporting
