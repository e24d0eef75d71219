// The gradients of attention over a long context, which store no scores. tests/gradients/ has short ones.
#include <gmock/gmock.h>
#include <plait/plait.h>

#include "tests/contractions/plain_attention.h"
#include "tests/frontend/costs.h"
#include "tests/support/machines.h"
#include "tests/support/random_tensor.h"

namespace plait {
namespace {

using testing::HasSubstr;

// It takes q, k, v and the cotangent.
TensorFunction gradients_with(const AttentionOptions& options) {
  return [options](const Tensors& in) {
    const auto attend = [&](const Tensors& x) { return Tensors{attention(x[0], x[1], x[2], options)}; };
    return vjp(attend, {in[0], in[1], in[2]}, {in[3]}).second;
  };
}

Tensors with_cotangent(const Operands& in) {
  return {in.q, in.k, in.v, random_tensor({in.q.size(0), in.q.size(1), in.v.size(2)}, in.q.dtype(), 4)};
}

void expect_plain_gradients(const Tensors& gradients, const Tensors& in, const AttentionOptions& options,
                            double epsilons = 256) {
  eval(gradients);
  const std::array<Values, 3> expected = plain_attention_gradients({in[0], in[1], in[2]}, options, in[3]);
  for (size_t k = 0; k < expected.size(); ++k)
    EXPECT_TRUE(is_near(gradients[k], expected[k], epsilons))
        << "by operand " << k << " of " << in[0].shape();
}

TEST(AttentionGradients, AgreeWithPlainLoops) {
  const std::vector<std::pair<Operands, AttentionOptions>> cases = {
      {operands(1, 1, 2048, 2051, 2, 2), {}},
      // The first queries see no key.
      {operands(4, 2, 1100, 1025, 5, 3), {.causal = true, .scale = 0.7, .softcap = 1.5, .window = 230}},
      {operands(2, 1, 1027, 1200, 4, 6), {.mask = random_tensor({1027, 1200}, boolean), .window = 40}}};
  for (const auto& [operands, options] : cases) {
    const Tensors in = with_cotangent(operands);
    const Tensors gradients = gradients_with(options)(in);
    EXPECT_THAT(explain(gradients), HasSubstr("a chain of products"));
    expect_plain_gradients(gradients, in, options);
  }
}

TEST(AttentionGradients, RoundHalfTypesOnceOnOtherVectors) {
  const OnMachine scope({Vectors::neon, 64});
  const AttentionOptions options{.causal = true, .mask = random_tensor({1030}, bf16), .window = 100};
  const Tensors in = with_cotangent(operands(2, 2, 1030, 1030, 8, 8, bf16));
  expect_plain_gradients(gradients_with(options)(in), in, options, 1);
}

TEST(AttentionGradients, TakeMemoryLinearInTheContext) {
  const auto bytes_at = [](int64_t context) {
    const Tensors in = with_cotangent(operands(2, 1, context, context, 8, 8));
    const AttentionOptions options{
        .causal = true, .mask = random_tensor({context}), .softcap = 5, .window = 64};
    return cost_of([&] { eval(gradients_with(options)(in)); }).bytes_allocated;
  };
  // Each position has 2 rows of the result, 4 of gradients, and a few numbers. Scratch memory is the same.
  EXPECT_LE(bytes_at(4096) - bytes_at(2048), 2048 * 7 * 8 * 4);
  EXPECT_LT(bytes_at(4096), 4096 * 4096 / 2);
}

// The cotangent of a sum is one number.
TEST(AttentionGradients, OfASumStoreNoScores) {
  const auto [q, k, v] = operands(1, 1, 2048, 2048, 4, 4);
  const Tensors gradients =
      grad([](const Tensors& in) { return attention(in[0], in[1], in[2]).sum(); }, {q, k, v});
  EXPECT_LT(cost_of([&] { eval(gradients); }).bytes_allocated, 2048 * 2048);
  // Each query's weights add up to 1, and moving all keys alike changes no weight.
  EXPECT_TRUE(is_near(gradients[2].sum(1), Values(4, 2048), 64));
  EXPECT_TRUE(is_near(gradients[1].sum(1), Values(4, 0), 4096));
}

// Were a hidden block read, its NaNs would spread.
TEST(AttentionGradients, SkipWhatAWindowHides) {
  Tensors in = with_cotangent(operands(1, 1, 1024, 1024, 8, 8));
  in[2].set({0, 500}, kNan);
  in[3].set({0, 500}, kNan);
  eval(in);
  const Tensors gradients = gradients_with({.window = 20})(in);
  eval(gradients);
  for (const Tensor& gradient : gradients) {
    EXPECT_THAT(isnan(gradient).any(-1).sum().item<int>(), testing::AllOf(testing::Ge(39), testing::Le(400)));
  }
}

// Beside -1e9 the scores round away, and the forward pass weighs all keys alike.
TEST(AttentionGradients, KeepTheirWeightsUnderAMaskOfHugeNumbers) {
  const Tensors in = with_cotangent(operands(1, 1, 2048, 2048, 4, 4));
  const Tensor by_values = gradients_with({.mask = full({2048, 1}, -1e9).eval()})(in)[2];
  EXPECT_TRUE(allclose(by_values, in[3].mean(1, keepdims) + zeros_like(by_values), 1e-5, 1e-6));
}

TEST(AttentionGradients, ServeANamedContextFromAGraphFile) {
  const AttentionOptions options{.causal = true, .softcap = 2, .window = 70};
  const std::vector<Spec> specs = {{f32, {2, "n", 8}}, {f32, {1, "n", 8}}, {f32, {1, "n", 4}}};
  const Function attend = Function::parse(
      trace([&](const Tensors& in) { return Tensors{attention(in[0], in[1], in[2], options)}; }, specs)
          .dump());
  const Function gradients = trace(
      [&](const Tensors& in) {
        return vjp([&](const Tensors& x) { return attend(x); }, {in[0], in[1], in[2]}, {in[3]}).second;
      },
      {specs[0], specs[1], specs[2], {f32, {2, "n", 4}}});
  for (const int64_t context : {0, 3, 201}) {
    const Tensors in = with_cotangent(operands(2, 1, context, context, 8, 4));
    expect_plain_gradients(gradients(in), in, options);
  }
  const Tensors in = with_cotangent(operands(2, 1, 2047, 2047, 8, 4));
  EXPECT_LT(cost_of([&] { eval(gradients(in)); }).bytes_allocated, 2047 * 2047);
}

TEST(AttentionGradients, StayLinearUnderAMap) {
  const AttentionOptions options{.window = 30};
  const Tensors in = with_cotangent(operands(2, 2, 2048, 2048, 4, 4));
  const TensorFunction mapped =
      vmap([&](const Tensors& x) { return Tensors{attention(x[0], x[1], x[2], options)}; });
  for (const Tensors& gradients :
       {vmap(gradients_with(options))(in), vjp(mapped, {in[0], in[1], in[2]}, {in[3]}).second}) {
    EXPECT_LT(cost_of([&] { eval(gradients); }).bytes_allocated, 2048 * 2048);
    expect_plain_gradients(gradients, in, options);
  }
}

TEST(AttentionGradients, StayLinearInsideALoop) {
  const auto layer = [](const Tensor& x) { return attention(x, x, x, {.causal = true, .window = 30}); };
  const auto layers = [&](const Tensors& in) {
    return fori_loop(
               0, 2, [&](const Tensor& /*i*/, const Tensors& x) { return Tensors{layer(x[0])}; }, in)[0]
        .sum();
  };
  const Tensor x = random_tensor({2048, 4});
  const Tensor gradient = grad(layers, Tensors{x})[0];
  EXPECT_LT(cost_of([&] { gradient.eval(); }).bytes_allocated, 2048 * 2048);
  const auto unrolled = [&](const Tensors& in) { return layer(layer(in[0])).sum(); };
  EXPECT_TRUE(allclose(gradient, grad(unrolled, Tensors{x})[0], 1e-4, 1e-4));
}

// Both modes, against a central difference of the first derivative.
TEST(AttentionGradients, HaveDerivativesOfTheirOwn) {
  const AttentionOptions options{.causal = true, .softcap = 2, .window = 9};
  const Tensors in = with_cotangent(operands(1, 1, 1024, 1024, 2, 2, f64));
  const Tensor direction = random_tensor({1, 1024, 2}, f64, 5);
  const auto by_keys = [&](const Tensors& k) {
    return Tensors{gradients_with(options)({in[0], k[0], in[2], in[3]})[1]};
  };
  constexpr double kStep = 1e-5;
  const auto plain_at = [&](double step) {
    return plain_attention_gradients({in[0], in[1] + step * direction, in[2]}, options, in[3])[1];
  };
  Values expected = plain_at(kStep);
  const Values before = plain_at(-kStep);
  for (size_t i = 0; i < expected.size(); ++i) expected[i] = (expected[i] - before[i]) / (2 * kStep);
  // A Hessian is symmetric.
  EXPECT_TRUE(is_near(vjp(by_keys, {in[1]}, {direction}).second[0], expected, 1e8));
  EXPECT_TRUE(is_near(jvp(by_keys, {in[1]}, {direction}).second[0], expected, 1e8));
}

}  // namespace
}  // namespace plait
