// The arithmetic of strided layouts.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include <plait/shape.h>

#include "frontend/engine/node.h"
#include "frontend/errors.h"
#include "frontend/extents.h"

namespace plait::detail {

Strides row_major_strides(const Shape& shape);
Strides strides_of(const Node& node);

// The strides of axes of extent 1 do not matter, and neither do those of an empty node.
bool is_contiguous(const Node& node);
bool is_row_major(const Shape& shape, const Strides& strides);

// Returns strides that show the node's elements in the same order with another shape, or nullopt if that
// needs a copy.
std::optional<Strides> reshaped_strides(const Node& node, const Shape& shape);

// Copies the elements of a node that is materialized on the host, in row-major order.
void gather(const Node& node, std::byte* destination);
// Copies row-major elements into strided memory. The node supplies only the shape and the element size.
void scatter(const Node& node, const std::byte* elements, std::byte* first, const Strides& strides);

// The bytes that a layout spans, as offsets from its element (0, ..., 0). `begin` is never positive.
struct Reach {
  int64_t begin = 0;
  int64_t end = 0;
};
// Returns nullopt if an offset overflows.
std::optional<Reach> reach_of(const Shape& shape, const Strides& strides, int element_size);
// The same for a layout that a user supplies. It throws if the layout cannot describe real memory.
Reach checked_reach(const Call& call, const void* first, DType dtype, const Shape& shape,
                    const Strides& strides);
void check_rank_of_strides(const Call& call, const Shape& shape, const Strides& strides);

// Whether each axis steps over all that the axes with shorter strides span, which guarantees that no two
// elements overlap. reach_of must succeed for the layout.
bool has_distinct_places(const Shape& shape, const Strides& strides);

}  // namespace plait::detail
