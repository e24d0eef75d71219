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

bool agree_except_along(const Shape& a, const Shape& b, int axis) {
  return a.size() == b.size() && std::equal(a.begin(), a.begin() + axis, b.begin()) &&
         std::equal(a.begin() + axis + 1, a.end(), b.begin() + axis + 1);
}

// The shapes agree, except along the axis.
Tensor join(const Call& call, Tensors parts, int axis) {
  ExtentList extents(parts.front().shape().begin(), parts.front().shape().end());
  extents[axis] = 0;
  DType dtype = boolean;
  for (const Tensor& part : parts) {
    extents[axis] = call.add(extents[axis], part.shape()[axis]);
    dtype = promote(call, dtype, part.dtype());
  }
  const Shape shape(extents);
  call.check_shape(shape, dtype);
  for (Tensor& part : parts) part = cast(call, part, dtype);
  return detail::record_concat(parts, axis, shape);
}

Tensor rotate(const Call& call, const Tensor& x, int64_t shift, int axis) {
  const int64_t extent = x.shape()[axis];
  if (extent == 0 || shift % extent == 0) return detail::record_copy(x);
  const int64_t cut = -(shift % extent);  // counts from the end if negative, as a slice's bounds do
  const std::array parts = {slice_axis(call, x, axis, Slice(cut)), slice_axis(call, x, axis, Slice(0, cut))};
  return detail::record_concat(parts, axis, x.shape());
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

Tensor concat(const Tensors& parts, int axis, Caller caller) {
  const Call call{"concat", caller};
  const Tensor& first = first_of(call, parts);
  const int along = call.axis(first, axis);
  for (const Tensor& part : parts) {
    if (agree_except_along(first.shape(), part.shape(), along)) continue;
    call.fail<ShapeError>("cannot join ", describe(first), " and ", describe(part), " along axis ", axis,
                          ": the other axes must agree");
  }
  return join(call, parts, along);
}

Tensor stack(const Tensors& parts, int axis, Caller caller) {
  const Call call{"stack", caller};
  const Tensor& first = first_of(call, parts);
  const int along = call.axis(first, axis, 1);
  Tensors layers = room_for(call, std::ssize(parts));
  for (const Tensor& part : parts) {
    if (part.shape() != first.shape())
      call.fail<ShapeError>(describe(first), " and ", describe(part), " differ in shape");
    layers.push_back(insert_axis(call, part, along));
  }
  return join(call, std::move(layers), along);
}

Tensors unstack(Arg x, int axis) {
  const Call call{"unstack", x.caller()};
  const Tensor& source = x.tensor();
  ViewBuilder view(call, source);
  const int along = call.axis(source, axis);
  view.keep(0, along);
  view.keep(along + 1, source.ndim());
  Tensors layers = room_for(call, source.shape()[along]);
  for (int64_t position = 0; position < source.shape()[along]; ++position) {
    view.start_at(along, position);
    layers.push_back(view.finish());
  }
  return layers;
}

Tensors split(Arg x, int64_t parts, int axis) {
  const Call call{"split", x.caller()};
  const Tensor& source = call.defined(x.tensor());
  const int along = call.axis(source, axis);
  const int64_t extent = source.shape()[along];
  if (parts <= 0 || extent % parts != 0) {
    call.fail<ShapeError>("axis ", axis, " of ", describe(source), " does not divide into ", parts,
                          " equal parts");
  }
  const int64_t length = extent / parts;
  Tensors pieces = room_for(call, parts);
  for (int64_t i = 0; i < parts; ++i)
    pieces.push_back(slice_axis(call, source, along, Slice(i * length, (i + 1) * length)));
  return pieces;
}

Tensors split(Arg x, const std::vector<int64_t>& lengths, int axis) {
  const Call call{"split", x.caller()};
  const Tensor& source = call.defined(x.tensor());
  const int along = call.axis(source, axis);
  Tensors pieces = room_for(call, std::ssize(lengths));
  int64_t start = 0;
  for (const int64_t length : lengths) {
    if (length < 0) call.fail<ShapeError>("one of the lengths ", describe(lengths), " is negative");
    const int64_t stop = call.add(start, length);
    pieces.push_back(slice_axis(call, source, along, Slice(start, stop)));
    start = stop;
  }
  if (start != source.shape()[along]) {
    call.fail<ShapeError>("the lengths ", describe(lengths), " do not add up to axis ", axis, " of ",
                          describe(source));
  }
  return pieces;
}

Tensor roll(Arg x, int64_t shift) {
  const Call call{"roll", x.caller()};
  const Tensor& source = call.defined(x.tensor());
  const Tensor rolled = rotate(call, detail::record_reshape(source, {source.numel()}), shift, 0);
  return detail::record_reshape(rolled, source.shape());
}

Tensor roll(Arg x, int64_t shift, int axis) {
  const Call call{"roll", x.caller()};
  const Tensor& source = call.defined(x.tensor());
  return rotate(call, source, shift, call.axis(source, axis));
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
        view.broadcast(owner.numel());
      }
    }
    grids.push_back(view.finish());
  }
  return grids;
}

}  // namespace plait
