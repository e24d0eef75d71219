// set and the compound assignments: their values, their errors, and when they are in place.
#include <utility>
#include <vector>

#include "runtime/settings.h"
#include "tests/frontend/costs.h"
#include "tests/frontend/expectations.h"

namespace plait {
namespace {

template <class T>
constexpr bool kCanAssignToAnElement =
    requires(T x) { x[0] = x; } || requires(T x) { x[0] += x; } || requires(T x) { x[0].set(0, x); };
static_assert(!kCanAssignToAnElement<Tensor>);

// The values are the same whether the target is pending, is kept by another handle, or may be overwritten.
void expect_update(const Shape& shape, const std::function<void(Tensor&)>& update, const Values& values) {
  const runtime::ScopedSettings checked({.check = true});
  const Tensor kept = counting(shape);
  Tensors targets{kept, counting(shape), kept + 0};
  for (Tensor& x : targets) {
    update(x);
    EXPECT_TRUE(holds(x.eval(), shape, values));
  }
  EXPECT_EQ(kept.to_vector<float>(), counting(shape).to_vector<float>());
}

TEST(Set, TakesBasicIndices) {
  expect_update({2, 3}, [](Tensor& x) { x.set({-1, 1}, 9); }, {0, 1, 2, 3, 9, 5});
  expect_update({2, 3}, [](Tensor& x) { x.set(0, vector_of({7, 8, 9})); }, {7, 8, 9, 3, 4, 5});
  expect_update({2, 3},
                [](Tensor& x) { x.set({ellipsis, newaxis, Slice(none, none, -2)}, vector_of({8, 9})); },
                {9, 1, 8, 9, 4, 8});
  expect_update({3}, [](Tensor& x) { x.set(Slice(1), counting({1, 1, 2}, i32)); }, {0, 0, 1});
  expect_update({3}, [](Tensor& x) { x.set(Slice(2, 2), 5); }, {0, 1, 2});
  expect_update({}, [](Tensor& x) { x.set(ellipsis, 5); }, {5});
}

TEST(Set, TheValueMayOverlapTheRegion) {
  expect_update({5}, [](Tensor& x) { x.set(Slice(1), x[Slice(0, -1)]); }, {0, 0, 1, 2, 3});
  expect_update({2, 2}, [](Tensor& x) { x.set(ellipsis, x.t()); }, {0, 2, 1, 3});
  const auto swap_rows = [](Tensor& x) {
    const Tensor first = x[0];
    x.set(0, x[1]);
    x.set(1, first);
  };
  expect_update({2, 2}, swap_rows, {2, 3, 0, 1});
}

TEST(Set, AViewBecomesAValueOfItsOwn) {
  const Tensor row = counting({2});
  Tensor x = row.expand({2, 2});
  x.set({0, 0}, 5);
  EXPECT_TRUE(holds(x, {5, 1, 0, 1}) && holds(row, {0, 1}));
}

TEST(Updates, KeepTheShapeAndTheDType) {
  Tensor x = vector_of({20, 30}, u8);
  (((x += vector_of({1, 257}, i32)) -= 2) *= 3) %= 50;
  EXPECT_TRUE(holds(x, u8, {7, 37}));
  ((((x <<= 2) >>= 1) |= 1) &= 0x4e) ^= 3;
  EXPECT_TRUE(holds(x, u8, {13, 73}));
  Tensor half = vector_of({1, 3}, f16);
  half /= vector_of({2}, f64);
  EXPECT_TRUE(holds(half, f16, {0.5, 1.5}));
}

TEST(Updates, BadArgumentsChangeNothing) {
  Tensor x = counting({2, 3}, i32);
  Tensor nothing;
  EXPECT_REFUSED(IndexError, "out of range", x.set(2, 0));
  EXPECT_REFUSED(ShapeError, "cannot broadcast i32[2] to the selected [3]", x.set(0, counting({2}, i32)));
  EXPECT_REFUSED(ShapeError, "cannot broadcast i32[4, 1, 1] to i32[2, 3]", x += counting({4, 1, 1}, i32));
  EXPECT_REFUSED(DTypeError, "cannot put a float into i32[2, 3]", x.set(0, 0.5));
  EXPECT_REFUSED(DTypeError, "cannot put a float", x *= counting({3}));
  EXPECT_REFUSED(DTypeError, "cannot put a float", x /= 2);
  EXPECT_REFUSED(DTypeError, "does not fit", x.set(0, int64_t{1} << 40));
  EXPECT_REFUSED(Error, "holds nothing", x.set(0, nothing));
  EXPECT_REFUSED(Error, "holds nothing", nothing += 1);
  EXPECT_TRUE(holds(x, {0, 1, 2, 3, 4, 5}));
}

bool stays_in_place(Tensor& x, const std::function<void()>& update) {
  const float* before = x.data<float>().data();
  update();
  return x.data<float>().data() == before;
}

TEST(InPlace, AValueThatNobodySeesIsOverwritten) {
  const runtime::ScopedSettings checked({.check = true});
  Tensor x = copy(counting({64, 64}));
  EXPECT_TRUE(stays_in_place(x, [&] { x += 1; }));
  EXPECT_TRUE(stays_in_place(x, [&] { x.set(3, 0); }));
  EXPECT_TRUE(stays_in_place(x, [&] { x.set(4, x[5]); }));
  EXPECT_FALSE(stays_in_place(x, [&] { x += x.t(); }));
  EXPECT_EQ((x[{4, 3}].item<int>()), 5 * 64 + 3 + 1);
}

TEST(InPlace, WhateverSeesTheOldValueKeepsIt) {
  const std::function<Tensor(const Tensor&)> watchers[] = {
      [](const Tensor& x) { return x; }, [](const Tensor& x) { return x.flip(0).flip(0); },
      [](const Tensor& x) { return x + 0; },
      [](const Tensor& x) { return from_storage(x.storage(), f32, x.shape()); }};
  for (const auto& watch : watchers) {
    for (const bool while_pending : {false, true}) {
      Tensor x = counting({2000}) + 0;
      if (!while_pending) x.eval();
      const Tensor old = watch(x);
      EXPECT_FALSE(stays_in_place(x, [&] { x.set(7, old[8]); }));
      EXPECT_TRUE(x[7].item<int>() == 8 && old[7].item<int>() == 7);
    }
  }
}

TEST(InPlace, BorrowedMemoryIsNeverWritten) {
  const std::vector<float> mine(2000, 1);
  Tensor x = from_storage(Storage::borrow(mine.data(), 8000), f32, {2000});
  EXPECT_FALSE(stays_in_place(x, [&] { x.set(0, 2); }));
  EXPECT_EQ(mine[0], 1);
}

TEST(InPlace, RunningOutOfMemoryLosesNothing) {
  Tensor x = copy(counting({2000}));
  x += 1;
  EXPECT_THROW(eval(x, x.expand({int64_t{1} << 45, 2000}) * 2), MemoryError);
  EXPECT_EQ(x.data<float>()[5], 6);
}

TEST(InPlace, AppendingToACacheCostsOneRow) {
  Tensor cache = zeros({300, 256});
  const auto append = [&](int first, int end) {
    for (int position = first; position < end; ++position) {
      cache.set(position, 1);
      ASSERT_EQ(cache[Slice(0, position + 1)].sum().item<int>(), 256 * (position + 1));
    }
  };
  append(0, 1);
  const Counters cost = cost_of([&] { append(1, 300); });
  EXPECT_LE(cost.kernels_compiled, 8);
  EXPECT_LT(cost.bytes_allocated, 300 * 256);
}

TEST(InPlace, RowsThatAreBuiltFromEarlierRowsShareKernels) {
  constexpr int kRows = 600;
  Tensor pascal = zeros({kRows, 5}, i64);
  const Counters cost = cost_of([&] {
    pascal.set({Slice(), 0}, 1);
    for (int row = 1; row < kRows; ++row) {
      pascal.set({row, Slice(1)}, pascal[{row - 1, Slice(1)}] + pascal[{row - 1, Slice(0, -1)}]);
    }
    EXPECT_EQ((pascal[{kRows - 1, 2}].item<int>()), (kRows - 1) * (kRows - 2) / 2);
  });
  EXPECT_LE(cost.kernels_compiled, 16);
}

TEST(InPlace, SettingEachElementIsLinear) {
  constexpr int kSteps = 100000;
  const std::function<void(Tensor&, int)> steps[] = {[](Tensor& x, int i) { x.set(i, i); },
                                                     [](Tensor& x, int i) { x.set(i, x[i - 1] + 1); },
                                                     [](Tensor& x, int i) {
                                                       x.set(i, i);
                                                       ASSERT_EQ(x[i].item<int>(), i);
                                                     }};
  for (const auto& step : steps) {
    Tensor x = zeros({1 << 20});
    const Counters cost = cost_of([&] {
      for (int i = 1; i <= kSteps; ++i) step(x, i);
      EXPECT_EQ(x[kSteps].item<int>(), kSteps);
    });
    EXPECT_LT(cost.bytes_allocated, 3 * x.nbytes());
    EXPECT_LE(cost.kernels_launched, 3 * kSteps);
    EXPECT_LE(cost.kernels_compiled, 10);
    EXPECT_LE(cost.plans_built, 10);
  }
}

}  // namespace
}  // namespace plait
