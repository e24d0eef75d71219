// The strategy for several nests in one launch. Each nest gets the tree that its own strategy gives it, and a
// task runs those trees in turn, each over its own part of its nest.
#pragma once

#include <optional>

#include "passes/pipelines/bind_pipeline.h"
#include "passes/strategies/strategy.h"

namespace plait::passes {

// It declines if a nest needs several launches, or if its loops no longer line up with its windows.
std::optional<NestPlan> plan_sequence(const NestSequence& sequence, const ir::Target& target,
                                      const Options& options, ir::SizeOracle& sizes);

}  // namespace plait::passes
