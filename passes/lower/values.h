// Writes out a nest's values and stores on demand, in whatever loops a lowering has opened.
#pragma once

#include <span>
#include <vector>

#include "passes/lower/lower.h"
#include "passes/lower/stages.h"

namespace plait::passes {

// Each value goes to its home, the innermost scope that binds one of its variables, and is written there
// once.
class Values {
 public:
  // Declares the nest's memories as the kernel's first.
  Values(const ir::Schedule& schedule, LoweredNest& result, ir::SizeOracle& sizes);
  // For a stage of a pipeline, whose memories the kernel has already. `origins` are in the kernel's
  // variables.
  Values(const tree::Produce& stage, std::vector<int> memories, Exprs origins, LoweredNest& result,
         ir::SizeOracle& sizes);

  const Nest& nest() const { return nest_; }
  Stages& stages() { return stages_; }

  // The scope binds all of the values' variables, and has the reduction loops that they need.
  ValueId evaluate(Scope& scope, Nest::ValueId id) { return evaluate(scope, {&id, 1})[0]; }
  State evaluate(Scope& scope, std::span<const Nest::ValueId> wanted);
  // For an Mma, which reads a stage even along variables that the value does not depend on.
  ValueId operand(Scope& scope, Nest::ValueId id);

  // Where a load lies, if its lanes are aligned, and all inside or all outside their ranges.
  std::optional<ir::Access> as_whole_vector(const Scope& scope, Nest::ValueId id) const;

  void emit_stores(Scope& scope, std::span<const int> ids, const State& stored);
  void prefetch(Scope& scope, int memory, const Expr& index, int lanes) const;
  // Before a skewed loop of stores, since the lines at its ends go through the cache.
  void prefetch_row_ends(Scope& row, int variable) const;

 private:
  void declare_memories();
  ir::Memory& declare(int memory);
  ir::Store store_of(Scope& scope, int id, ValueId stored);
  ValueId value_of(Nest::ValueId id, const Scope& scope) const;
  ValueId emit(Nest::ValueId id, Scope& scope);
  ValueId emit_load(Nest::ValueId id, Scope& scope);
  ir::Access access_of(const Nest::Value& value, const Scope& scope) const;
  ValueId emit_offset(std::span<const Nest::ValueId> pairs, Scope& scope) const;
  ir::Store scattered(Scope& scope, const Nest::Value& scatter, ir::Store store) const;
  ValueId emit_mark(const Nest::Value& mark, Scope& scope) const;

  const ir::Schedule& schedule_;
  const Nest& nest_;
  LoweredNest& result_;
  ir::SizeOracle& sizes_;
  Stages stages_;
  std::vector<int> memory_of_;      // for each of the nest's memories, the kernel's
  Exprs origins_;                   // likewise, the index of its first element
  std::span<const int> scalar_of_;  // empty, unless the nest's scalars have other numbers in the launch
};

}  // namespace plait::passes
