// Loops inside a kernel, and loops and branches that the host runs.
#include <plait/plait.h>

#include "tests/support/gpu.h"
#include "tests/support/matchers.h"
#include "tests/support/random_tensor.h"

namespace plait {
namespace {

using testing::AllOf;
using CudaControlFlow = GpuTest;

TEST_F(CudaControlFlow, AFilterTakesAThreadForEachChannel) {
  for (const Shape& shape : {Shape{50}, Shape{50, 3}, Shape{20, 131}}) {
    const Tensor x = random_tensor(shape, f32).to(gpu);
    const auto step = [](const Tensor& state, const Tensor& v) { return std::pair(0.5 * state + v, state); };
    EXPECT_THAT(scan(step, zeros_like(x[0]), x).second, AllOf(RunsInKernels(1), MatchesInterpreter()));
  }
}

// NVRTC's time grows steeply with the number of conditions in a kernel.
TEST_F(CudaControlFlow, SpareThreadsLeaveByOneCondition) {
  const Tensor weights = random_tensor({8, 8}, f32).to(gpu);
  const auto step = [&](const Tensor& /*i*/, const Tensor& state) { return matmul(state, weights); };
  const Tensor last = fori_loop(0, 3, step, random_tensor({5, 8}, f32).to(gpu));
  EXPECT_THAT(dump(last, Stage::cuda), testing::Not(testing::HasSubstr(">= 0 ?")));
  EXPECT_THAT(last, AllOf(RunsInKernels(1), MatchesInterpreter()));
}

TEST_F(CudaControlFlow, EachThreadLeavesItsLoopByItself) {
  const auto halvings = [](const Tensor& n) {
    const auto step = [](const Tensors& s) { return Tensors{floor_divide(s[0], 2), s[1] + 1}; };
    return while_loop([](const Tensors& s) { return s[0] != 1; }, step, {n, zeros_like(n)})[1];
  };
  const Tensor counts = vmap(halvings)({arange(1, 100, 1, i32).to(gpu)}).front();
  EXPECT_THAT(counts, MatchesInterpreter());
  EXPECT_EQ(counts.sum().item<int>(), 474);
}

TEST_F(CudaControlFlow, TheHostReadsConditions) {
  const Tensor u = random_tensor({3000}, f32, 0, Elements::positive).to(gpu);
  const auto step = [](const Tensor& v) {
    return cond(
        v[0] > 2, [](const Tensor& w) { return roll(w, 1, 0) + 1; }, [](const Tensor& w) { return w * 2; },
        v);
  };
  EXPECT_THAT(while_loop([](const Tensor& v) { return v.max() < 9; }, step, u), MatchesInterpreter());
}

}  // namespace
}  // namespace plait
