// Which constants of a traced graph are laid out once as a CPU's matrix products want them.
//
// A product reads its columns a few vectors wide, all down the depth. It copies them into such panels at each
// call, unless they lie so already: see passes/strategies/gemm/cpu.cc. The layout is an ordinary view, and is
// the same for every machine, so graph files and exports need to know nothing of it.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "ir/graph/graph.h"

namespace plait::detail {

// Position p of the axis lies in panel p / width, which is the slowest axis in memory, and at p % width of
// the fastest.
struct Panels {
  int axis = 0;
  int64_t width = 1;
};

// For each input. Only one that is nothing but the columns of products has panels.
std::vector<std::optional<Panels>> choose_panels(const ir::Graph& graph);

}  // namespace plait::detail
