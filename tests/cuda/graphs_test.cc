// Functions that are replayed as graphs give what plain launches give, on a fake device or a real one.
#include <thread>
#include <vector>

#include <gmock/gmock.h>
#include <plait/plait.h>

#include "runtime/settings.h"
#include "tests/support/gpu.h"

namespace plait {
namespace {

using testing::ElementsAre;

// A scan is always stored, so this is at least four kernels.
Tensor scanned(Tensor x) {
  for (int scan = 0; scan < 4; ++scan) x = cumsum(x, -1);
  return x;
}

class CudaGraphs : public GpuTest {
 protected:
  Function traced_scan(const Shape& shape) const {
    return trace([](const Tensors& in) { return Tensors{scanned(in[0])}; }, {{i64, shape, gpu}});
  }
  static Tensor numbers(int64_t rows, int64_t first) {
    return (arange(rows * 8).reshape({rows, 8}) + first).eval();
  }
  static bool is_scan_of(const Tensor& result, const Tensor& x) {
    return result.to_vector<int64_t>() == scanned(x).to_vector<int64_t>();
  }
  int64_t graphs_launched() const { return (counters() - at_start_).graphs_launched; }

 private:
  Counters at_start_ = counters();
};

// Nothing waits between the calls, so each update meets launches that are still queued.
TEST_F(CudaGraphs, LeaveEarlierResultsAlone) {
  constexpr int kCalls = 40;
  const Function f = traced_scan({5, 8});
  Tensors arguments, results;
  for (int call = 0; call < kCalls; ++call) arguments.push_back(numbers(5, call).to(gpu));
  for (const Tensor& x : arguments) results.push_back(f({x})[0]);
  EXPECT_EQ(graphs_launched(), kCalls - 1);
  for (int call = 0; call < kCalls; ++call) EXPECT_TRUE(is_scan_of(results[call], numbers(5, call))) << call;
}

TEST_F(CudaGraphs, FollowSizesThatGrowShrinkAndVanish) {
  const Function f = traced_scan({"rows", 8});
  for (const int64_t rows : {16, 16, 32, 2000, 48, 0, 0, 0, 17, 3, 1, 1, 1999, 16}) {
    const Tensor x = numbers(rows, rows);
    EXPECT_TRUE(is_scan_of(f({x.to(gpu)})[0], x)) << rows;
  }
  EXPECT_GE(graphs_launched(), 8);
}

TEST_F(CudaGraphs, ReportABadIndexOnlyInTheCallThatHadIt) {
  const Function f = trace([](const Tensors& in) { return Tensors{scanned(take(in[0], in[1]))}; },
                           {{i64, {2}, gpu}, {i64, {2}, gpu}});
  const Tensor table = arange(2).to(gpu);
  Tensors results;
  for (const int64_t index : {1, 1, 7, 1}) {
    const Tensor held =
        full({2}, index, i64).to(gpu);  // so that the call overwrites nothing, and need not wait
    results.push_back(f({table, held})[0]);
  }
  EXPECT_EQ(graphs_launched(), 3);
  EXPECT_THROW(f({table, full({2}, 7, i64).to(gpu)}), IndexError);
  for (const int call : {0, 1, 3}) EXPECT_THAT(results[call].to_vector<int>(), ElementsAre(1, 5));
  EXPECT_THAT([&] { results[2].to_bytes(); },
              testing::ThrowsMessage<IndexError>(testing::HasSubstr("the index 7 ")));
}

TEST_F(CudaGraphs, GiveTheBitsOfPlainLaunchesAroundProducts) {
  const auto body = [](const Tensors& in) { return Tensors{scanned(matmul(scanned(in[0]), in[0]))}; };
  const Function f = trace(body, {{f32, {64, 64}, gpu}});
  const Tensor x = randn({64, 64}).to(gpu);
  const auto plain = f({x})[0].to_bytes();
  for (int call = 0; call < 3; ++call) EXPECT_EQ(f({copy(x)})[0].to_bytes(), plain);
  EXPECT_GE(graphs_launched(), 3);
}

TEST_F(CudaGraphs, ServeManyThreadsWhileMemoryIsReleased) {
  constexpr int kThreads = 4, kCalls = 25;
  const Function functions[] = {traced_scan({5, 8}), traced_scan({5, 8})};
  const Tensor first = numbers(5, 0).to(gpu);
  for (const Function& f : functions) f({first});
  std::vector<std::jthread> threads(kThreads);
  for (int thread = 0; thread < kThreads; ++thread) {
    threads[thread] = std::jthread([&, thread] {
      for (int call = 0; call < kCalls; ++call) {
        const Tensor x = numbers(5, 100 * thread + call), there = x.to(gpu);
        EXPECT_TRUE(is_scan_of(functions[call % 2]({there})[0], x));
        if (thread == 0) release_memory();
      }
    });
  }
  threads.clear();
  EXPECT_EQ(graphs_launched(), kThreads * kCalls);
}

TEST_F(CudaGraphs, AreWhatACheckChecks) {
  const runtime::ScopedSettings checked({.check = true});
  const Function f = traced_scan({5, 8});
  for (int call = 0; call < 3; ++call) {
    const Tensor x = numbers(5, call);
    EXPECT_TRUE(is_scan_of(f({x.to(gpu)})[0], x));
  }
  EXPECT_EQ(graphs_launched(), 2);
}

}  // namespace
}  // namespace plait
