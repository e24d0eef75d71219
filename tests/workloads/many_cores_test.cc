// Holds that the benchmark's large workloads would keep 64 cores busy. Nothing is compiled or timed: a launch
// is judged by its tasks, and by its cost in the planner's model. LAPACK has its own threads, and is not
// judged.
#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include <absl/strings/str_cat.h>
#include <gtest/gtest.h>

#include "bench/programs.h"
#include "bench/workloads.h"
#include "runtime/cache/plan_cache.h"
#include "tests/support/idle_backend.h"
#include "tests/support/machines.h"

namespace plait::bench {
namespace {

constexpr int kCores = 64;
// Costs here are in *shares*. The runtime gives a launch one thread for each, if it has that many tasks.
constexpr double kShare = ir::kAdditionsPerThread;
// The most that a launch of one task may cost. It is what the planner allows a reduction that it does not
// split.
constexpr double kLongestSerial = 8;
// A kernel is costly if its launches make up this part of the workload's cost.
constexpr double kCostlyPart = 0.1;

struct KernelUse {
  std::string description;
  std::vector<runtime::LaunchSize> launches;
};
using KernelUses = std::map<std::string, KernelUse>;  // by the kernel's text

double shares_of(const runtime::LaunchSize& launch) { return launch.additions / kShare; }

double shares_of(const KernelUse& use) {
  double total = 0;
  for (const runtime::LaunchSize& launch : use.launches) total += shares_of(launch);
  return total;
}

double shares_of(const KernelUses& uses) {
  double total = 0;
  for (const auto& [text, use] : uses) total += shares_of(use);
  return total;
}

// What one call launches, with plans that are made for its sizes.
KernelUses kernels_of(const std::function<void(const Tensors&)>& call, const Inputs& inputs,
                      Vectors vectors) {
  static auto& uses = *new KernelUses;
  static auto& backends = *new std::map<Vectors, IdleBackend>;
  const LaunchObserver count = [](const std::string& text, const runtime::LaunchSize& size,
                                  const auto& /*sizes*/) { uses[text].launches.push_back(size); };
  const runtime::PlanObserver describe = [](const ir::Plan& plan) {
    for (const ir::Launch& launch : plan.launches) {
      if (launch.kernel == ir::kNoKernel) continue;
      const ir::Kernel& kernel = plan.kernels[launch.kernel];
      uses[to_string(kernel)].description =
          absl::StrCat(launch.strategy, ": ", launch.schedule, "; ", launch.reason);
    }
  };
  const IdleBackend& backend =
      backends.try_emplace(vectors, target_of({vectors, kCores}), count).first->second;
  const runtime::ScopedSettings settings(
      {.threads = kCores, .cpu_backend = &backend, .plan_observer = &describe});

  Tensors stored;
  for (const Input& input : inputs) stored.push_back(ones(input.shape, input.dtype).eval());
  runtime::set_plan_cache_limit(runtime::set_plan_cache_limit(0));
  uses = {{kCopyText, {"a copy between launches", {}}}};
  call(stored);
  return std::move(uses);
}

// A line for each kind of launch that is long and serial, or would leave over a quarter of its threads idle.
std::set<std::string> bottlenecks(const KernelUses& uses) {
  const double total = shares_of(uses);
  std::set<std::string> found;
  for (const auto& [text, use] : uses) {
    const double part = shares_of(use) / total;
    for (const runtime::LaunchSize& launch : use.launches) {
      const double shares = shares_of(launch);
      const bool is_long_and_serial = launch.tasks == 1 && shares > kLongestSerial;
      const auto threads = static_cast<int64_t>(std::min<double>(shares, kCores));
      if (is_long_and_serial || (part >= kCostlyPart && 4 * launch.tasks < 3 * threads)) {
        found.insert(absl::StrCat(is_long_and_serial ? "serial: " : "few tasks: ", launch.tasks, " for ",
                                  std::lround(shares), " shares, in a kernel with ", std::lround(100 * part),
                                  "% of the cost (", use.description, ")"));
      }
    }
  }
  return found;
}

std::vector<const Workload*> every_workload() {
  std::vector<const Workload*> all;
  for (const auto* catalog : {&workloads(), &whole_programs()}) {
    for (const Workload& workload : *catalog) all.push_back(&workload);
  }
  return all;
}

class ManyCores : public testing::TestWithParam<size_t> {
 protected:
  const Workload& workload = *every_workload()[GetParam()];
};

TEST_P(ManyCores, HaveTasksWhereTheWorkIs) {
  // These measure overhead, or a chain of tiny steps. They have too little work for the cores, as is checked.
  const std::set<std::string> small = {"small_chain", "small_chain/odd", "biquad", "lorenz_single"};
  for (const Vectors vectors : {Vectors::avx2, Vectors::avx512}) {
    SCOPED_TRACE(to_string(vectors));
    const KernelUses uses = kernels_of(workload.run, workload.inputs, vectors);
    ASSERT_GT(shares_of(uses), 0);
    if (small.contains(workload.name)) {
      EXPECT_LT(shares_of(uses), kCores);
    } else {
      for (const std::string& each : bottlenecks(uses)) ADD_FAILURE() << each;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Cpu, ManyCores, testing::Range<size_t>(0, every_workload().size()),
                         [](const auto& instance) {
                           std::string name = every_workload()[instance.param]->name;
                           std::ranges::replace(name, '/', '_');
                           return name;
                         });

// Each step of these orbits needs the one before it, so no plan could have more tasks than there are orbits.
std::set<std::string> bottlenecks_of_orbits(int64_t orbits) {
  const auto step = [](const Tensor& /*i*/, const Tensor& x) { return 3.9 * x * (1 - x); };
  const auto call = [&](const Tensors& in) { fori_loop(0, 10'000'000, step, in[0]).eval(); };
  return bottlenecks(kernels_of(call, {{{orbits}}}, Vectors::avx2));
}

TEST(Bottlenecks, AreFoundInWorkThatCannotBeShared) {
  const std::set<std::string> one = bottlenecks_of_orbits(1), few = bottlenecks_of_orbits(kCores / 2);
  ASSERT_EQ(one.size(), 1);
  EXPECT_TRUE(one.begin()->starts_with("serial: 1 for ")) << *one.begin();
  EXPECT_EQ(few.size(), 1);
  EXPECT_TRUE(bottlenecks_of_orbits(1 << 16).empty());
}

}  // namespace
}  // namespace plait::bench
