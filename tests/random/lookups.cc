// Ops that take positions from tensors. Every index is in range, so a mark is a fault.
#include <algorithm>

#include <absl/strings/substitute.h>
#include <plait/plait.h>

#include "tests/random/bits.h"
#include "tests/random/model.h"
#include "tests/random/operation.h"

namespace plait::fuzz {
namespace {

using absl::Substitute;

struct Indices {
  Tensor tensor;
  std::string code;
  Extents shape;
  std::vector<int64_t> positions;  // from the start of the axis

  int64_t at(const Position& position) const { return positions[flatten(position, shape)]; }
};

// Stored, or computed from a few numbers. Some count from the end.
Indices any_indices(Call& call, const Extents& shape, int64_t extent) {
  require(extent > 0 && count_of(shape) <= 100'000);
  const int64_t count = count_of(shape);
  const int64_t step = call.numbers.between(1, 97), start = call.numbers.between(0, 97);
  const DType dtype =
      extent > 100 ? call.random.pick({i64, i32}) : call.random.pick({i64, i64, i32, i8, u8, u64});
  const int64_t below = dtype == u8 || dtype == u64 ? 0 : extent;
  Indices indices{.shape = shape};
  Bits bits;
  for (int64_t k = 0; k < count; ++k) {
    const int64_t index = (k * step + start) % (extent + below) - below;
    indices.positions.push_back(index < 0 ? index + extent : index);
    bits.push_back(static_cast<uint64_t>(index));
  }
  indices.tensor = ((arange(count, i64, call.device) * step + start) % (extent + below) - below)
                       .astype(dtype)
                       .reshape(shape);
  indices.code = Substitute("((arange($0) * $1 + $2) % $3 - $4).astype($5).reshape($6)", count, step, start,
                            extent + below, below, spell(dtype), spell(shape));
  if (call.random.one_in(2)) {
    indices.tensor = from_bits(bits, shape, dtype, call.device);
    indices.code += ".eval()";
  }
  return indices;
}

Extents few_indices(Call& call) {
  Extents shape(call.random.pick({0, 1, 1, 1, 2}));
  for (int64_t& extent : shape)
    extent = call.random.pick({1, 2, 3, 5, 17, shape.size() == 1 ? 70 : 4}) + call.nudge();
  return shape;
}

Extents with_axis_replaced(Extents shape, int axis, const Extents& by) {
  shape.insert(shape.erase(shape.begin() + axis), by.begin(), by.end());
  return shape;
}

// Turns a position in the result of take into one in its source.
void follow(Position& at, int axis, const Indices& indices) {
  const auto first = at.begin() + axis, end = first + std::ssize(indices.shape);
  const int64_t position = indices.at({first, end});
  at.insert(at.erase(first, end), position);
}

Value taken_in_shape(Call& call, int axis, const Extents& shape) {
  const Indices indices = any_indices(call, shape, call.shape()[axis]);
  const Value value{take(call.tensor(), indices.tensor, axis),
                    Substitute("take($0, $1, $2)", call.name(), indices.code, axis)};
  return with_moves(value, call, with_axis_replaced(call.shape(), axis, indices.shape),
                    [&](Position& at) { follow(at, axis, indices); });
}

Value taken(Call& call) {
  const int axis = call.any_axis();
  return taken_in_shape(call, axis, few_indices(call));
}

// As from a codebook, it takes more than there is.
Value decoded(Call& call) {
  require(call.count() < 1000);
  const int axis = call.any_axis();
  Extents shape = {call.shape()[axis] + call.random.pick({1, 18, 70})};
  if (call.random.one_in(2)) shape.push_back(call.random.pick({2, 5, 17}));
  return taken_in_shape(call, axis, shape);
}

Value taken_along(Call& call) {
  const int axis = call.any_axis();
  Extents shape = call.shape();
  if (call.random.one_in(2)) shape[axis] = call.random.pick({1, 3, 19}) + call.nudge();
  const Indices indices = any_indices(call, shape, call.shape()[axis]);
  const Value value{take_along_axis(call.tensor(), indices.tensor, axis),
                    Substitute("take_along_axis($0, $1, $2)", call.name(), indices.code, axis)};
  return with_moves(value, call, shape, [&](Position& at) { at[axis] = indices.at(at); });
}

// Tensors index the first and the last axis, so their own axes come first.
Value indexed_twice(Call& call) {
  require(call.rank() >= 2);
  const Extents shape = few_indices(call), source = call.shape();
  const Indices first = any_indices(call, shape, source.front()),
                last = any_indices(call, shape, source.back());
  const Value value{call.tensor()[{first.tensor, ellipsis, last.tensor}],
                    Substitute("$0[{$1, ellipsis, $2}]", call.name(), first.code, last.code)};
  return with_moves(value, call, with_axis_replaced({source.begin(), source.end() - 1}, 0, shape),
                    [&](Position& at) {
                      at.push_back(last.at({at.begin(), at.begin() + std::ssize(shape)}));
                      follow(at, 0, first);
                    });
}

// The values are slices of the last operand, which is the target itself if there is only one.
Value scattered(Call& call, bool adds) {
  const int axis = call.any_axis();
  const Value& other = *call.operands.back();
  require(other.shape() == call.shape() && other.tensor.dtype() == call.tensor().dtype());
  require(!adds || call.tensor().dtype() != boolean);
  const Extents shape =
      call.rank() == 1 && call.random.one_in(3) ? Extents{3000 + call.nudge()} : few_indices(call);
  const int64_t extent = call.shape()[axis];
  require(count_of(with_axis_replaced(call.shape(), axis, shape)) <= 500'000);
  const Indices to = any_indices(call, shape, extent), from = any_indices(call, shape, extent);
  const Tensor values = take(other.tensor, from.tensor, axis);
  const std::string code = Substitute("take($0, $1, $2)", other.name, from.code, axis);
  if (adds) {
    return {.tensor = scatter_add(call.tensor(), to.tensor, values, axis),
            .code = Substitute("scatter_add($0, $1, $2, $3)", call.name(), to.code, code, axis),
            .depends_on_order = is_inexact(values)};
  }
  std::vector<Index> indices(axis, Slice());
  std::vector<std::string> parts(axis, "Slice()");
  indices.emplace_back(to.tensor);
  parts.push_back(to.code);
  Tensor target = call.tensor();
  target.set(std::span(indices), values);
  std::vector<int64_t> origins(extent, -1);
  for (size_t k = 0; k < to.positions.size(); ++k) origins[to.positions[k]] = from.positions[k];
  const Value value{target,
                    Substitute("$0; $1.set($2, $3)", call.name(), call.result_name, spell(parts), code)};
  return with_elements(value, call, call.shape(), [&](Position at) {
    if (origins[at[axis]] < 0) return model_at(*call.operands[0], at);
    at[axis] = origins[at[axis]];
    return model_at(other, at);
  });
}

Value set_at_indices(Call& call) { return scattered(call, false); }
Value added_at_indices(Call& call) { return scattered(call, true); }

// With enough values, each chunk of them gets a table of its own.
Value histogram(Call& call) {
  require(call.tensor().dtype() != boolean);
  const int64_t bins = call.random.pick({1, 7, 256}) + call.nudge();
  const Indices indices = any_indices(call, {call.count()}, bins);
  const DType dtype = call.tensor().dtype();
  return {.tensor =
              scatter_add(zeros({bins}, dtype, call.device), indices.tensor, call.tensor().reshape({-1}), 0),
          .code = Substitute("scatter_add(zeros({$0}, $1), $2, $3.reshape({-1}), 0)", bins, spell(dtype),
                             indices.code, call.name()),
          .depends_on_order = is_inexact(call.tensor())};
}

// Likewise.
Value extremes_of_groups(Call& call) {
  const int64_t groups = call.random.pick({1, 7, 256}) + call.nudge();
  const Indices indices = any_indices(call, {call.count()}, groups);
  const DType dtype = call.tensor().dtype();
  const bool is_max = call.random.one_in(2);
  return {(is_max ? scatter_max : scatter_min)(zeros({groups}, dtype, call.device), indices.tensor,
                                               call.tensor().reshape({-1}), 0),
          Substitute("scatter_$0(zeros({$1}, $2), $3, $4.reshape({-1}), 0)", is_max ? "max" : "min", groups,
                     spell(dtype), indices.code, call.name())};
}

Value in_equal_bins(Call& call) {
  const int64_t bins = call.random.pick({1, 7, 256}) + call.nudge();
  return {plait::histogram(call.tensor(), bins, {.range = {{-2, 3}}}).counts,
          Substitute("histogram($0, $1, {.range = {{-2, 3}}}).counts", call.name(), bins)};
}

Value set_through_a_mask(Call& call) {
  require(call.shape() == call.operands[1]->shape());
  const int number = call.numbers.below(2);
  Tensor target = call.tensor();
  target.set(call.tensor() < call.tensor(1), number);
  return {target, Substitute("$0; $1.set($0 < $2, $3)", call.name(), call.result_name, call.name(1), number)};
}

// A bisection has one result, even where nothing is sorted.
Value searched(Call& call) {
  require(call.rank() > 0 && call.operands[1]->shape() == call.shape());
  const bool is_left = call.random.one_in(2);
  return {
      searchsorted(call.tensor(), call.tensor(1), is_left ? Side::left : Side::right),
      Substitute("searchsorted($0, $1, Side::$2)", call.name(), call.name(1), is_left ? "left" : "right")};
}

Value at_the_largest(Call& call) {
  const int axis = call.any_axis();
  require(call.shape()[axis] > 0 && call.shape() == call.operands[1]->shape());
  const Tensor positions = call.tensor(1).argmax(axis, keepdims);
  const std::string code = Substitute("$0.argmax($1, keepdims)", call.name(1), axis);
  if (call.random.one_in(3)) {
    const int64_t classes = call.shape()[axis];
    require(call.rank() < 6);
    return {one_hot(positions, classes), Substitute("one_hot($0, $1)", code, classes)};
  }
  return {take_along_axis(call.tensor(), positions, axis),
          Substitute("take_along_axis($0, $1, $2)", call.name(), code, axis)};
}

Value resampled(Call& call) {
  require(call.rank() > 0 && call.count() > 0);
  Extents size(call.random.between(1, std::min(call.rank(), 2)));
  for (int64_t& extent : size) extent = call.random.pick({1, 2, 7, 20}) + call.nudge();
  const bool blends = call.tensor().dtype() != boolean && call.random.one_in(2);
  const bool aligns = blends && call.random.one_in(2);
  return {interpolate(call.tensor(), size, blends ? Interpolation::linear : Interpolation::nearest, aligns),
          Substitute("interpolate($0, $1, Interpolation::$2, $3)", call.name(), spell(size),
                     blends ? "linear" : "nearest", aligns)};
}

}  // namespace

std::span<const Operation> lookups() {
  static const std::vector<Operation> table = {
      {"take", Arity::one, 6, taken},
      {"decode", Arity::one, 1, decoded},
      {"take along an axis", Arity::one, 3, taken_along},
      {"index with two tensors", Arity::one, 2, indexed_twice},
      {"set at indices to its own slices", Arity::one, 2, set_at_indices},
      {"set at indices to another's slices", Arity::two_alike, 2, set_at_indices},
      {"scatter_add", Arity::two_alike, 4, added_at_indices},
      {"histogram", Arity::one, 1, histogram},
      {"scatter_max or scatter_min", Arity::one, 1, extremes_of_groups},
      {"count in equal bins", Arity::one, 1, in_equal_bins},
      {"set through a mask", Arity::two_alike, 1, set_through_a_mask},
      {"searchsorted", Arity::two_alike, 2, searched},
      {"index by argmax", Arity::two_alike, 2, at_the_largest},
      {"interpolate", Arity::one, 2, resampled},
  };
  return table;
}

}  // namespace plait::fuzz
