// Nest: one fused kernel before it is scheduled. Scalar values over loop variables, and their stores.
//
// Loops are implied: a store runs over its loops and a reduction over its own, nested in the order of their
// numbers, and each value is computed in the outermost place where its variables are bound. Several loops may
// bind one variable, one after another, and then they speak of the same values.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include <absl/container/inlined_vector.h>

#include "ir/algebra/expr.h"
#include "ir/op.h"

namespace plait::ir {

// A loop of at most this constant extent is better unrolled than made a vector.
inline constexpr int64_t kTinyExtent = 4;

inline bool is_tiny(const Expr& extent) {
  return extent.is_constant() && extent.constant_term() <= kTinyExtent;
}

// Gives a struct that has fields() its equality and its hash.
template <class Self>
struct ComparedByFields {
  friend bool operator==(const Self& a, const Self& b) { return a.fields() == b.fields(); }
  template <class Hash>
  friend Hash AbslHashValue(Hash hash, const Self& self) {
    return Hash::combine(std::move(hash), self.fields());
  }
};

struct Nest : ComparedByFields<Nest> {
  using ValueId = int32_t;

  // Each iteration takes in all of the operands: one element after another, each of the combiner's operands,
  // or of a value and its position, or of a whole state. With no loops, that happens once.
  struct Reduction : ComparedByFields<Reduction> {
    static constexpr int kFinished = -1;

    Combiner combiner = Combiner::sum;
    VariableSet loops;
    VariableSet within;  // the loops around it, if it has loops
    bool fixed_order = false;
    bool merges_states = false;
    int component = kFinished;  // or which part of the unfinished state this value is

    auto fields() const { return std::tie(combiner, loops, within, fixed_order, merges_states, component); }
  };

  struct Value : ComparedByFields<Value> {
    enum class Kind : uint8_t {
      constant,
      scalar,
      index,
      predicate,
      load,
      compute,
      reduce,
      // These three have a variable of their own, `slot`, which no loop around them binds.
      pack,    // (element): a u32 of the narrow elements at each position of it. They are 0 where conditions
               // fail
      lookup,  // (entry, index): the entry at that position of it, modulo its extent
      at,      // (value): the value where that variable is `index`
      // The rest use a memory, under conditions. Each pair of operands, (position, stride), adds its product
      // to the index. Both are i64, and a stride has no variables.
      mark,     // (position, whether it is bad, what to write to the memory if so): the position
      gather,   // (pairs...): a load
      search,   // (value, number of elements, their stride): the op's result
      scatter,  // (element, whether to write it, pairs...): only a store takes it, and does as the op says
    };

    Kind kind = Kind::constant;
    DType dtype = DType::f32;
    Op op = Op::constant;   // of a compute
    uint64_t bits = 0;      // of a constant
    int slot = 0;           // a scalar's number, a load's memory, or a variable of its own
    Expr index;             // of an index, a load or an `at`
    Conditions conditions;  // of a predicate, a load or a pack
    Reduction reduction;
    absl::InlinedVector<ValueId, 4> operands;
    VariableSet variables;  // that it depends on; NestBuilder derives them

    bool reads_memory() const { return kind == Kind::load || kind == Kind::gather || kind == Kind::search; }
    bool has_own_variable() const { return kind == Kind::pack || kind == Kind::lookup || kind == Kind::at; }
    VariableSet own_variables() const { return has_own_variable() ? VariableSet::of(slot) : reduction.loops; }
    bool is_loop() const { return !reduction.loops.empty(); }
    auto fields() const {
      return std::tie(kind, dtype, op, bits, slot, index, conditions, reduction, operands);
    }
  };

  struct Store : ComparedByFields<Store> {
    int memory = 0;
    Expr index;
    ValueId value = 0;
    VariableSet loops;

    auto fields() const { return std::tie(memory, index, value, loops); }
  };

  struct Memory : ComparedByFields<Memory> {
    DType dtype = DType::f32;
    int alignment = 1;
    Expr elements;

    bool is_scratch = false;  // it holds only the part of a value that one task of a pipeline needs
    auto fields() const { return std::tie(dtype, alignment, elements, is_scratch); }
  };

  // In a pipeline, a task runs only a range of this position, which is no longer than `length`. Passes keep
  // the position as they keep an index, so the range can still be found after they have split or joined its
  // loops.
  struct Window : ComparedByFields<Window> {
    Expr position;
    int64_t length = 0;

    // The outermost of those loops.
    std::optional<int> variable() const;
    auto fields() const { return std::tie(position, length); }
  };

  Exprs extents;  // of each variable; one may depend on variables before it
  std::vector<Memory> memories;
  std::vector<Value> values;  // operands first, no two alike, none unused
  std::vector<Store> stores;
  std::vector<Window> windows;

  int variable_count() const { return static_cast<int>(extents.size()); }
  ValueId value_count() const { return static_cast<ValueId>(values.size()); }
  auto fields() const { return std::tie(extents, memories, values, stores, windows); }

  // Calls `visit(expr)` on every index and condition.
  template <class Visit>
  void for_each_expr(Visit visit) const {
    for (const Value& value : values) {
      if (!value.index.is_constant()) visit(value.index);
      for (const Expr& condition : value.conditions) visit(condition);
    }
    for (const Store& store : stores) visit(store.index);
    for (const Window& window : windows) visit(window.position);
  }
};

// The dtypes of the accumulators that a combiner carries. Only argmax and argmin have a position.
absl::InlinedVector<DType, 4> state_dtypes(Combiner combiner, DType element, DType position);
absl::InlinedVector<DType, 4> state_dtypes(const Nest& nest, const Nest::Value& reduce);

// Of the elements of a pack, which may stand behind `at`s.
DType packed_dtype(const Nest& nest, Nest::ValueId id);

// How many operands of a reduction make one element.
int element_arity(const Nest& nest, const Nest::Value& reduce);

// The work of computing a value once, or of one iteration of a reduction, in additions.
int cost_of(const Nest& nest, const Nest::Value& value);

// For each value, the length of the longest chain of reduction loops that ends in it. Reductions of one phase
// are independent, so those with the same loops in the same place share one loop.
std::vector<int> phases_of(const Nest& nest);

// For each variable, itself and those around it.
std::vector<VariableSet> surroundings_of(const Nest& nest);

// The loops that every store and every reduction stands in, outermost first: those that tasks can share out.
VariableSet parallel_loops(const Nest& nest);

// The most that an extent of a nest can be, whatever its variables are.
const Expr& longest(const Expr& extent);

// The most iterations of the loop that one task can be concerned with: its longest extent, or its window.
Expr span_of(const Nest& nest, int variable);

// The product of the loops' longest extents.
Expr iterations_of(const Nest& nest, VariableSet loops);

// Throws InternalError.
void verify(const Nest& nest);

std::string to_string(const Nest& nest);

}  // namespace plait::ir
