// Views, pads and joins, each with its eager model.
#include <algorithm>
#include <array>

#include <absl/strings/substitute.h>
#include <plait/plait.h>

#include "frontend/extents.h"
#include "ir/literal.h"
#include "tests/random/model.h"
#include "tests/random/operation.h"

namespace plait::fuzz {
namespace {

using absl::Substitute;

int64_t wrap(int64_t position, int64_t extent) { return (position % extent + extent) % extent; }

// Deals the count's prime factors out among the axes.
Extents any_shape_of(Random& random, int64_t count) {
  Extents shape(random.between(count == 1 ? 0 : 1, 4), 1);
  if (count == 0) shape[random.below(std::ssize(shape))] = 0;
  for (int64_t factor = 2; count > 1; ++factor) {
    for (; count % factor == 0; count /= factor) shape[random.below(std::ssize(shape))] *= factor;
  }
  return shape;
}

Value in_row_major_order(Value value, const Call& call, const Extents& shape) {
  return with_moves(std::move(value), call, shape,
                    [&](Position& at) { at = unflatten(flatten(at, shape), call.shape()); });
}

Value reshaped(Call& call) {
  const Extents shape = any_shape_of(call.random, call.count());
  return in_row_major_order(
      {call.tensor().reshape(shape), Substitute("$0.reshape($1)", call.name(), spell(shape))}, call, shape);
}

Value merged(Call& call) {
  Extents shape = call.shape();
  const int axis = call.any_axis();
  require(axis > 0);
  shape[axis - 1] *= shape[axis];
  shape.erase(shape.begin() + axis);
  return in_row_major_order(
      {call.tensor().flatten(axis - 1, axis), Substitute("$0.flatten($1, $2)", call.name(), axis - 1, axis)},
      call, shape);
}

Value permuted(Call& call) {
  require(call.rank() > 1);
  const std::vector<int> order = call.random.permutation(call.rank());
  Extents shape;
  for (const int axis : order) shape.push_back(call.shape()[axis]);
  return with_moves({call.tensor().permute(order), Substitute("$0.permute($1)", call.name(), spell(order))},
                    call, shape, [&](Position& at) {
                      const Position result = at;
                      for (size_t axis = 0; axis < order.size(); ++axis) at[order[axis]] = result[axis];
                    });
}

Value sliced(Call& call) {
  Extents shape = call.shape();
  const int axis = call.any_axis();
  const int64_t extent = shape[axis];
  require(extent > 0);
  const int64_t step = call.random.pick({1, 1, 1, 2, 2, 3, 7, -1, -2, -3});
  const int64_t low = call.numbers.between(0, extent / 3);
  const int64_t high = extent - 1 - call.numbers.between(0, extent / 3);
  const int64_t start = step > 0 ? low : high;
  const int64_t stop = step > 0 ? high + 1 : low - 1 - extent;
  shape[axis] = (high - low) / std::abs(step) + 1;
  return with_moves({call.tensor().slice(axis, start, stop, step),
                     Substitute("$0.slice($1, $2, $3, $4)", call.name(), axis, start, stop, step)},
                    call, shape, [&](Position& at) { at[axis] = start + step * at[axis]; });
}

Value indexed(Call& call) {
  Extents shape = call.shape();
  const int axis = call.any_axis();
  const int64_t extent = shape[axis];
  require(extent > 0);
  const int64_t position = call.numbers.between(-extent, extent - 1);
  std::vector<Index> indices(axis, Slice());
  indices.emplace_back(position);
  std::string slices;
  for (int i = 0; i < axis; ++i) slices += "Slice(), ";
  shape.erase(shape.begin() + axis);
  return with_moves({call.tensor()[std::span<const Index>(indices)],
                     Substitute("$0[{$1$2}]", call.name(), slices, position)},
                    call, shape, [&](Position& at) { at.insert(at.begin() + axis, wrap(position, extent)); });
}

Value one_element(Call& call) {
  require(call.rank() > 0 && call.count() > 0);
  const Position position = unflatten(call.numbers.below(call.count()), call.shape());
  const std::vector<Index> indices(position.begin(), position.end());
  return with_moves({call.tensor()[std::span(indices)], Substitute("$0[$1]", call.name(), spell(position))},
                    call, {}, [&](Position& at) { at = position; });
}

Value flipped(Call& call) {
  require(call.rank() > 0);
  const Extents shape = call.shape();
  const std::vector<int> axes = call.random.subset(call.rank());
  return with_moves({call.tensor().flip(axes), Substitute("$0.flip($1)", call.name(), spell(axes))}, call,
                    shape, [&](Position& at) {
                      for (const int axis : axes) at[axis] = shape[axis] - 1 - at[axis];
                    });
}

Value expanded(Call& call) {
  Extents shape = call.shape();
  const int axis = call.random.below(call.rank() + 1);
  shape.insert(shape.begin() + axis, call.random.pick({1, 2, 3, 5, 17}) + call.nudge());
  detail::ExtentList extents = detail::extents_of(call.tensor().shape());
  extents.insert(extents.begin() + axis, shape[axis]);
  return with_moves({call.tensor().unsqueeze(axis).expand(Shape(extents)),
                     Substitute("$0.unsqueeze($1).expand($2)", call.name(), axis, spell(shape))},
                    call, shape, [&](Position& at) { at.erase(at.begin() + axis); });
}

Value unfolded(Call& call) {
  Extents shape = call.shape();
  const int axis = call.any_axis();
  require(shape[axis] > 0);
  const int64_t size = call.random.between(1, std::min<int64_t>(shape[axis], 5));
  const int64_t step = call.random.between(1, 4);
  shape[axis] = (shape[axis] - size) / step + 1;
  shape.push_back(size);
  return with_moves({call.tensor().unfold(axis, size, step),
                     Substitute("$0.unfold($1, $2, $3)", call.name(), axis, size, step)},
                    call, shape, [&](Position& at) {
                      at[axis] = at[axis] * step + at.back();
                      at.pop_back();
                    });
}

Value along_diagonal(Call& call) {
  require(call.rank() > 1);
  const Extents source = call.shape();
  const std::vector<int> order = call.random.permutation(call.rank());
  const int row = order[0];
  const int column = order[1];
  const int64_t offset = call.random.pick({0, 0, 0, 1, -1, 2});
  const int64_t first_row = std::max<int64_t>(-offset, 0);
  const int64_t first_column = std::max<int64_t>(offset, 0);
  Extents shape;
  for (int axis = 0; axis < call.rank(); ++axis) {
    if (axis != row && axis != column) shape.push_back(source[axis]);
  }
  shape.push_back(std::max<int64_t>(std::min(source[row] - first_row, source[column] - first_column), 0));
  return with_moves({diagonal(call.tensor(), offset, row, column),
                     Substitute("diagonal($0, $1, $2, $3)", call.name(), offset, row, column)},
                    call, shape, [&](Position& at) {
                      const int64_t along = at.back();
                      at.pop_back();
                      at.insert(at.begin() + std::min(row, column), 0);
                      at.insert(at.begin() + std::max(row, column), 0);
                      at[row] = first_row + along;
                      at[column] = first_column + along;
                    });
}

struct Margins {
  Padding padding;
  std::string code;
  Extents before;
  Extents shape;
};

Margins any_margins(Call& call) {
  require(call.rank() > 0);
  Margins margins{.shape = call.shape()};
  for (int64_t& extent : margins.shape) {
    int64_t before = call.random.pick({0, 0, 0, 1, 1, 2, 9});
    int64_t after = call.random.pick({0, 0, 0, 1, 1, 3, 18});
    if (before + after > 1) (call.random.one_in(2) ? before : after) += call.nudge();
    margins.padding.emplace_back(before, after);
    absl::SubstituteAndAppend(&margins.code, "$0{$1, $2}", margins.code.empty() ? "" : ", ", before, after);
    margins.before.push_back(before);
    extent += before + after;
  }
  return margins;
}

Value padded(Call& call) {
  const Margins margins = any_margins(call);
  const int fill = call.numbers.pick({0, 0, 1, 7});
  const Extents source = call.shape();
  return with_elements(
      {pad(call.tensor(), margins.padding, fill),
       Substitute("pad($0, {$1}, $2)", call.name(), margins.code, fill)},
      call, margins.shape, [&](Position at) {
        for (size_t axis = 0; axis < at.size(); ++axis) {
          at[axis] -= margins.before[axis];
          if (at[axis] >= 0 && at[axis] < source[axis]) continue;
          return ir::Literal::from_int(fill, static_cast<ir::DType>(call.tensor().dtype())).bits;
        }
        return model_at(*call.operands[0], at);
      });
}

int64_t fold_inside(PadMode mode, int64_t position, int64_t extent) {
  if (mode == PadMode::wrap) return wrap(position, extent);
  if (mode == PadMode::edge || extent == 1) return std::clamp<int64_t>(position, 0, extent - 1);
  const int64_t repeated = mode == PadMode::symmetric ? 1 : 0;
  while (position < 0 || position >= extent)
    position = position < 0 ? -position - repeated : 2 * (extent - 1) - position + repeated;
  return position;
}

Value bordered(Call& call) {
  constexpr std::array kModeNames = {"edge", "reflect", "wrap", "symmetric"};
  require(call.count() > 0);
  const Margins margins = any_margins(call);
  const int choice = call.random.below(kModeNames.size());
  const auto mode = static_cast<PadMode>(choice);
  const Extents source = call.shape();
  return with_moves({pad(call.tensor(), margins.padding, mode),
                     Substitute("pad($0, {$1}, PadMode::$2)", call.name(), margins.code, kModeNames[choice])},
                    call, margins.shape, [&](Position& at) {
                      for (size_t axis = 0; axis < at.size(); ++axis) {
                        at[axis] = fold_inside(mode, at[axis] - margins.before[axis], source[axis]);
                      }
                    });
}

Value rolled(Call& call) {
  const Extents shape = call.shape();
  const int axis = call.any_axis();
  const int64_t shift = call.numbers.between(-20, 20);
  return with_moves(
      {roll(call.tensor(), shift, axis), Substitute("roll($0, $1, $2)", call.name(), shift, axis)}, call,
      shape, [&](Position& at) { at[axis] = wrap(at[axis] - shift, shape[axis]); });
}

Value repeated(Call& call) {
  Extents shape = call.shape();
  const int axis = call.any_axis();
  const int64_t count = call.random.between(1, 4) + call.nudge();
  shape[axis] *= count;
  return with_moves(
      {repeat(call.tensor(), count, axis), Substitute("repeat($0, $1, $2)", call.name(), count, axis)}, call,
      shape, [&](Position& at) { at[axis] /= count; });
}

Value tiled(Call& call) {
  const Extents source = call.shape();
  Extents shape = source;
  Extents counts;
  for (int64_t& extent : shape) extent *= counts.emplace_back(call.random.pick({1, 1, 2, 3}));
  return with_moves({tile(call.tensor(), counts), Substitute("tile($0, $1)", call.name(), spell(counts))},
                    call, shape, [&](Position& at) {
                      for (size_t axis = 0; axis < at.size(); ++axis) at[axis] %= source[axis];
                    });
}

Value triangle(Call& call) {
  require(call.rank() > 1);
  const bool lower = call.random.one_in(2);
  const int64_t offset = call.numbers.between(-2, 2);
  return with_elements({lower ? tril(call.tensor(), offset) : triu(call.tensor(), offset),
                        Substitute("$0($1, $2)", lower ? "tril" : "triu", call.name(), offset)},
                       call, call.shape(), [&](const Position& at) {
                         const int64_t above = at.back() - at[at.size() - 2] - offset;
                         return (lower ? above <= 0 : above >= 0) ? model_at(*call.operands[0], at) : 0;
                       });
}

Value made_contiguous(Call& call) {
  return {call.tensor().contiguous(), call.name() + ".contiguous()", call.operands[0]->model};
}

void require_alike(const Call& call) {
  for (const Value* operand : call.operands) require(operand->shape() == call.shape());
}

// Some parts are cut short, so that their lengths differ.
Value concatenated(Call& call) {
  require_alike(call);
  const int axis = call.any_axis();
  Extents shape = call.shape();
  const int64_t whole = std::exchange(shape[axis], 0);
  Tensors parts;
  std::vector<std::string> names;
  for (const Value* operand : call.operands) {
    const int64_t length = call.random.one_in(2) ? whole : call.numbers.between(0, whole);
    parts.push_back(length == whole ? operand->tensor : operand->tensor.narrow(axis, 0, length));
    names.push_back(length == whole ? operand->name
                                    : Substitute("$0.narrow($1, 0, $2)", operand->name, axis, length));
    shape[axis] += length;
  }
  return with_elements({concat(parts, axis), Substitute("concat($0, $1)", spell(names), axis)}, call, shape,
                       [&](Position at) {
                         size_t part = 0;
                         while (at[axis] >= parts[part].size(axis)) at[axis] -= parts[part++].size(axis);
                         return model_at(*call.operands[part], at);
                       });
}

Value stacked(Call& call) {
  require_alike(call);
  const int axis = call.random.below(call.rank() + 1);
  Tensors parts;
  std::vector<std::string> names;
  for (const Value* operand : call.operands) {
    parts.push_back(operand->tensor);
    names.push_back(operand->name);
  }
  Extents shape = call.shape();
  shape.insert(shape.begin() + axis, std::ssize(parts));
  return with_elements({stack(parts, axis), Substitute("stack($0, $1)", spell(names), axis)}, call, shape,
                       [&](Position at) {
                         const Value& part = *call.operands[at[axis]];
                         at.erase(at.begin() + axis);
                         return model_at(part, at);
                       });
}

}  // namespace

std::span<const Operation> movements() {
  static const std::vector<Operation> table = {
      {"reshape", Arity::one, 5, reshaped},
      {"flatten", Arity::one, 3, merged},
      {"permute", Arity::one, 8, permuted},
      {"slice", Arity::one, 6, sliced},
      {"index", Arity::one, 1, indexed},
      {"flip", Arity::one, 3, flipped},
      {"expand", Arity::one, 2, expanded},
      {"unfold", Arity::one, 2, unfolded},
      {"diagonal", Arity::one, 1, along_diagonal},
      {"pad with a value", Arity::one, 4, padded},
      {"pad with a mode", Arity::one, 3, bordered},
      {"roll", Arity::one, 2, rolled},
      {"repeat", Arity::one, 1, repeated},
      {"tile", Arity::one, 1, tiled},
      {"tril or triu", Arity::one, 2, triangle},
      {"contiguous", Arity::one, 1, made_contiguous},
      {"concat", Arity::many_alike, 4, concatenated},
      {"stack", Arity::many_alike, 2, stacked},
  };
  return table;
}

const Operation& element() {
  static const Operation operation = {"element", Arity::one, 1, one_element};
  return operation;
}

}  // namespace plait::fuzz
