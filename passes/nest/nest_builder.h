// Builds nests, and rewrites them over other variables.
#pragma once

#include <span>
#include <vector>

#include <absl/container/flat_hash_set.h>

#include "ir/algebra/bounds.h"
#include "ir/literal.h"
#include "passes/vocabulary.h"

namespace plait::passes {

// What each variable of one nest becomes in another.
struct Renaming {
  Exprs values;
  std::vector<VariableSet> loops;  // that take the place of its loop

  void push_back(const Expr& value, VariableSet new_loops) {
    values.push_back(value);
    loops.push_back(new_loops);
  }
  void push_back(int variable) { push_back(Expr::variable(variable), VariableSet::of(variable)); }
  VariableSet operator()(VariableSet old_loops) const;
};

class NestBuilder {
 public:
  NestBuilder(Exprs extents, std::vector<Nest::Memory> memories, ir::SizeOracle& sizes);
  NestBuilder(const NestBuilder&) = delete;
  NestBuilder& operator=(const NestBuilder&) = delete;

  int add_memory(Nest::Memory memory);
  // An equal value is found, not added again.
  Nest::ValueId add(Nest::Value value);
  Nest::ValueId constant(ir::Literal value);
  Nest::ValueId compute(ir::Op op, DType dtype, absl::InlinedVector<Nest::ValueId, 4> operands);
  void add(Nest::Store store);
  void add_windows(std::span<const Nest::Window> windows, const Renaming* renaming = nullptr);

  // These simplify the expressions that they rename, and leave operands alone.
  Nest::Value renamed(Nest::Value value, const Renaming& renaming) const;
  Nest::Store renamed(Nest::Store store, const Renaming& renaming) const;

  // As far as it has been built. Adding a value may move the others.
  const Nest& nest() const { return nest_; }

  // Drops the values that no store needs.
  Nest finish() &&;

 private:
  struct ByContent {
    const Nest* nest;
    size_t operator()(Nest::ValueId id) const;
    bool operator()(Nest::ValueId a, Nest::ValueId b) const { return nest->values[a] == nest->values[b]; }
  };

  Nest nest_;
  ir::Bounds bounds_;
  absl::flat_hash_set<Nest::ValueId, ByContent, ByContent> distinct_;
};

// The same computation over new variables.
Nest rename(const Nest& nest, Exprs extents, const Renaming& renaming, ir::SizeOracle& sizes);

// Takes a value's number in the old nest, and the value with its new variables and operands. It adds what it
// needs, and returns what stands for the value.
using ValueRule = absl::FunctionRef<Nest::ValueId(NestBuilder& builder, Nest::ValueId id, Nest::Value value)>;
// The same as `rename`, but the rule adds each value.
Nest rewrite(const Nest& nest, Exprs extents, const Renaming& renaming, ir::SizeOracle& sizes,
             ValueRule rule);

Renaming same_variables(const Nest& nest);

// The same nest, with simpler expressions, and without the values that are alike or unused.
Nest simplified(const Nest& nest, ir::SizeOracle& sizes);

// Replaces one variable by as many as there are `parts`, which take its number and the next ones. The
// renaming gives it `value`, in the new numbers. Only its own extent may be replaced, so no other may depend
// on a variable.
std::pair<Exprs, Renaming> replace_variable(const Nest& nest, int variable, const Exprs& parts,
                                            const Expr& value);

// For each value, whether one of `roots` needs it. The operands of a value in `opaque` are not needed by it.
std::vector<bool> needed_by(const Nest& nest, std::span<const Nest::ValueId> roots,
                            std::span<const Nest::ValueId> opaque = {});

}  // namespace plait::passes
