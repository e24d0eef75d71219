#include "onnx_import/shapes.h"

#include <algorithm>
#include <numeric>

namespace plait::onnx_import {
namespace {

Extent broadcast_extent(Extent a, Extent b) {
  if (is_same(a, b) || is_same(b, 1)) return a;
  if (is_same(a, 1)) return b;
  if (a.is_number() && b.is_number()) refuse("the extents ", a, " and ", b, " do not broadcast");
  if (a.is_number() || b.is_number()) return a.is_number() ? a : b;
  // The order is fixed so that a + b and b + a get one shape.
  return text_of(a) < text_of(b) ? max_extent(a, b) : max_extent(b, a);
}

// Whether an extent that is not always 1 may be so while the wanted one is more.
bool may_stretch(Extent own, Extent wanted) {
  return !own.is_number() && !is_always_at_least(own, min_extent(wanted, 2));
}

}  // namespace

Extents extents_of(const Tensor& x) {
  Extents extents;
  for (int axis = 0; axis < x.ndim(); ++axis) extents.push_back(x.extent(axis));
  return extents;
}

Extent product(std::span<const Extent> extents) {
  return std::accumulate(extents.begin(), extents.end(), Extent(1), [](Extent a, Extent b) { return a * b; });
}

bool is_same(Extent a, Extent b) {
  if (a.is_number() || b.is_number()) return a.is_number() && b.is_number() && a.value() == b.value();
  const Extent gap = a - b;
  return gap.is_number() && gap.value() == 0;
}

int axis_of(const Tensor& x, int64_t axis, int added) {
  const int rank = x.ndim() + added;
  if (axis < -rank || axis >= rank) refuse("axis ", axis, " is out of range for the shape ", x.shape());
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

std::vector<int> axes_of(const Tensor& x, const Ints& axes, int added) {
  std::vector<int> found;
  for (const int64_t axis : axes) {
    found.push_back(axis_of(x, axis, added));
    if (std::ranges::count(found, found.back()) > 1) refuse("axis ", axis, " comes twice");
  }
  return found;
}

std::vector<int> axes_from(const Tensor& x, int first) {
  std::vector<int> axes(std::max(x.ndim() - first, 0));
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

void require_rank(const Tensor& x, int rank, std::string_view what) {
  if (x.ndim() != rank) refuse(what, " must have rank ", rank, ", and has the shape ", x.shape());
}

Tensor conform(const Tensor& x, int axis, Extent extent) {
  if (is_same(x.extent(axis), extent)) return x;
  require_equal(x.extent(axis), extent,
                text_of("axis ", axis, " of the shape ", x.shape(), " must have the extent ", extent));
  return x.narrow(axis, 0, extent);
}

void require_broadcast(const Extents& own, const Extents& shape) {
  const auto message = [&] {
    return text_of("the shape ", Shape(own), " does not broadcast to ", Shape(shape));
  };
  if (own.size() > shape.size()) refuse(message());
  for (auto axis = -std::ssize(own); axis < 0; ++axis) {
    const Extent extent = own.end()[axis];
    const Extent wanted = shape.end()[axis];
    if (is_same(extent, wanted) || is_same(extent, 1)) continue;
    if (!may_stretch(extent, wanted)) {
      require_equal(extent, wanted, message());
      continue;
    }
    require_at_least(wanted, extent, message());
    require_at_least(0, min_extent(wanted - extent, extent - 1), message());
    require_at_least(extent, min_extent(wanted, 1),
                     message() + ": a free extent that is 0 meets only another 0");
  }
}

// Repeating the last element up to the wanted extent broadcasts an axis of 1, and does nothing to one that
// has the extent already.
Tensor stretch(const Tensor& x, const Extents& shape) {
  require_broadcast(extents_of(x), shape);
  Tensor result = x;
  for (int axis = -x.ndim(); axis < 0; ++axis) {
    const Extent own = x.extent(axis);
    const Extent wanted = shape.end()[axis];
    if (is_same(own, wanted) || is_same(own, 1)) continue;
    Padding padding(x.ndim(), {0, 0});
    padding.end()[axis].second = wanted - own;
    result = may_stretch(own, wanted) ? pad(result, padding, PadMode::edge) : result.narrow(axis, 0, wanted);
  }
  return result;
}

Extents broadcast(const Extents& a, const Extents& b) {
  if (a.size() < b.size()) return broadcast(b, a);
  Extents shape = a;
  for (auto axis = -std::ssize(b); axis < 0; ++axis)
    shape.end()[axis] = broadcast_extent(a.end()[axis], b.end()[axis]);
  return shape;
}

Tensors aligned(Tensors operands) {
  Extents shape;
  for (const Tensor& x : operands) shape = broadcast(shape, extents_of(x));
  for (Tensor& x : operands) x = stretch(x, shape);
  return operands;
}

Tensor reshaped(const Tensor& x, const Extents& shape) {
  const Extent count = product(extents_of(x));
  const bool is_inferred = std::ranges::any_of(shape, [](Extent each) { return is_same(each, -1); });
  if (is_inferred || is_same(count, product(shape))) return x.reshape(shape);
  require_equal(count, product(shape), text_of("cannot reshape ", x.shape(), " to ", Shape(shape)));
  return x.reshape({count}).narrow(0, 0, product(shape)).reshape(shape);
}

Tensor joined(Tensors parts, int axis) {
  Extents shape = extents_of(parts.at(0));
  for (const Tensor& part : parts) {
    require_rank(part, static_cast<int>(shape.size()), "each part");
    for (int other = 0; other < part.ndim(); ++other) {
      if (part.extent(other).is_number()) shape[other] = part.extent(other);
    }
  }
  for (Tensor& part : parts) {
    for (int other = 0; other < part.ndim(); ++other) {
      if (other != axis) part = conform(part, other, shape[other]);
    }
  }
  return concat(parts, axis);
}

Tensor multiplied(Tensor a, Tensor b) {
  if (a.ndim() == 0 || b.ndim() == 0) refuse("an operand of a matrix product has rank 0");
  const int depth_axis = b.ndim() == 1 ? -1 : -2;
  const Extent depth = b.extent(depth_axis).is_number() ? b.extent(depth_axis) : a.extent(-1);
  a = conform(a, -1, depth);
  b = conform(b, depth_axis, depth);
  if (a.ndim() > 2 && b.ndim() > 2) {
    const Extents left = extents_of(a);
    const Extents right = extents_of(b);
    const Extents batch = broadcast({left.begin(), left.end() - 2}, {right.begin(), right.end() - 2});
    for (Tensor* x : {&a, &b}) {
      Extents shape = batch;
      shape.insert(shape.end(), {x->extent(-2), x->extent(-1)});
      *x = stretch(*x, shape);
    }
  }
  return matmul(a, b);
}

Tensor along(const Tensor& vector, const Tensor& x, int axis) {
  const Extent count = product(extents_of(vector));
  if (is_same(count, 1)) return vector.reshape({});
  Extents shape(x.ndim() - axis_of(x, axis), 1);
  shape.front() = x.extent(axis);
  return reshaped(vector, shape);
}

Tensor positions_along(const Tensor& x, int axis) {
  Extents shape(x.ndim() - axis_of(x, axis), 1);
  shape.front() = x.extent(axis);
  return arange(x.extent(axis), i64, x.device()).reshape(shape);
}

Tensor vector_of(const Extents& extents, Device device) {
  if (std::ranges::all_of(extents, &Extent::is_number)) {
    Ints numbers;
    for (const Extent extent : extents) numbers.push_back(extent.value());
    return tensor(numbers).to(device);
  }
  Tensors items;
  for (const Extent extent : extents) items.push_back(full({1}, extent, i64, device));
  return concat(items);
}

Ints constant_ints(const Tensor& x, std::string_view what) {
  Ints numbers;
  for (const std::optional<Extent>& each : known_extents(x)) {
    if (!each || !each->is_number()) refuse(what, " must be constant, and depends on the model's inputs");
    numbers.push_back(each->value());
  }
  return numbers;
}

std::vector<double> constant_reals(const Tensor& x, std::string_view what) {
  constexpr int64_t kMostElements = 1024;
  if (x.is_traced()) refuse(what, " must be constant, and depends on the model's inputs");
  if (x.numel() > kMostElements) refuse(what, " has too many elements");
  return x.to_vector<double>();
}

std::optional<int64_t> known_int(const Tensor& x) {
  const std::optional<Extent> value = known_extents(scalar(x)).front();
  return value && value->is_number() ? std::optional(value->value()) : none;
}

}  // namespace plait::onnx_import
