// The runtime's calls of cuBLASLt, and what follows when one fails. tests/fake_cuda/cublas_lt.cc checks the
// arguments of each.
#include <algorithm>
#include <span>

#include <gmock/gmock.h>
#include <plait/plait.h>

#include "tests/fake_cuda/control.h"
#include "tests/support/gpu.h"
#include "tests/support/matchers.h"
#include "tests/support/random_tensor.h"

namespace plait {
namespace {

using fake_cuda::fail_next, fake_cuda::take_calls;
using testing::AllOf, testing::Contains, testing::Each, testing::ElementsAre, testing::IsSupersetOf,
    testing::Not;

constexpr int kNotSupported = 15, kExecutionFailed = 13;
constexpr const char* kChoose = "cublasLtMatmulAlgoGetHeuristic";
constexpr const char* kLoad = "cuModuleLoadData";
constexpr const char* kAllocate = "cuMemAllocFromPoolAsync";

class LibraryCalls : public GpuTest {
 protected:
  void TearDown() override { EXPECT_EQ(fake_cuda::pushed_contexts(), 0); }

  // Each test has a depth of its own, for which no algorithm has been chosen.
  static std::vector<std::string> calls_for(int depth, Device device, DType dtype = f32, int offset = 0) {
    const Tensor a = ones({64, depth + 8}, dtype).to(device), b = ones({depth, 64}, dtype).to(device);
    take_calls();
    const Tensor y = matmul(a.narrow(1, offset, depth), b).eval();
    std::vector<std::string> calls = take_calls();
    EXPECT_THAT(y.to(cpu).astype(f32).to_vector<float>(), Each(depth));
    return calls;
  }
};

TEST_F(LibraryCalls, ChooseAnAlgorithmOnceForEachAlignment) {
  EXPECT_THAT(calls_for(64, gpu), Contains(kChoose));
  EXPECT_THAT(calls_for(64, gpu), ElementsAre(kAllocate, kAllocate, "cublasLtMatmul", "cuMemFreeAsync"));
  EXPECT_THAT(calls_for(64, gpu, f32, 1), Contains(kChoose));
  EXPECT_THAT(calls_for(64, gpu, f32, 4), Not(Contains(kChoose)));
  EXPECT_EQ(fake_cuda::live_descriptors(), 0);
}

TEST_F(LibraryCalls, GoToTheCallersStream) {
  void* stream = fake_cuda::create_stream();
  set_cuda_stream(gpu, stream);
  EXPECT_THAT(calls_for(65, gpu), Contains("cublasLtMatmul"));
  set_cuda_stream(gpu, nullptr);
}

// The second device is too old for bf16.
TEST_F(LibraryCalls, GiveWayToAKernelWhereThereIsNoAlgorithm) {
  EXPECT_THAT(calls_for(66, cuda_device(1)), Contains("cublasLtMatmul"));
  EXPECT_THAT(calls_for(66, cuda_device(1), bf16), IsSupersetOf({kChoose, "cuLaunchKernel"}));
  fail_next(kChoose, kNotSupported);
  EXPECT_THAT(calls_for(67, gpu), Contains("cuLaunchKernel"));
  EXPECT_THAT(calls_for(67, gpu), ElementsAre(kAllocate, kAllocate, "cuLaunchKernel", "cuMemFreeAsync"));
}

TEST_F(LibraryCalls, GiveWayToAKernelWhenOneFails) {
  fail_next(kChoose, kExecutionFailed);
  EXPECT_THAT(calls_for(68, gpu), Contains(kChoose));
  fail_next("cublasLtMatmul", kExecutionFailed);
  EXPECT_THAT(calls_for(68, gpu), Contains("cuLaunchKernel"));
  EXPECT_THAT(calls_for(68, gpu), Not(Contains("cuLaunchKernel")));
  EXPECT_EQ(fake_cuda::live_descriptors(), 0);
}

// From here on, each test has dtypes and layouts of its own, whose fallback no cache has.
TEST_F(LibraryCalls, LoadTheirFallbackOnlyIfTheyFail) {
  EXPECT_THAT(calls_for(64, gpu, f16), AllOf(Contains("cublasLtMatmul"), Not(Contains(kLoad))));
  fail_next("cublasLtMatmul", kExecutionFailed);
  EXPECT_THAT(calls_for(64, gpu, f16), IsSupersetOf({kLoad, "cuLaunchKernel"}));
}

TEST_F(LibraryCalls, InALoopLoadNoFallback) {
  const Tensor weights = stack({eye(64, f64) * 2, eye(64, f64) * 3}).to(gpu), x = ones({64, 64}, f64).to(gpu);
  const auto step = [&](const Tensor& i, const Tensors& state) {
    return Tensors{linear(state[0], weights[i])};
  };
  const Counters before = counters();
  take_calls();
  EXPECT_THAT(fori_loop(0, 2, step, Tensors{x})[0].to_vector<double>(), Each(6));
  EXPECT_EQ((counters() - before).library_calls, 2);
  const std::vector<std::string> calls = take_calls();
  EXPECT_THAT(std::span(std::ranges::find(calls, kChoose), calls.end()), Not(Contains(kLoad)));
  EXPECT_THAT(calls, Contains(kLoad).Times(testing::Le(1)));  // for the copy of the state
}

TEST_F(LibraryCalls, LoadANeededFallbackBeforeAnythingIsOverwritten) {
  const Device old = cuda_device(1);
  const Tensor weight = ones({64, 64}, bf16).to(old);
  Tensor x = ones({64, 64}, bf16).to(old);
  x += 1;
  const Tensor y = matmul(x.t(), weight);
  take_calls();
  eval({x, y});
  const std::vector<std::string> calls = take_calls();
  EXPECT_THAT(std::span(std::ranges::find(calls, "cuLaunchKernel"), calls.end()),
              AllOf(Contains("cuLaunchKernel").Times(2), Not(Contains(kLoad))));
  EXPECT_THAT(y.to(cpu).astype(f32).to_vector<float>(), Each(128));
}

TEST_F(LibraryCalls, ShareOneAlgorithmAmongBiasesAtAnyAddress) {
  const Tensor x = ones({64, 69}).to(gpu), weight = ones({64, 69}).to(gpu), biases = arange(128, f32).to(gpu);
  linear(x, weight).eval();
  take_calls();
  std::vector<Tensor> results;
  for (int first = 0; first <= 64; first += 16)
    results.push_back(linear(x, weight, biases.narrow(0, first, 64)).eval());
  EXPECT_THAT(take_calls(), AllOf(Contains(kChoose).Times(1), Not(Contains("cuLaunchKernel"))));
  EXPECT_EQ(results[3].to_vector<float>().back(), 69 + 48 + 63);
}

TEST_F(LibraryCalls, AddTheBiasInTheirFallbackToo) {
  const Tensor x = random_tensor({64, 72}, f16, 1).to(gpu), weight = random_tensor({80, 72}, f16, 2).to(gpu);
  const Tensor y = linear(x, weight, random_tensor({80}, f16, 3).to(gpu));
  // Its rows are whole vectors.
  EXPECT_THAT(dump({y}, Stage::cuda), testing::HasSubstr("store_vector(&m3["));
  fail_next("cublasLtMatmul", kExecutionFailed);
  take_calls();
  EXPECT_THAT(y, MatchesInterpreter());
  EXPECT_THAT(take_calls(), Contains("cuLaunchKernel").Times(1));
}

TEST_F(LibraryCalls, HaveTheirWorkspaceBeforeAnythingIsOverwritten) {
  Tensor x = ones({64, 64}).to(gpu);
  const Tensor weight = ones({64, 64}).to(gpu);
  x += 1;
  const Tensor y = matmul(x, weight);
  release_memory();
  const size_t memory = std::exchange(fake_cuda::machine().memory_bytes, fake_cuda::live_bytes() + (1 << 20));
  EXPECT_THROW(eval({x, y}), MemoryError);
  fake_cuda::machine().memory_bytes = memory;
  EXPECT_THAT(y.to_vector<float>(), Each(128));
}

}  // namespace
}  // namespace plait
