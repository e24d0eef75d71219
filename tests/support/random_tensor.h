// Stored tensors of pseudo-random elements. A seed gives the same elements on every machine.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include <plait/tensor.h>

namespace plait {

enum class Elements : uint8_t {
  ordinary,  // floats in [-2, 2), and integers in [-9, 9] or, if unsigned, in [0, 18]
  positive,  // floats in [0.5, 2), and integers in [1, 9]
  few,       // 0, 1, 2 and 3, so that there are ties, and sums of floats are exact
  extreme,   // ordinary ones among any bit patterns, zeros, infinities, NaNs and the ends of the dtype
  infinite,  // `few`, but for up to three infinities, so that most sums are still finite
};

// Where the elements lie. The strides must give each one a place of its own.
struct MemoryLayout {
  std::optional<Strides> strides;  // row-major by default
  size_t misalignment = 0;         // of the lowest element: bytes past a multiple of 64
  bool ends_at_a_page = false;     // in which case the size alone decides the alignment
};

// The elements do not depend on the layout. The memory ends with the last of them, and lies between
// inaccessible pages.
Tensor random_tensor(const Shape& shape, DType dtype = f32, uint64_t seed = 0,
                     Elements elements = Elements::ordinary, const MemoryLayout& layout = {});

// The bits of that tensor's elements, in row-major order.
std::vector<uint64_t> random_bits(int64_t count, DType dtype, uint64_t seed, Elements elements);

}  // namespace plait
