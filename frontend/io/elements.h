// Single elements in host memory.
#pragma once

#include <bit>
#include <cstddef>
#include <cstring>

#include "ir/literal.h"

namespace plait::detail {

static_assert(std::endian::native == std::endian::little, "an element is the low bytes of a literal");

inline ir::Literal load_element(const void* elements, size_t index, ir::DType dtype) {
  const size_t size = ir::byte_size(dtype);
  ir::Literal element{dtype, 0};
  std::memcpy(&element.bits, static_cast<const std::byte*>(elements) + index * size, size);
  return element;
}

inline void store_element(void* elements, size_t index, ir::Literal element) {
  const size_t size = ir::byte_size(element.dtype);
  std::memcpy(static_cast<std::byte*>(elements) + index * size, &element.bits, size);
}

}  // namespace plait::detail
