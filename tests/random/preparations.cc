// What programs do to the operands of contractions. Kernels compute these as they read, also in the lanes of
// a tail, where a masked load gives 0. So most of them turn 0 into something else.
#include <absl/strings/substitute.h>
#include <plait/plait.h>

#include "tests/random/operation.h"

namespace plait::fuzz {
namespace {

using absl::Substitute;

// The first element along some axes.
Value corner(Call& call) {
  require(call.rank() > 0 && call.count() > 0);
  Value part{call.tensor(), call.name()};
  for (const int axis : call.random.subset(call.rank()))
    part = {part.tensor.narrow(axis, 0, 1), Substitute("$0.narrow($1, 0, 1)", part.code, axis)};
  return part;
}

Value broadcast(Call& call) {
  const Value part = corner(call);
  return {part.tensor.expand(call.tensor().shape()),
          Substitute("$0.expand($1.shape())", part.code, call.name())};
}

Value scaled(Call& call) {
  const Value part = corner(call);
  return {call.tensor() * (part.tensor + 1), Substitute("$0 * ($1 + 1)", call.name(), part.code)};
}

Value offset(Call& call) {
  const int number = call.numbers.pick({1, 2, 3});
  return {call.tensor() + number, Substitute("$0 + $1", call.name(), number)};
}

// It is infinite only where a load was masked, unless the operand has zeros.
Value inverted(Call& call) { return {6 / call.tensor(), Substitute("6 / $0", call.name())}; }

Value exponential(Call& call) { return {exp(call.tensor()), Substitute("exp($0)", call.name())}; }

Value shifted(Call& call) {
  const int axis = call.any_axis();
  Padding padding(call.rank(), {0, 0});
  const int64_t distance = call.random.pick({1, 3, 18});
  padding[axis].first = distance;
  const int fill = call.random.pick({0, 1});
  return {pad(call.tensor(), padding, fill).narrow(axis, 0, call.tensor().extent(axis)),
          Substitute("pad($0, /* $2 before axis $1 */, $3).narrow($1, 0, $0.extent($1))", call.name(), axis,
                     distance, fill)};
}

Value joined(Call& call) {
  const int axis = call.any_axis();
  const Extent extent = call.tensor().extent(axis), half = extent / 2;
  return {concat({call.tensor().narrow(axis, half, extent - half), call.tensor().narrow(axis, 0, half) + 1},
                 axis),
          Substitute("concat({$0.narrow($1, $2, $3), $0.narrow($1, 0, $2) + 1}, $1)", call.name(), axis,
                     call.size(axis) / 2, call.size(axis) - call.size(axis) / 2)};
}

Value gathered(Call& call) {
  const int axis = call.any_axis();
  require(call.size(axis) > 0);
  const Tensor positions = floor_divide(arange(0, call.tensor().extent(axis), 1, i64, call.device), 2);
  return {take(call.tensor(), positions, axis),
          Substitute("take($0, floor_divide(arange($2), 2), $1)", call.name(), axis, call.size(axis))};
}

Value unpacked(Call& call) {
  return {((call.tensor() >> 1) & 15).astype(f32) - 8,
          Substitute("(($0 >> 1) & 15).astype(f32) - 8", call.name())};
}

Value quantized(Call& call) {
  const int axis = call.any_axis(), bits = call.random.pick({8, 4});
  const int64_t length = call.size(axis), group = length % 32 == 0 ? 32 : length % 4 == 0 ? 4 : 2;
  require(is_float(call.tensor()) && call.tensor().extent(axis).is_number() && length % group == 0);
  const QuantizationOptions options{bits, group, axis};
  const auto [codes, scales] = quantize(call.tensor(), options);
  return {dequantize(codes, scales, options),
          Substitute("dequantize(quantize($0, $1).codes, quantize($0, $1).scales, $1)", call.name(),
                     Substitute("{$0, $1, $2}", bits, group, axis))};
}

}  // namespace

std::span<const Operation> preparations() {
  static const std::vector<Operation> table = {
      {"broadcast a corner", Arity::one, 3, broadcast}, {"scale by a corner", Arity::one, 2, scaled},
      {"add an offset", Arity::one, 3, offset},         {"invert", Arity::one, 2, inverted},
      {"exponentiate", Arity::one, 1, exponential},     {"shift in a fill", Arity::one, 3, shifted},
      {"join two halves", Arity::one, 1, joined},       {"gather slices", Arity::one, 1, gathered},
      {"unpack four bits", Arity::one, 4, unpacked},    {"quantize and dequantize", Arity::one, 3, quantized},
  };
  return table;
}

}  // namespace plait::fuzz
