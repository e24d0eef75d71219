// Long scans on a GPU, whose blocks look back for the totals before their own.
#include <plait/plait.h>

#include "tests/support/gpu.h"
#include "tests/support/matchers.h"
#include "tests/support/random_tensor.h"

namespace plait {
namespace {

using testing::HasSubstr;
using CudaScans = GpuTest;

TEST_F(CudaScans, ALongOperandIsReadByOneKernel) {
  const Tensor x = random_tensor({2, 9001}, i32, 1, Elements::extreme).to(gpu);
  const Tensor totals = cumsum(x * 3, 1);
  EXPECT_THAT(explain({totals}), HasSubstr("look back"));
  // The other launch clears the totals.
  EXPECT_THAT(totals, testing::AllOf(RunsInKernels(2), MatchesInterpreter()));
}

// The lengths give trees of two levels and of three.
TEST_F(CudaScans, ASumOfTermsThatAreNotNegativeNeverFalls) {
  for (const Shape& shape : {Shape{140'001}, Shape{8300, 33}}) {
    const Tensor terms = relu(random_tensor(shape, f32, 3)).eval();
    const Tensor totals = cumsum(terms.to(gpu), 0).to(cpu);
    const Tensor rise = totals[Slice(1)] - totals[Slice(none, -1)];
    EXPECT_TRUE(where(terms[Slice(1)] == 0, rise == 0, rise >= 0).all()) << shape;
    const Tensor exact = cumsum(terms.astype(f64), 0);
    EXPECT_TRUE((abs(totals.astype(f64) - exact) <= exact * 1e-6).all()) << shape;
  }
}

TEST_F(CudaScans, EveryCallOfAFunctionStartsAfresh) {
  const Function f = trace([](Tensor x) { return cummax(x, 0); }, {{i16, {"n"}, gpu}});
  // From the second call on, a graph is replayed.
  int64_t start = 1000;
  for (const int64_t length : {40'001, 40'001, 50'001}) {
    const Tensor x = (arange(length) / 7 + (start -= 900)).astype(i16) - random_tensor({length}, i16, 2);
    EXPECT_TRUE(equal(f(x.to(gpu))[0].to(cpu), cummax(x, 0))) << length;
  }
}

}  // namespace
}  // namespace plait
