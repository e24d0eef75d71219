// The table of operators. Each file of operators/ has the rows of one family.
#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "onnx_import/element_types.h"
#include "onnx_import/node.h"

namespace plait::onnx_import {

// The newest opset that the table has been checked against. A later one may give an operator another meaning.
inline constexpr int64_t kNewestOpset = 29;

// A node's outputs, in order. Those that it does not ask for may be empty or left off.
struct Outputs : Values {
  Outputs(Tensor only) : Values{std::move(only)} {}
  Outputs(Value only) : Values{std::move(only)} {}
  Outputs(const Tensors& all) : Values(all.begin(), all.end()) {}
  Outputs(Values all) : Values(std::move(all)) {}
  Outputs(std::initializer_list<Value> all) : Values(all) {}
};

struct Operator {
  std::string_view name;        // with its domain and a dot in front, unless that is ONNX's own
  std::string_view attributes;  // all that it takes, with spaces between
  std::function<Outputs(Node&)> record;
  int64_t since = 1;  // the first opset whose definition it follows
};
using Operators = std::vector<Operator>;

const std::map<std::string_view, Operator>& operator_table();

Operators activation_operators();
Operators attention_operators();
Operators constant_operators();
Operators control_operators();
Operators convolution_operators();
Operators detection_operators();
Operators elementwise_operators();
Operators indexing_operators();
Operators loss_operators();
Operators microsoft_attention_operators();
Operators microsoft_quantized_operators();
Operators movement_operators();
Operators normalization_operators();
Operators pooling_operators();
Operators product_operators();
Operators quantized_operators();
Operators recurrent_operators();
Operators reduction_operators();
Operators resampling_operators();
Operators sequence_operators();
Operators signal_operators();

}  // namespace plait::onnx_import
