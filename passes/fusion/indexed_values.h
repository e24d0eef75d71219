// The values of a nest for the ops that take positions from tensors.
#pragma once

#include <absl/container/inlined_vector.h>

#include "passes/nest/nest_builder.h"

namespace plait::passes {

// One computed part of an element's place in memory.
struct Subscript {
  Nest::ValueId operand;  // the position; or, for a search, what it looks for
  Expr limit;
  Expr stride;
};
using Subscripts = absl::InlinedVector<Subscript, 2>;

// It marks `status` only where the conditions hold.
Nest::ValueId add_index_check(NestBuilder& builder, Nest::ValueId index, const Expr& extent, int status,
                              const Conditions& conditions, ir::SizeOracle& sizes);

// `value` has all but its kind and its operands.
Nest::ValueId add_gather(NestBuilder& builder, Nest::Value value, const Subscripts& subscripts,
                         ir::SizeOracle& sizes);
Nest::ValueId add_search(NestBuilder& builder, Nest::Value value, const Subscript& subscript);

Nest::ValueId add_scatter(NestBuilder& builder, ir::Op op, DType dtype, Nest::ValueId element,
                          const Subscripts& subscripts, ir::SizeOracle& sizes);
// Those that add_scatter was given, with each position as an i64.
Subscripts subscripts_of_scatter(const Nest& nest, const Nest::Value& scatter);

}  // namespace plait::passes
