#include "bench/workloads.h"

#include <array>

#include "bench/workloads/program.h"

namespace plait::bench {
namespace {

std::vector<Workload> sized_for(Device::Kind kind) {
  std::vector<Workload> sized;
  const auto add = [&](Group group, const std::vector<Program>& programs) {
    for (const Program& program : programs) {
      const auto add_size = [&](std::string_view suffix, const Inputs& inputs) {
        sized.push_back(
            {std::string(program.name).append(suffix), group, program.run, program.bytes_read, inputs});
      };
      if (kind == Device::Kind::cuda) {
        add_size("", program.on_cuda);
      } else {
        add_size("", program.on_cpu);
        add_size(kOddSuffix, program.odd);
      }
    }
  };
  add(Group::fusion, fusion_programs());
  add(Group::varied, varied_programs());
  add(Group::contractions, contraction_programs());
  if (kind == Device::Kind::cuda) add(Group::libraries, library_programs());
  return sized;
}

}  // namespace

std::string_view name_of(Group group) {
  constexpr std::array kNames = {"fusion", "varied", "contractions", "libraries", "programs"};
  return kNames.at(static_cast<size_t>(group));
}

const std::vector<Workload>& workloads(Device device) {
  static const std::vector<Workload> kOnCpu = sized_for(Device::Kind::cpu);
  static const std::vector<Workload> kOnCuda = sized_for(Device::Kind::cuda);
  return device == cpu ? kOnCpu : kOnCuda;
}

Tensors random_inputs(const Workload& workload) {
  Tensors inputs;
  for (const auto& [shape, dtype, bound] : workload.inputs) {
    const Tensor key = random_key(inputs.size());
    inputs.push_back((bound > 0 ? randint(key, 0, bound, shape, dtype) : randn(key, shape, dtype)).eval());
  }
  return inputs;
}

int64_t total_bytes(const Tensors& tensors) {
  size_t total = 0;
  for (const Tensor& each : tensors) total += each.nbytes();
  return static_cast<int64_t>(total);
}

Footprint footprint(const Workload& workload, const Tensors& inputs) {
  const Counters before = counters();
  const int64_t result_bytes = total_bytes(workload.run(inputs));
  const Counters cost = counters() - before;
  return {cost.kernels_launched, result_bytes, cost.bytes_allocated - result_bytes};
}

}  // namespace plait::bench
