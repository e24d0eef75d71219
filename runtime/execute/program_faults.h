// Finds which results of a Program's run come from bad indices, in its own checks or behind its inputs.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "ir/graph/program.h"
#include "runtime/execute/faults.h"

namespace plait::runtime {

// The faults of each output, or nothing if none has any. `status` is null if the program checks no indices.
std::vector<FaultsRef> faults_of_outputs(const ir::Program& program, std::span<const int64_t> sizes,
                                         const std::shared_ptr<const Status>& status,
                                         std::span<const Buffer* const> inputs);

}  // namespace plait::runtime
