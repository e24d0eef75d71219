// A library as the tables that the runner reads.
#pragma once

#include <vector>

#include "codegen/export/library.h"
#include "codegen/tables/arena.h"
#include "runner/export/export.h"

namespace plait::codegen::exporting {

struct ExportTables {
  const void* library = nullptr;  // a PlaitCpuLibrary or a PlaitGpuLibrary
  std::vector<const PlaitEntryPoint*> entry_points;
};

// Each starts a block of the arena, and they refer to the library. Their symbols are its kernels, if those
// are for a CPU, and the runner's routines.
ExportTables write_export_tables(const Library& library, Arena& arena);

}  // namespace plait::codegen::exporting
