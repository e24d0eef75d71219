#include "onnx_import/operators.h"

#include <plait/onnx.h>

namespace plait {

const std::map<std::string_view, onnx_import::Operator>& onnx_import::operator_table() {
  static const auto table = [] {
    std::map<std::string_view, Operator> rows;
    for (const auto family : {activation_operators,
                              attention_operators,
                              constant_operators,
                              control_operators,
                              convolution_operators,
                              detection_operators,
                              elementwise_operators,
                              indexing_operators,
                              loss_operators,
                              microsoft_attention_operators,
                              microsoft_quantized_operators,
                              movement_operators,
                              normalization_operators,
                              pooling_operators,
                              product_operators,
                              quantized_operators,
                              recurrent_operators,
                              reduction_operators,
                              resampling_operators,
                              sequence_operators,
                              signal_operators}) {
      for (const Operator& row : family()) rows.emplace(row.name, row);
    }
    return rows;
  }();
  return table;
}

std::vector<std::string> onnx_operators() {
  std::vector<std::string> names;
  for (const auto& [name, row] : onnx_import::operator_table()) names.emplace_back(name);
  return names;
}

}  // namespace plait
