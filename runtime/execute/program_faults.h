// Finds which results of a Program's run depend on out-of-range indices, whether the program checks those
// itself or its inputs came from them.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "ir/graph/program.h"
#include "runtime/execute/faults.h"

namespace plait::runtime {

// Returns the faults of each output, or an empty list if there are none. `status` is null if the program
// checks no indices.
std::vector<FaultsRef> faults_of_outputs(const ir::Program& program, std::span<const int64_t> sizes,
                                         const std::shared_ptr<const Status>& status,
                                         std::span<const Buffer* const> inputs);

}  // namespace plait::runtime
