#include "tests/random/model.h"

#include <algorithm>

#include "ir/check.h"

namespace plait::fuzz {

int64_t flatten(const Position& position, std::span<const int64_t> shape) {
  int64_t element = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) element = element * shape[axis] + position.at(axis);
  return element;
}

Position unflatten(int64_t element, const Extents& shape) {
  Position position(shape.size());
  for (size_t axis = shape.size(); axis-- > 0; element /= shape[axis]) position[axis] = element % shape[axis];
  return position;
}

uint64_t model_at(const Value& value, const Position& position) {
  return value.model.value().at(flatten(position, value.tensor.shape()));
}

Value with_elements(Value value, const Call& call, const Extents& shape,
                    absl::FunctionRef<uint64_t(Position)> element) {
  if (value.shape() != shape) {
    ir::fail(absl::StrCat(value.code, " has the shape ", spell(value.shape()), ", not ", spell(shape)));
  }
  const auto has_model = [&](const Value* operand) {
    return operand->model && operand->tensor.dtype() == value.tensor.dtype();
  };
  if (count_of(shape) > kMaxModelElements || !std::ranges::all_of(call.operands, has_model)) return value;
  Bits& bits = value.model.emplace(count_of(shape));
  for (int64_t i = 0; i < std::ssize(bits); ++i) bits[i] = element(unflatten(i, shape));
  return value;
}

Value with_moves(Value value, const Call& call, const Extents& shape,
                 absl::FunctionRef<void(Position&)> move) {
  return with_elements(std::move(value), call, shape, [&](Position position) {
    move(position);
    return model_at(*call.operands[0], position);
  });
}

}  // namespace plait::fuzz
