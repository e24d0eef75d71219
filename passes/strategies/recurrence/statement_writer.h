// Writes the statements of a loop's kernel, each in the outermost loop that has its operands.
//
// Indices here are in the loop's own terms. Variable k is the position on batch axis k, and one more variable
// follows for each open loop. A position that the kernel computes stands in an index as a size: see
// `computed`.
#pragma once

#include <optional>
#include <tuple>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "passes/lower/scope.h"
#include "passes/strategies/recurrence/recurrence.h"

namespace plait::passes {

// Thrown when it turns out that the loop cannot be one kernel, or should not be.
struct NoRecurrence {};

inline void decline_unless(bool holds) {
  if (!holds) throw NoRecurrence();
}

// Where the kernel's task stands in the batch.
struct BatchPlace {
  Exprs extents;
  Exprs positions;            // in the kernel's variables
  std::optional<int> vector;  // the axis whose position has the lane in it
  int lanes = 1;
  Conditions guard;  // under which a lane is inside the batch
};

class StatementWriter {
 public:
  using Body = absl::FunctionRef<State(const State& current)>;

  // Declines once the statements cost more than `budget` additions.
  StatementWriter(Scope& task, BatchPlace batch, Recurrence& result, int budget, ir::SizeOracle& sizes);

  const BatchPlace& batch() const { return batch_; }
  const ir::Bounds& bounds() const { return levels_.back().bounds; }
  ir::SizeOracle& sizes() const { return sizes_; }
  ir::Type type_of(ValueId value) const { return result_.kernel.types[value]; }
  // What the statements of each loop cost, in additions for each lane, from the outermost.
  const std::vector<int>& costs() const { return costs_; }

  // The number of open loops around a value, or around the variables of an index.
  int depth() const { return static_cast<int>(levels_.size()) - 1; }
  int depth_of(ValueId value) const { return value < std::ssize(depths_) ? depths_[value] : 0; }
  int depth_of(const Expr& index) const;

  // An expression of a node, with its variables replaced by `position`, and the open loops' counters by
  // theirs.
  Expr localize(const Expr& expr, std::span<const Expr> position = {}) const;
  // The value of an expression of the plan's sizes, which a guard then pins if it is small. Else nothing.
  std::optional<int64_t> pin(const Expr& expr) const;
  // Whether such an expression is at least 0, if a guard can settle that.
  std::optional<bool> decide(const Expr& condition) const;
  // For an i64 that is not negative.
  static Expr computed(ValueId position);

  ValueId constant(ir::Literal value) const { return levels_.front().scope->constant(value); }
  ValueId scalar(int index, DType dtype);
  ValueId compute(ir::Op op, DType dtype, absl::InlinedVector<ValueId, 4> operands);
  ValueId select(ValueId condition, ValueId a, ValueId b);
  // Nothing stands for true.
  std::optional<ValueId> both(std::optional<ValueId> a, std::optional<ValueId> b);
  ValueId index(const Expr& expr);
  ValueId holds(const Conditions& conditions);
  ValueId widen(ValueId value, int lanes);
  // Whether the lane has a problem of the batch. Nothing, if all have.
  std::optional<ValueId> is_in_batch();
  // Lets `write` add statements that use these operands, and that cost so much.
  ValueId write_with(std::span<const ValueId> operands, int cost, absl::FunctionRef<ValueId(Scope&)> write);

  // Returns the kernel's number for it.
  int memory(RecurrenceMemory which, DType dtype, int alignment);
  // The load stays inside the loop of that depth.
  ValueId load(int memory, const Expr& index, int least_depth);
  // In the innermost open loop. Of the problems that differ only along axes not in `axes`, the first stores.
  void store(int memory, const Expr& index, VariableSet axes, ValueId value, std::optional<ValueId> mask);
  void mark(int word, ValueId value, ValueId mask, int least_depth);

  // With no count, the first of the state is the condition.
  State loop(const std::optional<ir::Counter>& counter, const State& initial, Body body);

 private:
  struct Level {
    Scope* scope;
    ir::Bounds bounds;
    int counter = -1;  // the size that its variable stands for
    Expr position;     // of that variable, in the kernel's
  };

  ValueId settle(ValueId value, int depth, int cost);
  Expr in_kernel(const Expr& expr) const;
  int lanes_of(const Expr& expr) const;
  ValueId atom_value(const ir::Atom& atom);
  ir::Access access(int memory, const Expr& index);
  void prefetch(const ir::Access& access, int lanes, int depth);

  BatchPlace batch_;
  Recurrence& result_;
  int budget_;
  ir::SizeOracle& sizes_;
  std::vector<Level> levels_;
  std::vector<int> depths_;
  std::vector<int> costs_ = {0};
  absl::flat_hash_map<std::tuple<ir::Op, DType, absl::InlinedVector<ValueId, 4>>, ValueId> computed_;
};

}  // namespace plait::passes
