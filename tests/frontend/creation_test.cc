#include <cstdint>

#include "tests/frontend/expectations.h"

namespace plait {
namespace {

TEST(Creation, LiteralsKeepTheirCppType) {
  EXPECT_TRUE(holds(tensor({1.F}), f32, {1}));
  EXPECT_TRUE(holds(tensor({1.}), f64, {1}));
  EXPECT_TRUE(holds(tensor({1.5L}), f64, {1.5}));
  EXPECT_TRUE(holds(tensor({1}), i32, {1}));
  EXPECT_TRUE(holds(tensor({1L}), i64, {1}));
  EXPECT_TRUE(holds(tensor({1LL}), i64, {1}));
  EXPECT_TRUE(holds(tensor({1ULL}), u64, {1}));
  EXPECT_TRUE(holds(tensor({u'a'}), u16, {97}));
  EXPECT_TRUE(holds(tensor<int8_t>({-1}), i8, {-1}));
  EXPECT_TRUE(holds(from_vector(std::vector<bool>{true, false}, {2}), boolean, {1, 0}));
}

TEST(Creation, LiteralsOfEachRank) {
  EXPECT_TRUE(holds(tensor(7), Shape{}, {7}));
  EXPECT_TRUE(holds(tensor({7}), Shape{1}, {7}));
  EXPECT_TRUE(holds(tensor({{1, 2, 3}, {4, 5, 6}}), {2, 3}, {1, 2, 3, 4, 5, 6}));
  EXPECT_TRUE(holds(tensor({{{1}, {2}}, {{3}, {4}}}), {2, 2, 1}, {1, 2, 3, 4}));
  EXPECT_REFUSED(ShapeError, "tensor: the rows have different lengths", tensor({{1, 2}, {3}, {4, 5, 6}}));
  EXPECT_REFUSED(ShapeError, "different lengths", tensor({{{1}, {2}}, {{3, 4}}}));
}

TEST(Creation, ConstantsOfEveryDType) {
  for (const DType dtype : kAllDTypes) {
    const Tensor x = zeros({2}, dtype);
    EXPECT_TRUE(holds(
        concat({x, ones({1}, dtype), full({1}, 1, dtype), zeros_like(x), ones_like(x), full_like(x, true)}),
        dtype, {0, 0, 1, 1, 0, 0, 1, 1, 1, 1}));
    EXPECT_TRUE(holds(eye(2, dtype), dtype, {1, 0, 0, 1}));
  }
  EXPECT_TRUE(holds(eye(0), {0, 0}, {}));
}

TEST(Creation, Full) {
  EXPECT_TRUE(holds(full({2}, 1.5), f32, {1.5, 1.5}));
  EXPECT_TRUE(holds(full({1}, 3), i64, {3}));
  EXPECT_TRUE(holds(full({1}, true), boolean, {1}));
  EXPECT_TRUE(holds(full({1}, 0.1, f64), {0.1}));
  EXPECT_TRUE(holds(full({1}, 2.75, i8), i8, {2}));
  EXPECT_TRUE(holds(full({2, 2}, tensor({1, 2})), i32, {1, 2, 1, 2}));
  EXPECT_REFUSED(DTypeError, "full: the number 300 does not fit in u8", full({1}, 300, u8));
  EXPECT_REFUSED(ShapeError, "full: cannot broadcast f32[3] to [2]", full({2}, ones({3})));
}

TEST(Creation, IntegerRanges) {
  for (const DType dtype : kNumberDTypes) EXPECT_TRUE(holds(arange(3, dtype), dtype, {0, 1, 2}));
  EXPECT_TRUE(holds(arange(-3), i64, {}));
  EXPECT_TRUE(holds(arange(2, 9, 3), i64, {2, 5, 8}));
  EXPECT_TRUE(holds(arange(2, 8, 3), {2, 5}));
  EXPECT_TRUE(holds(arange(5, -1, -3, u8), u8, {5, 2}));
  EXPECT_TRUE(holds(arange(5, 4, 3), {}));
  EXPECT_TRUE(holds(arange(4, 5, -3), {}));
  EXPECT_TRUE(holds(arange(1, tensor(3)), i64, {1, 2}));
  EXPECT_EQ(arange(INT64_MIN, INT64_MAX, INT64_MAX).to_vector<int64_t>(),
            std::vector<int64_t>({INT64_MIN, -1, INT64_MAX - 1}));
  EXPECT_EQ(arange(UINT64_MAX - 1, UINT64_MAX, 1, u64).item<uint64_t>(), UINT64_MAX - 1);
  EXPECT_EQ(arange(int64_t{1} << 40)[-1].item<int64_t>(), (int64_t{1} << 40) - 1);
}

TEST(Creation, FloatRangesDoNotDrift) {
  EXPECT_TRUE(holds(arange(0, 1, 0.25), f32, {0, 0.25, 0.5, 0.75}));
  EXPECT_TRUE(holds(arange(1.0, 0, -0.4, f64), {1, 0.6, 1 - 0.8}));
  EXPECT_TRUE(holds(arange(0, 1e7, 0.1)[99999990], {9999999}));
}

TEST(Creation, RefusesRangesThatCannotBe) {
  EXPECT_REFUSED(ShapeError, "arange: the step is 0", arange(0, 1, 0));
  EXPECT_REFUSED(ShapeError, "finite", arange(0, kInf));
  EXPECT_REFUSED(ShapeError, "finite", arange(kNan, 1));
  EXPECT_REFUSED(ShapeError, "63 bits", arange(0, 1e30));
  EXPECT_REFUSED(ShapeError, "63 bits", arange(INT64_MIN, INT64_MAX));
  EXPECT_REFUSED(ShapeError, "one number, not i32[2]", arange(0, ones({2}, i32)));
  EXPECT_REFUSED(ShapeError, "one number, not f32[2]", linspace(0, ones({2}), 3));
  EXPECT_REFUSED(DTypeError, "256 does not fit in u8", arange(257, u8));
  EXPECT_REFUSED(DTypeError, "-1 does not fit in u8", arange(1, -2, -1, u8));
  EXPECT_REFUSED(ShapeError, "linspace: the shape [-1]", linspace(0, 1, -1));
}

TEST(Creation, BoundsMayBeTensors) {
  EXPECT_TRUE(holds(arange(0, tensor(2.5F)), f32, {0, 1, 2}));
  EXPECT_TRUE(holds(arange(tensor(0.1), 0.35, 0.1), f64, {0.1, 0.1 + 0.1, 2 * 0.1 + 0.1}));
  EXPECT_EQ(arange(0, full({}, 0.3), 0.1).numel(), 3);  // as for the number, though f32 rounds it upward
  EXPECT_TRUE(holds(linspace(tensor(1), tensor(3), 3), f32, {1, 2, 3}));
  EXPECT_TRUE(holds(linspace(tensor(1), tensor(3), 3, i32), i32, {1, 2, 3}));
  EXPECT_TRUE(holds(linspace(0, kInf, 3), {0, kInf, kInf}));
  EXPECT_TRUE(holds(linspace(tensor(5.F), tensor(kInf), 1), f64, {5}));
  for (const auto& [start, stop] : {std::pair(0.1, 0.7), {3.0, -1e-3}, {-1.5e308, 1.5e308}})
    EXPECT_TRUE(equal(linspace(tensor(start), stop, 37), linspace(start, stop, 37, f64)));

  const Function spaced = trace([](const Tensor& end) { return linspace(-end, end, "count"); }, {{f32, {}}});
  EXPECT_TRUE(holds(spaced({tensor(2.F)}, {{"count", 5}})[0], {-2, -1, 0, 1, 2}));
}

TEST(Creation, LinspaceHitsBothEnds) {
  for (const DType dtype : kFloatDTypes)
    EXPECT_TRUE(holds(linspace(-1, 1, 5, dtype), dtype, {-1, -0.5, 0, 0.5, 1}));
  EXPECT_TRUE(holds(linspace(0, 1, 50, f64)[Slice(0, none, 49)], {0, 1}));
  EXPECT_TRUE(holds(linspace(-1.5e308, 1.5e308, 3, f64), {-1.5e308, 0, 1.5e308}));
  EXPECT_TRUE(holds(linspace(2, 3, 1), {2}));
  EXPECT_TRUE(holds(linspace(2, 3, 0), {}));
}

}  // namespace
}  // namespace plait
