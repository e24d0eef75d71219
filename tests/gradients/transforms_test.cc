// vmap, jvp, jacobian, hessian and remat, as C++ spells them. rules_test.cc takes every op through them.
#include <string>

#include <gmock/gmock.h>

#include "tests/frontend/costs.h"
#include "tests/frontend/expectations.h"
#include "tests/gradients/derivatives.h"

namespace plait {
namespace {

TEST(Vmap, TakesAndGivesAnyAxes) {
  const Tensors at = random_point({{3, 4}, {4, 3}, {4}});
  const auto f = [](const Tensor& a, const Tensor& b, const Tensor& c) {
    return Tensors{a * b + c, c * 2, c};
  };
  EXPECT_TRUE(are_close(vmap(f, {.in_axes = {0, -1, none}, .out_axes = {1, none, 0}})(at),
                        {(at[0] * at[1].t() + at[2]).t(), at[2] * 2, at[2].expand({3, 4})}));
}

TEST(Vmap, Nests) {
  const Tensors at = random_point({{3, 5}, {4, 5}});
  const auto dot = [](const Tensor& a, const Tensor& b) { return matmul(a, b); };
  EXPECT_TRUE(are_close(vmap(vmap(dot, {{none, 0}}), {{0, none}})(at), {matmul(at[0], at[1].t())}));
}

TEST(Vmap, MapsIntegerOps) {
  const Tensor rows = tensor({{3, 1, 2}, {0, 9, 4}}), values = tensor({2, 5});
  const auto f = [](const Tensor& row, const Tensor& value) {
    return Tensors{argsort(row), row.argmax(), searchsorted(sort(row), value), searchsorted(arange(9), value),
                   take(row, value % 3)};
  };
  const Tensors found = vmap(f)({rows, values});
  EXPECT_TRUE(holds(found[0], {1, 2, 0, 0, 2, 1}));
  EXPECT_TRUE(holds(found[1], {0, 1}));
  EXPECT_TRUE(holds(found[2], {1, 2}));
  EXPECT_TRUE(holds(found[3], {2, 5}));
  EXPECT_TRUE(holds(found[4], {2, 4}));
}

TEST(Vmap, MapsEmptyBatchesAndEmptyElements) {
  const TensorFunction total = vmap([](const Tensor& x) { return x.sum() + 1; });
  EXPECT_TRUE(holds(total({zeros({0, 3})})[0], Shape{0}, {}));
  EXPECT_TRUE(holds(total({zeros({2, 0})})[0], {1, 1}));
}

TEST(Vmap, RefusesWhatItCannotMap) {
  const auto add = [](const Tensor& a, const Tensor& b) { return a + b; };
  EXPECT_REFUSED(ShapeError, "must have one extent", vmap(add)({ones({2}), ones({3})}));
  EXPECT_REFUSED(ShapeError, "has no axis", vmap(add)({ones({2}), ones({})}));
  EXPECT_REFUSED(Error, "in_axes has 3 entries, for 2", vmap(add, {{0, 0, 0}})({ones({2}), ones({2})}));
  EXPECT_REFUSED(Error, "no argument is mapped", vmap(add, {{none}})({ones({2}), ones({2})}));
  EXPECT_REFUSED(Error, "depends on a mapped argument", vmap(add, {{0}, {none}})({ones({2}), ones({2})}));
}

// A gradient for each example would take 256 times the weights' memory.
TEST(Vmap, TheGradientOfSharedWeightsIsOneProduct) {
  const Tensors at = random_point({{256, 64}, {64, 64}}, Elements::ordinary, f32);
  const auto layer = [](const Tensor& x, const Tensor& w) { return tanh(matmul(x, w)); };
  for (const TensorFunction& mapped : {vmap(layer, {{0, none}}), vmap(remat(layer), {{0, none}})}) {
    const Tensors gradients = grad([&](const Tensors& in) { return mapped(in)[0].sum(); }, at);
    const std::string explanation = explain(gradients);
    EXPECT_LT(cost_of([&] { eval(gradients); }).bytes_allocated, 8 * at[0].nbytes()) << explanation;
  }
}

TEST(Vmap, KeepsTheRulesAtKinks) {
  const auto f = [](const Tensor& x) { return relu(x) + 10 * clip(x, 0, 1) + 100 * stop_gradient(x); };
  const Tensor x = tensor({0., 1., 2.});
  EXPECT_TRUE(holds(grad([&](const Tensor& a) { return vmap(f)({a})[0].sum(); }, x), {10, 11, 1}));
  EXPECT_TRUE(holds(jvp(vmap(f), {x}, {ones_like(x)}).second[0], {10, 11, 1}));
}

TEST(Vmap, ReplaysAndFreesALongChainWithoutRecursion) {
  const auto chain = [](Tensor x) {
    for (int step = 0; step < 50000; ++step) x = relu(x);
    return x;
  };
  EXPECT_TRUE(holds(vmap(chain)({tensor({-1., 2.})})[0], {0, 2}));
}

TEST(Vmap, HasANamedBatchInATrace) {
  const auto each = [](const Tensor& x, const Tensor& w) { return logsumexp(softmax(x * w)); };
  const TensorFunction by_w = [&](const Tensors& in) {
    return grad([&](const Tensors& own) { return vmap(each, {{0, none}})(own)[0].sum(); }, in);
  };
  const Function traced = trace(by_w, {Spec{f64, {"batch", "n"}}, Spec{f64, {"n"}}});
  for (const Tensors& at : {random_point({{3, 5}, {5}}), random_point({{1, 2}, {2}})})
    EXPECT_TRUE(are_close(traced(at), by_w(at)));
}

TEST(Jvp, GivesZerosForMissingTangentsAndIntegers) {
  const auto f = [](const Tensor& a, const Tensor& b) { return Tensors{a * b, log(b), a.argmax()}; };
  const Tensors tangents = jvp(f, {tensor({1., 2.}), tensor({0., 3.})}, {tensor({5., 7.}), Tensor()}).second;
  EXPECT_TRUE(holds(tangents[0], {0, 21}));
  EXPECT_TRUE(holds(tangents[1], {0, 0}));
  EXPECT_TRUE(holds(tangents[2], i64, {0}));
  EXPECT_REFUSED(ShapeError, "tangent 0", jvp(f, {ones({2}), ones({2})}, {ones({3}), ones({2})}));
  EXPECT_REFUSED(Error, "1 tangents for 2 arguments", jvp(f, {ones({2}), ones({2})}, {ones({2})}));
}

TEST(Jvp, AgreesWithGradientsAtKinksInfinitiesAndZeros) {
  const Tensor x = tensor({0., 2., 2., -kInf}), t = tensor({1., 10., 100., 1000.});
  const auto slope = [&](auto f) { return jvp(f, {x}, {t}).second[0]; };
  EXPECT_TRUE(holds(slope([](const Tensor& a) { return a.max(); }), {55}));
  EXPECT_TRUE(holds(slope([](const Tensor& a) { return abs(a); }), {0, 10, 100, -1000}));
  EXPECT_TRUE(holds(slope([](const Tensor& a) { return a[Slice(none, 3)].prod(); }), {4}));
  EXPECT_TRUE(holds(slope([](const Tensor& a) { return cumprod(a[Slice(none, 3)], 0); }), {1, 2, 4}));
  EXPECT_TRUE(is_near(slope([](const Tensor& a) { return logsumexp(a[Slice(1)]); }), {55}, 4));
  EXPECT_TRUE(holds(slope([](const Tensor& a) { return sigmoid(a[3]); }), {0}));
}

TEST(Jvp, OfAnElementwiseFormulaIsOneKernel) {
  const Tensors at = random_point({{1000}, {1000}});
  auto [results, tangents] =
      jvp([](const Tensor& x) { return gelu(sin(x) * x) + relu(x); }, {at[0]}, {at[1]});
  EXPECT_EQ(cost_of([&] { eval({results[0], tangents[0]}); }).kernels_launched, 1);
}

TEST(Jacobian, HasTheResultsAxesAndThenTheArguments) {
  const Tensors at = random_point({{2, 3}, {3}});
  // The first goes in reverse, and the second forward.
  const std::vector<Tensors> narrow =
      jacobian([](const Tensor& w, const Tensor& x) { return matmul(w, x); }, at);
  EXPECT_TRUE(are_close(narrow[0], {eye(2, f64).unsqueeze(2) * at[1], at[0]}));
  const Tensor wide = jacobian([&](const Tensor& x) { return at[0] * x; }, at[1]);
  EXPECT_TRUE(are_close({wide}, {at[0].unsqueeze(2) * eye(3, f64)}));
  EXPECT_REFUSED(DTypeError, "only floats", jacobian([](const Tensor& x) { return x.argmax(); }, at[1]));
}

TEST(Hessian, HasABlockForEachPairOfArguments) {
  const std::vector<Tensors> blocks = hessian(
      [](const Tensor& x, const Tensor& s) { return (pow(x, 3) * s).sum(); }, {tensor({1., 2.}), tensor(5.)});
  EXPECT_TRUE(holds(blocks[0][0], Shape{2, 2}, {30, 0, 0, 60}));
  EXPECT_TRUE(holds(blocks[0][1], {3, 12}));
  EXPECT_TRUE(holds(blocks[1][0], {3, 12}));
  EXPECT_TRUE(holds(blocks[1][1], {0}));
  EXPECT_TRUE(holds(hessian([](const Tensor& x) { return x.prod(); }, tensor({0., 2., 0.})),
                    {0, 0, 2, 0, 0, 0, 2, 0, 0}));
}

TEST(Remat, HasTheDerivativesOfWhatItCaptures) {
  EXPECT_DERIVATIVES(random_point({{3, 4}, {4, 4}}),
                     remat([&](const Tensor& x) { return softmax(matmul(x, b * 2)); })({a}));
}

TEST(Remat, ComputesItsProductsAgain) {
  const Tensors at = random_point({{64, 32}, {32, 512}}, Elements::ordinary, f32);
  const auto products = [&](const TensorFunction& block) {
    auto [value, results] = value_and_grad([&](const Tensors& in) { return block(in)[0].sum(); }, at);
    results.push_back(value);
    const std::string explanation = explain(results);
    int count = 0;
    for (size_t end = 0; (end = explanation.find("register tiles", end + 1)) != std::string::npos;) ++count;
    return count;
  };
  const TensorFunction block = FUNCTION(tanh(matmul(a, b)));
  EXPECT_EQ(products(remat(block)), products(block) + 1);
}

TEST(CustomGradient, SurvivesAMapWithAnInputThatItsResultsIgnore) {
  const TensorFunction scaled_gradient =
      custom_gradient(FUNCTION(a), [](const Tensors& in, const Tensors& /*out*/, const Tensors& g) {
        return Tensors{g[0] * in[1], Tensor()};
      });
  const Tensor scales = tensor({2., 3.});
  EXPECT_TRUE(
      holds(grad([&](const Tensor& x) { return vmap(scaled_gradient, {{none, 0}})({x, scales})[0].sum(); },
                 tensor(1.)),
            {5}));
}

TEST(CustomGradient, RefusesACapturedTensorAfterAMap) {
  const auto captures = [](const Tensor& x) {
    return custom_gradient(FUNCTION(a * x),
                           [](const Tensors&, const Tensors&, const Tensors& g) { return g; })({x})[0];
  };
  EXPECT_TRUE(holds(vmap(captures)({tensor({3.})})[0], {9}));
  EXPECT_REFUSED(Error, "none of its inputs",
                 grad([&](const Tensor& x) { return vmap(captures)({x})[0].sum(); }, tensor({3.})));
  const auto rule_captures = [](const Tensor& x) {
    return custom_gradient(FUNCTION(a), [x](const Tensors&, const Tensors&, const Tensors& g) {
      return Tensors{g[0] * x};
    })({x})[0];
  };
  EXPECT_REFUSED(Error, "make it an input",
                 grad([&](const Tensor& x) { return vmap(rule_captures)({x})[0].sum(); }, tensor({3.})));
}

}  // namespace
}  // namespace plait
