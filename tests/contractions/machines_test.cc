// The schedules of products at the edges of their blocks and vectors, on every kind of machine.
#include "tests/support/machines.h"

#include <algorithm>
#include <memory>

#include <gmock/gmock.h>
#include <plait/plait.h>

#include "tests/support/guarded_memory.h"

namespace plait {
namespace {

using testing::Each, testing::HasSubstr;

class ProductsOnEachMachine : public testing::TestWithParam<Machine> {
  OnMachine machine_{GetParam()};
};

// It ends where an inaccessible page begins.
Tensor stored(const Shape& shape, float value) {
  const Tensor values = full(shape, value);
  const auto memory = std::make_shared<GuardedMemory>(values.nbytes(), GuardedMemory::Edge::end);
  std::fill_n(reinterpret_cast<float*>(memory->data()), values.numel(), value);
  return from_storage(Storage::borrow(memory->data(), values.nbytes(), [memory] {}), f32, shape,
                      values.strides(), 0);
}

// A masked load gives 0, from which the fused operand makes 1, or an infinity.
TEST_P(ProductsOnEachMachine, AThinOneAddsNothingForTheMaskedLanesOfATail) {
  const Tensor product = matmul(stored({16}, 1), stored({30, 16, 50}, 0) + 1);
  EXPECT_THAT(explain({product}), HasSubstr("across the depth"));
  EXPECT_THAT(product.to_vector<float>(), Each(16));
  EXPECT_THAT(matmul(stored({3, 16}, 1), 1 / stored({30, 16, 51}, 0.5)).to_vector<float>(), Each(32));
}

TEST_P(ProductsOnEachMachine, AThinOneAddsEachBlockOfItsDepthToItsOwnColumns) {
  const Tensor product = einsum("ak,bck->abc", {stored({5, 600}, 1), stored({9, 8, 600}, 2).narrow(1, 0, 7)});
  EXPECT_THAT(explain({product}), HasSubstr("along the depth"));
  EXPECT_THAT(product.to_vector<float>(), Each(1200));
}

TEST_P(ProductsOnEachMachine, ADeepOneStopsAtTheEndOfItsLastChunk) {
  const Tensor product = matmul(stored({16, 8193}, 1), stored({16}, 1).broadcast_to({8193, 16}));
  EXPECT_THAT(explain({product}), HasSubstr("each task reduces a chunk"));
  EXPECT_THAT(product.to_vector<float>(), Each(8193));
  EXPECT_THAT(matmul(stored({9, 1}, 2).broadcast_to({9, 8193}), stored({8193, 9}, 1)).to_vector<float>(),
              Each(2 * 8193));
}

TEST_P(ProductsOnEachMachine, ADeepThinOneStopsAtTheEndOfItsLastChunk) {
  const Tensor product = matmul(stored({1}, 1).broadcast_to({2101}), stored({2101, 250}, 1));
  EXPECT_THAT(explain({product}), HasSubstr("each task reduces a chunk"));
  EXPECT_THAT(product.to_vector<float>(), Each(2101));
}

TEST_P(ProductsOnEachMachine, TheGradientOfASumOverManyRowsCountsThem) {
  const Tensor x = stored({10'000, 32}, 1);
  const Tensors gradients =
      grad([&](const Tensors& w) { return matmul(x, w[0]).sum(); }, {stored({32, 16}, 1)});
  EXPECT_THAT(gradients[0].to_vector<float>(), Each(10'000));
}

INSTANTIATE_TEST_SUITE_P(, ProductsOnEachMachine, testing::ValuesIn(every_machine()),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace plait
