#include "tests/frontend/expectations.h"
#include "tests/frontend/extreme_products.h"
#include "tests/support/matchers.h"
#include "tests/support/random_tensor.h"

namespace plait {
namespace {

TEST(Products, StayZeroAfterAZero) {
  const Tensor x = counting({58});
  EXPECT_TRUE(holds(x.prod(), {0}));
  EXPECT_TRUE(holds(cumprod(x, 0), Values(58)));
  EXPECT_TRUE(holds(counting({9, 11, 13}).permute({2, 0, 1}).prod(), {0}));
}

TEST(Products, MeetTheRangeOfTheirDTypeOnlyAtTheEnd) {
  for (const int axis : {0, 1}) {
    for (const DType dtype : kFloatDTypes) expect_extreme_products(203, axis, dtype, cpu);
    expect_extreme_products(3, axis, f32, cpu);
    for (const DType dtype : {f32, f64}) expect_extreme_products(300001, axis, dtype, cpu);  // in chunks
  }
}

TEST(Products, RoundOnceAtTheEndsOfTheRange) {
  const Tensor x = vector_of({0x1.8p-100, 0x1p-49, 0x1.fffffep127, 1, 0x1.8p127, 1.5, 0x1p-149, 0x1.8p127});
  EXPECT_TRUE(holds(x.view({4, 2}).prod(1), {0x1p-148, 0x1.fffffep127, kInf, 0x1.8p-22}));
}

TEST(Products, CountExponentsBeyond32Bits) {
  EXPECT_TRUE(holds(vector_of({0x1p-126}).expand({20'000'000}).prod(), {0}));
}

TEST(Products, OfAnyFactorsMatchTheInterpreter) {
  for (const DType dtype : {f32, f64}) {
    const Tensor x = exp(random_tensor({5, 301}, dtype) * 15).eval();
    EXPECT_THAT((Tensors{x.prod(0), x.prod(1), cumprod(x, 0), cumprod(x, 1)}), MatchesInterpreter());
  }
}

}  // namespace
}  // namespace plait
