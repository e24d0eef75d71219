// Turns size expressions into the runner's formulas.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "codegen/tables/arena.h"
#include "ir/algebra/expr.h"
#include "runner/formulas.h"

namespace plait::codegen {

// Size k is input k. Each distinct operation is computed once, in the outermost scope that has its operands,
// so an iteration of a loop repeats only what depends on its counter.
class FormulaBuilder {
 public:
  explicit FormulaBuilder(int input_count) : depths_(input_count), input_count_(input_count) {}

  // Returns the position of the value.
  int32_t value_of(const ir::Expr& expr);

  // Starts a scope, in which this size is set.
  void open_scope(int size);
  // Ends the innermost scope, and returns the operations to run whenever its size is set. The outermost scope
  // is open from the start, and is closed last.
  PlaitRange close_scope();
  // How many operations the innermost scope has so far.
  int32_t operations_in_scope() const { return static_cast<int32_t>(scopes_.back().operations.size()); }

  // All scopes are closed. The formulas lie in the arena.
  void finish(PlaitFormulas& formulas, Arena& arena) const;

 private:
  struct Scope {
    std::vector<PlaitOperation> operations;
    absl::flat_hash_map<std::array<int32_t, 4>, int32_t> results;
  };

  int32_t value_of(const ir::Atom& atom);
  int32_t constant(int64_t number);
  int32_t apply(PlaitOperator kind, int32_t a, int32_t b, int32_t c);
  int32_t new_value(int64_t contents, int depth);

  std::vector<int> depths_;  // of the scope of each value
  int input_count_;
  std::vector<int64_t> contents_;  // of the values after the inputs
  absl::flat_hash_map<int64_t, int32_t> constants_;
  std::vector<Scope> scopes_{1};
  std::vector<PlaitOperation> operations_;  // of the closed scopes
};

}  // namespace plait::codegen
