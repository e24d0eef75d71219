// Holds the benchmark's workloads, at their full sizes, to their kernel counts and their memory.
#include "bench/workloads.h"

#include <algorithm>
#include <map>
#include <string>

#include <gtest/gtest.h>

#include "tests/support/machines.h"

namespace plait::bench {
namespace {

constexpr int kThreads = 2;

// The counts do not depend on the values, and these are quicker to make than random ones.
Tensors stored_ones(const Inputs& inputs) {
  Tensors tensors;
  for (const Input& input : inputs) tensors.push_back(ones(input.shape, input.dtype).eval());
  return tensors;
}

struct Limits {
  int64_t kernels = 1;
  double extra_over_inputs = 1.0 / 256;  // by default there is room only for a long row's statistic
};

// The second size may get a plan with size parameters, if the first has run in this process.
Limits limits_of(const std::string& name, const std::string& program) {
  constexpr Limits kSplit = {2, 1.0 / 32};  // a split reduction keeps partial results
  static const std::map<std::string, Limits> kExceptions = {
      {"softmax/odd", {1, 1.0 / 15}},     // each thread keeps a row, of a length that is not known
      {"transpose_add", {1, 1.0 / 255}},  // each thread keeps a tile
      {"logsumexp_wide", kSplit},
      {"column_stats", {2, 1.0 / 30}},
      {"mse", kSplit},
      {"channel_stats", kSplit},
      {"blur_u8", {1, 1.0 / 4}},      // each thread keeps a tile of the first pass, in i32
      {"monte_carlo", {3, 1.01}},     // the sum of each path, and none of its draws
      {"short_rows", {1, 1.0 / 11}},  // the lengths, which the workload still holds
      {"layer_norm_backward", {3, 1.0 / 100}},
      {"cross_entropy", {2}},
      {"row_cumsum", {2, 1.01}},  // the running totals are stored
  };
  for (const std::string& key : {name, program}) {
    if (kExceptions.contains(key)) return kExceptions.at(key);
  }
  return {};
}

class Workloads : public testing::TestWithParam<size_t> {
 protected:
  void expect_within_limits() const {
    set_num_threads(kThreads);
    const Limits limits = limits_of(workload.name, program);
    const Footprint used = footprint(workload, inputs);
    EXPECT_GE(used.kernels, 1);
    EXPECT_LE(used.kernels, limits.kernels);

    EXPECT_GE(used.extra_bytes, 0);
    if (workload.group != Group::contractions) {
      EXPECT_LE(used.extra_bytes, limits.extra_over_inputs * static_cast<double>(total_bytes(inputs)));
      return;
    }
    // Each thread packs its operands, and keeps its sums. A product that the workload still holds is stored
    // beside its activation.
    constexpr int64_t kPackedBytes = 5 << 19;
    const int64_t held = program == "linear_gelu" ? used.result_bytes : 0;
    EXPECT_LE(used.extra_bytes, kThreads * kPackedBytes + held);
  }

  const Workload& workload = workloads()[GetParam()];
  const std::string program = workload.name.substr(0, workload.name.find(kOddSuffix));
  const Tensors inputs = stored_ones(workload.inputs);
};

// The limits hold on every kind of CPU, whichever this one is. Only the schedules of contractions depend on
// the cores.
TEST_P(Workloads, KeepToTheirKernelsAndMemory) {
  for (const Machine& machine : every_machine()) {
    if (machine.cores != kThreads && workload.group != Group::contractions) continue;
    SCOPED_TRACE(to_string(machine));
    const OnMachine scope(machine);
    expect_within_limits();
  }
}

TEST_P(Workloads, RunWarmWithoutCompiling) {
  workload.run(inputs);
  const Counters before = counters();
  for (const Tensor& result : workload.run(inputs)) {
    EXPECT_TRUE(result.is_evaluated());
    EXPECT_TRUE(result.is_contiguous());
  }
  const Counters cost = counters() - before;
  EXPECT_EQ(cost.plans_built, 0);
  EXPECT_EQ(cost.kernels_compiled, 0);
}

INSTANTIATE_TEST_SUITE_P(Cpu, Workloads, testing::Range<size_t>(0, workloads().size()),
                         [](const auto& instance) {
                           std::string name = workloads()[instance.param].name;
                           std::ranges::replace(name, '/', '_');
                           return name;
                         });

}  // namespace
}  // namespace plait::bench
