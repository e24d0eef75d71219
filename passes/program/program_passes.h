// Graph passes by name, for those who want to see one at work.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "ir/graph/program.h"

namespace plait::passes {

// In the order in which optimize() runs them.
std::vector<std::string> graph_pass_names();

// The result has the same parameters and results at every size, and is fit for a graph file.
ir::Program run_graph_passes(ir::Program program, std::span<const std::string> names);

}  // namespace plait::passes
