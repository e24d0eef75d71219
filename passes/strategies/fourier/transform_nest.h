// The nest of a transform's kernel, taken apart: what computes the operand, and what follows from the result.
#pragma once

#include <vector>

#include "ir/graph/fourier.h"
#include "passes/lower/values.h"
#include "passes/strategies/strategy.h"

namespace plait::passes {

struct TransformNest {
  // A value of the nest that the kernel must supply.
  struct Result {
    Nest::ValueId value;
    Expr position;  // along the line. Its only variable is along_result()
    int part;
  };

  ir::Fourier fourier;
  DType dtype;
  Nest nest;                           // its stores are those of the epilogue
  std::vector<Nest::ValueId> operand;  // the real part, and the imaginary one if there is one
  std::vector<Result> results;

  VariableSet over_lines() const { return VariableSet::below(along_result()); }
  int along_result() const { return nest.variable_count() - 2; }
  int along_operand() const { return nest.variable_count() - 1; }
  Expr count(VariableSet variables) const;

  std::vector<Nest::ValueId> stored_values() const;
  // The indices of the memory that the operand reads, or that the epilogue reads and writes.
  std::vector<Expr> operand_indices() const;
  std::vector<Expr> epilogue_indices() const;

  // Binds the variables to the line that has this number in row-major order.
  void bind_line(Scope& scope, VariableSet variables, Expr number) const;
  // The scope binds the line and the position along it, and has the values of all `results`.
  void emit_epilogue(Scope& scope, Values& values) const;
};

// fusion/hosted_transform.h describes the nest that this takes.
TransformNest take_apart(const Nest& nest, const ir::Node& transform, ir::SizeOracle& sizes);

struct TransformKernel {
  LoweredNest lowered;
  std::string summary;  // of how lines are shared out, for `explain`
};
TransformKernel lower_cpu_transform(const TransformNest& transform, const ir::Target& target,
                                    ir::SizeOracle& sizes);
TransformKernel lower_gpu_transform(const TransformNest& transform, const ir::Target& target,
                                    ir::SizeOracle& sizes);

}  // namespace plait::passes
