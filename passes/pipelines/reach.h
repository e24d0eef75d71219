// Bounds inference: which positions along an axis of a value are read for a range of a loop.
#pragma once

#include <optional>

#include "passes/fusion/groups.h"

namespace plait::passes {

// Iteration x of a loop needs only positions from slope * x + low to slope * x + high. The slope is positive.
struct Reach {
  int loop = 0;
  int64_t numerator = 1;  // of the slope
  int64_t denominator = 1;
  double low = 0;
  double high = 0;
  bool wraps = false;  // the positions count modulo the axis's extent

  double slope() const { return static_cast<double>(numerator) / static_cast<double>(denominator); }
  // The most positions that so many adjacent iterations need.
  int64_t count(int64_t iterations) const;
  // The first position that iteration x may need, and the last.
  Expr first(const Expr& x) const;
  Expr last(const Expr& x) const;
};

// Of an index into an axis with this extent, over one of the `candidates` among a group's loops. Nothing, if
// it follows none of them, or strays too far from a line.
std::optional<Reach> reach_of(const Expr& index, const Expr& extent, const LoopOrder& loops,
                              VariableSet candidates, ir::SizeOracle& sizes);

// `index` is over a loop that itself runs over the positions of `loop`.
std::optional<Reach> compose(const Reach& index, const Reach& loop);

// Covers both. Nothing, unless they follow one loop at one slope.
std::optional<Reach> unite(const std::optional<Reach>& a, const std::optional<Reach>& b);

// The index without the remainder by which it wraps around this extent, if it has one.
Expr unwrapped(const Expr& index, const Expr& extent);

}  // namespace plait::passes
