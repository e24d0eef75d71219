// Shapes by ONNX's rules. The names of dimensions are only hints there: two that differ may be equal in every
// call, and either may be 1 and broadcast. plait takes different names to differ, so these functions restate
// an operand's extents, and leave the comparison to each call.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "onnx_import/value.h"

namespace plait::onnx_import {

using Extents = std::vector<Extent>;
using Ints = std::vector<int64_t>;

Extents extents_of(const Tensor& x);
Extent product(std::span<const Extent> extents);
// Whether they are equal for all sizes, by their form.
bool is_same(Extent a, Extent b);

// Counted from the front. `added` is the number of axes that the operator inserts.
int axis_of(const Tensor& x, int64_t axis, int added = 0);
std::vector<int> axes_of(const Tensor& x, const Ints& axes, int added = 0);
// From `first` up to the rank.
std::vector<int> axes_from(const Tensor& x, int first);
void require_rank(const Tensor& x, int rank, std::string_view what);

// x, whose axis must have that extent.
Tensor conform(const Tensor& x, int axis, Extent extent);
// x, whose axes must have the last extents of `shape` or broadcast to them. An axis that is always 1 stays
// so.
Tensor stretch(const Tensor& x, const Extents& shape);
// The same check, for a shape that belongs to no tensor.
void require_broadcast(const Extents& own, const Extents& shape);
Extents broadcast(const Extents& a, const Extents& b);
// The operands of an elementwise op, each stretched to their common shape.
Tensors aligned(Tensors operands);

// One extent may be -1.
Tensor reshaped(const Tensor& x, const Extents& shape);
Tensor joined(Tensors parts, int axis);
// As NumPy's matmul.
Tensor multiplied(Tensor a, Tensor b);

// A vector as an operand that runs along one axis of x. A tensor of one element serves all positions.
Tensor along(const Tensor& vector, const Tensor& x, int axis);
// 0, 1, 2, ... along one axis of x.
Tensor positions_along(const Tensor& x, int axis);
// i64[count]
Tensor vector_of(const Extents& extents, Device device);

// The elements of a tensor that must not depend on the inputs. `what` names it in a refusal.
Ints constant_ints(const Tensor& x, std::string_view what);
std::vector<double> constant_reals(const Tensor& x, std::string_view what);
// The only element, if it is the same in every call.
std::optional<int64_t> known_int(const Tensor& x);
// The only element, as a tensor of rank 0.
inline Tensor scalar(const Tensor& x) { return reshaped(x, {}); }

}  // namespace plait::onnx_import
