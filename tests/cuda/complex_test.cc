#include <plait/plait.h>

#include "tests/support/gpu.h"
#include "tests/support/matchers.h"
#include "tests/support/random_tensor.h"

namespace plait {
namespace {

using CudaComplex = GpuTest;

TEST_F(CudaComplex, ComputesWhatTheCpuDoes) {
  const auto formula = [](Tensor z) {
    z.set(1, sqrt(z[0]));
    return matmul(exp(z) / (z + 3), conj(z).t()) + z.sum();
  };
  for (const DType dtype : {c64, c128}) {
    const Tensor z = random_tensor({70, 130}, dtype);
    EXPECT_TRUE(allclose(formula(z.to(gpu)).to(cpu), formula(z), 1e-4, 1e-3));
    EXPECT_THAT(z.to(gpu) * z[0].to(gpu), testing::AllOf(RunsInKernels(1), MatchesInterpreter()));
  }
}

}  // namespace
}  // namespace plait
