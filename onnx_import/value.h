// What flows along the edges of an ONNX graph, and how the importer says that it cannot go on.
#pragma once

#include <cstdint>
#include <optional>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include <plait/plait.h>

namespace plait::onnx_import {

// The parts are anything that a stream takes.
template <class... Parts>
std::string text_of(const Parts&... parts) {
  std::ostringstream text;
  (text << ... << parts);
  return std::move(text).str();
}

// The importer adds the node's name to the message, and lists it with the model's other problems.
template <class... Parts>
[[noreturn]] void refuse(const Parts&... parts) {
  throw Error(text_of(parts...));
}

// Integers of 2 or 4 bits have no dtype. Each is held in an i8 or a u8.
struct ElementType {
  DType dtype = f32;
  int narrow_bits = 0;
};

// A tensor, a sequence of tensors, or neither, which is an input that was left out or an empty optional.
struct Value {
  Value() = default;
  Value(Tensor given, int bits = 0) : tensor(std::move(given)), narrow_bits(bits) {}
  static Value of_sequence(Tensors items) {
    Value value;
    value.sequence = std::move(items);
    return value;
  }

  bool is_present() const { return tensor.defined() || sequence.has_value(); }
  ElementType type() const { return {tensor.dtype(), narrow_bits}; }

  Tensor tensor;
  int narrow_bits = 0;
  std::optional<Tensors> sequence;
  // The only element of a constant, which an operator may then compile in.
  std::optional<double> number;
};
using Values = std::vector<Value>;

inline Tensors tensors_in(const Values& values) {
  Tensors tensors;
  for (const Value& value : values) {
    if (!value.tensor.defined())
      refuse("only tensors can pass through it, unless constants decide its course");
    tensors.push_back(value.tensor);
  }
  return tensors;
}

}  // namespace plait::onnx_import
