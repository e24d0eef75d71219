// What the sliding pools, the adaptive ones and interpolate share.
#pragma once

#include <utility>

#include <plait/pooling.h>

#include "frontend/ops/term.h"
#include "frontend/ops/windows.h"

namespace plait::detail {

// A pool with evenly spaced windows, over the last `rank` axes. The options must outlive it.
class SlidingPool {
 public:
  SlidingPool(const Term& x, int rank, const Shape& window, const PoolOptions& options);

  Tensor max() const;
  std::pair<Tensor, Tensor> max_with_indices() const;
  Tensor mean() const;

 private:
  Term windows_of(const Term& padded) const;
  Term reduce(ir::Combiner combiner, const Term& windows) const;
  Shape image_shape() const { return words_of(x_.shape()).last(rank_); }

  Term windows_for_max() const;
  Term largest_of(const Term& windows) const;
  Term indices_of(const Term& windows, const Term& largest) const;
  Term divisor(const Term& x) const;

  Term x_;
  int rank_;
  const PoolOptions& options_;
  Windows windows_;
};

// The last `count` axes as one, which is how a pool's indices count them.
Term with_last_axes_joined(const Term& x, int count);

// Of the offsets, which broadcast to the windows and are not negative: the largest at a NaN, or else the
// smallest at an element that equals the window's maximum. A window runs along `axes`, which `largest` lacks.
Term offset_of_largest(const Term& windows, const Term& largest, const Term& offsets, ir::VariableSet axes);
// i32 if that holds every offset below the limit, since a vector has twice as many of those. Otherwise i64.
DType dtype_for_offsets(Extent limit);

// An adaptive average pool over as many axes as `size` has. x is f32 or f64.
Term adaptive_mean(const Term& x, const Shape& size);

}  // namespace plait::detail
