// PLAIT_LOG_COMPILES: a line on standard error for each plan that is made ready to run, with its cause.
#pragma once

#include <chrono>
#include <string>

#include "ir/graph/graph.h"
#include "runtime/execute/executable.h"
#include "runtime/execute/source_lines.h"

namespace plait::runtime {

// Describes how the graph differs from the last one that needed a plan at the same source line. The graph's
// extents must be constants.
std::string cause_of_plan(const ir::SourceLine& line, const ir::Graph& graph, SourceLines lines);

void log_compile(const ir::SourceLine& line, const Executable& executable,
                 std::chrono::steady_clock::time_point began, const std::string& cause);

}  // namespace plait::runtime
