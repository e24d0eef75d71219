// The ops that take positions from tensors.
#pragma once

#include <cstdint>
#include <vector>

#include <absl/functional/function_ref.h>

#include "ir/graph/graph.h"
#include "runtime/interpreter/estimate.h"
#include "runtime/interpreter/interpreter.h"

namespace plait::runtime::interpreter {

// Elements are counted in row-major order.
struct ElementAccess {
  absl::FunctionRef<Estimate(ir::NodeId operand, int64_t element)> read;
  absl::FunctionRef<void(int64_t element, const Estimate& estimate)> write;
};

// Writes every element of a check of indices, or of a node that has a Lookup. A check marks an index that may
// be out of range.
void compute_indexed(const ir::Graph& graph, const ir::Node& node, const GraphArguments& arguments,
                     const ElementAccess& access);

// The status words, with a mark in each that a right implementation may mark.
std::vector<int64_t> find_marks(const ir::Graph& graph, GraphArguments arguments);

}  // namespace plait::runtime::interpreter
