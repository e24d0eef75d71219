// What linalg does on a GPU.
#include <gmock/gmock.h>
#include <plait/plait.h>

#include "tests/support/gpu.h"
#include "tests/support/matchers.h"
#include "tests/support/random_tensor.h"

namespace plait {
namespace {

using CudaLinalg = GpuTest;

TEST_F(CudaLinalg, RefusesByNameWhatNeedsLapack) {
  const Tensor a = random_tensor({20, 20}, f32, 1).to(gpu);
  EXPECT_THAT([&] { linalg::svdvals(a).eval(); },
              testing::ThrowsMessage<DeviceError>(testing::HasSubstr("svdvals needs LAPACK")));
  EXPECT_THAT([&] { linalg::solve(a, a).eval(); },
              testing::ThrowsMessage<DeviceError>(testing::HasSubstr("solve needs LAPACK")));
  const Tensor vectors = a[{Slice(), Slice(0, 3)}];
  EXPECT_THAT(
      (Tensors{linalg::norm(a), linalg::trace(linalg::matrix_power(a, 2)), cross(vectors, vectors[0])}),
      MatchesInterpreter());
}

}  // namespace
}  // namespace plait
