// The stages of image pipelines and of solvers on grids. Each reads its operand at several neighbouring
// positions, so a chain of them runs tile by tile. The channels of an image may be its last axis.
#include <array>

#include <absl/strings/substitute.h>
#include <plait/plait.h>

#include "tests/random/operation.h"

namespace plait::fuzz {
namespace {

using absl::Substitute;

constexpr int64_t kMinSide = 8;

int any_long_axis(Call& call) {
  const int axis = call.any_axis();
  require(call.size(axis) >= kMinSide);
  return axis;
}

// Three taps along one axis, with any kind of border. The square root makes it too costly to repeat.
Value filtered(Call& call) {
  constexpr std::array kModeNames = {"edge", "reflect", "wrap", "symmetric"};
  const int axis = any_long_axis(call);
  const int64_t radius = call.random.pick({1, 1, 2, 3});
  Padding padding(call.rank(), {0, 0});
  padding[axis] = {radius, radius};
  const std::string amounts = Substitute("/* $0 on both sides of axis $1 */", radius, axis);
  Value source{call.tensor(), call.name()};
  if (const int border = call.random.pick({0, 0, 1, 2, 2, 3, 4, 5}); border < std::ssize(kModeNames)) {
    source = {pad(source.tensor, padding, static_cast<PadMode>(border)),
              Substitute("pad($0, $1, PadMode::$2)", source.code, amounts, kModeNames[border])};
  } else if (border == std::ssize(kModeNames)) {
    source = {pad(source.tensor, padding, 1), Substitute("pad($0, $1, 1)", source.code, amounts)};
  }
  const Extent length = source.tensor.extent(axis) - 2 * radius;
  const auto tap = [&](int number) -> Value {
    return {source.tensor.narrow(axis, number * radius, length),
            Substitute("$0.narrow($1, $2, $3)", source.code, axis, number * radius, number_behind(length))};
  };
  const Value left = tap(0), middle = tap(1), right = tap(2);
  return {sqrt(abs(left.tensor + 3 * middle.tensor - right.tensor)),
          Substitute("sqrt(abs($0 + 3 * $1 - $2))", left.code, middle.code, right.code)};
}

Value periodic(Call& call) {
  const int first = any_long_axis(call), second = any_long_axis(call);
  const Tensor& x = call.tensor();
  return {sqrt(abs(roll(x, 1, first) + roll(x, -1, first) - roll(x, 2, second) * 3 + x)),
          Substitute("sqrt(abs(roll($0, 1, $1) + roll($0, -1, $1) - roll($0, 2, $2) * 3 + $0))", call.name(),
                     first, second)};
}

// Takes `slice` along the axis, and all of the others.
std::vector<Index> along(int axis, const Slice& slice) {
  std::vector<Index> indices(axis, Slice());
  indices.emplace_back(slice);
  return indices;
}

Value halved(Call& call) {
  const int axis = any_long_axis(call);
  const Extent pairs = call.tensor().extent(axis) / 2;
  const auto every_other = [&](int first) {
    const std::vector<Index> indices = along(axis, Slice(first, 2 * pairs, 2));
    return call.tensor()[std::span(indices)];
  };
  return {every_other(0) - every_other(1),
          Substitute("/* the even less the odd positions of $0 along axis $1 */", call.name(), axis)};
}

Value window_sums(Call& call) {
  const int axis = any_long_axis(call);
  // A short window is unrolled, and a long one is a loop.
  const int64_t size = call.size(axis) > 200 ? 20 : 3, step = size / call.random.pick({2, 3});
  return {.tensor = unfold(call.tensor(), axis, size, step).sum(-1),
          .code = Substitute("unfold($0, $1, $2, $3).sum(-1)", call.name(), axis, size, step),
          .depends_on_order = true};
}

// Such windows share runs of elements.
Value long_windows(Call& call) {
  const int axis = any_long_axis(call);
  const int64_t size = call.random.between(30, 70), step = call.random.pick({1, 1, 2});
  require(call.size(axis) > 2 * size && call.count() < 12'000);
  const Tensor windows = unfold(call.tensor(), axis, size, step);
  const bool sums = call.random.one_in(2);
  return {.tensor = sums ? windows.sum(-1) : windows.max(-1),
          .code = Substitute("unfold($0, $1, $2, $3).$4(-1)", call.name(), axis, size, step,
                             sums ? "sum" : "max"),
          .depends_on_order = sums};
}

// As between the two products of attention.
Value weighted_rows(Call& call) {
  require(call.rank() > 0 && call.count() > 0);
  return {exp(call.tensor() - call.tensor().max(-1, keepdims)),
          Substitute("exp($0 - $0.max(-1, keepdims))", call.name())};
}

Value doubled(Call& call) {
  const int axis = any_long_axis(call);
  require(call.count() < 10'000);
  return {repeat(call.tensor(), 2, axis), Substitute("repeat($0, 2, $1)", call.name(), axis)};
}

Value mixed_channels(Call& call) {
  require(call.rank() == 3 && call.size(2) > 1 && call.size(2) < kMinSide);
  const Tensor first = call.tensor().narrow(2, 0, 1), second = call.tensor().narrow(2, 1, 1);
  return {concat({first + second, first * second, second}, 2),
          Substitute("concat({$0 + $1, $0 * $1, $1}, 2)", call.name() + ".narrow(2, 0, 1)",
                     call.name() + ".narrow(2, 1, 1)")};
}

// Nine taps of an image that wraps around or not, with another weight for each channel.
Value filtered_channels(Call& call, bool wraps) {
  require(call.rank() >= 2 && call.size(0) >= kMinSide && call.size(1) >= kMinSide);
  Padding padding(call.rank(), {0, 0});
  padding[0] = padding[1] = {1, 1};
  const Tensor& x = call.tensor();
  const Tensor padded = wraps ? pad(x, padding, PadMode::wrap) : pad(x, padding);
  const Tensor weights = x.narrow(0, 0, 1).narrow(1, 0, 1);
  Tensor sum = x;
  for (int tap = 0; tap < 9; ++tap)
    sum = sum + padded.narrow(0, tap / 3, x.extent(0)).narrow(1, tap % 3, x.extent(1)) *
                    (wraps ? Operand(tap) : Operand(weights + tap));
  return {sqrt(abs(sum)), Substitute("/* filtered_channels of $0, with wraps = $1 */", call.name(), wraps)};
}

Value relaxed_interior(Call& call) {
  const int axis = any_long_axis(call);
  Tensor x = call.tensor();
  const Extent length = x.extent(axis) - 2;
  const std::vector<Index> interior = along(axis, Slice(1, -1));
  x.set(std::span(interior), x.narrow(axis, 0, length) + x.narrow(axis, 2, length));
  return {x, Substitute("$0; /* sets the interior along axis $1 to the sums of its neighbours */",
                        call.name(), axis)};
}

// Each side gets a number, or its inner neighbour.
Value with_sides(Call& call) {
  const bool copies = call.random.one_in(2);
  Tensor x = call.tensor();
  for (int left = call.random.pick({1, 2}); left > 0; --left) {
    const int axis = any_long_axis(call);
    const std::vector<Index> first = along(axis, Slice(0, 1)), last = along(axis, Slice(-1));
    x.set(std::span(first), copies ? Operand(x.narrow(axis, 1, 1)) : Operand(0));
    x.set(std::span(last), copies ? Operand(x.narrow(axis, x.extent(axis) - 2, 1)) : Operand(1));
  }
  return {x,
          Substitute("$0; /* sets its sides to $1 */", call.name(), copies ? "their neighbours" : "0 and 1")};
}

// Two bands that are large enough to be shared among tasks.
Value with_bands(Call& call) {
  const int axis = any_long_axis(call);
  const int64_t third = call.size(axis) / 3;
  Tensor x = call.tensor();
  const std::vector<Index> first = along(axis, Slice(0, third)),
                           second = along(axis, Slice(third, 2 * third));
  x.set(std::span(first), 0);
  x.set(std::span(second), 1);
  return {x, Substitute("$0; /* sets two bands of $1 along axis $2 to 0 and 1 */", call.name(), third, axis)};
}

}  // namespace

std::span<const Operation> stencils() {
  static const std::vector<Operation> table = {
      {"filter an axis", Arity::one, 12, filtered},
      {"filter periodically", Arity::one, 3, periodic},
      {"halve an axis", Arity::one, 2, halved},
      {"double an axis", Arity::one, 2, doubled},
      {"mix channels", Arity::one, 3, mixed_channels},
      {"relax the interior", Arity::one, 1, relaxed_interior},
      {"sum windows", Arity::one, 1, window_sums},
      {"reduce long windows", Arity::one, 1, long_windows},
      {"weight each row", Arity::one, 1, weighted_rows},
      {"filter a torus", Arity::one, 2, [](Call& call) { return filtered_channels(call, true); }},
      {"filter each channel", Arity::one, 2, [](Call& call) { return filtered_channels(call, false); }},
      {"set the sides", Arity::one, 1, with_sides},
      {"set two bands", Arity::one, 1, with_bands},
  };
  return table;
}

}  // namespace plait::fuzz
