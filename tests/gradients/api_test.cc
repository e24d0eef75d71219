// What grad and its kin promise, whatever the rules are.
#include <thread>

#include <gmock/gmock.h>
#include <plait/plait.h>

#include "tests/frontend/costs.h"
#include "tests/frontend/expectations.h"
#include "tests/gradients/derivatives.h"
#include "tests/support/matchers.h"
#include "tests/support/random_tensor.h"

namespace plait {
namespace {

using testing::AllOf;

Tensor cubes(const Tensors& in) { return (in[0] * in[0] * in[0]).sum(); }

TEST(Grad, GivesAGradientForEachArgument) {
  const Tensor x = vector_of({1, 2, 3}), scale = vector_of({5}, f64), unused = counting({2, 2}, bf16);
  const auto [loss, gradients] =
      value_and_grad([](const Tensors& in) { return (in[0] * in[0] * in[1]).sum(); }, {x, scale, unused});
  EXPECT_TRUE(holds(loss, f64, {70}));
  EXPECT_TRUE(holds(gradients[0], f32, {10, 20, 30}));
  EXPECT_TRUE(holds(gradients[1], f64, {14}));
  EXPECT_TRUE(holds(gradients[2], {2, 2}, {0, 0, 0, 0}));
}

TEST(Grad, ComputesNothingAndFuses) {
  const Tensor x = random_tensor({1000});
  Tensor gradient;
  const auto loss = [](const Tensors& in) { return (tanh(in[0]) * exp(in[0])).sum(); };
  EXPECT_EQ(cost_of([&] { gradient = grad(loss, {x})[0]; }).kernels_launched, 0);
  EXPECT_THAT(gradient, AllOf(RunsInKernels(1), MatchesInterpreter()));
  EXPECT_TRUE(grad([](const Tensors& in) { return in[0].sum(); }, {x})[0].is_contiguous());
}

TEST(Grad, TreatsWhatIsCapturedAsAConstant) {
  const Tensor x = vector_of({3});
  EXPECT_TRUE(holds(grad([&](const Tensors& in) { return in[0] * x; }, {x})[0], {3}));
  const Tensors both = grad([](const Tensors& in) { return in[0] * in[1] * in[1]; }, {x, x});
  EXPECT_TRUE(holds(both[0], {9}) && holds(both[1], {18}));
}

TEST(Grad, OfAGradient) {
  const Loss slope = [](const Tensors& in) { return grad(cubes, in)[0].sum(); };
  const Loss curvature = [&](const Tensors& in) { return grad(slope, in)[0].sum(); };
  EXPECT_TRUE(holds(grad(slope, {vector_of({1, 2})})[0], {6, 12}));
  EXPECT_TRUE(holds(grad(curvature, {vector_of({1, 2})})[0], {6, 6}));
}

TEST(Grad, KeepsInnerAndOuterArgumentsApart) {
  // d/dx (x * d/dy (x + y) at y = x) is 1, and would be 2 if they were confused.
  const Loss outer = [](const Tensors& x) {
    return x[0] * grad([&](const Tensors& y) { return x[0] + y[0]; }, x)[0];
  };
  EXPECT_TRUE(holds(grad(outer, {vector_of({1})})[0], {1}));
}

TEST(Grad, IsNotCutByReadingOrByTheEnginesOwnEvaluations) {
  const Loss reads = [](const Tensors& in) {
    const Tensor squares = (in[0] * in[0]).eval();
    EXPECT_EQ(squares.sum().item<float>(), 5);
    return copy(squares.flip(0) * vector_of({1, 10})).sum();
  };
  EXPECT_TRUE(holds(grad(reads, {vector_of({1, 2})})[0], {20, 4}));

  int64_t launched = 0;
  const Loss long_loop = [&](const Tensors& in) {
    Tensor total = in[0];
    launched = cost_of([&] {
                 for (int step = 0; step < 40'000; ++step) total = total + in[0];
               }).kernels_launched;
    return total;
  };
  EXPECT_TRUE(holds(grad(long_loop, {vector_of({1})})[0], {40'001}));
  EXPECT_GT(launched, 0);
}

TEST(Grad, FollowsOpsOnOtherThreads) {
  const Loss loss = [](const Tensors& in) {
    Tensor result;
    std::thread([&] { result = cubes(in); }).join();
    return result;
  };
  EXPECT_TRUE(holds(grad(loss, {vector_of({2})})[0], {12}));
}

TEST(Grad, HoldsNothingAfterItReturnsOrThrows) {
  const float element = 2;
  int releases = 0;
  const auto borrowed = [&] {
    return from_storage(Storage::borrow(&element, 4, [&] { ++releases; }), f32, {1});
  };
  const auto [loss, gradients] = value_and_grad(cubes, {borrowed()});
  eval(loss, gradients[0]);
  EXPECT_EQ(releases, 1);
  EXPECT_THROW(grad([](const Tensors& in) { return (in[0] * 2).reshape({7}); }, {borrowed()}), ShapeError);
  EXPECT_EQ(releases, 2);
  EXPECT_TRUE(holds(grad(cubes, {loss})[0], {192}));
}

TEST(Grad, IsTraced) {
  const Function slopes = trace([](const Tensors& in) { return grad(cubes, in); }, {{f32, {"n"}}});
  EXPECT_TRUE(holds(slopes({vector_of({1, 2, 3})})[0], {3, 12, 27}));
}

TEST(Grad, RefusesWhatHasNoGradient) {
  const Tensor x = zeros({3});
  EXPECT_REFUSED(DTypeError, "grad: argument 1 is i64[3], and only floats have gradients",
                 grad(cubes, {x, arange(3)}));
  EXPECT_REFUSED(ShapeError, "the loss must have one element, and is f32[3]",
                 grad([](const Tensors& in) { return in[0]; }, {x}));
  EXPECT_REFUSED(DTypeError, "the loss must be a real float",
                 grad([](const Tensors& in) { return in[0].argmax(); }, {x}));
  EXPECT_REFUSED(Error, "result 0 of the function holds nothing",
                 grad([](const Tensors&) { return Tensor(); }, {x}));
  EXPECT_REFUSED(Error, "there is no function", grad({}, {x}));
}

TEST(Vjp, WeighsEachResultByItsCotangent) {
  const TensorFunction function = [](const Tensors& in) {
    return Tensors{in[0] * in[0], in[0].argmax(), in[0], -in[0]};
  };
  const Tensor x = vector_of({1, 2});
  const auto [results, gradients] =
      vjp(function, {x}, {vector_of({1, 10}, f64), {}, vector_of({100, 200}), {}});
  EXPECT_TRUE(holds(results[0], {1, 4}));
  EXPECT_TRUE(holds(gradients[0], f32, {102, 240}));
  EXPECT_REFUSED(Error, "there are 1 cotangents for 4 results", vjp(function, {x}, {x}));
  EXPECT_REFUSED(ShapeError, "cotangent 0 is f32[1], and must have the shape of f32[2]",
                 vjp(function, {x}, {zeros({1}), {}, {}, {}}));
  EXPECT_REFUSED(DTypeError, "both must be floats", vjp(function, {x}, {x, zeros({}), {}, {}}));
}

TEST(StopGradient, MakesAConstantAndNoCopy) {
  const Tensor x = vector_of({3});
  const Loss loss = [&](const Tensors& in) {
    EXPECT_TRUE(stop_gradient(in[0]).shares_storage_with(x));
    return in[0] * stop_gradient(in[0] * in[0]);
  };
  EXPECT_TRUE(holds(grad(loss, {x})[0], {9}));
}

TEST(CustomGradient, TakesThePlaceOfTheFunctionsOwn) {
  const TensorFunction straight_through =
      custom_gradient([](const Tensors& in) { return Tensors{round(in[0]), in[1]}; },
                      [](const Tensors& in, const Tensors& out, const Tensors& g) {
                        return Tensors{g[0] * in[0] * out[0] + g[1], {}};
                      });
  const Loss loss = [&](const Tensors& in) { return straight_through(in)[0] + in[1]; };
  const Tensors at = {vector_of({2.25}), vector_of({7})};
  const Tensors gradients = grad(loss, at);
  EXPECT_TRUE(holds(gradients[0], {4.5}) && holds(gradients[1], {1}));
  // The rule is differentiated as it is written, and its output by the rule again.
  EXPECT_TRUE(holds(grad([&](const Tensors& in) { return grad(loss, in)[0]; }, at)[0], {2 + 2.25 * 4.5}));
  EXPECT_TRUE(holds(straight_through(at)[0], {2}));
}

TEST(Gradients, DoNotVanishThroughACapturedArgument) {
  const Tensors at = {vector_of({1, 2}), vector_of({3})};
  const auto gradients = [&](const Loss& loss) { return grad(loss, at); };
  EXPECT_THROW(gradients([&](const Tensors& in) { return (exp(at[0]) * in[1]).sum(); }), Error);
  EXPECT_THROW(gradients([&](const Tensors&) { return (at[1] * 2).eval().sum(); }), Error);
  const Function twice = trace([](const Tensors& in) { return Tensors{in[0] * 2}; }, {{f32, {2}}});
  EXPECT_THROW(gradients([&](const Tensors&) { return twice({at[0]})[0].sum(); }), Error);
  EXPECT_TRUE(holds(gradients([&](const Tensors& in) { return (at[0] * in[0]).sum(); })[0], {1, 2}));
  EXPECT_TRUE(holds(gradients([&](const Tensors&) { return stop_gradient(at[0]).sum(); })[0], {0, 0}));
}

TEST(Gradients, DoNotVanishThroughDLPack) {
  const Loss loss = [](const Tensors& in) { return from_dlpack(to_dlpack(in[0] * 2)); };
  EXPECT_REFUSED(Error, "would be lost", grad(loss, {tensor(1.F)}));
}

TEST(CustomGradient, RefusesARuleThatDoesNotFit) {
  const auto differentiate = [](const Tensors& given, bool captures) {
    return grad(
        [&](const Tensors& outer) {
          const auto function = [&](const Tensors& in) { return Tensors{captures ? outer[0] : in[0]}; };
          return custom_gradient(function, [&](auto&&...) { return given; })(outer)[0].sum();
        },
        {zeros({2})});
  };
  EXPECT_REFUSED(Error, "the rule gives 0 gradients for 1 inputs", differentiate({}, false));
  EXPECT_REFUSED(ShapeError, "gradient 0 is f32[3]", differentiate({zeros({3})}, false));
  EXPECT_REFUSED(Error, "none of its inputs", differentiate({zeros({2})}, true));
}

TEST(Pullbacks, OneForwardPassServesAnyCotangents) {
  int calls = 0;
  const auto function = [&](const Tensors& in) {
    ++calls;
    return Tensors{dropout(in[0], 0.5) * in[0], in[0].argmax()};
  };
  const Tensor x = counting({64}, f64) + 1;
  const auto [results, pullback] = vjp(function, {x});
  EXPECT_FALSE(results[0].is_differentiated());
  results[0].eval();
  for (const double scale : {1.0, -3.0})
    EXPECT_TRUE(allclose(pullback({full(64, scale, f64), Tensor()})[0], 2 * scale * results[0] / x));
  EXPECT_EQ(calls, 1);
  EXPECT_THROW(pullback({x}), Error);
}

TEST(Pullbacks, TheyCanBeDifferentiated) {
  const auto through_pullback = [](const Tensor& a, const Tensor& cotangent) {
    const auto [results, pullback] =
        vjp([](const Tensors& in) { return Tensors{sin(in[0]) * softmax(in[0])}; }, {a});
    return pullback({cotangent * results[0]})[0];
  };
  EXPECT_DERIVATIVES(random_point({{5}, {5}}), through_pullback(a, b));
}

TEST(Bounds, GradientsReachThoseOfRanges) {
  EXPECT_DERIVATIVES(random_point({{}, {1}}), sin(linspace(a, b, 7)));
  EXPECT_DERIVATIVES((Tensors{tensor(0.3), tensor(0.7)}), sin(arange(a, 5, b)));
  const auto total = [](const Tensor& end) { return (linspace(0, end, 5) * ones(5, f64)).sum(); };
  EXPECT_TRUE(holds(grad(total, full({}, 0.1)), f32, {2.5}));
}

}  // namespace
}  // namespace plait
