#include "tests/support/random_tensor.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <functional>
#include <memory>
#include <numeric>
#include <random>

#include <plait/creation.h>
#include <plait/elementwise.h>

#include "ir/literal.h"
#include "tests/support/guarded_memory.h"

namespace plait {
namespace {

using ir::Literal;

Literal extreme_element(std::mt19937_64& random, ir::DType dtype) {
  const Literal highest = Literal::highest(dtype);
  const std::array choices = {Literal::lowest(dtype),
                              highest,
                              Literal{dtype, highest.bits - 1},
                              Literal{dtype, 1},
                              Literal{dtype, random() >> (64 - ir::bit_size(dtype))},
                              Literal{dtype, 0},
                              Literal::from_double(-0.0, dtype),
                              Literal::from_double(std::nan(""), dtype),
                              Literal::from_int(-1, dtype)};
  return choices[random() % choices.size()];
}

// The standard's distributions differ between libraries, so this uses none.
Literal random_element(std::mt19937_64& random, ir::DType dtype, Elements elements) {
  const uint64_t word = random();
  if (dtype == ir::DType::boolean) return {dtype, elements == Elements::positive ? 1 : word % 2};
  if (elements == Elements::few || elements == Elements::infinite) return Literal::from_uint(word % 4, dtype);
  if (elements == Elements::extreme && word % 4 == 0) return extreme_element(random, dtype);
  const bool positive = elements == Elements::positive;
  if (ir::is_float(dtype)) {
    const double fraction = std::ldexp(static_cast<double>(word >> 11), -53);
    return Literal::from_double(positive ? 0.5 + 1.5 * fraction : 4 * fraction - 2, dtype);
  }
  if (positive) return Literal::from_uint(1 + word % 9, dtype);
  return Literal::from_int(static_cast<int64_t>(word % 19) - (ir::is_signed(dtype) ? 9 : 0), dtype);
}

// Of each element from the first, in row-major order.
std::vector<int64_t> element_offsets(const Shape& shape, const Strides& strides) {
  std::vector<int64_t> offsets = {0};
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    std::vector<int64_t> longer;
    const int64_t extent = shape[axis], stride = strides[axis];
    longer.reserve(offsets.size() * extent);
    for (const int64_t offset : offsets) {
      for (int64_t i = 0; i < extent; ++i) longer.push_back(offset + i * stride);
    }
    offsets = std::move(longer);
  }
  return offsets;
}

Strides row_major_strides(const Shape& shape) {
  std::vector<int64_t> strides(shape.size());
  std::exclusive_scan(std::reverse_iterator(shape.end()), std::reverse_iterator(shape.begin()),
                      strides.rbegin(), int64_t{1}, std::multiplies());
  return strides;
}

}  // namespace

std::vector<uint64_t> random_bits(int64_t count, DType dtype, uint64_t seed, Elements elements) {
  std::mt19937_64 random(seed);
  std::vector<uint64_t> bits(count);
  for (uint64_t& element : bits)
    element = random_element(random, static_cast<ir::DType>(dtype), elements).bits;
  if (elements == Elements::infinite && count > 0 && ir::is_float(static_cast<ir::DType>(dtype))) {
    // A kernel's tail may repeat the first or the last element, and count on multiplying it by zero.
    for (const uint64_t place : {uint64_t{0}, random() % count, static_cast<uint64_t>(count - 1)}) {
      const auto infinity = random() % 3 == 0 ? Literal::lowest : Literal::highest;
      if (random() % 3 != 0) bits[place] = infinity(static_cast<ir::DType>(dtype)).bits;
    }
  }
  return bits;
}

Tensor random_tensor(const Shape& shape, DType dtype, uint64_t seed, Elements elements,
                     const MemoryLayout& layout) {
  if (dtype == c64 || dtype == c128) {
    const auto part = [&](uint64_t own) {
      return random_tensor(shape, dtype == c64 ? f32 : f64, own, elements, layout);
    };
    return make_complex(part(seed), part(~seed)).eval();
  }
  const Strides strides = layout.strides.value_or(row_major_strides(shape));
  const std::vector<int64_t> offsets = element_offsets(shape, strides);
  if (offsets.empty()) return from_bytes({}, shape, dtype);

  const auto [lowest, highest] = std::ranges::minmax(offsets);
  const int64_t width = ir::byte_size(static_cast<ir::DType>(dtype));
  const size_t first = -lowest * width;
  const size_t size = first + (highest + 1) * width;
  using enum GuardedMemory::Edge;
  const auto memory = layout.ends_at_a_page
                          ? std::make_shared<GuardedMemory>(size, end)
                          : std::make_shared<GuardedMemory>(size, start, layout.misalignment);
  const std::vector<uint64_t> bits = random_bits(std::ssize(offsets), dtype, seed, elements);
  for (size_t i = 0; i < bits.size(); ++i)
    std::memcpy(memory->data() + first + offsets[i] * width, &bits[i], width);
  return from_storage(Storage::borrow(memory->data(), size, [memory] {}), dtype, shape, strides, first);
}

}  // namespace plait
