// The driver's calls that replay a Function as a graph, and what follows when one fails.
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <optional>

#include <gmock/gmock.h>
#include <plait/plait.h>

#include "tests/fake_cuda/control.h"
#include "tests/support/gpu.h"

namespace plait {
namespace {

using fake_cuda::fail_next, fake_cuda::take_calls;
using testing::AllOf, testing::Contains, testing::Each, testing::ElementsAre, testing::IsSupersetOf,
    testing::Not;

constexpr const char* kLaunchGraph = "cuGraphLaunch";
constexpr const char* kLaunchKernel = "cuLaunchKernel";
constexpr const char* kUpdate = "cuGraphExecKernelNodeSetParams";
constexpr int kInvalidValue = 1, kOutOfMemory = 2, kIllegalAddress = 700, kNotSupported = 801;

// A scan is always stored, so each is a kernel.
Tensor scanned(Tensor x, int times) {
  for (int scan = 0; scan < times; ++scan) x = cumsum(x, 0);
  return x;
}

class GraphCalls : public GpuTest {
 protected:
  static constexpr int kKernels = 5;

  void SetUp() override {
    GpuTest::SetUp();
    if (IsSkipped() || HasFailure()) return;
    x = tensor({1, 0, 0}).astype(i64).to(gpu);
    scan = traced_scan();
    release_memory();
  }
  void TearDown() override { EXPECT_EQ(fake_cuda::pushed_contexts(), 0); }

  Function traced_scan() const {
    return trace([](const Tensors& in) { return Tensors{scanned(in[0], kKernels)}; }, {{i64, {3}, gpu}});
  }

  // Calls `scan` and checks its result, which is kept so that no later one has its address.
  std::vector<std::string> calls_of_scan() {
    take_calls();
    results.push_back((*scan)({x})[0]);
    std::vector<std::string> calls = take_calls();
    EXPECT_THAT(results.back().to_vector<int>(), ElementsAre(1, 5, 15));
    return calls;
  }
  void warm_up() {
    calls_of_scan();
    EXPECT_THAT(calls_of_scan(), is_one_graph);
  }

  using CallsMatcher = testing::Matcher<std::vector<std::string>>;
  const CallsMatcher is_one_graph = AllOf(Contains(kLaunchGraph).Times(1), Not(Contains(kLaunchKernel)));
  const CallsMatcher is_plain = AllOf(Contains(kLaunchKernel).Times(kKernels), Not(Contains(kLaunchGraph)));

  Tensor x;
  std::optional<Function> scan;
  Tensors results;
};

TEST_F(GraphCalls, TheSecondCallBuildsAndLaterOnesUpdateWhatChanged) {
  EXPECT_THAT(calls_of_scan(), AllOf(is_plain, Not(Contains("cuGraphCreate"))));
  EXPECT_THAT(calls_of_scan(), AllOf(is_one_graph, Contains("cuGraphAddKernelNode").Times(kKernels)));
  const Counters before = counters();
  EXPECT_THAT(calls_of_scan(), ElementsAre("cuMemAllocFromPoolAsync", kUpdate, kLaunchGraph));
  EXPECT_EQ((counters() - before).kernels_launched, kKernels);
  EXPECT_EQ((counters() - before).graphs_launched, 1);
  x = copy(x);
  EXPECT_THAT(calls_of_scan(), AllOf(is_one_graph, Contains(kUpdate).Times(2)));
}

TEST_F(GraphCalls, AStateThatStaysInPlaceNeedsNoUpdate) {
  const Function step =
      trace([](const Tensors& in) { return Tensors{in[0] + scanned(in[0], 3)[0]}; }, {{i64, {3}, gpu}});
  for (int call = 0; call < 4; ++call) {
    take_calls();
    x = step({std::move(x)})[0];
  }
  EXPECT_THAT(take_calls(), ElementsAre(kLaunchGraph));
  EXPECT_THAT(x.to_vector<int>(), ElementsAre(16, 15, 15));
}

// Such a call allocates nothing, so it gets as far as its graph.
TEST_F(GraphCalls, ACallThatACaptureRefusesKeepsItsGraph) {
  const Function step =
      trace([](const Tensors& in) { return Tensors{in[0] + scanned(in[0], 3)[0]}; }, {{i64, {3}, gpu}});
  for (int call = 0; call < 3; ++call) x = step({std::move(x)})[0];
  Tensor state = copy(x);
  void* stream = fake_cuda::create_stream();
  fake_cuda::begin_capture(stream);
  EXPECT_THROW(step({std::move(state)}), DeviceError);
  EXPECT_EQ(fake_cuda::end_capture(stream), 0);
  take_calls();
  x = step({std::move(x)})[0];
  EXPECT_THAT(take_calls(), is_one_graph);
  EXPECT_THAT(x.to_vector<int>(), ElementsAre(16, 15, 15));
}

TEST_F(GraphCalls, ANamedSizeUpdatesOnlyTheNodesThatUseIt) {
  const auto body = [](const Tensors& in) {
    Tensor cache = in[0];
    cache.set(Extent("position"), scanned(in[1], kKernels));
    return Tensors{cache};
  };
  const Function write = trace(body, {{i64, {64, 3}, gpu}, {i64, {3}, gpu}});
  Tensor cache = copy(zeros({64, 3}, i64, gpu));
  for (int position = 0; position < 64; ++position) {
    take_calls();
    cache = write({std::move(cache), x}, {{"position", position}})[0];
    if (position < 4) continue;
    EXPECT_THAT(take_calls(), ElementsAre(kUpdate, kLaunchGraph)) << position;
  }
  EXPECT_THAT(cache.to(cpu).t()[2].to_vector<int>(), Each(15));
}

TEST_F(GraphCalls, LibraryCallsStandBetweenGraphs) {
  const auto body = [](const Tensors& in) { return Tensors{scanned(matmul(scanned(in[0], 3), in[0]), 3)}; };
  const Function f = trace(body, {{f64, {64, 64}, gpu}});
  const Tensor identity = eye(64, f64).to(gpu);
  const std::vector<double> plain = f({identity})[0].to_vector<double>();
  f({identity});
  take_calls();
  const Tensor y = f({identity})[0];
  std::vector<std::string> calls = take_calls();
  std::erase_if(calls, [](const std::string& name) { return name == kUpdate; });
  EXPECT_THAT(calls, ElementsAre("cuMemAllocFromPoolAsync", kLaunchGraph, "cublasLtMatmul", kLaunchGraph));
  EXPECT_EQ(y.to_vector<double>(), plain);
  fail_next("cublasLtMatmul", 13);
  EXPECT_EQ(f({identity})[0].to_vector<double>(), plain);
}

TEST_F(GraphCalls, ShortFunctionsAndEagerCodeMakeNoGraph) {
  const Function twice =
      trace([](const Tensors& in) { return Tensors{scanned(in[0], 2)}; }, {{i64, {3}, gpu}});
  take_calls();
  for (int call = 0; call < 3; ++call) {
    twice({x});
    scanned(x, kKernels).eval();
  }
  EXPECT_THAT(take_calls(), Not(Contains("cuGraphCreate")));
}

TEST_F(GraphCalls, GoToTheCallersStreamUnlessItIsCapturing) {
  warm_up();
  void* stream = fake_cuda::create_stream();
  set_cuda_stream(gpu, stream);
  synchronize(gpu);
  const Tensor y = (*scan)({x})[0];
  EXPECT_EQ(fake_cuda::queued_on(0, stream), kKernels);
  EXPECT_EQ(fake_cuda::queued_on(0), 0);

  fake_cuda::begin_capture(stream);
  EXPECT_THROW((*scan)({x}), DeviceError);
  EXPECT_EQ(fake_cuda::end_capture(stream), 0);
  EXPECT_THAT(calls_of_scan(), is_one_graph);
  set_cuda_stream(gpu, nullptr);
}

TEST_F(GraphCalls, AProfileSeesEachKernel) {
  warm_up();
  Profiler profiler;
  EXPECT_THAT(calls_of_scan(), is_plain);
  profiler.stop();
  EXPECT_THAT(calls_of_scan(), is_one_graph);
}

TEST_F(GraphCalls, ARefusalGivesWayToPlainLaunchesForGood) {
  const size_t graphs = fake_cuda::live_graphs();
  const std::pair<const char*, int> refusals[] = {{"cuGraphCreate", kNotSupported},
                                                  {"cuGraphAddKernelNode", kInvalidValue},
                                                  {"cuGraphInstantiateWithFlags", kOutOfMemory},
                                                  {kUpdate, kInvalidValue},
                                                  {kLaunchGraph, kNotSupported}};
  for (const auto& [function, result] : refusals) {
    SCOPED_TRACE(function);
    scan = traced_scan();
    calls_of_scan();
    if (function == kUpdate) calls_of_scan();
    fail_next(function, result);
    EXPECT_THAT(calls_of_scan(), AllOf(Contains(function), Contains(kLaunchKernel).Times(kKernels)));
    EXPECT_THAT(calls_of_scan(), AllOf(is_plain, Not(Contains(function))));
  }
  scan.reset();
  EXPECT_EQ(fake_cuda::live_graphs(), graphs);
}

TEST_F(GraphCalls, ALaunchThatMayHaveStartedIsNotRepeated) {
  warm_up();
  fail_next(kLaunchGraph, kIllegalAddress);
  take_calls();
  EXPECT_THAT([&] { (*scan)({x}); },
              testing::ThrowsMessage<DeviceError>(testing::HasSubstr("while launching a graph")));
  EXPECT_THAT(take_calls(), Not(Contains(kLaunchKernel)));
  EXPECT_THAT(calls_of_scan(), is_plain);
}

TEST_F(GraphCalls, FunctionsShareOneWorkspaceUntilMemoryIsReleased) {
  const auto idle_bytes = [&] {
    results.clear();
    synchronize(gpu);
    return fake_cuda::live_bytes();
  };
  const size_t before = idle_bytes();
  warm_up();
  const size_t with_one = idle_bytes();
  EXPECT_GT(with_one, before);
  const Function first = *std::exchange(scan, traced_scan());
  warm_up();
  EXPECT_EQ(idle_bytes(), with_one);

  const Tensor queued = first({x})[0];
  release_memory();
  EXPECT_EQ(idle_bytes(), before + queued.nbytes());
  EXPECT_THAT(queued.to_vector<int>(), ElementsAre(1, 5, 15));
  EXPECT_THAT(calls_of_scan(), AllOf(is_one_graph, Not(Contains("cuGraphCreate"))));
}

TEST_F(GraphCalls, TheWorkspaceNeverMakesMemoryRunOut) {
  warm_up();
  synchronize(gpu);
  // Enough for a plain call, once the workspace is gone.
  const size_t memory = std::exchange(fake_cuda::machine().memory_bytes, fake_cuda::live_bytes());
  EXPECT_THAT(calls_of_scan(), is_plain);
  fake_cuda::machine().memory_bytes = memory;
  EXPECT_THAT(calls_of_scan(), is_one_graph);
}

TEST_F(GraphCalls, AQueuedGraphOutlivesItsFunction) {
  const size_t graphs = fake_cuda::live_graphs();
  warm_up();
  const Tensor y = (*scan)({x})[0];
  scan.reset();
  EXPECT_EQ(fake_cuda::live_graphs(), graphs);
  EXPECT_THAT(y.to_vector<int>(), ElementsAre(1, 5, 15));
}

TEST_F(GraphCalls, DestroyingOneAfterTheDriverHasShutDownIsQuiet) {
  constexpr int kDeinitialized = 4;
  warm_up();
  for (const char* function : {"cuGraphExecDestroy", "cuGraphDestroy"}) fail_next(function, kDeinitialized);
  scan.reset();
  EXPECT_THAT(take_calls(), IsSupersetOf({"cuGraphExecDestroy", "cuGraphDestroy"}));
}

TEST_F(GraphCalls, AForkedChildMakesNone) {
  warm_up();
  take_calls();
  const pid_t id = fork();
  if (id == 0) {
    release_memory();
    scan.reset();
    _exit(take_calls().empty() ? 0 : 1);
  }
  int status = -1;
  waitpid(id, &status, 0);
  EXPECT_EQ(status, 0);
}

}  // namespace
}  // namespace plait
