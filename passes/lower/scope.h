// A place in the kernel that is being built, and the statements that can be added there.
#pragma once

#include <memory>
#include <vector>

#include <absl/container/flat_hash_map.h>
#include <absl/functional/function_ref.h>

#include "ir/algebra/bounds.h"
#include "ir/kernel/kernel.h"
#include "passes/nest/nest.h"

namespace plait::passes {

using ir::ValueId;
// The values that a loop carries.
using State = absl::InlinedVector<ValueId, 4>;

// A loop joins its parent's statements only when it is complete. So a statement can be added to any open
// scope at any time, and then stands before the loops still open inside it: that is all there is to hoisting.
class Scope {
 public:
  using Body = absl::FunctionRef<State(Scope& inner, const Expr& counter, const State& current)>;

  explicit Scope(ir::Kernel& kernel);
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;

  ir::Kernel& kernel() const { return *kernel_; }
  Scope* parent() const { return parent_; }
  const ir::Bounds& bounds() const { return bounds_; }
  ir::Type type_of(ValueId value) const { return kernel_->types[value]; }

  // Gives the carried values after the loop. A serial loop that runs once or never leaves no loop behind.
  State loop(ir::LoopKind kind, const Expr& begin, const Expr& end, const State& initial, Body body);
  // A scope of its own, with no loop: the values that `body` makes stay visible after it.
  void nest(absl::FunctionRef<void(Scope& inner)> body);
  // Binds a variable of the nest here. Its position has lanes if there are several, and is inside the
  // variable's extent under the conditions.
  void bind(int variable, const Expr& position, int lanes = 1, const Conditions& inside = {});
  // From here inwards, the lane runs from 0 to lanes - 1.
  void set_lanes(int lanes);
  int lanes() const { return lanes_; }
  // A loop's extent, from the nest's variables to the kernel's. Those that it depends on must be bound.
  Expr resolve_extent(const Expr& extent) const;

  int add_memory(ir::Space space, DType dtype, int64_t elements) const;
  // At `offset`, which then moves past it.
  int add_shared_memory(DType dtype, int64_t elements, int64_t& offset) const;
  ValueId add_value(ir::Type type) const;
  void add(ir::Statement statement) const { statements_->push_back(std::move(statement)); }

  ValueId constant(ir::Literal value, int lanes = 1);
  ValueId constant(double value, DType dtype) { return constant(ir::Literal::from_double(value, dtype)); }
  ValueId compute(ir::Op op, DType dtype, absl::InlinedVector<ValueId, 4> operands) const;
  // The dtype follows from the operands.
  ValueId compute(ir::Op op, absl::InlinedVector<ValueId, 4> operands) const;
  ValueId select(ValueId condition, ValueId a, ValueId b) const {
    return compute(ir::Op::select, {condition, a, b});
  }
  ValueId index(Expr value, DType dtype, int lanes = 1) const;
  ValueId predicate(Conditions conditions) const;
  ValueId load(ir::Access access, int lanes) const;
  ValueId shuffle(absl::InlinedVector<ValueId, 2> sources, std::vector<int> pattern) const;
  ValueId widen(ValueId value, int lanes) const;
  // `updated` in the lanes for which `guard` holds, and `before` in the others. A masked load gives 0, but
  // what is computed from it need not be 0. So whatever adds up the lanes of a tail must pass through this.
  State keep_masked_lanes(State updated, const State& before) const;

  // What the scope means for the nest. The loops that open it fill these in.
  VariableSet binds;      // here
  VariableSet bound;      // here and outside
  VariableSet vector;     // the bound variable that has lanes, if any
  Exprs positions;        // of each bound variable
  Conditions guard;       // under which the positions bound here are inside their extents
  Conditions known;       // conditions of the nest that hold here
  Expr slot;              // where this step keeps a value for later loops
  Conditions slot_guard;  // under which that place exists
  Scope* row = nullptr;   // where this loop, and the others over its variable, stand
  bool is_floor = false;  // nothing is hoisted out of it
  absl::flat_hash_map<Nest::ValueId, ValueId> values;
  absl::flat_hash_map<Nest::ValueId, bool> kept;  // by the loops that stand here; true once one is complete

 private:
  Scope(Scope& parent, std::vector<ir::Statement>& statements);

  ir::Kernel* kernel_;
  Scope* parent_ = nullptr;
  std::vector<ir::Statement>* statements_;
  ir::Bounds bounds_;
  int depth_ = 0;
  int lanes_ = 1;
  absl::flat_hash_map<std::pair<ir::Literal, int>, ValueId> constants_;
};

}  // namespace plait::passes
