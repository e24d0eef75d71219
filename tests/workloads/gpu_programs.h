// The benchmarks' programs as a GPU would run them. They are only planned, so no GPU is needed.
#pragma once

#include <cstdint>
#include <functional>
#include <ostream>
#include <string>
#include <vector>

#include "bench/workloads.h"
#include "ir/kernel/kernel.h"

namespace plait::bench {

struct GpuProgram {
  std::string name;  // as a test may be named
  Inputs inputs;
  std::function<Tensors(const Tensors&)> compute;
};
inline void PrintTo(const GpuProgram& program, std::ostream* out) { *out << program.name; }

// Those of bench/compare on a GPU, with GPT-2's decoding.
std::vector<GpuProgram> gpu_workloads();

struct LaunchedKernel {
  ir::Kernel kernel;
  std::string description;
  std::vector<std::vector<int64_t>> sizes;  // the values of its sizes, in each launch
};

// With no library: a call's fallback counts as launched.
std::vector<LaunchedKernel> kernels_launched_by(const GpuProgram& program, const std::string& architecture);

}  // namespace plait::bench
