// Writes a loop and those inside it: carries the small states, and stores to the large ones.
#pragma once

#include "passes/strategies/recurrence/state_layout.h"
#include "passes/strategies/recurrence/statement_writer.h"

namespace plait::passes {

// With the stores of its results.
void write_recurrence(const FlatGraph& flat, ir::NodeId loop, const StateLayout& layout,
                      StatementWriter& writer);

}  // namespace plait::passes
