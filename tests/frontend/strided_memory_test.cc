// Borrowing strided memory, and computing straight into it.
#include <algorithm>
#include <numeric>

#include "runtime/settings.h"
#include "tests/frontend/expectations.h"
#include "tests/support/random_tensor.h"

namespace plait {
namespace {

constexpr float kUntouched = -77;

// An f32[rows, columns] lies in it with each of these layouts, with room to spare on all sides.
class Canvas {
 public:
  explicit Canvas(const Shape& shape)
      : shape_(shape), memory_(16 * (shape[0] + 4) * (shape[1] + 4), kUntouched) {}

  std::vector<Strides> layouts() const {
    const int64_t rows = shape_[0], columns = shape_[1];
    return {{columns + 3, 1},      {1, rows},     {1, rows + 1}, {-columns - 1, 1},
            {2 * columns + 1, -2}, {-3, 3 * rows}};
  }
  float* first() { return memory_.data() + memory_.size() / 2 + 1; }

  // It also wipes the elements.
  testing::AssertionResult holds_only(const Tensor& expected, const Strides& strides) {
    const bool agrees = equal(borrow(first(), f32, shape_, strides), expected);
    for (int64_t row = 0; row < shape_[0]; ++row) {
      for (int64_t column = 0; column < shape_[1]; ++column)
        first()[row * strides[0] + column * strides[1]] = kUntouched;
    }
    if (!agrees) return testing::AssertionFailure() << "wrong elements with the strides " << strides;
    if (std::ranges::count(memory_, kUntouched) == std::ssize(memory_)) return testing::AssertionSuccess();
    return testing::AssertionFailure() << "it wrote between the elements, with the strides " << strides;
  }

 private:
  Shape shape_;
  std::vector<float> memory_;
};

Tensor with_row(Tensor x, const Tensor& row) {
  x.set(1, row);
  return x;
}

TEST(StridedMemory, EveryKindOfKernelWritesItsElementsAndNoOthers) {
  const Shape shape{70, 67};
  const Tensor x = random_tensor(shape, f32, 0, Elements::few),
               square = random_tensor({67, 67}, f32, 1, Elements::few);
  const std::function<Tensor()> programs[] = {
      [&] { return x; },
      [&] { return x * 2 + 1; },
      [&] { return x - x.max(-1, keepdims); },
      [&] { return relu(matmul(x, square) - 150); },
      [&] { return cumsum(x, 1); },
      [&] { return sort(x, 0); },
      [&] { return with_row(x + 1, square[0]); },
      [&] { return (x + 1).reshape({67, 70}).t(); },
      [&] { return (x.t() + 1).reshape(shape); },
      [&] { return stack(unstack(x + 1)); },
      [&] { return full(shape, 2.5, f32); },
  };
  Canvas canvas(shape);
  for (size_t number = 0; number < std::size(programs); ++number) {
    const Tensor expected = programs[number]().eval();
    for (const Strides& strides : canvas.layouts()) {
      const runtime::ScopedSettings settings({.check = strides[1] == 1});
      programs[number]().copy_to(canvas.first(), strides);
      EXPECT_TRUE(canvas.holds_only(expected, strides)) << "program " << number;
    }
  }
}

TEST(StridedMemory, ItTakesOneKernelAndNoBuffer) {
  const Tensor x = random_tensor({100, 50});
  Canvas canvas(x.shape());
  for (const Strides& strides : canvas.layouts()) {
    const Counters before = counters();
    (x * 2 + 1).copy_to(canvas.first(), strides);
    EXPECT_EQ((counters() - before).kernels_launched, 1);
    EXPECT_LT((counters() - before).bytes_allocated, strides[1] == 1 ? 1 : 1 << 18)
        << strides;  // a transpose has tiles
  }
}

TEST(StridedMemory, OtherPitchesShareAPlan) {
  const Tensor x = random_tensor({9, 40});
  std::vector<float> memory(9 * 100);
  const auto write = [&](int64_t pitch) {
    (x - 3).copy_to(memory.data(), {pitch, 1});
    EXPECT_TRUE(equal(borrow(memory.data(), f32, x.shape(), {pitch, 1}), (x - 3).eval()));
  };
  for (const int64_t pitch : {41, 43}) write(pitch);
  const Counters before = counters();
  for (const int64_t pitch : {47, 64, 100}) write(pitch);
  EXPECT_EQ((counters() - before).plans_built, 0);
}

TEST(StridedMemory, TheSourceMayBeTheDestination) {
  std::vector<float> memory(200 * 64);
  std::iota(memory.begin(), memory.end(), 0.F);
  const Strides strides{64, 1};
  const Tensor region = borrow(memory.data(), f32, {200, 60}, strides);
  const Tensor expected = (region.flip(0) + roll(region, 1, 1)).eval();
  (region.flip(0) + roll(region, 1, 1)).copy_to(memory.data(), strides);
  EXPECT_TRUE(equal(borrow(memory.data(), f32, {200, 60}, strides), expected));
  EXPECT_EQ(memory[63], 63);
}

TEST(StridedMemory, AResultThatIsWrittenOverItsSourceKeepsItsValue) {
  for (const int64_t pitch : {100, 103}) {
    std::vector<float> memory(50 * pitch, 1);
    const Tensor y = borrow(memory.data(), f32, {50, 100}, {pitch, 1}) + 1;
    y.copy_to(memory.data(), {pitch, 1});
    EXPECT_EQ(memory[0], 2);
    EXPECT_TRUE(holds(y.max(), {2}));
  }
}

TEST(StridedMemory, BadDestinationsAreRefusedBeforeAnyWrite) {
  const Tensor x = counting({2, 3}) + 1;
  std::vector<float> memory(16);
  EXPECT_REFUSED(ShapeError, "share or interleave", x.copy_to(memory.data(), {2, 1}));
  EXPECT_REFUSED(ShapeError, "share or interleave", x.copy_to(memory.data(), {0, 1}));
  EXPECT_REFUSED(ShapeError, "rank", x.copy_to(memory.data(), {1}));
  EXPECT_REFUSED(ShapeError, "63 bits", x.copy_to(memory.data(), {INT64_MAX, 1}));
  EXPECT_REFUSED(DTypeError, "are not f64", x.copy_to(memory.data(), f64, {3, 1}));
  EXPECT_REFUSED(Error, "null", x.copy_to(static_cast<float*>(nullptr), {3, 1}));
  EXPECT_EQ(memory, std::vector<float>(16));
  zeros({0, 3}, f32).copy_to(static_cast<float*>(nullptr), {0, 0});
  EXPECT_THROW(take(x, tensor({0, 5})).copy_to(memory.data(), {4, 1}), IndexError);
}

TEST(StridedMemory, BorrowingCopiesNothingAndReleasesOnce) {
  const std::vector<double> memory = {0, 1, 2, 3, 4, 5};
  int releases = 0;
  {
    const Tensor x = borrow(&memory[4], f64, {3, 2}, {-2, 1}, [&] { ++releases; });
    EXPECT_TRUE(holds(x, {4, 5, 2, 3, 0, 1}));
    EXPECT_EQ(x.storage().data(), memory.data());
    EXPECT_EQ(releases, 0);
  }
  EXPECT_EQ(releases, 1);
  EXPECT_REFUSED(ShapeError, "rank", borrow(memory.data(), f64, {3, 2}, {1}));
}

}  // namespace
}  // namespace plait
