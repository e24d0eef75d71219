// The layout in which a CPU's matrix product wants its columns, for a matrix that is used many times.
//
// A product reads its columns a few vectors wide, all down the depth. It copies them into such panels at each
// launch, unless they lie so already: see passes/strategies/gemm/cpu.cc. The layout is an ordinary view, and
// is the same for every machine, so graph files and exports need to know nothing of it.
#pragma once

#include <cstdint>
#include <optional>

#include "ir/graph/graph.h"

namespace plait::ir {

// Position p of the axis lies in panel p / width, which is the slowest axis in memory, and at p % width of
// the fastest.
struct Panels {
  int axis = 0;
  int64_t width = 1;
  // For dot instructions, so many adjacent elements along the depth lie together, as one word of the panel.
  int depth_axis = 0;
  int64_t fields = 1;
};

// The axes along which a view or an input is no broadcast.
VariableSet own_axes(const Node& node);

// Of an operand of a dot: the last axis of the result, if the operand serves several rows.
std::optional<int> column_axis(const Node& operand, const Reduction& reduction);

// For a view or an input with that axis as its columns. Nothing, if panels would gain nothing.
std::optional<Panels> panels_of(const Node& matrix, int axis);

}  // namespace plait::ir
