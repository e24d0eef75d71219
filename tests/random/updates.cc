// `set` and the compound assignments. Their sources are often parts of their own targets.
#include <algorithm>

#include <absl/strings/substitute.h>
#include <plait/plait.h>

#include "ir/literal.h"
#include "tests/random/model.h"
#include "tests/random/operation.h"

namespace plait::fuzz {
namespace {

using absl::Substitute;

// The positions that an index takes from one axis.
struct Range {
  int64_t start = 0;
  int64_t count = 0;
  int64_t step = 1;
  bool is_integer = false;

  int64_t span() const { return (count - 1) * std::abs(step) + 1; }
  int64_t stop(int64_t extent) const { return step > 0 ? start + span() : start - span() - extent; }

  void place(Random& random, int64_t extent) {
    start = random.between(0, extent - span()) + (step > 0 ? 0 : span() - 1);
  }
};
using Region = std::vector<Range>;

Region any_region(Call& call) {
  require(call.rank() > 0 && call.count() > 0);
  Region region;
  for (const int64_t extent : call.shape()) {
    Range& range = region.emplace_back(Range{.count = extent});
    if (call.random.one_in(2)) continue;
    range.is_integer = call.random.one_in(4);
    range.step = range.is_integer ? 1 : call.random.pick({1, 1, 1, 1, 2, 3, -1, -2});
    const int64_t most = (extent - 1) / std::abs(range.step) + 1;
    const int64_t least = call.random.one_in(2) ? std::max<int64_t>(most - 2, 1) : 1;
    range.count = range.is_integer ? 1 : call.numbers.between(least, most);
    range.place(call.numbers, extent);
  }
  return region;
}

// As large as the region. It may lie elsewhere, or run backwards.
Region moved(Call& call, Region region) {
  for (int axis = 0; axis < call.rank(); ++axis) {
    Range& range = region[axis];
    if (call.random.one_in(3)) continue;
    if (call.random.one_in(6)) range.step = -range.step;
    range.place(call.numbers, call.size(axis));
  }
  return region;
}

struct Subscript {
  std::vector<Index> indices;
  std::string code;

  Subscript(const Region& region, const Extents& shape) {
    std::vector<std::string> parts;
    for (size_t axis = 0; axis < region.size(); ++axis) {
      const Range& range = region[axis];
      const int64_t stop = range.stop(shape[axis]);
      indices.push_back(range.is_integer ? Index(range.start) : Index(Slice(range.start, stop, range.step)));
      parts.push_back(range.is_integer ? absl::StrCat(range.start)
                                       : Substitute("Slice($0, $1, $2)", range.start, stop, range.step));
    }
    code = spell(parts);
  }

  Value of(const Value& value) const {
    return {value.tensor[std::span(indices)], Substitute("$0[$1]", value.name, code)};
  }
};

// Turns a position in `from` into the corresponding one in `to`. Returns false if it lies outside.
bool translate(Position& at, const Region& from, const Region& to) {
  for (size_t axis = 0; axis < at.size(); ++axis) {
    const int64_t distance = at[axis] - from[axis].start;
    const int64_t steps = distance / from[axis].step;
    if (distance % from[axis].step != 0 || steps < 0 || steps >= from[axis].count) return false;
    at[axis] = to[axis].start + steps * to[axis].step;
  }
  return true;
}

// The step's code is the rest of a declaration, so it can go on with a second statement.
Value after_set(const Call& call, const Region& region, const Operand& source, const std::string& code) {
  const Subscript subscript(region, call.shape());
  Tensor target = call.tensor();
  target.set(std::span(subscript.indices), source);
  return {target, Substitute("$0; $1.set($2, $3)", call.name(), call.result_name, subscript.code, code)};
}

Value filled_part(Call& call) {
  const Region region = any_region(call);
  const int number = call.numbers.below(2);
  const auto dtype = static_cast<ir::DType>(call.tensor().dtype());
  return with_elements(after_set(call, region, number, absl::StrCat(number)), call, call.shape(),
                       [&](const Position& at) {
                         Position inside = at;
                         return translate(inside, region, region) ? ir::Literal::from_int(number, dtype).bits
                                                                  : model_at(*call.operands[0], at);
                       });
}

// From the last operand, which is the target itself if there is only one.
Value copied_part(Call& call) {
  const Value& other = *call.operands.back();
  require(other.shape() == call.shape());
  const Region region = any_region(call);
  const Region origin = moved(call, region);
  const Value part = Subscript(origin, call.shape()).of(other);
  return with_elements(
      after_set(call, region, part.tensor, part.code), call, call.shape(), [&](const Position& at) {
        Position source = at;
        return translate(source, region, origin) ? model_at(other, source) : model_at(*call.operands[0], at);
      });
}

Value combined_parts(Call& call) {
  const Region region = any_region(call);
  const Value old = Subscript(region, call.shape()).of(*call.operands[0]);
  const Value other = Subscript(moved(call, region), call.shape()).of(*call.operands[0]);
  return after_set(call, region, old.tensor + other.tensor, Substitute("$0 + $1", old.code, other.code));
}

Value after_assignment(Call& call, const Operand& source, const std::string& code) {
  Tensor target = call.tensor();
  const char sign = call.random.pick({'+', '+', '-', '*', '/'});
  sign == '+'   ? target += source
  : sign == '-' ? target -= source
  : sign == '*' ? target *= source
                : target /= source;
  return {target, Substitute("$0; $1 $2= $3", call.name(), call.result_name, sign, code)};
}

Value assigned_number(Call& call) {
  const int64_t number = call.numbers.between(1, 5);
  return after_assignment(call, number, absl::StrCat(number));
}

Value assigned_tensor(Call& call) {
  const Extents other = call.operands[1]->shape();
  require(can_broadcast(call.shape(), other) && broadcast_shapes(call.shape(), other) == Shape(call.shape()));
  return after_assignment(call, call.tensor(1), call.name(1));
}

// Written in place without care, each of these would read elements that it had already changed.
Value rearranged(Call& call) {
  const Tensor& x = call.tensor();
  const int axis = call.any_axis();
  require(call.count() > 0);
  const int64_t position = call.numbers.below(call.size(axis));
  switch (call.random.below(5)) {
    case 0:
      return {x.flip(axis), Substitute("$0.flip($1)", call.name(), axis)};
    case 1:
      return {roll(x, position, axis), Substitute("roll($0, $1, $2)", call.name(), position, axis)};
    case 2:
      return {x.narrow(axis, position, 1), Substitute("$0.narrow($1, $2, 1)", call.name(), axis, position)};
    case 3:
      return {x.max(axis, keepdims), Substitute("$0.max($1, keepdims)", call.name(), axis)};
    default:
      return {x.transpose(0, axis).reshape(x.shape()),
              Substitute("$0.transpose(0, $1).reshape($0.shape())", call.name(), axis)};
  }
}

Value assigned_itself(Call& call) {
  const Value source = rearranged(call);
  return after_assignment(call, source.tensor, source.code);
}

}  // namespace

std::span<const Operation> updates() {
  static const std::vector<Operation> table = {
      {"set to a number", Arity::one, 2, filled_part},
      {"set to another's part", Arity::two_alike, 3, copied_part},
      {"set to its own part", Arity::one, 4, copied_part},
      {"set to a sum of its parts", Arity::one, 3, combined_parts},
      {"assign with a number", Arity::one, 2, assigned_number},
      {"assign with a tensor", Arity::two_broadcast, 3, assigned_tensor},
      {"assign with itself", Arity::one, 4, assigned_itself},
  };
  return table;
}

}  // namespace plait::fuzz
