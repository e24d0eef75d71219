// Writes a small ONNX model, field by field.
#pragma once

#include <cstdint>
#include <fstream>
#include <string>

namespace plait::testing {

// y = OPERATOR(x), in a node called "weigh", for f32[batch, 4].
inline void write_onnx_model(const std::string& path, const std::string& op_type) {
  const auto number = [](int field, char value) { return std::string{static_cast<char>(field << 3), value}; };
  // Every part is shorter than 128 bytes, so its length is one byte.
  const auto part = [](int field, const std::string& bytes) {
    return std::string{static_cast<char>(field << 3 | 2), static_cast<char>(bytes.size())} + bytes;
  };
  const std::string shape = part(1, part(2, "batch")) + part(1, number(1, 4));
  const std::string input = part(1, "x") + part(2, part(1, number(1, 1) + part(2, shape)));
  const std::string node = part(1, "x") + part(2, "y") + part(3, "weigh") + part(4, op_type);
  const std::string graph = part(1, node) + part(11, input) + part(12, part(1, "y"));
  std::ofstream(path, std::ios::binary) << number(1, 10) << part(7, graph) << part(8, number(2, 21));
}

}  // namespace plait::testing
