// The arithmetic of strided layouts.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include <plait/shape.h>

#include "frontend/engine/node.h"

namespace plait::detail {

inline int64_t element_count(const Shape& shape) {
  int64_t count = 1;
  for (const int64_t extent : shape) count *= extent;
  return count;
}

Strides row_major_strides(const Shape& shape);
Strides strides_of(const Node& node);

// The strides of axes of extent 1 do not matter, and neither do those of an empty node.
bool is_contiguous(const Node& node);

// The strides that show the node's elements in the same order with another shape, if there are any.
std::optional<Strides> reshaped_strides(const Node& node, const Shape& shape);

// Copies the elements of a node that is stored on the host, in row-major order.
void gather(const Node& node, std::byte* destination);

}  // namespace plait::detail
