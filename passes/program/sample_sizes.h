// Chooses sizes to build a program's plans for, when no call has given any.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "ir/graph/program.h"

namespace plait::passes {

// Round sizes suit vectors of every width, and odd ones promise nothing.
enum class Parity : uint8_t { round, odd };

// Of the graph's largest node.
ir::Expr most_elements(const ir::Graph& graph);

// Sizes that leave no node empty and meet the requirements, if any are found. They are the typical ones where
// there are such, and else give the largest node about so many elements. They differ from each other if they
// can.
std::optional<std::vector<int64_t>> sample_sizes(const ir::Program& program, double elements, Parity parity);

}  // namespace plait::passes
