// The process's LAPACK, which is loaded when a plan first needs it.
#pragma once

#include <memory>

#include "ir/plan/library_call.h"
#include "runtime/backend.h"

namespace plait::runtime {

// Throws std::runtime_error, with the remedy, if there is no LAPACK that works. A call may throw OutOfMemory.
std::unique_ptr<const LoadedRoutine> load_lapack_routine(const ir::LapackRoutine& routine);

}  // namespace plait::runtime
