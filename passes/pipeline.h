// The order of the passes: the only header of this folder that other layers include.
#pragma once

#include "ir/graph.h"
#include "ir/plan.h"
#include "ir/size_oracle.h"
#include "ir/target.h"

namespace plait::passes {

struct Options {
  bool fuse = true;  // if false, every op but a view stores its result
  bool operator==(const Options&) const = default;
};

// Graph to graph. The outputs keep their order and their values.
ir::Graph optimize(const ir::Graph& graph, ir::SizeOracle& sizes);

// Optimizes, fuses, schedules and assigns buffers. The plan is verified, and carries the oracle's guards.
ir::Plan build_plan(const ir::Graph& graph, const ir::Target& target, const Options& options,
                    ir::SizeOracle& sizes);

}  // namespace plait::passes
