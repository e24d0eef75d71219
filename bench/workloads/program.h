// What the groups of workloads are written with.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "bench/workloads.h"

namespace plait::bench {

// A workload at each of its sizes.
struct Program {
  std::string_view name;
  Tensors (*run)(const Tensors& inputs);
  Inputs on_cpu;
  Inputs odd;
  Inputs on_cuda;
  int64_t (*bytes_read)(const Tensors& inputs) = total_bytes;
};

std::vector<Program> fusion_programs();
std::vector<Program> varied_programs();
std::vector<Program> contraction_programs();
std::vector<Program> library_programs();  // They have sizes only for a GPU.

inline constexpr int64_t kMega = 1 << 20;

inline Inputs normal(const std::vector<Shape>& shapes) {
  Inputs inputs;
  for (const Shape& shape : shapes) inputs.push_back({shape});
  return inputs;
}

inline Inputs alike(size_t count, const Shape& shape, DType dtype = f32, int64_t bound = 0) {
  return Inputs(count, {shape, dtype, bound});
}

// Each program ends with this, so that it is evaluated while its locals still hold every intermediate.
inline Tensors evaluated(Tensors results) {
  eval(results);
  return results;
}

}  // namespace plait::bench
