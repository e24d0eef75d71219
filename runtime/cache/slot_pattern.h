// Decides which of a graph's integers are compiled in as constants, and which are size parameters.
//
// A slot is one integer of a graph: an extent, a stride, the start of a slice. It is never negative. A slot
// that has always had one value is a constant. The others are parameters, and those that have always been
// equal share one, so extents that must agree are the same expression.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "ir/algebra/expr.h"

namespace plait::runtime {

class SlotPattern {
 public:
  // Makes every slot a constant, unless the slots have so many distinct values that the graph is probably an
  // unrolled loop, whose steps would each get their own kernels.
  explicit SlotPattern(std::span<const int64_t> slots);

  // Returns the most specific pattern that matches both `slots` and everything that this one matches.
  SlotPattern widened(std::span<const int64_t> slots) const;

  // If the slots match, `sizes` is left holding the parameters' values.
  bool match(std::span<const int64_t> slots, std::vector<int64_t>& sizes) const;

  // Returns a constant or a size parameter for each slot.
  std::vector<ir::Expr> expressions() const;

 private:
  // A constant, or ~p for parameter p. Parameters are numbered in order of first appearance.
  std::vector<int64_t> entries_;
};

}  // namespace plait::runtime
