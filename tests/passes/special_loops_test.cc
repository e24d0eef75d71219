// Values from loops that only some sizes or operands get: streams, interiors, tails and shared divisors.
#include <array>
#include <limits>

#include <gmock/gmock.h>
#include <plait/plait.h>

#include "tests/support/machines.h"
#include "tests/support/matchers.h"
#include "tests/support/random_tensor.h"

namespace plait {
namespace {

using ::testing::AllOf;

// The whole overflows a cache of 64 MiB, and an eighth of its rows fits one of 16.
constexpr int64_t kRows = 2056;
constexpr int64_t kOddLength = 4093;

Tensor large_matrix(const Shape& shape) { return rand(random_key(1), shape).eval(); }

template <class OfRows>
void expect_same_bits_in_parts(const Tensor& x, OfRows of_rows) {
  const Tensors wholes = split(of_rows(x).eval(), 8);
  const Tensors parts = split(x, 8);
  for (size_t k = 0; k < parts.size(); ++k) EXPECT_TRUE(equal(wholes[k], of_rows(parts[k]).eval())) << k;
}

TEST(StreamedRows, HoldWhatCachedOnesDo) {
  const Tensor x = large_matrix({kRows, kOddLength});
  const Tensor row = random_tensor({kOddLength});
  expect_same_bits_in_parts(x, [&](const Tensor& rows) { return rows * row + 1; });
  expect_same_bits_in_parts(x, [](const Tensor& rows) { return pad(rows, {{0, 0}, {3, 1}}, PadMode::edge); });
  expect_same_bits_in_parts(x, [](const Tensor& rows) { return exp(rows) / exp(rows).max(-1, keepdims); });
}

TEST(StreamedRows, HoldWhatCachedOnesDoInTiles) {
  const Tensor x = large_matrix({kOddLength, kRows}).t();
  expect_same_bits_in_parts(x, [](const Tensor& rows) { return rows + 1; });
}

TEST(Interior, EndsWhereAPadOfAnyModeBegins) {
  for (const PadMode mode : {PadMode::edge, PadMode::reflect, PadMode::wrap}) {
    for (const int64_t length : {9, 70, 333}) {
      const Tensor padded = pad(random_tensor({5, length}, u8), {{1, 2}, {7, 3}}, mode).astype(i32);
      EXPECT_THAT(padded.slice(1, 2, none) - padded.slice(1, 0, -2), MatchesInterpreter()) << length;
    }
  }
}

TEST(Tail, OfNarrowElementsEndsWithItsRow) {
  for (const DType dtype : {u8, bf16}) {
    const Tensor row = random_tensor({95}, dtype, 1);
    EXPECT_THAT(random_tensor({3, 95}, dtype) + row, MatchesInterpreter()) << dtype;
  }
}

template <class Integer>
void expect_right_quotients(DType dtype) {
  using Limits = std::numeric_limits<Integer>;
  const Tensor x = random_tensor({5000}, dtype, 0, Elements::extreme);
  constexpr int64_t kQuarter = int64_t{1} << (8 * sizeof(Integer) - 2);
  for (const int64_t bits : std::array<int64_t, 14>{
           0, 1, -1, 2, 3, -7, 641, kQuarter - 1, kQuarter, kQuarter + 1, -2 * kQuarter, -2 * kQuarter + 1,
           static_cast<int64_t>(Limits::max()), static_cast<int64_t>(Limits::max() - 1)}) {
    const auto divisor = static_cast<Integer>(bits);
    const Operand by = divisor == 0 ? Operand(full({}, 0, dtype)) : Operand(divisor);
    EXPECT_THAT((Tensors{floor_divide(x, by), x % by}), MatchesInterpreter()) << dtype << " " << +divisor;
  }
}

TEST(SharedDivisor, GivesEveryQuotientAndRemainder) {
  for (const Vectors vectors : kAllVectors) {
    const OnMachine scope({vectors});
    expect_right_quotients<int8_t>(i8);
    expect_right_quotients<uint8_t>(u8);
    expect_right_quotients<int16_t>(i16);
    expect_right_quotients<uint16_t>(u16);
    expect_right_quotients<int32_t>(i32);
    expect_right_quotients<uint32_t>(u32);
    expect_right_quotients<int64_t>(i64);
    expect_right_quotients<uint64_t>(u64);
  }
}

TEST(Shift, TakesAnyCountForAllLanes) {
  for (const DType dtype : {i8, u8, i16, u16, i64}) {
    const Tensor x = random_tensor({999}, dtype, 0, Elements::extreme);
    for (const int count : {0, 1, 7, 8, 15, 16, 63, 64, 127})
      EXPECT_THAT((Tensors{x << count, x >> count}), MatchesInterpreter()) << dtype << " " << count;
  }
}

TEST(Where, TakesSeveralComparisonsInEachLane) {
  for (const Vectors vectors : kAllVectors) {
    const OnMachine scope({vectors});
    for (const DType dtype : {f32, f64, i32, u64}) {
      const Tensor x = random_tensor({999}, dtype, 0, Elements::extreme);
      const Tensor y = random_tensor({999}, dtype, 1, Elements::extreme);
      EXPECT_THAT(where(((x < y) & ~(x > 1)) | ((y > 2) ^ (x != y)), x, y), MatchesInterpreter()) << dtype;
    }
  }
}

// Each kernel has a function for its huge angles and quotients, which its unrolled steps and its tail share.
TEST(RareLanes, GetTheirValuesAmongOthers) {
  for (const Vectors vectors : kAllVectors) {
    const OnMachine scope({vectors});
    for (const DType dtype : {f32, f64}) {
      const Tensor x =
          where(arange(999) % 50 == 48, 1e30, 1).astype(dtype).eval() * random_tensor({999}, dtype);
      EXPECT_THAT((Tensors{sin(x), cos(x), sin(x * 3), x % 0.3, floor_divide(x, 0.3)}), MatchesInterpreter())
          << dtype;
    }
  }
}

TEST(Shift, TakesAnyCountInEachLane) {
  for (const DType dtype : {i32, u32, i64, u64}) {
    const Tensor x = random_tensor({999}, dtype, 0, Elements::extreme);
    const Tensor counts = concat({arange(-3, 70).astype(dtype), x[Slice(73)]}).eval();
    EXPECT_THAT((Tensors{x << counts, x >> counts}), MatchesInterpreter()) << dtype;
  }
}

TEST(Draws, AreSummedInOneKernelWhereverTheirRowsStart) {
  for (const int64_t length : {16, 17, 67})
    EXPECT_THAT(randn(random_key(3), {501, length}).sum(1), AllOf(RunsInKernels(1), MatchesInterpreter()));
}

TEST(Draws, LeaveTheirSumsStored) {
  const Tensor sums = randn(random_key(3), {40000, 4}).sum(1);
  sums.max().eval();
  EXPECT_TRUE(sums.is_evaluated());
}

}  // namespace
}  // namespace plait
