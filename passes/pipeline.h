// The order of the passes: the only header of this folder that other layers include.
#pragma once

#include <string_view>

#include "ir/algebra/size_oracle.h"
#include "ir/graph/graph.h"
#include "ir/plan/plan.h"
#include "ir/target.h"

namespace plait::passes {

struct Options {
  bool fuse = true;  // if false, every op but a view stores its result
  bool fast_math = false;
  // The part of it that is no rewrite of the graph: products go into sums unrounded, and libraries use TF32.
  bool fast_products = false;
  bool prints_schedules = false;  // into each Launch::loop_tree
  bool operator==(const Options&) const = default;
};

// The reason that a launch gives for storing an output.
inline constexpr std::string_view kIsAResult = "it is a result";

// The graph whose results a plan gives: the same one in real numbers, or what fast_math makes of that.
ir::Graph as_computed(ir::Graph graph, const ir::Target& target, const Options& options);

// Graph to graph. The outputs keep their order and their values.
ir::Graph optimize(ir::Graph graph, ir::SizeOracle& sizes);

// Optimizes, fuses, schedules and assigns buffers. The plan is verified, and carries the oracle's guards.
// `fused` receives the optimized graph, whose nodes the launches name.
ir::Plan build_plan(const ir::Graph& graph, const ir::Target& target, const Options& options,
                    ir::SizeOracle& sizes, ir::Graph* fused = nullptr);

}  // namespace plait::passes
