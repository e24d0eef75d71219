#include <plait/plait.h>

#include "tests/support/gpu.h"
#include "tests/support/matchers.h"
#include "tests/support/random_tensor.h"

namespace plait {
namespace {

using CudaStatistics = GpuTest;

TEST_F(CudaStatistics, QuantilesAreThoseOfTheCpu) {
  const auto quantiles = [](const Tensor& x) { return nanquantile(x, {0.1, 0.5}, -1); };
  for (const Tensor& x : {random_tensor({40, 9}, f32, 1, Elements::extreme), random_tensor({2, 300}, i8, 2),
                          random_tensor({700}, f64, 3)})
    EXPECT_TRUE(equal(quantiles(x.to(gpu)).to(cpu), quantiles(x))) << x.shape();
}

TEST_F(CudaStatistics, CountsAreThoseOfTheCpu) {
  const Tensor x = random_tensor({3001}, f32, 1), bins = abs(random_tensor({3001}, i32, 2));
  EXPECT_TRUE(equal(histogram(x.to(gpu), 7).counts.to(cpu), histogram(x, 7).counts));
  EXPECT_TRUE(equal(histogram(x.to(gpu), {-1, 0, 2}).counts.to(cpu), histogram(x, {-1, 0, 2}).counts));
  EXPECT_TRUE(equal(bincount(bins.to(gpu)).to(cpu), bincount(bins)));
  const Tensor base = random_tensor({12}, f32, 3).to(gpu);
  EXPECT_THAT(
      (Tensors{scatter_max(base, bins.to(gpu), x.to(gpu)), scatter_min(base, bins.to(gpu), x.to(gpu))}),
      MatchesInterpreter());
}

}  // namespace
}  // namespace plait
