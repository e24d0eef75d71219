#include <experimental/mdspan>
#include <numeric>

#include <plait/mdspan.h>

#include "tests/frontend/expectations.h"

namespace plait {
namespace {

namespace md = std::experimental;

template <class T, class Layout = md::layout_right>
using Matrix = md::mdspan<T, md::dextents<int, 2>, Layout>;

Matrix<float, md::layout_stride> strided(float* first, int rows, int columns, std::array<int, 2> strides) {
  return {first, {md::dextents<int, 2>(rows, columns), strides}};
}

TEST(Mdspan, PositionsAgreeInEveryLayout) {
  std::vector<float> memory(12);
  std::iota(memory.begin(), memory.end(), 0.F);
  EXPECT_TRUE(holds(borrow(Matrix<float>(memory.data(), 2, 3)), Shape{2, 3}, {0, 1, 2, 3, 4, 5}));
  EXPECT_TRUE(holds(borrow(Matrix<const float, md::layout_left>(memory.data(), 2, 3)), Shape{2, 3},
                    {0, 2, 4, 1, 3, 5}));
  EXPECT_TRUE(holds(borrow(strided(&memory[1], 2, 2, {6, 2})), Shape{2, 2}, {1, 3, 7, 9}));
  EXPECT_TRUE(holds(borrow(md::mdspan<float, md::extents<int>>(&memory[5])), Shape(), {5}));
  EXPECT_EQ(borrow(Matrix<float>(nullptr, 0, 3)).shape(), (Shape{0, 3}));

  const Tensor own = from_mdspan(Matrix<float>(memory.data(), 1, 2));
  memory[0] = 9;
  EXPECT_TRUE(holds(own, {0, 1}));
}

TEST(Mdspan, ResultsGoIntoAnyLayout) {
  std::vector<float> memory(8, -1);
  copy_to(counting({2, 2}) * 2, strided(&memory[1], 2, 2, {1, 4}));
  EXPECT_EQ(memory, (std::vector<float>{-1, 0, 4, -1, -1, 2, 6, -1}));
  EXPECT_REFUSED(ShapeError, "destination", copy_to(counting({4}), Matrix<float>(memory.data(), 2, 2)));
}

TEST(Mdspan, ATensorLendsItsMemory) {
  const Tensor x = counting({3, 4}) + 1, part = x.t()[Slice(1, 3)], flipped = x.flip(0);
  const auto whole = to_mdspan<Matrix<const float>>(x);
  EXPECT_EQ(whole.data_handle(), x.data<float>().data());
  EXPECT_EQ((whole[std::array{2, 1}]), 10);
  const auto view = to_mdspan<Matrix<const float, md::layout_stride>>(part);
  EXPECT_EQ((view[std::array{1, 2}]), 11);
  EXPECT_TRUE(equal(from_mdspan(view), part));

  EXPECT_REFUSED(ShapeError, "cannot have the shape [2, 3] with the strides [1, 4]",
                 to_mdspan<Matrix<const float>>(part));
  EXPECT_REFUSED(ShapeError, "strides", to_mdspan<Matrix<const float, md::layout_stride>>(flipped));
  EXPECT_REFUSED(ShapeError, "shape", to_mdspan<md::mdspan<const float, md::extents<int, 3, 5>>>(x));
  EXPECT_REFUSED(ShapeError, "shape", to_mdspan<md::mdspan<const float, md::dextents<int, 1>>>(x));
  EXPECT_REFUSED(
      Error, "would be lost",
      grad([](const Tensor& y) { return from_mdspan(to_mdspan<Matrix<const float>>(y)).sum(); }, x));
  EXPECT_REFUSED(DTypeError, "are not f64", to_mdspan<Matrix<const double>>(x));
}

}  // namespace
}  // namespace plait
