// Holds the fake device's layouts of mma.sync and ldmatrix against those of NVIDIA's CuTe. The kernels are
// right on the fake device, so they then have the hardware's layouts too.
#include "tests/fake_cuda/fragments.h"

#include <cute/tensor.hpp>

#include <gtest/gtest.h>

namespace plait::fake_cuda {
namespace {

constexpr int kThreads = 32;

template <class Instruction>
class Mma : public testing::Test {};
using MmaInstructions =
    testing::Types<cute::SM80_16x8x16_F32F16F16F32_TN, cute::SM80_16x8x16_F32BF16BF16F32_TN,
                   cute::SM80_16x8x8_F32TF32TF32F32_TN, cute::SM80_16x8x32_S32S8S8S32_TN,
                   cute::SM80_16x8x32_S32S8U8S32_TN, cute::SM80_16x8x32_S32U8S8S32_TN,
                   cute::SM80_16x8x32_S32U8U8S32_TN>;
TYPED_TEST_SUITE(Mma, MmaInstructions, );

// CuTe maps a thread and one of its elements to a place in an M x K, N x K or M x N matrix, by columns.
TYPED_TEST(Mma, HasCutesLayouts) {
  using Traits = cute::MMA_Traits<TypeParam>;
  const int per_word = cute::size<2>(typename Traits::Shape_MNK()) / 8;
  for (int thread = 0; thread < kThreads; ++thread) {
    for (int element = 0; element < 4 * per_word; ++element) {
      const auto [row, depth] = left_cell(thread, element, per_word);
      EXPECT_EQ(row + 16 * depth, typename Traits::ALayout()(thread, element));
    }
    for (int element = 0; element < 2 * per_word; ++element) {
      const auto [depth, column] = right_cell(thread, element, per_word);
      EXPECT_EQ(column + 8 * depth, typename Traits::BLayout()(thread, element));
    }
    for (int element = 0; element < 4; ++element) {
      const auto [row, column] = sum_cell(thread, element);
      EXPECT_EQ(row + 16 * column, typename Traits::CLayout()(thread, element));
    }
  }
}

// Here it maps a thread and one of its bits to a bit of the whole, once as read and once as delivered.
template <class Instruction>
void expect_cutes_layout(int matrices, bool transposes) {
  using Traits = cute::Copy_Traits<Instruction>;
  for (int thread = 0; thread < kThreads; ++thread) {
    for (int element = 0; element < 2 * matrices; ++element) {
      const auto [giver, half] = loaded_cell(thread, element, transposes);
      EXPECT_EQ(typename Traits::SrcLayout()(giver, 16 * half),
                typename Traits::DstLayout()(thread, 16 * element));
    }
  }
}

TEST(LoadMatrices, HasCutesLayouts) {
  expect_cutes_layout<cute::SM75_U32x1_LDSM_N>(1, false);
  expect_cutes_layout<cute::SM75_U32x2_LDSM_N>(2, false);
  expect_cutes_layout<cute::SM75_U32x4_LDSM_N>(4, false);
  expect_cutes_layout<cute::SM75_U16x2_LDSM_T>(1, true);
  expect_cutes_layout<cute::SM75_U16x4_LDSM_T>(2, true);
  expect_cutes_layout<cute::SM75_U16x8_LDSM_T>(4, true);
}

}  // namespace
}  // namespace plait::fake_cuda
