// The programs that plait is measured on. comparison/ has the same ones for PyTorch and JAX.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include <plait/plait.h>

namespace plait::bench {

// Floats are drawn from the standard normal distribution, and integers uniformly from [0, bound).
struct Input {
  Shape shape;
  DType dtype = f32;
  int64_t bound = 0;
};
using Inputs = std::vector<Input>;

// Each has a file in workloads/, but for the last, which programs.h has.
enum class Group : uint8_t { fusion, varied, contractions, libraries, programs };
std::string_view name_of(Group group);

// On the CPU each program has a second size, of about the same volume, whose name ends in this.
inline constexpr std::string_view kOddSuffix = "/odd";

// A program at one size.
struct Workload {
  std::string name;
  Group group;
  // Records and evaluates. The results are fresh and, but for those of a whole program, contiguous.
  std::function<Tensors(const Tensors& inputs)> run;
  // What any implementation must read of the inputs.
  int64_t (*bytes_read)(const Tensors& inputs);
  Inputs inputs;
};

const std::vector<Workload>& workloads(Device device = cpu);

// Stored on the CPU, and drawn with a fixed seed.
Tensors random_inputs(const Workload& workload);

int64_t total_bytes(const Tensors& tensors);

struct Footprint {
  int64_t kernels;
  int64_t result_bytes;
  int64_t extra_bytes;  // allocated beyond the results
};
Footprint footprint(const Workload& workload, const Tensors& inputs);

}  // namespace plait::bench
