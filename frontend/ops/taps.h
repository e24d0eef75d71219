// Filters along one axis whose windows are unevenly spaced, as those of resizing and of adaptive pools are.
// Each new element has the same number of taps, which are positions along the old axis.
#pragma once

#include <vector>

#include "frontend/ops/term.h"

namespace plait::detail {

// An extent as a term of rank 0, on the device of `like`.
Term extent_term(const Term& like, Extent extent, DType dtype = i64);
// 0, 1, 2, ... along the first of `rank` axes, as i64. The others have extent 1.
Term counting_along_first(const Term& like, Extent count, int rank);

// The elements of x at the positions, whose two axes take the place of `axis`.
Term at_taps(const Term& x, int axis, const Term& positions);
// A table like the positions, at every element of what at_taps gave.
Term spread_like_taps(const Term& table, int axis, const Term& taps);

// Two tables of one shape: [taps, new extent], or the transpose if `are_runs`.
struct Taps {
  Term positions;  // i64, inside the old axis
  Term weights;
  // Whether each new element's taps are adjacent, and are to be read as one run. Vectors then lie along the
  // run and need no gather instruction, which is faster for many taps along the last axis.
  bool are_runs = false;

  int tap_axis() const { return are_runs ? 1 : 0; }
};

// For making Taps from windows of adjacent elements, along one axis of x.
class AdjacentTaps {
 public:
  // No window is longer than `longest`, which is at least 1.
  AdjacentTaps(const Term& x, int axis, Extent new_extent, Extent longest);

  // The number of each new element, as i64. It broadcasts to the tables.
  const Term& elements() const { return elements_; }
  // Positions inside the axis that cover the window from `first` on. They may cover more on either side.
  Term positions_from(const Term& first) const;
  bool are_runs() const { return are_runs_; }

 private:
  Extent old_extent_;
  bool are_runs_;
  Extent count_;
  Term elements_;
};

// The weighted sum of each new element's taps. One of weight 0 does not count, even if it is NaN.
Term filtered(const Term& x, int axis, const Taps& taps);

// The order in which to filter the last axes of x, to get the extents in `size`. The last axis costs the
// most, as only there do a vector's lanes have different taps. So its turn comes when the others are
// shortest.
std::vector<int> cheapest_axis_order(const Term& x, const Shape& size);

}  // namespace plait::detail
