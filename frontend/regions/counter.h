// A loop's counter is a tensor to its body, and a named extent to shapes and views.
#pragma once

#include <optional>

#include <plait/tensor.h>

namespace plait::detail {

// The extent that a traced i64 of rank 0 equals, if it is a formula of counters, named extents and numbers.
std::optional<Extent> formula_of(const Tensor& x);

// The same, if it is also certain to be a valid index of an axis. Indexing by it can then take a view.
std::optional<Extent> position_within(const Tensor& index, Extent extent);

}  // namespace plait::detail
