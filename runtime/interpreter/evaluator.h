// Computes a graph's nodes in order, one element at a time.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include <absl/container/inlined_vector.h>
#include <absl/functional/function_ref.h>

#include "ir/graph/graph.h"
#include "runtime/interpreter/column.h"
#include "runtime/interpreter/interpreter.h"

namespace plait::runtime::interpreter {

// A shape, or a position in one.
using Index = absl::InlinedVector<int64_t, 8>;

Index evaluate(std::span<const ir::Expr> exprs, std::span<const int64_t> sizes);
// The position of an element, given its place in row-major order.
Index unflatten(int64_t element, const Index& shape);

ir::Literal load(const std::byte* address, ir::DType dtype);
void store(std::byte* address, ir::Literal value);

// Calls visit(output, element, estimate) for every element of every output.
void evaluate_graph(const ir::Graph& graph, const GraphArguments& arguments,
                    absl::FunctionRef<void(size_t, int64_t, const Estimate&)> visit);

// Returns its outputs.
Columns evaluate_region(const ir::Graph& region, const GraphArguments& arguments, const Columns& inputs);

}  // namespace plait::runtime::interpreter
