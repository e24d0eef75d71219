// Indexing by tensors. The expected shapes and values follow NumPy's rules.
#include <plait/plait.h>

#include "runtime/settings.h"
#include "tests/frontend/costs.h"
#include "tests/frontend/expectations.h"
#include "tests/support/matchers.h"
#include "tests/support/random_tensor.h"

namespace plait {
namespace {

using testing::AllOf;

// Stored, with repeats, from -extent to below extent.
Tensor some_indices(int64_t count, int64_t extent) {
  std::vector<int64_t> indices;
  for (int64_t k = 0; k < count; ++k) indices.push_back(k * k * 7919 % (2 * extent) - extent);
  return from_vector(std::move(indices), {count});
}

TEST(Take, PutsTheAxesOfTheIndicesInPlaceOfTheAxis) {
  const Tensor x = counting({3, 4});
  EXPECT_TRUE(holds(take(x, tensor({2, 0, -1})), {3, 4}, {8, 9, 10, 11, 0, 1, 2, 3, 8, 9, 10, 11}));
  EXPECT_TRUE(holds(take(x, tensor({{3}, {-4}}), -1), {3, 2, 1}, {3, 0, 7, 4, 11, 8}));
  EXPECT_TRUE(holds(take(x, tensor(uint8_t{1})), Shape{4}, {4, 5, 6, 7}));
  EXPECT_EQ(take(x, zeros({0}, i64)).shape(), Shape({0, 4}));
}

TEST(Take, AlongAnAxisBroadcastsTheOthers) {
  const Tensor x = counting({2, 3});
  EXPECT_TRUE(holds(take_along_axis(x, tensor({{2, 0}, {1, -1}})), {2, 2}, {2, 0, 4, 5}));
  EXPECT_TRUE(holds(take_along_axis(x, tensor({{2, 1}})), {2, 2}, {2, 1, 5, 4}));
  EXPECT_TRUE(holds(take_along_axis(x[Slice(1)], tensor({{0}, {2}})), {2, 1}, {3, 5}));
  EXPECT_TRUE(holds(take_along_axis(x, tensor({{1, 0, 1}}), 0), {1, 3}, {3, 1, 5}));
}

TEST(Take, RefusesWrongArguments) {
  const Tensor x = counting({2, 3}), two = tensor({0, 1});
  EXPECT_REFUSED(DTypeError, "take: the indices must be integers, not f32[2, 3]", take(x, x));
  EXPECT_REFUSED(DTypeError, "must be integers", take(x, tensor({true})));
  EXPECT_REFUSED(ShapeError, "axis", take(x, two, 2));
  EXPECT_REFUSED(IndexError, "every index is out of range", take(zeros({0, 3}), two));
  EXPECT_REFUSED(ShapeError, "do not have the rank", take_along_axis(x, two));
  EXPECT_REFUSED(ShapeError, "cannot broadcast", take_along_axis(x, zeros({3, 1}, i64)));
  EXPECT_REFUSED(Error, "holds nothing", take(x, Tensor()));
}

TEST(Take, AnEmbeddingAndItsNormAreOneKernelThatLoadsWholeRows) {
  const Tensor table = random_tensor({500, 96}, bf16), ids = some_indices(37, 500);
  const Tensor y = layer_norm(take(table.astype(f32), ids));
  EXPECT_THAT(dump({y}, Stage::llvm), testing::Not(testing::HasSubstr("masked.gather")));
  EXPECT_THAT(y, AllOf(RunsInKernels(1), MatchesInterpreter()));
}

TEST(Take, ComputesOnlyTheChosenElementsOfAFormula) {
  const Tensor weights = random_tensor({40, 300}, i8), scales = random_tensor({300});
  EXPECT_THAT(take((weights * scales).t()[{Slice(1), Slice(none, none, -2)}], some_indices(5, 299)),
              AllOf(RunsInKernels(1), MatchesInterpreter()));
  const Tensor logits = random_tensor({33, 70});
  EXPECT_THAT(take_along_axis(log_softmax(logits), some_indices(33, 70).unsqueeze(1)),
              AllOf(RunsInKernels(1), MatchesInterpreter()));
}

TEST(Take, StoresASourceThatItCannotSeeThrough) {
  const Tensor x = random_tensor({9, 20});
  EXPECT_THAT(take(x.sum(1), some_indices(50, 9)), AllOf(RunsInKernels(2), MatchesInterpreter()));
}

TEST(Take, NeverOverwritesItsSource) {
  Tensor x = copy(counting({4096}));
  x = take(x, arange(4096).flip(0));
  EXPECT_TRUE(equal(x.eval(), counting({4096}).flip(0)));
}

TEST(Take, StopsCompilingWhenExtentsChange) {
  const auto look_up = [](int64_t count) {
    take(counting({count + 50, 24}), some_indices(count, 50)).eval();
  };
  for (const int64_t count : {40, 43, 47}) look_up(count);
  EXPECT_EQ(cost_of([&] {
              for (const int64_t count : {53, 61, 90}) look_up(count);
            }).plans_built,
            0);
}

TEST(TensorIndices, ThatStandTogetherKeepTheirPlace) {
  const Tensor x = counting({2, 3, 4});
  EXPECT_TRUE(holds(x[{Slice(), tensor({0, 2}), tensor({1, -1})}], {2, 2}, {1, 11, 13, 23}));
  EXPECT_TRUE(holds(x[{1, tensor({{0}, {2}}), tensor({0, 3})}], {2, 2}, {12, 15, 20, 23}));
  EXPECT_TRUE(holds(x[{Slice(1), newaxis, tensor({2}), Slice(none, none, -3)}], {1, 1, 1, 2}, {23, 20}));
  EXPECT_TRUE(holds(x[{ellipsis, 1, tensor({3})}], {2, 1}, {7, 19}));
}

TEST(TensorIndices, ThatStandApartComeFirst) {
  const Tensor x = counting({2, 3, 4});
  EXPECT_TRUE(holds(x[{tensor({1, 0}), Slice(), tensor({0, 3})}], {2, 3}, {12, 16, 20, 3, 7, 11}));
  // An integer counts as a tensor, and even an ellipsis that stands for nothing parts them.
  EXPECT_TRUE(holds(x[{0, Slice(), tensor({1, 2})}], {2, 3}, {1, 5, 9, 2, 6, 10}));
  EXPECT_TRUE(holds(x[{Slice(), tensor({1}), ellipsis, tensor({2})}], {1, 2}, {6, 18}));
}

TEST(TensorIndices, MasksSelectInRowMajorOrder) {
  const Tensor x = counting({2, 3});
  EXPECT_TRUE(holds(x[x > 1], Shape{4}, {2, 3, 4, 5}));
  EXPECT_TRUE(holds(x[{Slice(), tensor({true, false, true})}], {2, 2}, {0, 2, 3, 5}));
  EXPECT_TRUE(holds(x[{tensor({false, true}), tensor({2, 0})}], Shape{2}, {5, 3}));
  EXPECT_EQ(x[x > 9].shape(), Shape{0});
  EXPECT_EQ(x[tensor(true)].shape(), Shape({1, 2, 3}));
  EXPECT_EQ(x[tensor(false)].shape(), Shape({0, 2, 3}));
}

TEST(TensorIndices, AreKeptByTheIndex) {
  std::vector<Index> indices;
  indices.emplace_back(tensor({1, 1}));
  EXPECT_TRUE(holds(counting({2})[std::span(indices)], {1, 1}));
}

TEST(TensorIndices, MustFit) {
  const Tensor x = counting({2, 3});
  EXPECT_REFUSED(IndexError, "the mask bool[3] does not fit axis 0", x[tensor({true, false, true})]);
  EXPECT_REFUSED(IndexError, "cannot broadcast indices", x[{tensor({0, 1}), tensor({0, 1, 2})}]);
  EXPECT_REFUSED(IndexError, "3 indices are too many", x[{x > 1, 0}]);
  EXPECT_REFUSED(DTypeError, "must be integers", x[x]);
}

TEST(TensorIndices, AMasksEmptyAxisFitsAnyAxis) {
  EXPECT_EQ(zeros({0, 1})[zeros({0, 0}, boolean)].shape(), Shape{0});
  Tensor x = counting({2, 3});
  EXPECT_EQ(x[zeros({0}, boolean)].shape(), (Shape{0, 3}));
  EXPECT_EQ(x[zeros({2, 0}, boolean)].shape(), Shape{0});
  x.set(zeros({0, 3}, boolean), 7);
  x.set(zeros({0}, boolean), ones({0, 3}));
  EXPECT_TRUE(holds(x, {2, 3}, {0, 1, 2, 3, 4, 5}));
  EXPECT_REFUSED(IndexError, "does not fit axis 1", x[zeros({0, 2}, boolean)]);
}

TEST(Scatter, TheLastValueWins) {
  Tensor x = counting({3, 2});
  const Tensor before = x;
  x.set(tensor({{2, 0}, {-1, 0}}), counting({2, 2, 2}) + 10);
  EXPECT_TRUE(holds(x, {16, 17, 2, 3, 14, 15}));
  EXPECT_TRUE(holds(before, {0, 1, 2, 3, 4, 5}));
  x.set({Slice(none, none, -2), tensor({1, 1})}, tensor({7, 8}));
  EXPECT_TRUE(holds(x, {16, 8, 2, 3, 14, 8}));
}

TEST(Scatter, ThroughAMask) {
  Tensor x = counting({2, 3});
  x.set(x > 3, tensor({-4, -5}));
  EXPECT_TRUE(holds(x, {0, 1, 2, 3, -4, -5}));
  EXPECT_EQ(cost_of([&] {
              x.set(x < 0, 9);
              x.set(tensor({true, false}), tensor({{6, 7, 8}}));
              x.set({1, tensor({true, false, false})}, 1);
            }).kernels_launched,
            0);
  EXPECT_TRUE(holds(x, {6, 7, 8, 1, 9, 9}));
  EXPECT_REFUSED(ShapeError, "cannot broadcast", x.set(x > 7, tensor({1, 2})));
}

TEST(Scatter, WritesInPlaceAndReadsTheOldValues) {
  Tensor x = copy(counting({64, 64}));
  const Tensor rows = tensor({1, 2, 3}), values = counting({3, 64});
  const Counters cost = cost_of([&] {
    x.set(rows, values);
    x.eval();
  });
  EXPECT_EQ(cost.kernels_launched, 1);
  EXPECT_LT(cost.bytes_allocated, 64);
  x.set(rows + 1, x[rows]);
  EXPECT_TRUE(holds(x.eval()[{Slice(0, 6), 0}], {0, 0, 0, 64, 128, 320}));

  Tensor order = copy(arange(1024).flip(0));
  order.set(order, arange(1024) * 2);
  EXPECT_TRUE(equal(order.eval(), arange(1024).flip(0) * 2));
}

TEST(ScatterAdd, IsTheAdjointOfTake) {
  const Tensor x = counting({2, 3});
  EXPECT_TRUE(holds(scatter_add(x, tensor({2, 0, -1}), counting({2, 3}), 1), {1, 1, 4, 7, 4, 13}));
  EXPECT_TRUE(holds(scatter_add(zeros({3}, i32), tensor({{1, 1}, {2, 1}}), 1), i32, {0, 3, 1}));
  EXPECT_TRUE(holds(scatter_add(x, zeros({0}, i64), 1), {0, 1, 2, 3, 4, 5}));
  EXPECT_REFUSED(DTypeError, "cannot put a float", scatter_add(zeros({3}, i32), tensor({1}), 0.5));
  EXPECT_REFUSED(ShapeError, "cannot broadcast", scatter_add(x, tensor({1}), counting({2})));
}

TEST(ScatterAdd, AccumulatesHalvesInF32) {
  EXPECT_TRUE(holds(scatter_add(zeros({1}, bf16), zeros({1024}, i64), 1), bf16, {1024}));
}

TEST(ScatterAdd, GivesTheSameBitsOnAnyThreads) {
  const Tensor bins = some_indices(100'003, 50), weights = random_tensor({100'003});
  const Tensor ids = some_indices(900, 40), gradients = random_tensor({900, 200});
  const auto sums = [&] {
    return Tensors{scatter_add(-zeros({101}), bins, weights), scatter_add(zeros({400, 200}), ids, gradients)};
  };
  const Tensors first = sums();
  EXPECT_THAT(first, AllOf(RunsInKernels(5), MatchesInterpreter()));
  for (const int threads : {1, 5}) {
    const runtime::ScopedSettings settings({.threads = threads});
    const Tensors again = sums();
    eval(again);
    EXPECT_TRUE(equal(again[0], first[0]) && equal(again[1], first[1]));
  }
}

TEST(OneHot, AddsALastAxis) {
  EXPECT_TRUE(holds(one_hot(tensor({2, 0, -2}), 3), {3, 3}, {0, 0, 1, 1, 0, 0, 0, 1, 0}));
  EXPECT_TRUE(holds(one_hot(tensor(1), 2, f16), f16, {0, 1}));
  EXPECT_REFUSED(IndexError, "the index 3 is out of range", one_hot(tensor({3}), 3).to_vector<int>());
  EXPECT_REFUSED(IndexError, "no classes", one_hot(tensor({0}), 0));
}

TEST(SearchSorted, FindsEitherEndOfTheEquals) {
  for (const DType dtype : {f32, bf16}) {
    const Tensor sorted = vector_of({-kInf, 0, 2, 2, 2, 5, kNan}, dtype);
    const Tensor values = vector_of({-kInf, -0.0, 2, 3, kInf, kNan}, dtype);
    EXPECT_TRUE(holds(searchsorted(sorted, values), i64, {0, 1, 2, 5, 6, 6}));
    EXPECT_TRUE(holds(searchsorted(sorted, values, Side::right), i64, {1, 2, 5, 5, 6, 7}));
  }
}

TEST(SearchSorted, PromotesAndBroadcasts) {
  EXPECT_TRUE(holds(searchsorted(tensor({1, 2, 3}), 2.5), Shape{}, {2}));
  EXPECT_TRUE(holds(searchsorted(tensor({1700000000, 1700000010, 1700000020}), 1700000015.5), {2}));
  EXPECT_TRUE(holds(searchsorted(tensor({{1, 3}, {5, 7}}), tensor({0, 4, 6})), {2, 3}, {0, 2, 2, 0, 0, 1}));
  EXPECT_TRUE(holds(searchsorted(zeros({0}), tensor({1, 2})), i64, {0, 0}));
  EXPECT_REFUSED(ShapeError, "cannot broadcast", searchsorted(zeros({2, 4}), zeros({3, 1})));
}

TEST(SearchSorted, FusesAtEveryLength) {
  for (const int64_t count : {1, 2, 63, 64, 1000}) {
    const Tensor edges = counting({count}), x = counting({70});
    EXPECT_THAT(searchsorted(edges, x * 17 - 3) + 1, AllOf(RunsInKernels(1), MatchesInterpreter()));
  }
}

TEST(Nonzero, GivesAPositionOnEachAxis) {
  const Tensors positions = nonzero(vector_of({0, kNan, -0.0, 0, 0, 3}).reshape({2, 3}).t());
  ASSERT_EQ(positions.size(), 2);
  EXPECT_TRUE(holds(positions[0], i64, {1, 2}));
  EXPECT_TRUE(holds(positions[1], i64, {0, 1}));
  EXPECT_EQ(nonzero(zeros({0, 3}))[1].shape(), Shape{0});
  EXPECT_REFUSED(ShapeError, "has no axes", nonzero(tensor(1)));
}

TEST(Interpolate, Nearest) {
  EXPECT_TRUE(holds(interpolate(counting({2, 3}, u8), {3, 2}), u8, {0, 1, 0, 1, 3, 4}));
  EXPECT_TRUE(holds(interpolate(counting({2, 2}), {5}), {2, 5}, {0, 0, 0, 1, 1, 2, 2, 2, 3, 3}));
}

// These ratios take views where others take look-ups.
TEST(Interpolate, SimpleRatiosSampleTheSamePlaces) {
  constexpr int64_t kFrom = 840;
  const Tensor ramp = arange(0, kFrom, 1, f64).eval();
  for (const int64_t new_parts : {1, 2, 4, 8}) {
    for (int64_t old_parts = 1; old_parts <= 8; ++old_parts) {
      const int64_t to = kFrom / old_parts * new_parts;
      const double step = static_cast<double>(old_parts) / static_cast<double>(new_parts);
      const Tensor at = arange(0, to, 1, f64);
      EXPECT_TRUE(allclose(interpolate(ramp, {to}), floor(at * step), 0, 0)) << to;
      EXPECT_TRUE(allclose(interpolate(ramp, {to}, Interpolation::linear),
                           clip((at + 0.5) * step - 0.5, 0, kFrom - 1), 0, 0))
          << to;
    }
  }
}

TEST(Interpolate, Linear) {
  using enum Interpolation;
  const Tensor x = vector_of({0, 8, 16, 48}).reshape({2, 2});
  EXPECT_TRUE(holds(interpolate(x, {4}, linear), {0, 2, 6, 8, 16, 24, 40, 48}));
  EXPECT_TRUE(holds(interpolate(x, {3, 3}, bilinear, true), {0, 4, 8, 8, 18, 28, 16, 32, 48}));
  EXPECT_TRUE(holds(interpolate(x, {1, 1}, bilinear), {18}));
  EXPECT_TRUE(holds(interpolate(x, {1, 1}, bilinear, true), {0}));
  EXPECT_TRUE(holds(interpolate(tensor<uint8_t>({250, 255}), {4}, linear), u8, {250, 251, 254, 255}));
  const Tensor image = random_tensor({17, 23, 3}, u8).permute({2, 0, 1});
  EXPECT_THAT(interpolate(image.astype(f32), {9, 40}, bilinear) / 255,
              AllOf(RunsInKernels(1), MatchesInterpreter()));
}

TEST(Interpolate, ANeighbourOfNoWeightDoesNotCount) {
  const Tensor x = vector_of({1, kNan, 2, -kInf});
  EXPECT_TRUE(holds(interpolate(x, {4}, Interpolation::linear), {1, kNan, 2, -kInf}));
  EXPECT_TRUE(
      holds(interpolate(x, {7}, Interpolation::linear, true), {1, kNan, kNan, kNan, 2, -kInf, -kInf}));
}

TEST(Interpolate, RefusesWrongArguments) {
  using enum Interpolation;
  const Tensor x = counting({2, 2});
  EXPECT_REFUSED(ShapeError, "two extents", interpolate(x, {4}, bilinear));
  EXPECT_REFUSED(ShapeError, "last axes", interpolate(x, {1, 2, 3}));
  EXPECT_REFUSED(ShapeError, "no elements to resample", interpolate(zeros({0}), {3}));
  EXPECT_REFUSED(Error, "align_corners", interpolate(x, {4}, nearest, true));
  EXPECT_REFUSED(DTypeError, "cannot blend", interpolate(x > 0, {4}, linear));
}

}  // namespace
}  // namespace plait
