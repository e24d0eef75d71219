// A long scan on a GPU, which reads its operand once. A block scans a tile in its registers, publishes the
// tile's total, and then *looks back* for the totals before it.
//
// The usual decoupled look-back takes whichever prefix is ready, so its rounding differs between runs. Here
// the totals form a tree whose shape follows from the length alone. A group is 32 tiles of a row or 8 of a
// column, the next level's group is as many groups, and so on. At each level a block waits for the earlier
// members of its group, and the last member publishes the group's total. No total waits for an earlier one of
// its own level, so no chain of waits is longer than the tree is deep.
//
// A block takes its tile's number from a counter. So every tile that it waits for belongs to a block that has
// started, in whatever order the GPU starts them.
#pragma once

#include "passes/strategies/scan/scan_schedule.h"

namespace plait::passes {

// Adds a launch that clears the counter and the totals, and then the scan's, which it returns.
ir::Launch& add_scan_with_look_back(NestPlan& plan, const Lines& lines, ir::Combiner combiner,
                                    const ScanSchedule& schedule, const Request& request);

}  // namespace plait::passes
