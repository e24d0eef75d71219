// The text of each stage, for dump() and PLAIT_DUMP.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "ir/graph.h"
#include "runtime/settings.h"
#include "runtime/stage.h"

namespace plait::runtime {

// Takes the graph as far as the stage. It touches no cache and no counter.
std::string describe(const ir::Graph& graph, const std::vector<int64_t>& sizes, const Settings& settings,
                     Stage stage);

}  // namespace plait::runtime
