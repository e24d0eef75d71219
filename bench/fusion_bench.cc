// Times warm calls of each workload: recording, allocation and evaluation, and freeing the results.
#include <string>

#include <benchmark/benchmark.h>

#include "bench/workloads.h"

namespace plait::bench {
namespace {

void time_workload(benchmark::State& state, const Workload& workload) {
  const Tensors inputs = normal_inputs(workload);
  const Footprint used = footprint(workload, inputs);  // compiles
  for ([[maybe_unused]] auto iteration : state) workload.run(inputs);
  state.counters["kernels"] = static_cast<double>(used.kernels);
  state.counters["extra_bytes"] = static_cast<double>(used.extra_bytes);
}

}  // namespace
}  // namespace plait::bench

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 1;
  for (const plait::bench::Workload& workload : plait::bench::workloads()) {
    const std::string name = "fusion/" + std::string(workload.name);
    benchmark::RegisterBenchmark(name.c_str(), plait::bench::time_workload, workload)
        ->UseRealTime()
        ->Unit(benchmark::kMicrosecond);
  }
  benchmark::RunSpecifiedBenchmarks();
  benchmark::Shutdown();
}
