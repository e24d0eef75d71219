// Computes small traced tensors of whole numbers as formulas of named extents, so that arithmetic on shapes
// needs no kernel and leaves the sizes free.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "frontend/errors.h"

namespace plait::detail {

inline constexpr int64_t kMaxFoldedElements = 1024;

struct FoldedElement {
  std::optional<Extent> formula;
  // With no formula, it is a copy of this element of this tensor, in row-major order. Copies of one element
  // have the same source, so they can share a measured size.
  Tensor source;
  int64_t position = 0;
};

// x has integers or booleans, and at most kMaxFoldedElements. Where a formula holds only while a value fits a
// narrower dtype that it passed through, this requires that of each call.
std::vector<FoldedElement> fold_elements(const Call& call, const Tensor& x);

}  // namespace plait::detail
