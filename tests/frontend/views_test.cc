#include <cstdint>

#include "tests/frontend/expectations.h"

namespace plait {
namespace {

TEST(Views, HaveTheStridesOfAnEagerLibrary) {
  struct Case {
    Tensor view;
    Shape shape;
    Strides strides;
    int64_t offset;
  };
  for (const Tensor& x : {counting({2, 3, 4}), counting({2, 3, 4}) + 1}) {
    const std::vector<Case> cases = {
        {x.permute({-1, 0, 1}), {4, 2, 3}, {1, 12, 4}, 0},
        {x.transpose(0, -1), {4, 3, 2}, {1, 4, 12}, 0},
        {x.t(), {2, 4, 3}, {12, 1, 4}, 0},
        {x.narrow(2, -3, 2), {2, 3, 2}, {12, 4, 1}, 1},
        {x.slice(1, none, none, -2), {2, 2, 4}, {12, -8, 1}, 8},
        {x.flip({0, 2}), {2, 3, 4}, {-12, 4, -1}, 15},
        {x.view({6, -1}), {6, 4}, {4, 1}, 0},
        {x.flatten(1), {2, 12}, {12, 1}, 0},
        {x.unsqueeze(1).squeeze(1), {2, 3, 4}, {12, 4, 1}, 0},
        {x.narrow(1, 1, 1).expand({5, -1, 6, -1}), {5, 2, 6, 4}, {0, 12, 0, 1}, 4},
        {x.unfold(2, 2, 2), {2, 3, 2, 2}, {12, 4, 2, 1}, 0},
        {diagonal(x, 1), {2, 3}, {12, 5}, 1},
        {x[{1, ellipsis, Slice(1, none, 2)}], {3, 2}, {4, 2}, 13},
    };
    for (int pass = 0; pass < 2; ++pass) {
      for (const Case& expected : cases) {
        EXPECT_EQ(expected.view.shape(), expected.shape);
        EXPECT_EQ(expected.view.strides(), expected.strides);
        EXPECT_EQ(expected.view.storage_offset(), expected.offset);
        EXPECT_TRUE(expected.view.shares_storage_with(x));
      }
      x.eval();
      const Counters before = counters();
      for (const Case& expected : cases) expected.view.eval();
      EXPECT_EQ((counters() - before).kernels_launched, 0);
    }
  }
}

TEST(Views, Compose) {
  for (const DType dtype : kNumberDTypes) {
    EXPECT_TRUE(holds(3 * flip(vector_of({1, 2, 3, 4, 5}, dtype), 0) + 1, {16, 13, 10, 7, 4}));
    EXPECT_TRUE(holds(arange(6, dtype).reshape({2, 3}).t().reshape({6}).flip(0), {5, 2, 4, 1, 3, 0}));
  }
  EXPECT_TRUE(holds(counting({2, 3}).t().flatten()[Slice(1, none, 2)], {3, 4, 5}));
  EXPECT_TRUE(holds(counting({2}).expand({3, 2}).reshape({2, 3}), {0, 1, 0, 1, 0, 1}));
  EXPECT_TRUE(holds(counting({6}).unfold(0, 3, 2).flip(1), {2, 3}, {2, 1, 0, 4, 3, 2}));
}

TEST(Views, AReshapeThatStridesCannotExpressIsRowMajor) {
  const Tensor x = counting({2, 3});
  const Tensor flat = x.t().reshape({-1});
  EXPECT_TRUE(flat.is_contiguous());
  EXPECT_FALSE(flat.shares_storage_with(x));
  EXPECT_REFUSED(ShapeError, "view: no strides give f32[3, 2] with strides [1, 3] the shape [6]",
                 x.t().view({-1}));
}

TEST(Views, OfEmptyAndRankZeroTensors) {
  EXPECT_EQ(zeros({0, 3}).reshape({3, -1}).shape(), Shape({3, 0}));
  EXPECT_EQ(zeros({2, 0, 3}).flatten(1).shape(), Shape({2, 0}));
  EXPECT_TRUE(holds(zeros({0, 3}).flip({0, 1}).t()[1], Shape{0}, {}));
  EXPECT_TRUE(holds(tensor(5).flatten(), Shape{1}, {5}));
  EXPECT_TRUE(holds(tensor(5).permute({}).flip({})[ellipsis], Shape{}, {5}));
  EXPECT_TRUE(holds(tensor({5}).reshape({}).broadcast_to({2}), {5, 5}));
  EXPECT_TRUE(holds(counting({3}).narrow(0, 3, 0), {}));
}

TEST(Views, Diagonals) {
  const Tensor x = counting({2, 3});
  EXPECT_TRUE(holds(diagonal(x), {0, 4}));
  EXPECT_TRUE(holds(diagonal(x, 2), {2}));
  EXPECT_TRUE(holds(diagonal(x, -1), {3}));
  EXPECT_TRUE(holds(diagonal(x, -1, 1, 0), {1, 5}));
  for (const int64_t offset : {INT64_MIN, int64_t{-2}, int64_t{3}, INT64_MAX})
    EXPECT_TRUE(holds(diagonal(x, offset), {}));
}

// Walks as Python does, a step at a time.
Values python_slice(int extent, std::optional<int> start, std::optional<int> stop, int step) {
  const auto from_front = [&](int position) { return position < 0 ? position + extent : position; };
  const int first = start ? from_front(*start) : step * -100;
  const int end = stop ? from_front(*stop) : step * 100;
  Values positions;
  for (int i = step > 0 ? std::max(first, 0) : std::min(first, extent - 1); step > 0 ? i < end : i > end;
       i += step) {
    if (i >= 0 && i < extent) positions.push_back(i);
  }
  return positions;
}

TEST(Indexing, SlicesFollowPython) {
  const std::vector<std::optional<int>> bounds = {none, -6, -5, -4, -2, -1, 0, 1, 3, 4, 5};
  for (const int extent : {0, 1, 4}) {
    const Tensor x = counting({extent});
    for (const std::optional<int> start : bounds) {
      for (const std::optional<int> stop : bounds) {
        for (const int step : {-5, -2, -1, 1, 3}) {
          const Tensor part = x[Slice(start, stop, step)];
          Values positions;
          for (int64_t i = 0; i < part.numel(); ++i)
            positions.push_back(part.storage_offset() + i * part.strides()[0]);
          ASSERT_EQ(positions, python_slice(extent, start, stop, step))
              << extent << " " << start.value_or(99) << ":" << stop.value_or(99) << ":" << step;
        }
      }
    }
  }
}

TEST(Indexing, BoundsAtTheEndsOfInt64DoNotOverflow) {
  const Tensor x = counting({3, 2}).t();
  EXPECT_TRUE(holds(x[{0, Slice(INT64_MIN, INT64_MAX)}], {0, 2, 4}));
  EXPECT_TRUE(holds(x[{0, Slice(INT64_MAX, INT64_MIN, -1)}], {4, 2, 0}));
  EXPECT_TRUE(holds(x[{0, Slice(1, none, INT64_MAX)}], {2}));
  EXPECT_TRUE(holds(x[{0, Slice(none, none, INT64_MIN)}], {4}));
  EXPECT_REFUSED(IndexError, "out of range", x[INT64_MIN]);
  EXPECT_REFUSED(IndexError, "narrow", x.narrow(0, INT64_MAX, INT64_MAX));
}

TEST(Indexing, MixesIntegersNewAxesAndAnEllipsis) {
  const Tensor x = counting({2, 3, 4});
  EXPECT_TRUE(holds(x[{-1, -1, -1}], Shape{}, {23}));
  EXPECT_TRUE(holds(x[1][size_t{2}], Shape{4}, {20, 21, 22, 23}));
  EXPECT_TRUE(holds(x[{newaxis, ellipsis, 0, newaxis}], {1, 2, 3, 1}, {0, 4, 8, 12, 16, 20}));
  EXPECT_TRUE(holds(x[{0, 1, ellipsis, x.extent(2) - 2}], Shape{}, {6}));
  EXPECT_TRUE(holds(x[std::vector<Index>{Slice(), 0, 1}], {1, 13}));
  EXPECT_EQ(x[std::vector<Index>{}].shape(), x.shape());
}

TEST(Views, ALongChainOfShuffles) {
  const Tensor source = counting({360}, i64);
  Tensor x = source;
  int64_t stride = 1;
  for (int step = 1; step <= 40; ++step) {
    x = x.reshape({8, 45}).t().reshape({360});
    stride = stride * 45 % 359;
    if (step < 10 || step % 4 != 0) continue;
    Values expected(360, 359);
    for (int i = 0; i < 359; ++i) expected[i] = static_cast<double>(i * stride % 359);
    ASSERT_TRUE(holds(x + 0, expected)) << step;
  }
}

TEST(Views, RefuseWhatDoesNotExist) {
  const Tensor x = zeros({2, 3});
  EXPECT_REFUSED(IndexError, "index: 3 is out of range for axis 1 of f32[2, 3]", x[{0, 3}]);
  EXPECT_REFUSED(IndexError, "-3 is out of range", x[-3]);
  EXPECT_REFUSED(IndexError, "3 indices are too many for f32[2, 3]", x[{0, 0, Slice()}]);
  EXPECT_REFUSED(IndexError, "more than one ellipsis", x[{ellipsis, ellipsis}]);
  EXPECT_REFUSED(IndexError, "step of 0", x[Slice(0, 1, 0)]);
  EXPECT_REFUSED(IndexError, "narrow: axis 1 of f32[2, 3] does not have 2 elements from 2",
                 x.narrow(1, 2, 2));
  EXPECT_REFUSED(ShapeError, "reshape: cannot give f32[2, 3] the shape [4, -1]", x.reshape({4, -1}));
  EXPECT_REFUSED(ShapeError, "only one extent may be -1", x.reshape({-1, -1}));
  EXPECT_REFUSED(ShapeError, "negative", x.reshape({-2, -3}));
  EXPECT_REFUSED(ShapeError, "could be anything", zeros({0}).reshape({0, -1}));
  EXPECT_REFUSED(ShapeError, "flatten: axis 1 comes after axis 0", x.flatten(1, 0));
  EXPECT_REFUSED(ShapeError, "permute: [0] does not name every axis", x.permute(0));
  EXPECT_REFUSED(ShapeError, "comes twice in [1, -1]", x.permute({1, -1}));
  EXPECT_REFUSED(ShapeError, "t: f32[3] has fewer than two axes", x[0].t());
  EXPECT_REFUSED(ShapeError, "squeeze: axis 0 of f32[2, 3] does not have extent 1", x.squeeze(0));
  EXPECT_REFUSED(ShapeError, "unsqueeze: axis 3 is out of range", x.unsqueeze(3));
  EXPECT_REFUSED(ShapeError, "expand: cannot broadcast f32[2, 3] to [3]", x.expand({3}));
  EXPECT_REFUSED(ShapeError, "negative", x.expand({-1, 2, 3}));
  EXPECT_REFUSED(ShapeError, "broadcast_to: cannot broadcast", x.broadcast_to({1, 3}));
  EXPECT_REFUSED(ShapeError, "unfold: axis 1 of f32[2, 3] has no windows of size 4", x.unfold(1, 4, 1));
  EXPECT_REFUSED(ShapeError, "step 0", x.unfold(1, 2, 0));
  EXPECT_REFUSED(ShapeError, "diagonal: axis 0 of f32[2, 3] comes twice", diagonal(x, 0, 0, 0));
  EXPECT_REFUSED(ShapeError, "broadcast_shapes: cannot broadcast [2] with [3]", broadcast_shapes({2}, {3}));
}

}  // namespace
}  // namespace plait
