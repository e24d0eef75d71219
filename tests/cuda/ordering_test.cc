// Scans, sorts and draws, at shapes that reach each way of running them.
#include <plait/plait.h>

#include "tests/frontend/extreme_products.h"
#include "tests/support/gpu.h"
#include "tests/support/matchers.h"
#include "tests/support/random_tensor.h"

namespace plait {
namespace {

using testing::AllOf;
using CudaOrdering = GpuTest;

TEST_F(CudaOrdering, Scans) {
  struct Case {
    Shape shape;
    int axis;
    DType dtype;
    int kernels;
  };
  const std::vector<Case> cases = {{{130, 5}, 1, i32, 1},     // a thread for each short row
                                   {{3, 20, 45}, 1, f32, 1},  // and for each column
                                   {{600, 33}, 0, i64, 2},    // in chunks
                                   {{3, 70}, 1, f64, 1},      // a warp for each row
                                   {{2, 300}, 1, f32, 1},     // with wide accesses
                                   {{1501, 2}, 0, u8, 1},     // a block for each line
                                   {{2, 33333}, 1, f32, 2}};  // in chunks
  for (const auto& [shape, axis, dtype, kernels] : cases) {
    const Tensor x = random_tensor(shape, dtype, 1, Elements::few).to(gpu);
    EXPECT_THAT(cumsum(x + 1, axis), AllOf(RunsInKernels(kernels), MatchesInterpreter())) << shape;
  }
  const Tensor x = random_tensor({2, 200}, f32, 2, Elements::extreme).to(gpu);
  EXPECT_THAT((Tensors{cummax(x, 1), cummin(x > -1, 1), cumprod(x, 1)}), MatchesInterpreter());
}

TEST_F(CudaOrdering, ProductsMeetTheRangeOfTheirDTypeOnlyAtTheEnd) {
  expect_extreme_products(9, 1, f32, gpu);      // a thread for each line
  expect_extreme_products(300, 1, f32, gpu);    // a warp
  expect_extreme_products(1501, 0, f64, gpu);   // a block
  expect_extreme_products(70001, 1, f32, gpu);  // in chunks
}

TEST_F(CudaOrdering, ASumOfTermsThatAreNotNegativeNeverFalls) {
  const Tensor terms = relu(random_tensor({40000}, f32, 3)).eval();
  const Tensor totals = cumsum(terms.to(gpu), 0).to(cpu);
  const Tensor rise = totals[Slice(1)] - totals[Slice(none, -1)];
  EXPECT_TRUE(where(terms[Slice(1)] == 0, rise == 0, rise >= 0).all());
}

TEST_F(CudaOrdering, SortsAsTheCpuDoes) {
  for (const auto& [length, dtype] : {std::pair(7, f16), {1100, f32}, {300, u64}, {600, u64}, {2500, u64}}) {
    const Tensor x = random_tensor({2, length}, dtype, 4, Elements::extreme);
    EXPECT_TRUE(equal(argsort(x.to(gpu)).to(cpu), argsort(x))) << length;
  }
  const Tensor x = random_tensor({2, 3000}, f32, 5, Elements::few);
  for (const int64_t k : {5, 300})
    EXPECT_TRUE(equal(topk(x.to(gpu), k).second.to(cpu), topk(x, k).second)) << k;
}

TEST_F(CudaOrdering, SortsElementsAlongAnyAxis) {
  for (const DType dtype : {f32, bf16, u8, f64}) {
    const Tensor x = random_tensor({300, 3}, dtype, 6, Elements::extreme).to(gpu).eval();
    EXPECT_THAT(sort(x, 0, descending), MatchesInterpreter()) << dtype;
    EXPECT_THAT((Tensors{sort(x), argsort(x, 0)}), MatchesInterpreter()) << dtype;
    EXPECT_THAT(sort(x).narrow(1, 1, 1) == 0, MatchesInterpreter()) << dtype;
  }
}

TEST_F(CudaOrdering, DrawsAsTheCpuDoes) {
  const auto draws = [](Device device) {
    const Tensor keys = split_key(random_key(6, device));
    const Tensor weights = arange(40, f32, device).reshape({2, 20});
    manual_seed(7);
    return Tensors{rand({1000}, f32, device),
                   rand(keys[0], {3, 333}, f64) + arange(333, f64, device),
                   randint(keys[1], -5, int64_t{1} << 40, {70}),
                   randperm(keys[0], 50),
                   multinomial(keys[1], weights, 3),
                   multinomial(weights, 3, with_replacement)};
  };
  const Tensors expected = draws(cpu), actual = draws(gpu);
  for (size_t i = 0; i < actual.size(); ++i) EXPECT_TRUE(equal(actual[i].to(cpu), expected[i])) << i;
  EXPECT_THAT(randn({500}, f32, gpu), AllOf(RunsInKernels(1), MatchesInterpreter()));
  EXPECT_THROW(multinomial(random_key(0), ones({3}, f32, gpu), 1), DeviceError);
}

}  // namespace
}  // namespace plait
