// The arithmetic of strided layouts.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include <plait/shape.h>

#include "frontend/engine/node.h"
#include "frontend/extents.h"

namespace plait::detail {

Strides row_major_strides(const Shape& shape);
Strides strides_of(const Node& node);

// The strides of axes of extent 1 do not matter, and neither do those of an empty node.
bool is_contiguous(const Node& node);

// The strides that show the node's elements in the same order with another shape, if there are any.
std::optional<Strides> reshaped_strides(const Node& node, const Shape& shape);

// Copies the elements of a node that is stored on the host, in row-major order.
void gather(const Node& node, std::byte* destination);

}  // namespace plait::detail
