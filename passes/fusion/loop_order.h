// The loops of one kernel while it is being fused, and as much of their order as is settled.
#pragma once

#include <vector>

#include "ir/algebra/bounds.h"
#include "passes/vocabulary.h"

namespace plait::passes {

class LoopOrder {
 public:
  // One root loop for each axis that is longer than 1.
  LoopOrder(const Exprs& shape, ir::SizeOracle& sizes);

  // The position in that shape.
  const Exprs& root_index() const { return root_index_; }
  VariableSet roots() const { return roots_; }
  // These loops will be unrolled, so they surround nothing and repeat nothing that does not depend on them.
  VariableSet unrolled() const { return unrolled_; }
  int count() const { return static_cast<int>(loops_.size()); }
  const Expr& extent(int variable) const { return loops_[variable].extent; }
  const ir::SizeOracle* sizes() const { return sizes_; }
  const ir::Bounds& bounds() const { return bounds_; }
  double iterations(VariableSet loops) const;

  // The fewest loops that can stand around a value of these variables.
  VariableSet fewest_around(VariableSet variables) const;
  // The loops that will stand around it, of those around its use, unless it is hoisted.
  VariableSet likely_around(VariableSet variables, VariableSet around_use) const;
  // Settles that `around`, a result of fewest_around, are outside the rest of the loops around the use.
  void hoist(VariableSet around, VariableSet around_use);

  // For a kernel that needs every root loop, however short.
  void keep_roots() { unrolled_ = unrolled_ - roots_; }

  // Loops for a reduction, one for each extent. Reductions in the same place share them, and with the root
  // loops inside that place, if the extents agree: then they speak of the same values.
  std::vector<int> shared_loops(VariableSet around, const Exprs& extents);
  int private_loop(VariableSet around, const Expr& extent);
  int unrolled_loop(const Expr& extent);

  // Every variable, outer loops before inner ones.
  std::vector<int> nesting_order() const;

 private:
  struct Loop {
    Expr extent;
    double iterations;
    VariableSet outside;
  };
  struct Band {
    VariableSet around;
    std::vector<int> loops;
  };
  bool has_extents(const std::vector<int>& loops, const Exprs& extents) const;

  ir::SizeOracle* sizes_;
  ir::Bounds bounds_;
  std::vector<Loop> loops_;
  std::vector<Band> bands_;
  Exprs root_index_;
  VariableSet roots_;
  VariableSet unrolled_;
};

}  // namespace plait::passes
