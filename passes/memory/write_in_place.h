// Lets a launch write its result over a value that nothing needs afterwards, and drops the copies that this
// makes idle.
#pragma once

#include <span>
#include <vector>

#include "ir/algebra/size_oracle.h"
#include "ir/graph/graph.h"
#include "ir/plan/plan.h"
#include "passes/vocabulary.h"

namespace plait::passes {

// A launch would give the same result if `written` were the same memory as `read`.
struct Overwrite {
  int launch = 0;
  int read = 0;
  int written = 0;
  bool only_copies = false;  // and then it would do nothing
};

// For each buffer, itself, or the donated input that it is a view of.
std::vector<int> memories_of_buffers(const ir::Plan& plan, const ir::Graph& graph);

// The pairs of a nest's memories in which no read is overtaken by a write, under any schedule.
std::vector<Overwrite> find_overwrites(const Nest& nest);

// Whether the graph's output with this number may end up in that donated input.
using MayLeaveIn = absl::FunctionRef<bool(int output, int input)>;
inline bool in_any_input(int /*output*/, int /*input*/) { return true; }

// The overwrites name the plan's buffers, in launch order. Each temporary holds one value so far.
ir::Plan write_in_place(ir::Plan plan, std::span<const Overwrite> overwrites, const ir::Graph& graph,
                        ir::SizeOracle& sizes, MayLeaveIn may_leave_in = in_any_input);

}  // namespace plait::passes
