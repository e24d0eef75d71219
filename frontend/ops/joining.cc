// Joining tensors, and taking them apart.
#include <algorithm>
#include <array>

#include <plait/manipulation.h>

#include "frontend/errors.h"
#include "frontend/ops/operands.h"
#include "frontend/ops/promotion.h"
#include "frontend/ops/view_builder.h"
#include "frontend/record.h"

namespace plait {
namespace {

using detail::Call, detail::ExtentList, detail::ViewBuilder, detail::describe;

const Tensor& first_of(const Call& call, const Tensors& parts) {
  if (parts.empty()) call.fail<ShapeError>("there are no tensors to join");
  for (const Tensor& part : parts) call.check_same_device(call.defined(parts.front()), call.defined(part));
  return parts.front();
}

// No axis is spared if `spared` is negative.
bool agree_except_along(const Call& call, const Shape& a, const Shape& b, int spared) {
  if (a.size() != b.size()) return false;
  for (int axis = 0; axis < std::ssize(a); ++axis) {
    if (axis != spared && !call.agree(a.extent(axis), b.extent(axis))) return false;
  }
  return true;
}

// The shapes agree, except along the axis.
Tensor join(const Call& call, Tensors parts, int axis) {
  ExtentList extents = detail::extents_of(parts.front().shape());
  extents[axis] = 0;
  DType dtype = boolean;
  for (const Tensor& part : parts) {
    extents[axis] = call.add(extents[axis], part.shape().extent(axis));
    dtype = promote(call, dtype, part.dtype());
    // Of extents that are required to agree, a number says the most.
    for (int other = 0; other < part.ndim(); ++other) {
      if (other != axis && part.shape().extent(other).is_number())
        extents[other] = part.shape().extent(other);
    }
  }
  const Shape shape(extents);
  call.check_shape(shape, dtype);
  for (Tensor& part : parts) part = promoted(call, part, dtype);
  return detail::record_concat(parts, axis, shape, call.caller);
}

Tensor rotate(const Call& call, const Tensor& x, int64_t shift, int axis) {
  const Extent extent = x.shape().extent(axis);
  const Extent moved = detail::modulo(shift, detail::max(extent, 1));
  if (detail::same(moved, 0)) return detail::record_copy(x, call.caller);
  const std::array parts = {narrow_view(call, x, axis, extent - moved, moved),
                            narrow_view(call, x, axis, 0, extent - moved)};
  return detail::record_concat(parts, axis, x.shape(), call.caller);
}

// An axis may be far longer than any list of its parts can be.
Tensors room_for(const Call& call, int64_t count) {
  Tensors parts;
  try {
    parts.reserve(count);
  } catch (const std::exception&) {
    call.fail<MemoryError>("there is no memory for a list of ", count, " tensors");
  }
  return parts;
}

}  // namespace

Tensor concat(const Tensors& parts, Axis axis, Caller caller) {
  const Call call{"concat", caller};
  const Tensor& first = first_of(call, parts);
  const int along = call.axis(first, axis);
  for (const Tensor& part : parts) {
    if (agree_except_along(call, first.shape(), part.shape(), along)) continue;
    call.fail<ShapeError>("cannot join ", describe(first), " and ", describe(part), " along axis ", int{axis},
                          ": the other axes must agree");
  }
  return join(call, parts, along);
}

Tensor stack(const Tensors& parts, Axis axis, Caller caller) {
  const Call call{"stack", caller};
  const Tensor& first = first_of(call, parts);
  const int along = call.axis(first, axis, 1);
  Tensors layers = room_for(call, std::ssize(parts));
  for (const Tensor& part : parts) {
    if (!agree_except_along(call, first.shape(), part.shape(), -1))
      call.fail<ShapeError>(describe(first), " and ", describe(part), " differ in shape");
    layers.push_back(insert_axis(call, part, along));
  }
  return join(call, std::move(layers), along);
}

Tensors unstack(Arg x, Axis axis) {
  const Call call{"unstack", x.caller()};
  const Tensor& source = x.tensor();
  ViewBuilder view(call, source);
  const int along = call.axis(source, axis);
  view.keep(0, along);
  view.keep(along + 1, source.ndim());
  const int64_t count = source.size(along, call.caller);
  Tensors layers = room_for(call, count);
  for (int64_t position = 0; position < count; ++position) {
    view.start_at(along, position);
    layers.push_back(view.finish());
  }
  return layers;
}

Tensors split(Arg x, int64_t parts, Axis axis) {
  const Call call{"split", x.caller()};
  const Tensor& source = call.defined(x.tensor());
  const int along = call.axis(source, axis);
  const auto complaint = [&] {
    return absl::StrCat("axis ", int{axis}, " of ", describe(source), " does not divide into ", parts,
                        " equal parts");
  };
  if (parts <= 0) call.fail<ShapeError>(complaint());
  const Extent length = source.shape().extent(along) / parts;
  call.require_equal<ShapeError>(length * parts, source.shape().extent(along), complaint);
  Tensors pieces = room_for(call, parts);
  for (int64_t i = 0; i < parts; ++i) pieces.push_back(narrow_view(call, source, along, i * length, length));
  return pieces;
}

Tensors split(Arg x, const std::vector<int64_t>& lengths, Axis axis) {
  const Call call{"split", x.caller()};
  const Tensor& source = call.defined(x.tensor());
  const int along = call.axis(source, axis);
  Tensors pieces = room_for(call, std::ssize(lengths));
  Extent total = 0;
  for (const int64_t length : lengths) {
    if (length < 0)
      call.fail<ShapeError>("one of the lengths ", describe(std::span(lengths)), " is negative");
    total = call.add(total, length);
  }
  call.require_equal<ShapeError>(total, source.shape().extent(along), [&] {
    return absl::StrCat("the lengths ", describe(std::span(lengths)), " do not add up to axis ", int{axis},
                        " of ", describe(source));
  });
  int64_t start = 0;
  for (const int64_t length : lengths)
    pieces.push_back(narrow_view(call, source, along, std::exchange(start, start + length), length));
  return pieces;
}

Tensor roll(Arg x, int64_t shift) {
  const Call call{"roll", x.caller()};
  const Tensor& source = call.defined(x.tensor());
  const Tensor rolled = rotate(
      call, detail::record_reshape(source, {detail::element_count(source.shape())}, call.caller), shift, 0);
  return detail::record_reshape(rolled, source.shape(), call.caller);
}

Tensor roll(Arg x, int64_t shift, Axis axis) {
  const Call call{"roll", x.caller()};
  const Tensor& source = call.defined(x.tensor());
  return rotate(call, source, shift, call.axis(source, axis));
}

Tensor roll(Arg x, const std::vector<int64_t>& shifts, const Axes& axes) {
  const Call call{"roll", x.caller()};
  Tensor rolled = detail::record_copy(call.defined(x.tensor()), call.caller);
  if (shifts.size() != 1 && shifts.size() != axes.size())
    call.fail<ShapeError>("there are ", shifts.size(), " shifts for ", axes.size(), " axes");
  for (size_t k = 0; k < axes.size(); ++k)
    rolled = rotate(call, rolled, shifts[k % shifts.size()], call.axis(rolled, axes.begin()[k]));
  return rolled;
}

Tensors meshgrid(const Tensors& vectors, Indexing indexing, Caller caller) {
  const Call call{"meshgrid", caller};
  for (const Tensor& vector : vectors) {
    call.check_same_device(call.defined(vectors.front()), call.defined(vector));
    if (vector.ndim() != 1) call.fail<ShapeError>(describe(vector), " is not a vector");
  }
  const bool swaps = indexing == Indexing::xy && vectors.size() >= 2;
  Tensors grids;
  for (const Tensor& vector : vectors) {
    ViewBuilder view(call, vector);
    for (size_t axis = 0; axis < vectors.size(); ++axis) {
      const Tensor& owner = vectors[swaps && axis < 2 ? 1 - axis : axis];
      if (&owner == &vector) {
        view.keep(0);
      } else {
        view.broadcast(owner.shape().extent(0));
      }
    }
    grids.push_back(view.finish());
  }
  return grids;
}

}  // namespace plait
