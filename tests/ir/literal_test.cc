// Literals convert in integer arithmetic. The processor's conversions are the reference.
#include "ir/literal.h"

#include <cmath>
#include <limits>
#include <random>

#include <gtest/gtest.h>

namespace plait::ir {
namespace {

template <class Integer>
Integer saturated(double value) {
  using Limits = std::numeric_limits<Integer>;
  if (std::isnan(value)) return 0;
  if (value >= static_cast<double>(Limits::max())) return Limits::max();
  return value <= static_cast<double>(Limits::min()) ? Limits::min() : static_cast<Integer>(value);
}

TEST(Literals, ConvertAsTheProcessorDoes) {
  std::mt19937_64 random(1);
  for (int trial = 0; trial < 200'000; ++trial) {
    // Runs of zeros at the low end give ties, and those at the high end give small integers.
    const uint64_t word = random() << random() % 64 >> random() % 64;
    const auto integer = static_cast<int64_t>(trial % 2 == 0 ? word : 0 - word);
    ASSERT_EQ(Literal::from_int(integer, DType::f32).bits,
              std::bit_cast<uint32_t>(static_cast<float>(integer)));
    ASSERT_EQ(Literal::from_uint(word, DType::f64).to_double(), static_cast<double>(word));

    const double scaled = std::ldexp(static_cast<double>(integer), static_cast<int>(random() % 360) - 220);
    for (const double wide : {scaled, std::bit_cast<double>(word), std::bit_cast<double>(~word)}) {
      const uint32_t narrow = std::bit_cast<uint32_t>(static_cast<float>(wide));
      ASSERT_EQ(Literal::from_double(wide, DType::f32).bits, narrow) << wide;
      ASSERT_EQ(Literal::from_double(wide, DType::f64).cast(DType::f32).bits, narrow) << wide;
      ASSERT_EQ(Literal::from_double(wide, DType::i64).to_int(), saturated<int64_t>(wide)) << wide;
      ASSERT_EQ(Literal::from_double(wide, DType::i8).to_int(), saturated<int8_t>(wide)) << wide;
      ASSERT_EQ(Literal::from_double(wide, DType::u64).bits, saturated<uint64_t>(wide)) << wide;
      ASSERT_EQ(Literal::from_double(wide, DType::boolean).bits, wide != 0) << wide;
    }

    const Literal single{DType::f32, static_cast<uint32_t>(integer)};
    const double widened = std::bit_cast<float>(static_cast<uint32_t>(integer));
    ASSERT_EQ(single.cast(DType::f64).bits, std::bit_cast<uint64_t>(widened));
    ASSERT_EQ(std::bit_cast<uint64_t>(single.to_double()), std::bit_cast<uint64_t>(widened));
  }
}

TEST(Literals, RoundToHalfTypesWithTiesToEven) {
  for (const DType dtype : {DType::f16, DType::bf16}) {
    const uint64_t infinity = Literal::highest(dtype).bits;
    for (uint64_t bits = 0; bits + 1 < infinity; ++bits) {
      const double low = Literal{dtype, bits}.to_double(), high = Literal{dtype, bits + 1}.to_double();
      const double middle = (low + high) / 2;
      ASSERT_EQ(Literal::from_double(std::nextafter(middle, low), dtype).bits, bits);
      ASSERT_EQ(Literal::from_double(middle, dtype).bits, bits + bits % 2);
      ASSERT_EQ(Literal::from_double(-std::nextafter(middle, high), dtype).bits, 0x8000 | (bits + 1));
    }
  }
  EXPECT_EQ((Literal{DType::f16, 1}.to_double()), 0x1p-24);
  EXPECT_EQ(Literal::from_double(65519.9, DType::f16).to_double(), 65504);
  EXPECT_EQ(Literal::from_double(65520, DType::f16), Literal::highest(DType::f16));
}

}  // namespace
}  // namespace plait::ir
