#include <cstdint>

#include "tests/frontend/expectations.h"

namespace plait {
namespace {

TEST(Joining, ConcatAndStack) {
  const Tensor x = counting({2, 2});
  EXPECT_TRUE(holds(concat({x, x[Slice(1)] * 2}), {3, 2}, {0, 1, 2, 3, 4, 6}));
  EXPECT_TRUE(holds(concat({x, zeros({2, 0}), x.t()}, -1), {2, 4}, {0, 1, 0, 2, 2, 3, 1, 3}));
  EXPECT_TRUE(holds(stack({x, x + 4}, 1), {2, 2, 2}, {0, 1, 4, 5, 2, 3, 6, 7}));
  EXPECT_TRUE(holds(stack({tensor(1), tensor(2.5F)}, -1), f32, {1, 2.5}));
  EXPECT_TRUE(holds(concat({zeros({0}), zeros({0})}), Shape{0}, {}));
  EXPECT_REFUSED(ShapeError, "concat: there are no tensors", concat({}));
  EXPECT_REFUSED(ShapeError, "cannot join f32[2, 2] and f32[2, 3] along axis 0", concat({x, ones({2, 3})}));
  EXPECT_REFUSED(ShapeError, "cannot join f32[2, 2] and f32[2]", concat({x, x[0]}, 1));
  EXPECT_REFUSED(ShapeError, "stack: f32[2, 2] and f32[2] differ in shape", stack({x, x[0]}));
}

TEST(Joining, SplitAndUnstackGiveViews) {
  const Tensor x = counting({2, 4});
  const Tensors halves = split(x, 2, -1);
  const Tensors parts = split(x, {1, 0, 3}, 1);
  const Tensors columns = unstack(x, 1);
  ASSERT_EQ(Shape({halves.size(), parts.size(), columns.size(), split(x, {2}).size()}), Shape({2, 3, 4, 1}));
  EXPECT_TRUE(holds(halves[1], {2, 2}, {2, 3, 6, 7}));
  EXPECT_TRUE(holds(parts[1], {2, 0}, {}));
  EXPECT_TRUE(holds(parts[2], {2, 3}, {1, 2, 3, 5, 6, 7}));
  EXPECT_TRUE(holds(columns[3], Shape{2}, {3, 7}));
  for (const Tensor& part : {halves[1], parts[2], columns[3]}) EXPECT_TRUE(part.shares_storage_with(x));
  EXPECT_REFUSED(ShapeError, "split: axis 1 of f32[2, 4] does not divide into 3", split(x, 3, 1));
  EXPECT_REFUSED(ShapeError, "into 0", split(x, 0));
  EXPECT_REFUSED(ShapeError, "the lengths [1, 2] do not add up", split(x, {1, 2}));
  EXPECT_REFUSED(ShapeError, "negative", split(x, {3, -1}));
  EXPECT_REFUSED(MemoryError, "unstack", unstack(zeros({INT64_MAX}, u8)));
}

TEST(Joining, Roll) {
  const Tensor x = counting({2, 3});
  for (const int64_t shift : {int64_t{1}, int64_t{-2}, int64_t{7}, INT64_MAX, INT64_MIN}) {
    EXPECT_TRUE(holds(roll(x, shift, 1), {2, 0, 1, 5, 3, 4})) << shift;
  }
  EXPECT_TRUE(holds(roll(x.t(), 1), {3, 2}, {5, 0, 3, 1, 4, 2}));
  EXPECT_TRUE(holds(roll(zeros({0}), 1, 0), {}));
  EXPECT_TRUE(holds(roll(tensor(4), 1), Shape{}, {4}));
}

TEST(Joining, Meshgrid) {
  const Tensors vectors = {counting({3}), counting({2}, i32)};
  const Tensors xy = meshgrid(vectors);
  EXPECT_TRUE(holds(xy[0], {2, 3}, {0, 1, 2, 0, 1, 2}));
  EXPECT_TRUE(holds(xy[1], i32, {0, 0, 0, 1, 1, 1}));
  EXPECT_TRUE(holds(meshgrid(vectors, Indexing::ij)[0], {3, 2}, {0, 0, 1, 1, 2, 2}));
  EXPECT_EQ(meshgrid({vectors[0], vectors[1], ones({4})})[2].shape(), Shape({2, 3, 4}));
  EXPECT_REFUSED(ShapeError, "meshgrid: f32[2, 2] is not a vector", meshgrid({ones({2, 2})}));
}

TEST(Padding, TheFillIsNotComputedOn) {
  EXPECT_TRUE(holds(pad(vector_of({3, 4}), {{0, 1}}, 9)[Slice(2)], {9}));
  EXPECT_TRUE(holds(pad(exp(vector_of({0, 0})), {{1, 1}}), {0, 1, 1, 0}));
  EXPECT_TRUE(holds(exp(pad(vector_of({-kInf}), {{1, 1}})), {1, 0, 1}));
  EXPECT_TRUE(holds(pad(1 / vector_of({2}), {{1, 0}}).sum(), {0.5}));
  EXPECT_TRUE(holds(pad(pad(vector_of({3}), {{1, 0}}, 7) + 1, {{1, 1}}, 9).flip(0), {9, 4, 8, 9}));
  EXPECT_TRUE(holds(pad(counting({2, 3}).sum(1), {{1, 1}}, -1), {-1, 3, 12, -1}));
}

TEST(Padding, WithAValue) {
  for (const DType dtype : kAllDTypes) {
    EXPECT_TRUE(holds(pad(vector_of({1}, dtype).unsqueeze(0), {{1, 0}, {0, 1}}), dtype, {0, 0, 1, 0}));
  }
  const Tensor x = vector_of({3, 4});
  EXPECT_TRUE(holds(pad(x, {{1, 0}}, x.sum()), {7, 3, 4}));
  EXPECT_TRUE(holds(pad(zeros({0}), {{1, 1}}, 5), {5, 5}));
  EXPECT_REFUSED(ShapeError, "pad: f32[2] needs a pair of amounts for each axis, and got 2",
                 pad(x, {{1, 1}, {1, 1}}));
  EXPECT_REFUSED(ShapeError, "negative", pad(x, {{-1, 1}}));
  EXPECT_REFUSED(ShapeError, "63 bits", pad(x, {{INT64_MAX, 1}}));
  EXPECT_REFUSED(ShapeError, "must have rank 0", pad(x, {{1, 1}}, x));
  EXPECT_REFUSED(DTypeError, "cannot fill i64[2] with a float", pad(arange(2), {{1, 1}}, 0.5));
  EXPECT_REFUSED(DTypeError, "does not fit in u8", pad(arange(2, u8), {{1, 1}}, -1));
}

TEST(Padding, FromTheSourceAndWiderThanIt) {
  const Tensor x = counting({3});
  EXPECT_TRUE(holds(pad(x, {{2, 4}}, PadMode::edge), {0, 0, 0, 1, 2, 2, 2, 2, 2}));
  EXPECT_TRUE(holds(pad(x, {{5, 5}}, PadMode::reflect), {1, 0, 1, 2, 1, 0, 1, 2, 1, 0, 1, 2, 1}));
  EXPECT_TRUE(holds(pad(x, {{4, 7}}, PadMode::symmetric), {2, 2, 1, 0, 0, 1, 2, 2, 1, 0, 0, 1, 2, 2}));
  EXPECT_TRUE(holds(pad(x, {{4, 4}}, PadMode::wrap), {2, 0, 1, 2, 0, 1, 2, 0, 1, 2, 0}));
  EXPECT_TRUE(holds(pad(counting({2, 2}), {{1, 0}, {0, 1}}, PadMode::reflect), {2, 3, 2, 0, 1, 0, 2, 3, 2}));
  for (const PadMode mode : {PadMode::edge, PadMode::reflect, PadMode::wrap, PadMode::symmetric}) {
    EXPECT_TRUE(holds(pad(vector_of({7}), {{2, 1}}, mode), {7, 7, 7, 7}));
    EXPECT_TRUE(holds(pad(zeros({0, 2}), {{0, 0}, {1, 1}}, mode), {0, 4}, {}));
    EXPECT_REFUSED(ShapeError, "no elements to fill a border with", pad(zeros({0}), {{1, 0}}, mode));
  }
}

TEST(Repeating, RepeatAndTile) {
  const Tensor x = counting({2, 2});
  EXPECT_TRUE(holds(repeat(x, 2, 0), {4, 2}, {0, 1, 0, 1, 2, 3, 2, 3}));
  EXPECT_TRUE(holds(repeat(x.t(), 2), Shape{8}, {0, 0, 2, 2, 1, 1, 3, 3}));
  EXPECT_TRUE(holds(repeat(x, 0, 1), {2, 0}, {}));
  EXPECT_TRUE(repeat(tensor({1}), 3, 0).is_contiguous());
  EXPECT_TRUE(holds(tile(x, {2}), {2, 4}, {0, 1, 0, 1, 2, 3, 2, 3}));
  EXPECT_TRUE(holds(tile(x[1], {2, 1, 2}), {2, 1, 4}, {2, 3, 2, 3, 2, 3, 2, 3}));
  EXPECT_TRUE(holds(tile(x, {0, 2}), {0, 4}, {}));
  EXPECT_REFUSED(ShapeError, "repeat: cannot repeat f32[2, 2] -1 times", repeat(x, -1, 0));
  EXPECT_REFUSED(ShapeError, "tile: cannot repeat", tile(x, {-1}));
  EXPECT_REFUSED(ShapeError, "63 bits", tile(x, {INT64_MAX}));
}

TEST(Repeating, AtTheHighestRank) {
  std::vector<int64_t> extents(32, 1);
  extents[5] = 2;
  const Tensor x = counting(extents);
  EXPECT_TRUE(holds(repeat(x, 2, 5), {0, 0, 1, 1}));
  EXPECT_TRUE(holds(tile(x, extents), {0, 1, 0, 1}));
}

TEST(Masking, Triangles) {
  const Tensor x = counting({2, 3}) + 1;
  EXPECT_TRUE(holds(tril(x), {1, 0, 0, 4, 5, 0}));
  EXPECT_TRUE(holds(tril(x, -1), {0, 0, 0, 4, 0, 0}));
  EXPECT_TRUE(holds(triu(x, 1), {0, 2, 3, 0, 0, 6}));
  EXPECT_TRUE(holds(tril(x, INT64_MAX), {1, 2, 3, 4, 5, 6}));
  EXPECT_TRUE(holds(triu(x, INT64_MAX), {0, 0, 0, 0, 0, 0}));
  EXPECT_TRUE(holds(tril(x, INT64_MIN), {0, 0, 0, 0, 0, 0}));
  EXPECT_TRUE(holds(triu(full({2, 2, 1}, kNan)), {kNan, 0, kNan, 0}));
  EXPECT_TRUE(holds(tril(ones({2, 2}, boolean)), boolean, {1, 0, 1, 1}));
  EXPECT_REFUSED(ShapeError, "tril: f32[3] has fewer than two axes", tril(x[0]));
}

}  // namespace
}  // namespace plait
