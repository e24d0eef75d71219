#include <cmath>

#include "tests/frontend/expectations.h"
#include "tests/support/matchers.h"

namespace plait {
namespace {

// From the definition of the formats.
double value_of_float8(DType dtype, int bits) {
  const int fraction_bits = dtype == f8e4m3 ? 3 : 2, bias = dtype == f8e4m3 ? 7 : 15;
  const int magnitude = bits & 127, exponent = magnitude >> fraction_bits, one = 1 << fraction_bits;
  if (magnitude > (dtype == f8e4m3 ? 126 : 124)) return kNan;
  const double size = dtype == f8e5m2 && magnitude == 124 ? kInf
                      : exponent == 0                     ? std::ldexp(magnitude, 1 - bias - fraction_bits)
                                      : std::ldexp(one + magnitude % one, exponent - bias - fraction_bits);
  return bits < 128 ? size : -size;
}

TEST(Float8, EveryValueWidensExactly) {
  for (const DType dtype : {f8e4m3, f8e5m2}) {
    Values expected;
    for (int bits = 0; bits < 256; ++bits) expected.push_back(value_of_float8(dtype, bits));
    EXPECT_TRUE(holds(bitcast(counting({256}, u8), dtype).astype(f32), expected));
  }
}

TEST(Float8, RoundsOnceToNearestEven) {
  for (const DType dtype : {f8e4m3, f8e5m2}) {
    const int largest = dtype == f8e4m3 ? 126 : 123;
    const double overflow = dtype == f8e4m3 ? kNan : kInf, past_the_end = dtype == f8e4m3 ? 480 : 65536;
    Values given = {kInf, -1e300, kNan, -1e-300}, expected = {overflow, -overflow, kNan, -0.0};
    for (int bits = 0; bits <= largest; ++bits) {
      const double below = value_of_float8(dtype, bits);
      const double above = bits == largest ? overflow : value_of_float8(dtype, bits + 1);
      const double tie = (below + (bits == largest ? past_the_end : above)) / 2;
      given.insert(given.end(), {std::nextafter(tie, 0), -tie, std::nextafter(tie, kInf)});
      expected.insert(expected.end(), {below, bits % 2 == 0 ? -below : -above, above});
    }
    EXPECT_TRUE(holds(vector_of(given, f64).astype(dtype).eval(), dtype, expected));
    EXPECT_TRUE(holds(vector_of(given, dtype), dtype, expected));  // which converts as literals do
  }
}

TEST(Float8, PromotesAsTheHalvesDo) {
  EXPECT_EQ(promote_types(f8e4m3, f8e5m2), f32);
  for (const DType dtype : {f8e4m3, f8e5m2}) {
    for (const DType wider : {f16, bf16, f32, f64, c64}) EXPECT_EQ(promote_types(dtype, wider), wider);
    EXPECT_EQ(promote_types(i64, dtype), dtype);
  }
}

TEST(Float8, ComputesInF32AndRoundsEachResult) {
  const Tensor x = vector_of({16, 448, 0.25}, f8e4m3);
  EXPECT_TRUE(holds(x + 1 + 1, f8e4m3, {16, 448, 2.25}));
  EXPECT_TRUE(holds(x * 1024, f8e4m3, {kNan, kNan, 256}));
  EXPECT_TRUE(holds(ones({100}, f8e4m3).sum(), f8e4m3, {96}));
  EXPECT_THAT(exp(x * 0.375), MatchesInterpreter());
  EXPECT_THAT(linear(counting({3}), counting({8, 3}, f8e4m3)),
              testing::AllOf(RunsInKernels(1), MatchesInterpreter()));
}

TEST(Float8, ComparesWithNumbersThatItCannotHold) {
  const Tensor x = vector_of({16, -448, kNan}, f8e4m3);
  EXPECT_TRUE(holds(x == 17, {0, 0, 0}));
  EXPECT_TRUE(holds(x < vector_of({17}, i8), {1, 1, 0}));
  EXPECT_TRUE(holds(x > -kInf, {1, 1, 0}));
  EXPECT_TRUE(holds(isfinite(x), {1, 1, 0}));
  EXPECT_TRUE(holds(isinf(x), {0, 0, 0}));
  EXPECT_TRUE(holds(nanmin(x), {-448}));
  EXPECT_TRUE(holds(clip(x, 0), {16, 0, kNan}));
  EXPECT_REFUSED(DTypeError, "465 does not fit in f8e4m3", full({}, 465, f8e4m3));
}

TEST(Float8, PrintsTheFewestDigitsThatTellItApart) {
  EXPECT_THAT(testing::PrintToString(vector_of({0.1, 3}, f8e4m3)), testing::HasSubstr("[0.1 3. ]"));
}

TEST(Float8, GoesThroughGraphFilesAndDLPack) {
  for (const DType dtype : {f8e4m3, f8e5m2}) {
    const Tensor weights = vector_of({0.5, -3}, dtype);
    const auto body = [&](const Tensor& x) { return x * weights + 1; };
    const Function parsed = Function::parse(trace(body, {{dtype, {2}}}).dump());
    EXPECT_TRUE(holds(parsed(from_dlpack(to_dlpack(vector_of({2, 2}, dtype))))[0], dtype, {2, -5}));
    EXPECT_TRUE(holds(grad([&](const Tensor& x) { return body(x).sum(); }, weights), dtype, {0.5, -3}));
  }
}

}  // namespace
}  // namespace plait
