// Steps with no operands: stored inputs in any layout, and formulas.
#include <array>

#include <absl/strings/substitute.h>
#include <plait/plait.h>

#include "tests/random/bits.h"
#include "tests/random/model.h"
#include "tests/random/operation.h"
#include "tests/support/gpu.h"
#include "tests/support/random_tensor.h"

namespace plait::fuzz {
namespace {

// Axes in any order, some reversed, with gaps between elements or between rows.
Extents any_strides(Random& random, const Extents& shape) {
  Extents strides(shape.size());
  int64_t stride = random.pick({1, 1, 1, 2, 3});
  for (const int axis : random.permutation(static_cast<int>(shape.size()))) {
    strides[axis] = random.one_in(5) ? -stride : stride;
    stride = stride * std::max<int64_t>(shape[axis], 1) + random.pick({0, 0, 1, 5});
  }
  return strides;
}

Elements any_elements(Call& call) {
  using enum Elements;
  return call.step.elements.value_or(
      call.random.pick({ordinary, ordinary, ordinary, positive, positive, few, extreme, infinite}));
}

std::string spell_arguments(const Call& call, Elements elements) {
  constexpr std::array kNames = {"ordinary", "positive", "few", "extreme", "infinite"};
  return absl::Substitute("$0, $1, $2, Elements::$3", spell(call.source_shape), spell(call.step.dtype),
                          call.step.seed, kNames[static_cast<int>(elements)]);
}

Value input(Call& call) {
  const Step& step = call.step;
  const Elements elements = any_elements(call);
  MemoryLayout layout{.ends_at_a_page = call.random.one_in(2)};
  if (call.random.one_in(4)) layout.misalignment = call.random.pick({1, 2, 4, 8, 8, 16, 40});
  std::string strides_code = "none";
  if (call.random.one_in(4)) {
    const Extents strides = any_strides(call.random, call.source_shape);
    layout.strides = strides;
    strides_code = "Strides" + spell(strides);
  }
  const bool is_plain = !layout.strides && layout.misalignment == 0 && !layout.ends_at_a_page;
  Value value{
      with_layout_on(call.device, random_tensor(call.source_shape, step.dtype, step.seed, elements, layout)),
      absl::Substitute("random_tensor($0$1)", spell_arguments(call, elements),
                       is_plain ? ""
                                : absl::Substitute(", {$0, $1, $2}", strides_code, layout.misalignment,
                                                   layout.ends_at_a_page))};
  if (count_of(call.source_shape) <= kMaxModelElements) {
    value.model = random_bits(count_of(call.source_shape), step.dtype, step.seed, elements);
  }
  return value;
}

// Unlike borrowed memory, this may be overwritten.
Value owned_input(Call& call) {
  const Step& step = call.step;
  const Elements elements = any_elements(call);
  Bits bits = random_bits(count_of(call.source_shape), step.dtype, step.seed, elements);
  Value value{from_bits(bits, call.source_shape, step.dtype, call.device),
              absl::Substitute("copy(random_tensor($0))", spell_arguments(call, elements))};
  if (std::ssize(bits) <= kMaxModelElements) value.model = std::move(bits);
  return value;
}

Value filled(Call& call) {
  const Step& step = call.step;
  const int number = call.numbers.below(4);
  return {full(call.source_shape, number, step.dtype, call.device),
          absl::Substitute("full($0, $1, $2)", spell(call.source_shape), number, spell(step.dtype))};
}

Value counting(Call& call) {
  const Step& step = call.step;
  const int64_t count = count_of(call.source_shape);
  return {arange(count, i64, call.device).reshape(call.source_shape).astype(step.dtype),
          absl::Substitute("arange($0).reshape($1).astype($2)", count, spell(call.source_shape),
                           spell(step.dtype))};
}

Value spaced(Call& call) {
  const Step& step = call.step;
  const int64_t count = count_of(call.source_shape);
  return {linspace(-1, 2, count, f32, call.device).reshape(call.source_shape).astype(step.dtype),
          absl::Substitute("linspace(-1, 2, $0).reshape($1).astype($2)", count, spell(call.source_shape),
                           spell(step.dtype))};
}

}  // namespace

std::span<const Operation> sources() {
  static const std::vector<Operation> table = {
      {"random_tensor", Arity::none, 12, input}, {"copy", Arity::none, 10, owned_input},
      {"full", Arity::none, 1, filled},          {"arange", Arity::none, 2, counting},
      {"linspace", Arity::none, 1, spaced},
  };
  return table;
}

}  // namespace plait::fuzz
