// Gradients stay right whatever else happens to their tensors, while the function runs or afterwards.
#include <atomic>
#include <stdexcept>
#include <thread>

#include "tests/frontend/expectations.h"
#include "tests/gradients/derivatives.h"

namespace plait {
namespace {

// Enough to be updated in place.
constexpr int64_t kMany = 5000;

Tensor squares(const Tensors& in) { return square(in[0]).sum(); }

TEST(Tape, KeepsValuesThatTheFunctionOverwrites) {
  EXPECT_DERIVATIVES(random_point({{kMany}}), [&] {
    Tensor state = sin(a).eval();
    for (int step = 0; step < 2; ++step) {
      state.set(Slice(step, step + 9), state[Slice(-9)] * state[0]);
      state *= state.eval().flip({0});
      state.eval();
    }
    return state;
  }());
}

TEST(Tape, KeepsTheViewsOfAProductThatIsEvaluated) {
  EXPECT_DERIVATIVES(random_point({{3, 4}, {4, 4}}), [&] {
    const Tensor left = sin(a), right = cos(b);
    const Tensor product = matmul(left, right.t());
    eval(left, right, product);
    return matmul(product, b).eval();
  }());
}

TEST(Tape, LeavesGradientsThatOutliveUpdatesOfTheirArguments) {
  Tensor x = full({kMany}, 3.f).eval();
  const Tensor gradient = grad(squares, {x})[0];
  (x += 1).eval();
  EXPECT_TRUE(holds(gradient, Values(kMany, 6)));
}

TEST(Tape, NeverWritesIntoACotangent) {
  const Tensor cotangent = ones({kMany}).eval();
  const TensorFunction function = FUNCTION(take(a, tensor({1})) + a[0] + with(a, {2}, 0) + a);
  Values expected(kMany, 2);
  expected[0] = expected[1] = kMany + 2;
  expected[2] = 1;
  EXPECT_TRUE(holds(vjp(function, {zeros({kMany})}, {cotangent}).second[0], expected));
  EXPECT_TRUE(holds(cotangent, Values(kMany, 1)));
}

TEST(Tape, FindsTheLargestOfSumsThatAreComputedTwice) {
  const Tensors at = random_point({{150, 33}, {33, 160}, {150, 160}}, Elements::ordinary, f32);
  const auto [loss, gradients] =
      value_and_grad([](const Tensors& in) { return (matmul(in[0], in[1]) + in[2]).max(1).sum(); }, at);
  loss.eval();
  EXPECT_TRUE(holds(gradients[2].sum(1), Values(150, 1)));
}

TEST(Tape, LetsTensorsEscapeAsConstants) {
  const Tensor x = vector_of({1, 2});
  Tensor argument, product;
  const Loss leaks = [&](const Tensors& in) {
    argument = in[0];
    product = in[0] * 3;
    return product.sum();
  };
  grad(leaks, {x});
  EXPECT_TRUE(holds(
      grad([&](const Tensors& in) { return (in[0] * argument * product).sum(); }, {argument})[0], {3, 12}));
  EXPECT_TRUE(argument.shares_storage_with(x));
  const Function twice = trace(FUNCTION(a * 2), {{f32, {2}}});
  EXPECT_TRUE(holds(twice({argument})[0], {2, 4}));
}

TEST(Tape, SurvivesExceptionsFromInnerFunctionsAndRules) {
  const auto fail = [](auto&&...) -> Tensors { throw std::runtime_error("no"); };
  const TensorFunction broken = custom_gradient(FUNCTION(a * 2), fail);
  const Loss through_a_broken_rule = [&](const Tensors& in) { return broken(in)[0].sum(); };
  const Tensor x = vector_of({1, 2});
  EXPECT_THROW(grad(through_a_broken_rule, {x}), std::runtime_error);
  const Loss recovers = [&](const Tensors& in) {
    const Tensor before = in[0] * 3;
    EXPECT_THROW(vjp(fail, {before}, {}), std::runtime_error);
    EXPECT_THROW(grad(through_a_broken_rule, {before}), std::runtime_error);
    return squares({before});
  };
  EXPECT_TRUE(holds(grad(recovers, {x})[0], {18, 36}));
}

TEST(Tape, FollowsWhatAnInnerFunctionCaptures) {
  EXPECT_DERIVATIVES(random_point({{3, 4}, {4, 4}}), [&] {
    const Loss inner = [&](const Tensors& in) { return sin(softmax(matmul(in[0], b)) * a).sum(); };
    auto [value, results] = value_and_grad(inner, {a * 2});
    results.push_back(value);
    results.push_back(grad(inner, {ones({3, 4}, f64)})[0]);
    return results;
  }());
  EXPECT_DERIVATIVES(random_point({{5}, {5}}),
                     vjp(of_a_list([](auto& x, auto&...) { return gelu(x); }), {a}, {b}).second);
}

TEST(Tape, TakesAnInnerGradientOfConstantsForAConstant) {
  const TensorFunction slopes = [](const Tensors& in) { return grad(squares, in); };
  const TensorFunction by_rule = custom_gradient(
      slopes, [](const Tensors&, const Tensors&, const Tensors& g) { return Tensors{g[0] * 2}; });
  EXPECT_DERIVATIVES(random_point({{3}}), by_rule({a}));
  EXPECT_DERIVATIVES(random_point({{3}}), a * trace(slopes, {{f64, {3}}})(slopes({ones({3}, f64)}))[0]);
}

TEST(Tape, ServesEachThreadApart) {
  const Tensor shared = vector_of({1, 2}) * 2;
  std::atomic<int> right = 0;
  {
    std::vector<std::jthread> threads;
    for (int scale = 1; scale <= 4; ++scale) {
      threads.emplace_back([&, scale] {
        const Loss loss = [&](const Tensors& in) { return (in[0] * in[0] * shared * scale).sum(); };
        for (int round = 0; round < 50; ++round)
          right += holds(grad(loss, {shared})[0], {8. * scale, 32. * scale}) ? 1 : 0;
      });
    }
  }
  EXPECT_EQ(right, 200);
}

TEST(Tape, RefusesATraceThatWouldCutIt) {
  const Loss loss = [](const Tensors& in) {
    return trace(FUNCTION(a * in[0]), {{f32, {2}}})({ones({2})})[0].sum();
  };
  EXPECT_REFUSED(Error, "a Function holds that as a constant", grad(loss, {ones({2})}));
}

TEST(Tape, PassesABadIndexOnToTheGradient) {
  const Tensor bad = arange(2) * 7;
  for (const TensorFunction& function : {FUNCTION(take(a, bad)), FUNCTION(scatter_add(zeros({2}), bad, a))}) {
    const Tensor gradient = grad([&](const Tensors& in) { return function(in)[0].sum(); }, {ones({2})})[0];
    EXPECT_THROW(gradient.to_vector<float>(), IndexError);
  }
}

}  // namespace
}  // namespace plait
