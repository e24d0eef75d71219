// ONNX's element types, and conversions between them.
#pragma once

#include <cstdint>
#include <utility>

#include "onnx_import/value.h"

namespace plait::onnx_import {

// For a TensorProto.DataType. It refuses those that plait has no way to hold.
ElementType element_type(int64_t code);

int byte_size(DType dtype);
bool is_float(DType dtype);
bool is_unsigned(DType dtype);
// The least and the greatest value of an integer type of up to 32 bits.
std::pair<int64_t, int64_t> range_of(ElementType type);
// What no element is below, or above: an infinity, or the end of an integer's range.
Tensor lowest_like(const Tensor& x);
Tensor highest_like(const Tensor& x);

// As ONNX's Cast. Unless `saturate` is false, an 8-bit float takes its largest value for any beyond it.
Value convert(const Tensor& x, ElementType type, bool saturate = true);

// An operator of several steps computes narrower floats in f32, and rounds once at its end.
Tensor widened(const Tensor& x);

// The fields of 1, 2, 4 or 8 bits in each u8, the lowest first, along the last axis.
Tensor unpack_bits(const Tensor& bytes, int bits);

}  // namespace plait::onnx_import
