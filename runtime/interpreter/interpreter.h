// The oracle: computes a Graph one element at a time, and shares no simplification or math with the compiler.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "ir/graph/graph.h"

namespace plait::runtime {

// What a graph's numbered parameters stand for, in host memory.
struct GraphArguments {
  std::span<const std::byte* const> inputs;
  std::span<const uint64_t> scalars;  // as Literal::bits
  std::span<const int64_t> sizes;
  std::byte* status = nullptr;  // the words of ir::IndexCheck, if marks are wanted
};

// Writes each output of the graph.
void interpret(const ir::Graph& graph, const GraphArguments& arguments, std::span<std::byte* const> outputs);

// Describes the first element of `outputs` that no right implementation could have given, if there is one.
std::optional<std::string> find_mismatch(const ir::Graph& graph, const GraphArguments& arguments,
                                         std::span<const std::byte* const> outputs);

// What find_mismatch has seen in this process; subtract two readings. An element counts as skipped if its
// error bound straddles a discontinuity, so that an integer may be anything, or a float infinite or NaN.
struct CheckTotals {
  int64_t elements = 0;
  int64_t skipped = 0;
};
CheckTotals check_totals();

}  // namespace plait::runtime
