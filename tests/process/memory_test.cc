// Running out of memory, giving it back, and the bounds on the caches.
#include <fstream>
#include <latch>
#include <limits>
#include <string>
#include <thread>
#include <vector>

#include <gtest/gtest.h>
#include <plait/plait.h>

#include "runtime/cache/kernel_cache.h"
#include "runtime/cache/plan_cache.h"
#include "runtime/cpu/loader.h"
#include "runtime/memory/allocator.h"
#include "runtime/settings.h"
#include "tests/frontend/costs.h"
#include "tests/process/programs.h"

namespace plait {
namespace {

using Floats = std::vector<float>;
using runtime::AllocationFailures;

// Between them they take results, temporaries and scratch memory, in small blocks and large.
Tensors record(const Tensor& x) { return {softmax(tanh(x - x.mean(0)), -1), (x - x.sum()).sum(0)}; }

std::vector<Floats> values_of(const Tensors& tensors) {
  eval(tensors);
  return {tensors[0].to_vector<float>(), tensors[1].to_vector<float>()};
}

TEST(OutOfMemory, AtAnyPointEmptiesThePoolAndThenThrowsAndLosesNothing) {
  const Tensor x = sin(arange(300 * 500, f32)).reshape({300, 500}).eval();
  for (const bool fuse : {true, false}) {
    const runtime::ScopedSettings scope({.fuse = fuse});
    std::vector<Floats> expected;
    int64_t points = 0;
    {
      const AllocationFailures none(0, 0);
      expected = values_of(record(x));
      points = none.attempts();
    }
    ASSERT_GT(points, 3);
    for (int64_t point = 0; point < points; ++point) {
      {
        const AllocationFailures once(point, 1);
        ASSERT_TRUE(values_of(record(x)) == expected) << point;
        EXPECT_EQ(once.attempts(), points + 1);
      }
      const Tensors results = record(x);
      const AllocationFailures twice(point, 2);
      ASSERT_THROW(eval(results), MemoryError) << point;
      ASSERT_TRUE(values_of(results) == expected) << point;
    }
  }
}

TEST(OutOfMemory, ALoopThatCannotStoreItsStateKeepsItPending) {
  Tensor x = arange(8);
  {
    const AllocationFailures all(0, std::numeric_limits<int64_t>::max());
    for (int step = 0; step < 1000; ++step) x = (x + 1).flip(0);
    EXPECT_GT(all.attempts(), 0);
    EXPECT_THROW(x.eval(), MemoryError);
  }
  EXPECT_EQ(x[5].item<int>(), 1005);
}

TEST(OutOfMemory, AnAbsurdRequestThrowsAndLeavesThePoolEmpty) {
  ones({1 << 20}).eval();
  ones({100}).eval();
  EXPECT_GT(runtime::pooled_bytes(), size_t{4} << 20);
  EXPECT_THROW(ones({int64_t{1} << 50}, u8).eval(), MemoryError);
  EXPECT_EQ(runtime::pooled_bytes(), 0U);
}

TEST(ReleaseMemory, ReachesIdleThreadsAndChangesNoTensor) {
  const Tensor kept = ones({1000}).eval();
  release_memory();
  std::latch pooled(1);
  std::latch released(1);
  const std::jthread idle([&] {
    ones({1024}).eval();
    ones({1 << 20}).eval();
    pooled.count_down();
    released.wait();
  });
  pooled.wait();
  EXPECT_EQ(runtime::pooled_bytes(), 4096U + (4U << 20));
  release_memory();
  EXPECT_EQ(runtime::pooled_bytes(), 0U);
  released.count_down();
  EXPECT_EQ(kept.to_vector<float>(), Floats(1000, 1));
}

int64_t bytes_of_jit_code() {
  int64_t bytes = 0;
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    if (line.find(" r-xp 00000000 00:00 0") == std::string::npos) continue;
    bytes += std::stoll(line.substr(line.find('-') + 1), nullptr, 16) - std::stoll(line, nullptr, 16);
  }
  return bytes;
}

TEST(BoundedCaches, EvictedCodeIsUnmappedAndCompiledAgain) {
  const SmallCaches small;
  for (int program = 0; program < 10; ++program) ASSERT_TRUE(runs_rightly(program));
  const int64_t mapped = bytes_of_jit_code();
  for (int program = 10; program < 30; ++program) {
    ASSERT_TRUE(runs_rightly(program));
    ASSERT_LE(runtime::loaded_kernel_count(), SmallCaches::kKernels);
  }
  EXPECT_GT(mapped, 0);
  EXPECT_LE(bytes_of_jit_code(), mapped);
  EXPECT_EQ(cost_of([] { EXPECT_TRUE(runs_rightly(0)); }).kernels_compiled, 1);
}

TEST(BoundedCaches, AHotPlanOutlastsAStreamOfColdOnes) {
  const SmallCaches small;
  runs_rightly(0);
  for (int program = 1; program < 20; ++program) {
    ASSERT_EQ(cost_of([] { runs_rightly(0); }).plans_built, 0) << program;
    runs_rightly(program);
  }
}

TEST(BoundedCaches, AnIdleThreadKeepsOnlyItsLastPlan) {
  std::latch has_run(1);
  std::latch counted(1);
  const std::jthread idle([&] {
    for (int program = 0; program < 8; ++program) runs_rightly(program);
    has_run.count_down();
    counted.wait();
  });
  has_run.wait();
  runs_rightly(7);
  runtime::set_plan_cache_limit(runtime::set_plan_cache_limit(0));
  runtime::set_kernel_cache_limit(runtime::set_kernel_cache_limit(0));
  EXPECT_EQ(runtime::loaded_kernel_count(), 1);
  counted.count_down();
}

}  // namespace
}  // namespace plait
