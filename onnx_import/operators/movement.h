// What the operators that move elements share with others.
#pragma once

#include "onnx_import/node.h"

namespace plait::onnx_import {

// A list that older opsets give as an attribute, and newer ones as a constant input. It is none if neither
// is.
std::optional<Ints> attribute_or_input(Node& n, std::string_view name, size_t input);

// Parts of these lengths, which must add up to the axis.
Tensors split_by_lengths(const Tensor& x, int axis, const Extents& lengths);

}  // namespace plait::onnx_import
