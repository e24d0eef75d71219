// The elements of tensors as bits, to compare exactly. All NaNs count as one value.
#pragma once

#include <span>
#include <string>

#include "tests/random/program.h"

namespace plait::fuzz {

Bits bits_of(std::span<const std::byte> bytes, size_t width);
Bits read_bits(const Tensor& tensor);
// In memory that the back end gave, so that a kernel may overwrite it. No kernel runs.
Tensor from_bits(const Bits& bits, const Shape& shape, DType dtype, Device device);

// These throw an error that names the first element that differs.
void expect_bits(const Value& value, const Bits& actual, const Bits& expected);
void expect_same_results(const Tensors& actual, const Tensors& expected);

}  // namespace plait::fuzz
