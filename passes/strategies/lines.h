// What the kernels of scans and sorts share. Each works along the lines of one axis of its operand, and
// computes the operand's elements as it meets them.
#pragma once

#include <string>

#include <absl/functional/function_ref.h>

#include "ir/target.h"
#include "passes/lower/values.h"
#include "passes/strategies/strategy.h"

namespace plait::passes {

// A nest with no reduction loop, whose stores all have the operand as their value. Its variables are in the
// order of the axes, and a line is the iterations of one of them.
struct Lines {
  Nest nest;
  Nest::ValueId operand = 0;
  int along = 0;

  const Expr& length() const { return nest.extents[along]; }
  VariableSet others() const { return VariableSet::below(nest.variable_count()) - VariableSet::of(along); }
  Expr count(VariableSet variables) const;
};

// The nest's other loops are joined where memory runs through them.
Lines lines_of(Nest nest, const Ordering& ordering, ir::SizeOracle& sizes);

// For a kernel that does not write the result.
Lines without_stores(Lines lines);

// Binds the variables to the position that has this number in row-major order.
void bind_position(Scope& scope, const Lines& lines, VariableSet variables, Expr number);

// Gives each unit of work to one CPU task or GPU thread, and returns the number of tasks. The spare threads
// of a GPU's last block get the last unit again, with `wanted` at 0 and not 1, and must store nothing.
Expr for_each_unit(Scope& root, const Expr& units,
                   absl::FunctionRef<void(Scope& inner, const Expr& unit, const Expr& wanted)> body);

// Adds one of the nest's memories to the kernel's arguments, and returns the kernel's number for it.
int declare_argument(LoweredNest& lowered, int memory, const Nest::Memory& description, bool written);

// Adds a launch that computes every element of the lines once, and spends `cost` more additions on each.
ir::Launch& add_launch_over(NestPlan& plan, const Lines& lines, LoweredNest lowered, const std::string& name,
                            int cost);

}  // namespace plait::passes
