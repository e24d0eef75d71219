// Plain numbers that are outside the normal range of a half type.
#include <cmath>

#include "tests/frontend/costs.h"
#include "tests/frontend/expectations.h"

namespace plait {
namespace {

using Binary = Tensor (*)(Operand, Operand);

TEST(HalfNumbers, ScaleALossAndBack) {
  Tensor x = vector_of({0.01, 0}, f16);
  const Values before = x.to_vector<double>();
  EXPECT_TRUE(holds(x * 65536.0, f16, {655.5, 0}));
  x *= 65536;
  EXPECT_TRUE(holds(x, f16, {655.5, 0}));
  x /= 65536;
  EXPECT_TRUE(holds(x, f16, before));
  EXPECT_TRUE(holds(vector_of({0x1p15}, f16) * 0x1p-27, f16, {0x1p-12}));
  EXPECT_TRUE(holds(vector_of({0x1p100}, bf16) * 0x1.8p-140, bf16, {0x1.8p-40}));
}

TEST(HalfNumbers, AreAppliedInF32OnEitherSideOfEveryOp) {
  const Tensor x = vector_of({0, 0x1p-24, 0.01, -3, 1000, -65504, kInf, kNan}, f16);
  const Tensor wide = x.astype(f32).eval();
  const std::vector<Binary> ops = {add,       subtract,  multiply, divide,        floor_divide,
                                   remainder, pow,       maximum,  minimum,       hypot,
                                   atan2,     logaddexp, less,     greater_equal, not_equal};
  for (size_t k = 0; k < ops.size(); ++k) {
    for (const Operand& number : {Operand(70000), Operand(-1e5), Operand(1e-8), Operand(1e-7)}) {
      const Tensor actual = stack({ops[k](x, number), ops[k](number, x)});
      const Tensor exact = stack({ops[k](wide, number), ops[k](number, wide)});
      const DType dtype = exact.dtype() == boolean ? boolean : f16;
      EXPECT_TRUE(holds(actual, dtype, exact.astype(dtype).to_vector<double>())) << "op " << k;
    }
  }
}

TEST(HalfNumbers, InOpsOfThreeOperandsAndLookUps) {
  const Tensor x = vector_of({0, 0.5, kInf}, f16);
  EXPECT_TRUE(holds(fma(x, 131072, -65600), f16, {-kInf, -64, kInf}));
  EXPECT_TRUE(holds(clip(x, -100000, 100000), f16, {0, 0.5, kInf}));
  EXPECT_TRUE(holds(where(x > 0, x, -100000), f16, {-kInf, 0.5, kInf}));
  EXPECT_TRUE(holds(nextafter(x, 1e-9), f16, {0x1p-24, 0.5 - 0x1p-12, 65504}));
  EXPECT_TRUE(holds(nextafter(x, 1e5), f16, {0x1p-24, 0.5 + 0x1p-11, 65504}));
  EXPECT_TRUE(holds(searchsorted(x, 1e-9), {1}));
  EXPECT_TRUE(holds(searchsorted(x, 100000, Side::right), {2}));
  EXPECT_TRUE(holds(scatter_add(vector_of({-60000}, f16), tensor({0}), 70000), f16, {10000}));
  EXPECT_REFUSED(DTypeError, "does not take f16", x & 100000);
}

TEST(HalfNumbers, InsideTheRangeRoundFirst) {
  const Tensor x = vector_of({0.1}, f16);
  EXPECT_TRUE(holds(x == 0.1, {1}));
  EXPECT_TRUE(holds(fma(vector_of({0x1p-6}, f16), 131072, -2049), f16, {0}));
}

TEST(HalfNumbers, AreArgumentsOfTheLaunch) {
  const Tensor x = vector_of({0.01, 0}, f16);
  (x * 65536.0).eval();
  EXPECT_EQ(cost_of([&] { (x * 131072).eval(), (x * 1e-8).eval(); }).plans_built, 0);
}

TEST(HalfNumbers, PassGradientsInF32) {
  const auto loss = [](const Tensors& in) { return (in[0] * 131072.0 * 0x1p-10 + clip(in[0], 1e-9)).sum(); };
  EXPECT_TRUE(holds(grad(loss, {vector_of({0, 0.25}, f16)})[0], f16, {128, 129}));
}

TEST(HalfNumbers, ThatAreNamedExtentsCountAsTheirValues) {
  const auto body = [](const Tensors& in) { return Tensors{in[0] / in[1].extent(0)}; };
  const Function traced = trace(body, {{f16, {2}}, {u8, {"n"}}});
  for (const int64_t count : {2049, 131072}) {
    const Tensors arguments = {vector_of({2048, 1}, f16), zeros({count}, u8)};
    const Values expected = count == 2049 ? Values{1, 0x1p-11} : Values{0x1p-6, 0x1p-17};
    EXPECT_TRUE(holds(body(arguments)[0], f16, expected));
    EXPECT_TRUE(holds(traced(arguments)[0], f16, expected));
  }
}

}  // namespace
}  // namespace plait
