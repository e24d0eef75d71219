// Handles, layouts, and the memory under tensors.
#include <cstdint>
#include <cstring>
#include <functional>
#include <limits>
#include <optional>
#include <vector>

#include <gtest/gtest.h>
#include <plait/plait.h>

#include "tests/frontend/costs.h"

namespace plait {
namespace {

using Ints = std::vector<int32_t>;

Storage borrow(const Ints& values, std::function<void()> release = {}) {
  return Storage::borrow(values.data(), 4 * values.size(), std::move(release));
}

TEST(Handle, ATensorThatHoldsNothingThrows) {
  const Tensor nothing;
  const std::function<void()> uses[] = {[&] { nothing.shape(); },
                                        [&] { nothing.dtype(); },
                                        [&] { nothing.strides(); },
                                        [&] { nothing.size(0); },
                                        [&] { nothing.eval(); },
                                        [&] { nothing.storage(); },
                                        [&] { nothing.to(cpu); },
                                        [&] { nothing.data<int>(); },
                                        [&] { eval(ones({1}), nothing); },
                                        [&] { dump({nothing}); },
                                        [&] { copy(nothing); },
                                        [&] { ones({1}).shares_storage_with(nothing); }};
  for (const auto& use : uses) EXPECT_THROW(use(), Error);
  EXPECT_FALSE(Tensor(nothing).defined());
}

TEST(Handle, RebindingLeavesOthersTheOldValue) {
  Tensor x = tensor({1, 2});
  const Tensor before = x;
  const Tensor pending = x * 10;
  x = x + 1;
  EXPECT_EQ(before.to_vector<int>(), (Ints{1, 2}));
  EXPECT_EQ(pending.to_vector<int>(), (Ints{10, 20}));
  EXPECT_EQ(x.to_vector<int>(), (Ints{2, 3}));
}

TEST(Layout, IsTheSameBeforeAndAfterEvaluation) {
  const Tensor base = arange(24, i32).reshape({2, 3, 4}) + 0;
  const Tensor view = base.permute({2, 0, 1}).narrow(0, 1, 2).flip(2);
  const Ints expected = {9, 5, 1, 21, 17, 13, 10, 6, 2, 22, 18, 14};
  for (const bool evaluated : {false, true}) {
    EXPECT_TRUE(view.is_evaluated() == evaluated && base.is_evaluated() == evaluated);
    EXPECT_EQ(view.strides(), (Strides{1, 12, -4}));
    EXPECT_TRUE(view.storage_offset() == 9 && view.byte_offset() == 36 && !view.is_contiguous());
    EXPECT_TRUE(view.shares_storage_with(base) && view.shares_storage_with(base[1]));
    EXPECT_FALSE(view.shares_storage_with(view.contiguous()) || base.shares_storage_with(base + 0));
    EXPECT_EQ(view.to_vector<int>(), expected);
    EXPECT_EQ((view * 1).to_vector<int>(), expected);
    view.eval();
  }
}

TEST(Layout, AViewOfStoredDataRunsNoKernel) {
  const Tensor x = tensor({{1, 2, 3}, {4, 5, 6}});
  const auto read = [&] { EXPECT_EQ(x.t().flip(0).eval().to_vector<int>(), (Ints{3, 6, 2, 5, 1, 4})); };
  EXPECT_EQ(cost_of(read).kernels_launched, 0);
}

TEST(Layout, AReshapeIsAViewWhereStridesAllow) {
  struct Case {
    Shape shape;
    Strides strides;
    Shape reshaped;
    std::optional<Strides> expected;
  };
  const Case cases[] = {{{2, 3, 4}, {12, 4, 1}, {6, 4}, Strides{4, 1}},
                        {{2, 3, 4}, {24, 8, 2}, {24}, Strides{2}},
                        {{2, 3, 4}, {20, 4, 1}, {2, 2, 6}, Strides{20, 6, 1}},
                        {{2, 3, 4}, {20, 4, 1}, {4, 6}, none},
                        {{4, 6}, {1, 4}, {2, 2, 2, 3}, Strides{2, 1, 12, 4}},
                        {{4, 6}, {1, 4}, {6, 4}, none},
                        {{3, 1, 4}, {-4, 99, -1}, {12}, Strides{-1}},
                        {{3, 4}, {0, 0}, {2, 6}, Strides{0, 0}},
                        {{3, 4}, {0, 1}, {12}, none}};
  const Storage storage = arange(100, i32).storage();
  for (const Case& test : cases) {
    const Tensor source = from_storage(storage, i32, test.shape, test.strides, 80);
    const Tensor result = source.reshape(test.reshaped);
    EXPECT_EQ(result.shares_storage_with(source), test.expected.has_value()) << test.strides << test.reshaped;
    EXPECT_TRUE(test.expected ? result.strides() == *test.expected : result.is_contiguous());
    EXPECT_EQ(result.to_vector<int>(), source.to_vector<int>());
  }
}

TEST(Layout, AStepThatIsNeverTakenMayBeHuge) {
  constexpr int64_t kHuge = std::numeric_limits<int64_t>::max();
  const Tensor x = arange(6, i32).reshape({2, 3}) * 2;
  EXPECT_EQ((x[Slice(1, none, kHuge)] + 1).to_vector<int>(), (Ints{7, 9, 11}));
  EXPECT_EQ((x.eval()[Slice(none, none, -kHuge)] + 1).to_vector<int>(), (Ints{7, 9, 11}));
}

TEST(Layout, EmptyTensorsAreStoredAndContiguous) {
  const Tensor empty = (ones({3, 4}) + 1)[Slice(3, none)].t();
  EXPECT_TRUE(empty.is_evaluated() && empty.is_contiguous() && empty.data<float>().empty());
  EXPECT_EQ(empty.strides(), (Strides{1, 4}));
  EXPECT_EQ(empty.storage().nbytes(), 0U);
}

TEST(Storage, BorrowedMemoryIsReleasedOnceNothingNeedsIt) {
  const Ints values = {1, 2, 3};
  int releases = 0;
  const Tensor pending = from_storage(borrow(values, [&] { ++releases; }), i32, {3}).flip(0) * 2;
  EXPECT_EQ(releases, 0);
  pending.eval();
  EXPECT_EQ(releases, 1);
  EXPECT_EQ(pending.to_vector<int>(), (Ints{6, 4, 2}));
}

TEST(Storage, AReleaseFunctionMayEvaluate) {
  const Ints values = {1, 2, 3};
  Tensor result;
  int total = 0;
  result = from_storage(borrow(values, [&] { total = result.sum().item<int>(); }), i32, {3}) * 2;
  result.eval();
  EXPECT_EQ(total, 12);
}

TEST(Storage, CopyLetsGoOfBorrowedMemory) {
  Ints values = {1, 2, 3};
  bool released = false;
  const Tensor own = copy(from_storage(borrow(values, [&] { released = true; }), i32, {3}));
  values[0] = 9;
  EXPECT_TRUE(released && own.is_evaluated());
  EXPECT_EQ(own.to_vector<int>(), (Ints{1, 2, 3}));
}

TEST(Storage, EveryElementMustLieInside) {
  const Ints values = {0, 1, 2, 3, 4, 5};
  const Storage storage = borrow(values);
  EXPECT_EQ(from_storage(storage, i32, {2, 3}, Strides{-3, 1}, 12).to_vector<int>(),
            (Ints{3, 4, 5, 0, 1, 2}));
  EXPECT_EQ(from_storage(storage, i32, {0, 9}, none, 24).numel(), 0);

  struct Case {
    Shape shape;
    Strides strides;
    size_t byte_offset;
  };
  const Case outside[] = {{{7}, {1}, 0},
                          {{6}, {1}, 1},
                          {{}, {}, 21},
                          {{}, {}, SIZE_MAX},
                          {{2}, {-1}, 3},
                          {{2, 3}, {-3, 1}, 16},
                          {{5}, {int64_t{1} << 62}, 0},
                          {{3}, {INT64_MIN}, 8},
                          {{2, 3}, {1}, 0}};
  for (const Case& test : outside) {
    EXPECT_THROW(from_storage(storage, i32, test.shape, test.strides, test.byte_offset), ShapeError)
        << test.shape << test.strides << test.byte_offset;
  }
  EXPECT_THROW(Storage::borrow(nullptr, 4), Error);
  EXPECT_THROW(Storage::borrow(values.data(), 4, {}, {Device::Kind::cuda, 0}), DeviceError);
}

TEST(Storage, MisalignedElementsAreReadButNotLent) {
  Ints memory(101);
  const Ints values = arange(100, i32).to_vector<int>();
  std::memcpy(reinterpret_cast<std::byte*>(memory.data()) + 1, values.data(), 400);
  const Tensor x = from_storage(borrow(memory), i32, {100}, none, 1);
  EXPECT_EQ(x.sum().item<int>(), 4950);
  EXPECT_THROW(x.data<int>(), Error);
}

TEST(Storage, AVectorIsAdoptedAndBytesAreCopied) {
  Ints values = {1, 2, 3, 4};
  const Tensor copied = from_bytes(std::as_bytes(std::span(values)), {2, 2}, i32);
  EXPECT_EQ(reinterpret_cast<uintptr_t>(copied.data<int>().data()) % 64, 0U);
  EXPECT_THROW(from_bytes(std::as_bytes(std::span(values)), {3}, i32), ShapeError);
  EXPECT_THROW(from_vector(values, {5}), ShapeError);

  const int32_t* address = values.data();
  const Tensor adopted = from_vector(std::move(values), {2, 2});
  EXPECT_TRUE(adopted.data<int>().data() == address && equal(adopted, copied));
}

TEST(Storage, AViewHasTheStorageOfItsBase) {
  const Tensor base = arange(6, i32) * 2;
  const Tensor tail = base[Slice(4, none)];
  EXPECT_EQ(tail.storage().nbytes(), 24U);
  EXPECT_EQ(tail.data<int>().data(), base.data<int>().data() + 4);
  EXPECT_TRUE(from_storage(tail.storage(), u8, {24}).shares_storage_with(base));
}

TEST(Storage, DataAndCopyToCheckWhatTheyAreAsked) {
  const Tensor x = tensor({{1, 2}, {3, 4}});
  const Tensor transposed = x.t();
  Ints three(3);
  std::vector<float> floats(4);
  EXPECT_THROW(x.data<float>(), DTypeError);
  EXPECT_THROW(transposed.data<int>(), ShapeError);
  EXPECT_THROW(x.copy_to(std::span(three)), ShapeError);
  EXPECT_THROW(x.copy_to(std::span(floats)), DTypeError);
}

}  // namespace
}  // namespace plait
