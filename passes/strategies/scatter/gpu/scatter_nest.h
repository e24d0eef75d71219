// A nest that scatters, taken apart, and what all of its kernels on a GPU share.
#pragma once

#include <string>
#include <vector>

#include "passes/fusion/indexed_values.h"
#include "passes/lower/values.h"
#include "passes/strategies/strategy.h"

namespace plait::passes {

// A value goes to the element at `index` plus each computed position times its stride.
struct ScatterNest {
  explicit ScatterNest(const Nest& whole);

  VariableSet loops() const { return meeting | batches | columns; }
  Expr count(VariableSet variables) const { return iterations_of(nest, variables); }
  // The number of an iteration of these loops, in row-major order.
  Expr flat_position(VariableSet variables) const;
  // The position of each of the variables, in the iteration that has this number. The others are at 0.
  Exprs positions_at(VariableSet variables, Expr number) const;
  // How many combinations of computed positions there are.
  Expr places() const;
  // The subscripts with the strides of a row-major table of those places.
  Subscripts dense_subscripts() const;
  // How many adjacent columns one thread can take, up to `most`. They divide the last loop.
  int lanes(int most, ir::SizeOracle& sizes) const;

  Nest nest;
  ir::Op op;
  DType dtype;
  Nest::ValueId element;
  Nest::ValueId is_inside;  // whether all positions are below their limits. If not, the value is dropped
  Subscripts subscripts;
  Expr index;
  std::vector<int> results;  // the memories, which all get the same

  VariableSet meeting;  // the loops along which values may go to one element
  VariableSet batches;  // those of the others that the positions depend on
  VariableSet columns;  // and those that they do not: one position moves a whole row of columns
};

// A kernel that is being written. Its arguments are the memories that the nest reads, and those that
// `declare` adds.
class ScatterKernel {
 public:
  // The plan has the nest's memories and any temporary ones.
  ScatterKernel(const ScatterNest& scatter, NestPlan& plan, const Request& request);
  ScatterKernel(const ScatterKernel&) = delete;
  ScatterKernel& operator=(const ScatterKernel&) = delete;

  // Returns the kernel's number for the memory, whose elements it may see as another dtype of their size.
  int declare(int memory, bool written);
  int declare(int memory, bool written, DType dtype);

  void for_each_task(const Expr& tasks, int threads, absl::FunctionRef<void(Scope&, const Expr& task)> body);
  // Binds the variables to an iteration, or to `lanes` adjacent ones. `number` counts in such steps.
  void bind(Scope& scope, VariableSet variables, const Expr& number, int lanes = 1) const;

  ValueId evaluate(Scope& scope, Nest::ValueId id) { return values_.evaluate(scope, id); }
  // The sum of each position times its stride, as an i64.
  ValueId offset(Scope& scope, const Subscripts& subscripts);
  // Whether so many lanes of a result can be one aligned access.
  bool is_aligned(int result, int lanes) const;
  // What an element becomes when `later` goes to it.
  ValueId combine(const Scope& scope, ValueId earlier, ValueId later) const;

  // Adds the kernel's launch to the plan, with the work and the traffic of one pass over the values.
  ir::Launch& finish(const std::string& name, std::string summary);

 private:
  const ScatterNest& scatter_;
  NestPlan& plan_;
  const Request& request_;
  LoweredNest result_;
  ir::Schedule schedule_;  // it has no tree and no stores: the kernels open the loops, and write the results
  Values values_;
};

}  // namespace plait::passes
