// A file from which a run can be repeated elsewhere.
#pragma once

#include <string>

#include "ir/graph/graph.h"
#include "runtime/execute/source_lines.h"
#include "runtime/interpreter/snapshot.h"

namespace plait::runtime {

// Writes the graph, with the snapshot's inputs as constants, to a new private file in the temporary folder.
// Returns a sentence that names the file, or says why there is none.
std::string write_replay(const ir::Graph& graph, const Snapshot& snapshot, bool on_gpu, SourceLines lines);

}  // namespace plait::runtime
