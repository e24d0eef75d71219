// Sequences and optionals. They exist only while the model is recorded, so their lengths must be constants.
#include "onnx_import/operators.h"
#include "onnx_import/operators/movement.h"

namespace plait::onnx_import {
namespace {

constexpr int64_t kLongestSequence = 1 << 14;

// `spare` is 1 if the position may be just past the end.
int64_t position_in(Node& n, size_t input, const Tensors& items, int spare = 0) {
  const int64_t count = std::ssize(items);
  const int64_t given =
      n.has(input) ? constant_ints(scalar(n[input]), "the position").front() : count - 1 + spare;
  if (given < -count || given >= count + spare)
    refuse("the position ", given, " is outside a sequence of ", count);
  return given < 0 ? given + count : given;
}

Value inserted(Node& n) {
  Tensors items = n.sequence(0);
  items.insert(items.begin() + position_in(n, 2, items, 1), n[1]);
  return Value::of_sequence(items);
}

Value erased(Node& n) {
  Tensors items = n.sequence(0);
  items.erase(items.begin() + position_in(n, 1, items));
  return Value::of_sequence(items);
}

Value split_into_sequence(Node& n) {
  const int axis = axis_of(n[0], n.integer("axis", 0));
  const bool keeps_axis = n.flag("keepdims", true) || n.has(1);
  if (n.has(1) && n[1].ndim() == 1) return Value::of_sequence(split_by_lengths(n[0], axis, as_extents(n[1])));
  const int64_t length = n.has(1) ? constant_ints(scalar(n[1]), "split").front() : 1;
  const int64_t whole = n[0].size(axis);
  if (length < 1 || whole / length > kLongestSequence)
    refuse("it cannot split ", whole, " into parts of ", length);
  Tensors items;
  for (int64_t start = 0; start < whole; start += std::min(length, whole)) {
    const Tensor part = n[0].narrow(axis, start, std::min(length, whole - start));
    items.push_back(keeps_axis ? part : part.squeeze(axis));
  }
  return Value::of_sequence(items);
}

Tensor sequence_joined(Node& n) {
  Tensors items = n.sequence(0);
  if (items.empty()) refuse("the sequence is empty");
  const bool is_new = n.flag("new_axis");
  const int axis = axis_of(items[0], n.integer("axis"), is_new ? 1 : 0);
  for (Tensor& item : items) item = is_new ? item.unsqueeze(axis) : item;
  return joined(items, axis);
}

Outputs mapped(Node& n) {
  n.disregard("body");  // if the sequence is empty
  Values results(n.output_count(), Value::of_sequence({}));
  for (size_t index = 0; index < n.sequence(0).size(); ++index) {
    Values arguments;
    for (size_t input = 0; input < n.input_count(); ++input)
      arguments.push_back(n.value(input).sequence ? n.sequence(input).at(index) : n[input]);
    const Tensors items = tensors_in(n.run("body", arguments));
    for (size_t output = 0; output < results.size(); ++output)
      results[output].sequence->push_back(items.at(output));
  }
  return results;
}

Value empty_sequence(Node& n) {
  n.disregard("dtype");  // It has no items to have it.
  return Value::of_sequence({});
}

Value as_optional(Node& n) {
  n.disregard("type");
  return n.value(0);
}

Value element_of(Node& n) {
  if (!n.has(0)) refuse("the optional is empty");
  return n.value(0);
}

}  // namespace

Operators sequence_operators() {
  return {
      {"ConcatFromSequence", "axis new_axis", sequence_joined},
      {"Optional", "type", as_optional},
      {"OptionalGetElement", "", element_of},
      {"OptionalHasElement", "",
       [](Node& n) { return full({}, n.value(0).is_present(), boolean, n.device()); }},
      {"SequenceAt", "", [](Node& n) { return n.sequence(0)[position_in(n, 1, n.sequence(0))]; }},
      {"SequenceConstruct", "", [](Node& n) { return Value::of_sequence(n.tensors()); }},
      {"SequenceEmpty", "dtype", empty_sequence},
      {"SequenceErase", "", erased},
      {"SequenceInsert", "", inserted},
      {"SequenceLength", "", [](Node& n) { return full({}, n.sequence(0).size(), i64, n.device()); }},
      {"SequenceMap", "body", mapped},
      {"SplitToSequence", "axis keepdims", split_into_sequence},
  };
}

}  // namespace plait::onnx_import
