// Calling a Function inside a trace, a loop or a transformation.
#include <functional>
#include <string>
#include <vector>

#include <gmock/gmock.h>
#include <plait/plait.h>

#include "runtime/settings.h"
#include "tests/support/random_tensor.h"

namespace plait {
namespace {

using testing::AllOf, testing::ElementsAre, testing::HasSubstr, testing::Not, testing::ThrowsMessage;

using Unary = std::function<Tensor(const Tensor&)>;

Unary as_unary(const Function& f) {
  return [f](const Tensor& x) { return f(x)[0]; };
}

Tensor gradient_of(const Unary& f, const Tensor& at) {
  const auto loss = [&](const Tensors& in) {
    const Tensor y = f(in[0]).flatten();
    return (y * (arange(y.extent(0)) + 1).astype(y.dtype())).sum();
  };
  return grad(loss, {at})[0];
}

TEST(InlinedFunctions, BindTheirSizesAndPassOnTheirRequirements) {
  const int line = __LINE__ + 1;
  const Function pick = trace([](Tensor x) { return x[Extent("at")] + x.sum(); }, {{f32, {"n"}}});
  const Function outer =
      trace([&](Tensor x) { return pick({concat({x, x})}, {{"at", Extent("n") + Extent("k")}})[0]; },
            {{f32, {"n"}}});
  EXPECT_THAT(outer.size_names(), ElementsAre("n", "k"));
  EXPECT_EQ(outer({tensor({1.f, 2.f, 4.f})}, {{"k", 1}})[0].item<float>(), 16);
  EXPECT_THAT([&] { outer({ones({3})}, {{"k", 3}}); },
              ThrowsMessage<ShapeError>(AllOf(HasSubstr("inline_test.cc:" + std::to_string(line)),
                                              HasSubstr("out of range"), HasSubstr("n = 3, k = 3"))));
  EXPECT_THAT([&] { trace([&](Tensor x) { return pick({x}, {{"at", 4}}); }, {{f32, {4}}}); },
              ThrowsMessage<ShapeError>(HasSubstr("out of range")));
  const Function sum = trace([](Tensor a, Tensor b) { return a + b; }, {{f32, {"n"}}, {f32, {"n"}}});
  EXPECT_THAT(
      [&] { trace([&](const Tensors& in) { return sum(in); }, {{f32, {"p"}}, {f32, {"q"}}}); },
      ThrowsMessage<ShapeError>(HasSubstr("argument 1 is f32[q], and must be f32[n], which is [p] here")));
}

TEST(InlinedFunctions, TakeACounterForASize) {
  const Function pick = trace([](Tensor x) { return x[Extent("at")]; }, {{f32, {"n"}}});
  const Tensor digits = tensor({1.f, 2.f, 3.f});
  const auto number = [&](int count) {
    const auto step = [&](const Tensor& i, Tensor s) {
      return s * 10 + pick({digits}, {{"at", as_extent(i)}})[0];
    };
    return fori_loop(0, count, step, zeros({}));
  };
  EXPECT_EQ(number(3).item<float>(), 123);
  EXPECT_THAT([&] { number(4); }, ThrowsMessage<ShapeError>(HasSubstr("out of range")));
}

TEST(InlinedFunctions, NameTheLineOfABadIndexAndRunOnlyInTheBranchThatIsTaken) {
  const int line = __LINE__ + 1;
  const Function look_up = trace([](Tensor k) { return take(tensor({5.f, 6.f}), k); }, {{i64, {}}});
  const Tensor bad = tensor<int64_t>(7).eval();
  const auto choose = [&](bool taken) {
    return cond(tensor(taken), [&](Tensor) { return look_up(bad)[0]; }, [](Tensor x) { return x; }, ones({}));
  };
  EXPECT_EQ(choose(false).item<float>(), 1);
  const auto names_it = ThrowsMessage<IndexError>(HasSubstr("inline_test.cc:" + std::to_string(line)));
  EXPECT_THAT([&] { choose(true).item<float>(); }, names_it);
  EXPECT_THAT([&] { trace([&](Tensor k) { return look_up(k + 0); }, {{i64, {}}})(bad); }, names_it);
}

TEST(InlinedFunctions, ShareTheirConstants) {
  const Tensor weight = random_tensor({128, 256});
  const Function traced = trace([&](Tensor x) { return matmul(x, weight); }, {{f32, {"rows", 128}}});
  ASSERT_THAT(traced.dump(), HasSubstr("f32[4, 128, 64] = input"));  // It is packed.
  const Tensor x = random_tensor({9, 128});
  for (const Function& layer : {traced, Function::parse(traced.dump())}) {
    const Tensor expected = layer(x)[0] + layer(x * 2)[0];
    const Counters before = counters();
    const Function outer =
        trace([&](Tensor in) { return layer(in)[0] + layer(in * 2)[0]; }, {{f32, {"m", 128}}});
    EXPECT_EQ((counters() - before).kernels_launched, 0);
    EXPECT_LT(outer.dump().size(), weight.nbytes() * 3 / 2);
    EXPECT_THAT(outer.dump(), Not(HasSubstr("gather")));
    EXPECT_TRUE(allclose(outer(x)[0], expected, 1e-4, 1e-4));
  }
}

// Each has a kink or an overflow at the point below, or reaches a kind of view.
std::vector<Unary> bodies_with_rules() {
  const auto in_loop = [](const Unary& f) {
    return [f](const Tensor& x) {
      return scan([&](Tensor s, const Tensor& row) { return std::pair(s + f(row), f(s * row)); }, zeros({4}),
                  x)
          .second;
    };
  };
  const auto ste = [](const Tensor& x) { return x + stop_gradient(round(x) - x); };
  const Unary cut = [](const Tensor& x) { return clip(x, 0); };
  return {
      [](const Tensor& x) { return relu(x) + sigmoid(x) + silu(x) + gelu(x) + gelu_tanh(x) + clip(x, 0, 1); },
      [](const Tensor& x) { return logaddexp(x, x[0]) + nextafter(x, 9) + x.stddev(1, keepdims); },
      [](const Tensor& x) {
        return softmax(x, 0) + log_softmax(x, 1) + layer_norm(x) + rms_norm(x, ones({4}));
      },
      [](const Tensor& x) { return attention(x * 0.01, x * 0.01, x, {.causal = true, .scale = 0.5}); },
      [](const Tensor& x) { return cross_entropy(x, x.argmin(1)); },
      [](const Tensor& x) { return max_pool2d(x[{newaxis, newaxis}], {2}, {.padding = {1}}); },
      [](const Tensor& x) {
        return pad(x, {{1, 2}, {2, 1}}, PadMode::reflect) + pad(x, {{3, 0}, {0, 3}}, 1);
      },
      [](const Tensor& x) { return x.t().reshape({2, -1}).flip(1).unfold(1, 2, 1); },
      [](const Tensor& x) {
        return gradient_of([](const Tensor& y) { return square(y.unfold(1, 3, 1)); }, x);
      },
      [](const Tensor& x) { return sort(x) * scatter_add(x, tensor({0, 0, 3, 1}), x, 1); },
      [=](const Tensor& x) { return square(ste(x)); },
      in_loop([=](const Tensor& x) { return relu(x) + cut(x) + ste(x) * 0.01; }),
      [](const Tensor& x) { return vmap([](Tensor row) { return relu(row) * softmax(row); })({x})[0]; },
      [=](const Tensor& x) { return remat([=](Tensor y) { return relu(y) * cut(y); })({x})[0]; },
      [=](const Tensor& x) { return cond(x[{0, 0}] == 0, cut, ste, x); },
  };
}

TEST(InlinedFunctions, HaveTheGradientsOfTheirBodies) {
  const Tensor x = tensor({{0.f, 0.f, 0.f, 0.f}, {1.f, -100.f, 0.25f, 1.f}, {0.f, 2.5f, -1.f, 3.f}});
  for (const Unary& body : bodies_with_rules()) {
    const Function traced = trace([&](Tensor in) { return body(in); }, {{f32, {"n", 4}}});
    const Function outer = trace([&](Tensor in) { return traced(in); }, {{f32, {"m", 4}}});
    SCOPED_TRACE(traced.dump());
    const Tensor expected = gradient_of(body, x);
    EXPECT_TRUE(allclose(gradient_of(as_unary(traced), x), expected, 1e-5, 1e-5));
    EXPECT_TRUE(allclose(gradient_of(as_unary(Function::parse(outer.dump())), x), expected, 1e-5, 1e-5));
  }
}

TEST(InlinedFunctions, KeepACustomGradientUnlessTheyComeFromAFile) {
  const auto body = [](const Tensor& x) {
    const Extent n = x.extent(0);
    const auto rule = [n](const Tensors&, const Tensors&, const Tensors& g) {
      return Tensors{g[0] * n + g[1]};
    };
    const auto values = [](const Tensors& in) { return Tensors{round(in[0]), floor(in[0])}; };
    const Tensors both = custom_gradient(values, rule)({x});
    return both[0] * 2 + both[1];
  };
  const Function f = trace([&](Tensor x) { return body(x); }, {{f32, {"n"}}});
  EXPECT_THAT(gradient_of(as_unary(f), ones({3})).to_vector<float>(), ElementsAre(7, 14, 21));
  // The rule's n is not this one.
  const Function outer = trace([&](Tensor x) { return f(concat({x, x}))[0][0]; }, {{f32, {"n"}}});
  EXPECT_THAT(gradient_of(as_unary(outer), ones({2})).to_vector<float>(), ElementsAre(9, 0));

  const Function parsed = Function::parse(f.dump());
  const Function around = trace([&](Tensor x) { return parsed(x); }, {{f32, {3}}});
  EXPECT_EQ(around(ones({3}))[0].sum().item<float>(), 9);
  for (const Function& each : {parsed, around, Function::parse(around.dump())}) {
    EXPECT_THAT([&] { gradient_of(as_unary(each), ones({3})); },
                ThrowsMessage<Error>(HasSubstr("no gradient goes through 'custom_gradient'")));
  }
}

TEST(InlinedFunctions, RefuseGradientsThatAFileDoesNotKnow) {
  const Function old = Function::parse("plait 1\n%x: f32[2] = input\n%y = neg %x\noutput %y");
  EXPECT_THAT(vmap([&](Tensor x) { return old(x); })({ones({1, 2})})[0].to_vector<float>(),
              ElementsAre(-1, -1));
  const auto is_refused = ThrowsMessage<Error>(HasSubstr("does not say where gradients stop"));
  EXPECT_THAT([&] { gradient_of(as_unary(old), ones({2})); }, is_refused);
  EXPECT_THAT([&] { jvp([&](Tensor x) { return old(x); }, {ones({2})}, {ones({2})}); }, is_refused);
  EXPECT_THAT([&] { gradient_of(as_unary(Function::parse(dump({ones({2}).eval() * 2}))), ones({2})); },
              is_refused);
  const Unary held = [&](const Tensor& x) { return x * stop_gradient(old(x)[0]); };
  EXPECT_THAT(gradient_of(held, ones({2})).to_vector<float>(), ElementsAre(-1, -2));
}

Function written_by_hand(const std::string& lines) {
  return Function::parse(
      "plait 2\nsize n\n%x: f64[n] = input\n%c: f64[] = constant 7\n"
      "%k: i64[3] = input data [1, -4, 9]\n%v: f64[3] = view %x[i0]\n" +
      lines + "\noutput %y");
}

// All are linear but for a constant, so a difference gives the gradient.
TEST(InlinedFunctions, TakeIndicesThatNoOpRecords) {
  const Tensor x = random_tensor({6}).astype(f64).eval();
  for (const char* lines : {
           "%y: f64[n, 2] = view %x[(i0*i0 + i1)%n]",
           "%y: f64[2*n] = view %x[i0/2] if i0%2 == 0 else %c",
           "%y: f64[4] = view %x[i0 - 1] if i0 - 1 >= 0 && n - i0 >= 0 else %c",
           "%y: f64[2, 2] = view %x[2*i0 + i1]",
           "%w: f64[3, 3] = view %x[i0 + i1]\n%y: f64[2, 2] = view %w[i0 + i1, i1]",
           "%y: f64[3] = gather %x, %k at [i0 + 2*i1] below [2]",
           "%y: f64[n] = scatter_add %x, %v, %k at [2*i1 + 1] below [2]",
           "%y: f64[3] = gather %x, %k at [i1] below [n]",
           "%y: f64[n] = scatter %x, %v, %k at [i1] below [n]",
           "%d: f64[n] = input strides [-1] offset 6 data [1, 2, 3, 4, 5, 6, 7]\n%y = mul %x, %d",
           "%s: f64[3] = cast %k\n%y = reduce softmax_dot %s, %v axes [0]",
       }) {
    SCOPED_TRACE(lines);
    const Function f = written_by_hand(lines);
    EXPECT_TRUE(allclose(trace([&](Tensor in) { return f(in); }, {{f64, {"m"}}})(x)[0], f(x)[0]));
    const Tensor gradient = grad([&](const Tensors& in) { return f(in)[0].sum(); }, {x})[0];
    for (int k = 0; k < 6; ++k) {
      const Tensor change = f(x + one_hot(tensor(k), 6, f64))[0].sum() - f(x)[0].sum();
      EXPECT_NEAR(gradient[k].item<double>(), change.item<double>(), 1e-9);
    }
  }
}

TEST(InlinedFunctions, RefuseRulesThatDoNotFit) {
  for (const char* rule :
       {"relu of %y by %v", "softmax [1] of %y by %x", "norm [1, 0] of %y by %x", "attention [0] of %y by %x",
        "max_pool [1] of %y by %x", "cross_entropy [0] of %y by %x", "overlap_add [1, 1] of %y by %x",
        "indexed_pool [1] of %y by %x", "run_filter of %y by %x", "mapped_relu [1] of %y by %v",
        "relu of %x by %y"}) {
    const Function f = written_by_hand(std::string("%y = neg %x\ngradient ") + rule);
    EXPECT_THAT([&] { gradient_of(as_unary(f), ones({6}, f64)); },
                ThrowsMessage<Error>(HasSubstr("gradient rule")))
        << rule;
  }
}

TEST(InlinedFunctions, TakeEmptyArguments) {
  const Function f = trace(
      [](Tensor x, Tensor s) {
        return softmax(x).sum() + x.prod() * s + pad(x, {{1, 1}}, 2).sum() + cumsum(x, 0).sum();
      },
      {{f32, {"n"}}, {f32, {}}});
  const auto [value, gradients] =
      value_and_grad([&](const Tensors& in) { return f(in)[0]; }, {zeros({0}), ones({})});
  EXPECT_EQ(value.item<float>(), 5);
  EXPECT_EQ(gradients[1].item<float>(), 1);
}

}  // namespace
}  // namespace plait
