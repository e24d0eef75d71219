// Growing a tensor by a border or by repetition, and masking a part of it.
#include <algorithm>

#include <plait/manipulation.h>

#include "frontend/errors.h"
#include "frontend/ops/operands.h"
#include "frontend/ops/promotion.h"
#include "frontend/ops/term.h"
#include "frontend/ops/view_builder.h"
#include "frontend/record.h"
#include "ir/graph/program.h"

namespace plait {
namespace {

using detail::Border, detail::Call, detail::ExtentList, detail::Term, detail::describe, detail::element_count,
    detail::same;

struct Padded {
  Shape before;
  Shape shape;
};

Padded resolve_padding(const Call& call, const Tensor& x, const Padding& padding) {
  if (std::ssize(padding) != x.ndim()) {
    call.fail<ShapeError>(describe(x), " needs a pair of amounts for each axis, and got ", padding.size());
  }
  ExtentList befores;
  ExtentList extents;
  for (int axis = 0; axis < x.ndim(); ++axis) {
    const auto [before, after] = padding[axis];
    for (const Extent amount : {before, after})
      call.require<ShapeError>(amount, [&] {
        return absl::StrCat("an amount for axis ", axis, " of ", describe(x), " is negative");
      });
    befores.push_back(before);
    extents.push_back(call.add(call.add(before, x.shape().extent(axis)), after));
  }
  call.check_shape(Shape(extents), x.dtype());
  return {Shape(befores), Shape(extents)};
}

Tensor fill_for(const Call& call, const Tensor& x, const Operand& value) {
  if (const Tensor* fill = value.tensor()) {
    call.check_same_device(x, call.defined(*fill));
    if (fill->ndim() != 0) call.fail<ShapeError>("the value must have rank 0, and is ", describe(*fill));
  }
  if (detail::kind_of(value) == detail::NumberKind::floating && !detail::is_inexact(x.dtype())) {
    call.fail<DTypeError>("cannot fill ", describe(x), " with a float");
  }
  if (const Tensor* fill = value.tensor()) check_assignment(call, x, fill->dtype());
  return Term(call, value, {.dtype = x.dtype(), .device = x.device()}).tensor();
}

Border border_of(PadMode mode) {
  if (mode == PadMode::edge) return Border::edge;
  if (mode == PadMode::symmetric) return Border::symmetric;
  return mode == PadMode::reflect ? Border::reflect : Border::wrap;
}

Tensor extend(const Call& call, const Tensor& x, const Padded& padded, Border border) {
  if (same(element_count(x.shape()), 0)) return Term(call, x).constant(0, padded.shape).tensor();
  if (detail::same(padded.shape, x.shape())) return detail::record_copy(x, call.caller);
  return detail::record_pad(x, padded.before, padded.shape, border, call.caller);
}

void check_count(const Call& call, const Tensor& x, Extent count) {
  call.require<ShapeError>(
      count, [&] { return absl::StrCat("cannot repeat ", describe(x), " ", describe(count), " times"); });
}

Tensor repeat_along(const Call& call, Tensor x, Extent count, int axis) {
  check_count(call, x, count);
  const ExtentList own = detail::extents_of(x.shape());
  ExtentList extents = own;
  extents[axis] = call.multiply(extents[axis], count);
  const Shape shape(extents);
  call.check_shape(shape, x.dtype());
  if (x.ndim() == detail::kMaxRank) {
    // Merge axes to make room for one more.
    const std::span<const Extent> all(own);
    x = detail::record_reshape(
        x, {element_count(Shape(all.first(axis + 1))), element_count(Shape(all.subspan(axis + 1)))},
        call.caller);
    axis = 0;
  }
  const Tensor repeated = insert_axis(call, x, axis + 1, count);
  const Tensor merged = detail::record_reshape(repeated, shape, call.caller);
  return detail::can_reshape_by_strides(repeated, shape) ? detail::record_copy(merged, call.caller) : merged;
}

enum class Triangle : uint8_t { lower, upper };

Tensor keep_triangle(const Term& x, Triangle triangle, int64_t offset) {
  const Call& call = x.call();
  if (x.shape().size() < 2) call.fail<ShapeError>(describe(x.tensor()), " has fewer than two axes");
  const Device device = x.tensor().device();
  const Term row(call, insert_axis(call, Term::iota(call, x.shape().extent(-2), device).tensor(), 1));
  const Term column = Term::iota(call, x.shape().extent(-1), device);
  const int64_t clamped = std::clamp(offset, -ir::kMaxMagnitude, ir::kMaxMagnitude);  // as an iota is shorter
  const Term edge = row + row.scalar(ir::Literal::from_int(clamped, ir::DType::i64));
  return where(triangle == Triangle::lower ? column <= edge : edge <= column, x, x.constant(0)).tensor();
}

}  // namespace

Tensor pad(Arg x, const Padding& padding, Operand value) {
  const Call call{"pad", x.caller()};
  const Tensor& source = call.defined(x.tensor());
  const Padded padded = resolve_padding(call, source, padding);
  const Tensor fill = fill_for(call, source, value);
  if (detail::same(padded.shape, source.shape())) return detail::record_copy(source, call.caller);
  if (same(element_count(source.shape()), 0))
    return detail::record_copy(broadcast_view(call, fill, padded.shape), call.caller);
  return detail::record_pad(source, padded.before, padded.shape, fill, call.caller);
}

Tensor pad(Arg x, const Padding& padding, PadMode mode) {
  const Call call{"pad", x.caller()};
  const Tensor& source = call.defined(x.tensor());
  const Padded padded = resolve_padding(call, source, padding);
  for (int axis = 0; axis < source.ndim(); ++axis) {
    call.require<ShapeError>(source.shape().extent(axis) - detail::min(padded.shape.extent(axis), 1), [&] {
      return absl::StrCat("axis ", axis, " of ", describe(source), " has no elements to fill a border with");
    });
  }
  return extend(call, source, padded, border_of(mode));
}

Tensor repeat(Arg x, Extent count) {
  const Call call{"repeat", x.caller()};
  const Tensor& source = call.defined(x.tensor());
  return repeat_along(call, detail::record_reshape(source, {element_count(source.shape())}, call.caller),
                      count, 0);
}

Tensor repeat(Arg x, Extent count, Axis axis) {
  const Call call{"repeat", x.caller()};
  const Tensor& source = call.defined(x.tensor());
  return repeat_along(call, source, count, call.axis(source, axis));
}

Tensor tile(Arg x, const Shape& counts) {
  const Call call{"tile", x.caller()};
  Tensor source = call.defined(x.tensor());
  for (const Extent count : detail::extents_of(counts)) check_count(call, source, count);
  while (source.ndim() < std::ssize(counts)) source = insert_axis(call, source, 0);
  ExtentList extents = detail::extents_of(source.shape());
  for (std::ptrdiff_t axis = -std::ssize(counts); axis < 0; ++axis) {
    extents.end()[axis] = call.multiply(source.shape().extent(axis), counts.extent(axis));
  }
  const Padded tiled{.before = Shape(ExtentList(extents.size(), 0)), .shape = Shape(extents)};
  call.check_shape(tiled.shape, source.dtype());
  return extend(call, source, tiled, Border::wrap);
}

Tensor tril(Arg x, int64_t offset) { return keep_triangle(Term("tril", x), Triangle::lower, offset); }
Tensor triu(Arg x, int64_t offset) { return keep_triangle(Term("triu", x), Triangle::upper, offset); }

}  // namespace plait
