// Times warm calls of each workload: recording, allocation and evaluation, and freeing the results.
#include <string>

#include <benchmark/benchmark.h>

#include "bench/sizes_bench.h"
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

void register_for_each_workload(const std::string& prefix,
                                void (*function)(benchmark::State&, const Workload&)) {
  for (const Workload& workload : workloads()) {
    const std::string name = prefix + std::string(workload.name);
    benchmark::RegisterBenchmark(name.c_str(), function, workload)
        ->UseRealTime()
        ->Unit(benchmark::kMicrosecond);
  }
}

}  // namespace
}  // namespace plait::bench

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 1;
  plait::bench::register_for_each_workload("fusion/", plait::bench::time_workload);
  plait::bench::register_for_each_workload("sizes/", plait::bench::compare_size_forms);
  benchmark::RunSpecifiedBenchmarks();
  benchmark::Shutdown();
}
