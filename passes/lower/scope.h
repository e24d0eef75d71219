// A place in the kernel that is being built, and the statements that can be added there.
#pragma once

#include <memory>
#include <vector>

#include <absl/container/flat_hash_map.h>
#include <absl/functional/function_ref.h>

#include "ir/algebra/bounds.h"
#include "ir/nest/schedule.h"
#include "ir/target.h"
#include "passes/vocabulary.h"

namespace plait::passes {

using ir::ValueId;
// The values that a loop carries.
using State = absl::InlinedVector<ValueId, 4>;

inline Expr lane_among(int lanes) { return lanes > 1 ? Expr::variable(ir::kLane) : Expr(0); }

// The iterations of a variable that a place in the kernel is concerned with.
struct Range {
  Expr begin;
  Expr count;
};

// A step of a loop with copies. Nothing is bound until a leaf of the tree visits each copy.
struct Jam {
  const tree::Loop* loop;
  Range range;
  Expr first;   // the number of the first copy among all of the loop's,
  Expr stride;  // and the distance to the next
  bool may_overrun;
};

// A loop joins its parent's statements only when it is complete. So a statement can be added to any open
// scope at any time, and then stands before the loops still open inside it: that is all there is to hoisting.
class Scope {
 public:
  using Body = absl::FunctionRef<State(Scope& inner, const Expr& counter, const State& current)>;

  Scope(ir::Kernel& kernel, const ir::Target& target);
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;

  ir::Kernel& kernel() const { return *kernel_; }
  const ir::Target& target() const { return *target_; }
  Scope* parent() const { return parent_; }
  const ir::Bounds& bounds() const { return bounds_; }
  ir::Type type_of(ValueId value) const { return kernel_->types[value]; }

  // Gives the carried values after the loop. A serial loop that runs once or never leaves no loop behind.
  State loop(ir::LoopKind kind, const Expr& begin, const Expr& end, const State& initial, Body body);
  // The same, but the loop is always written.
  State write_loop(ir::LoopKind kind, const Expr& begin, const Expr& end, const State& initial, Body body);
  // A loop that carries nothing.
  void repeat(ir::LoopKind kind, const Expr& begin, const Expr& end,
              absl::FunctionRef<void(Scope& inner, const Expr& counter)> body);
  // A scope of its own, with no loop: the values that `body` makes stay visible after it.
  void nest(absl::FunctionRef<void(Scope& inner)> body);
  // From here inwards, variables and values are those of a nest with these extents.
  void enter_nest(const Exprs& extents);
  const Expr& extent(int variable) const { return (*extents_)[variable]; }
  // That of a bound variable is its lanes.
  Range range(int variable) const;
  void narrow(int variable, Range range) { ranges_.emplace_back(variable, std::move(range)); }
  // An expression of the nest, with each variable at an end of its range.
  Expr at_first_positions(const Expr& expr) const;
  Expr at_last_positions(const Expr& expr) const;
  // The innermost scope that binds the variable.
  const Scope& binder(int variable) const;
  // Under which the positions of these variables are inside their extents.
  Conditions guards_of(VariableSet variables) const;
  // The innermost scope that binds one of the variables, or that nothing is hoisted out of.
  Scope& home_of(VariableSet variables);
  int lanes_of(VariableSet variables) const { return variables.intersects(vector) ? lanes_ : 1; }
  // This thread's number among those.
  Expr thread(tree::Threads threads) const;

  // Binds a variable of the nest here. Its position has lanes if there are several, and is inside the
  // variable's extent under the conditions.
  void bind(int variable, const Expr& position, int lanes = 1, const Conditions& inside = {});
  // From here inwards, the lane runs from 0 to lanes - 1.
  void set_lanes(int lanes);
  int lanes() const { return lanes_; }
  // Local memory may be some that was released.
  int add_memory(ir::Space space, DType dtype, int64_t elements) const;
  // No later statement needs what this local memory holds.
  void release_memory(int memory) const { root().released_.push_back(memory); }
  int add_table(DType dtype, std::vector<uint64_t> contents) const;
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
  // The same bits, in as many lanes of the dtype as they fill.
  ValueId reinterpret(ValueId value, DType dtype) const;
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
  Conditions uniform;     // and those that hold in all lanes or in none
  bool is_floor = false;  // nothing is hoisted out of it
  std::vector<Jam> jams;

  // Of a step of a tree's loop: where stages keep its elements.
  const tree::Loop* opened_by = nullptr;
  Expr place;              // the position, but never clamped or divided
  Expr slot;               // the same, counting only this thread's iterations
  Conditions place_guard;  // under which a stage has that place

  // Of a GPU's block.
  Expr thread_number;
  int64_t shared_bytes = 0;  // that are in use here

  absl::flat_hash_map<Nest::ValueId, ValueId> values;
  // The nest's value, if this scope or one around it has it for the current positions.
  std::optional<ValueId> find(Nest::ValueId id, VariableSet variables) const;

 private:
  Scope(Scope& parent, std::vector<ir::Statement>& statements);

  Scope& root() const { return *root_; }

  Scope* root_ = this;
  std::vector<int> released_;  // of the root
  ir::Kernel* kernel_;
  const ir::Target* target_;
  const Exprs* extents_ = nullptr;
  bool starts_nest_ = false;
  absl::InlinedVector<std::pair<int, Range>, 2> ranges_;
  Scope* parent_ = nullptr;
  std::vector<ir::Statement>* statements_;
  ir::Bounds bounds_;
  int depth_ = 0;
  int lanes_ = 1;
  absl::flat_hash_map<std::pair<ir::Literal, int>, ValueId> constants_;
};

}  // namespace plait::passes
