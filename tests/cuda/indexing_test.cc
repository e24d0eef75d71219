// Gathers, scatters and searches on a GPU, and their bad indices.
#include <plait/plait.h>

#include "tests/support/gpu.h"
#include "tests/support/matchers.h"
#include "tests/support/random_tensor.h"

namespace plait {
namespace {

using testing::AllOf, testing::ElementsAre, testing::HasSubstr, testing::ThrowsMessage;

class CudaIndexing : public GpuTest {
 protected:
  Tensor input(const Shape& shape, DType dtype = f32) const { return random_tensor(shape, dtype).to(gpu); }
  // From -9 to 9.
  Tensor indices(const Shape& shape) const { return random_tensor(shape, i64, 1).to(gpu); }
};

TEST_F(CudaIndexing, AnEmbeddingAndItsNormAreOneKernelOfWideLoads) {
  const Tensor table = input({10, 256}, bf16);
  const Tensor y = layer_norm(take(table.astype(f32), indices({13})));
  EXPECT_THAT(dump({y}, Stage::kernels), testing::ContainsRegex(R"(bf16x8 = load m.\[v.* aligned)"));
  EXPECT_THAT(y, AllOf(RunsInKernels(1), MatchesInterpreter()));
}

TEST_F(CudaIndexing, RowsThatAreNotAligned) {
  EXPECT_THAT(take(input({10, 131}), indices({7})), MatchesInterpreter());
}

TEST_F(CudaIndexing, ElementsAtAnIndexEach) {
  const Tensor x = input({10, 12}, u8), edges = arange(-9, 9, 2, f32, gpu).eval();
  EXPECT_THAT((Tensors{x[{indices({301}), indices({301}).flip(0)}], searchsorted(edges, input({301}) * 5),
                       interpolate(x, {7, 31}, Interpolation::bilinear)}),
              MatchesInterpreter());
}

TEST_F(CudaIndexing, PoolsAndResampling) {
  const Tensor x = input({1, 2, 9, 70});
  EXPECT_THAT(
      (Tensors{adaptive_max_pool2d_with_indices(x, {5, 4}).second, grid_sample(x, input({1, 3, 11, 2})),
               interpolate(input({5, 70}, u8), {7}, Interpolation::cubic, {.antialias = true})}),
      MatchesInterpreter());
}

TEST_F(CudaIndexing, AMaskSelectsAsOnTheHost) {
  const Tensor x = random_tensor({7, 45}), y = x.to(gpu);
  EXPECT_TRUE(equal(y[y > 1].to(cpu), x[x > 1]));
  EXPECT_EQ(y[y > 9].shape(), Shape{0});
  EXPECT_EQ(nonzero(y[Slice(7)])[1].shape(), Shape{0});
}

TEST_F(CudaIndexing, ScattersKeepTheirOrder) {
  Tensor rows = input({10, 40}), elements = input({10});
  rows.set(indices({70}), input({70, 40}));
  elements.set(indices({5, 30}), input({5, 30}));
  const Tensor histogram = scatter_add(input({10}), indices({3001}), input({3001}));
  const Tensor gradient = scatter_add(input({500, 33}), indices({40}), input({40, 33}));
  EXPECT_THAT((Tensors{rows, elements, histogram, gradient}), MatchesInterpreter());
}

TEST_F(CudaIndexing, ABadIndexIsAnErrorOfItsResultsAlone) {
  const Tensor x = tensor({1, 2, 3}).to(gpu);
  const Tensor good = take(x, x - 1), bad = take(x, x);
  eval(good, bad);
  const Tensor later = (bad + good).eval();
  const auto is_bad = ThrowsMessage<IndexError>(HasSubstr("take: the index 3 is out of range"));
  EXPECT_THAT([&] { later.to_bytes(); }, is_bad);
  EXPECT_THAT(good.to_vector<int>(), ElementsAre(1, 2, 3));
  const Tensor moved = bad.to(cpu).to(gpu).to(cpu);
  EXPECT_THAT([&] { moved.data<int>(); }, is_bad);
}

}  // namespace
}  // namespace plait
