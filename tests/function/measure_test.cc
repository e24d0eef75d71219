// Extents that a call of a Function measures.
#include <functional>
#include <string>
#include <vector>

#include <gmock/gmock.h>
#include <plait/plait.h>

#include "runtime/settings.h"

namespace plait {
namespace {

using testing::AllOf, testing::ElementsAre, testing::HasSubstr, testing::ThrowsMessage;

Tensor mixed_signs(int64_t rows) {
  return ((arange(rows * 3) * 7 + 3) % 5 - 2).astype(f32).reshape({rows, 3}).eval();
}

TEST(MeasuredExtents, GiveWhatEagerOpsDo) {
  const runtime::ScopedSettings checked({.check = true});
  const std::function<Tensors(Tensor)> bodies[] = {
      [](Tensor x) { return nonzero(x > 0); },
      [](Tensor x) { return Tensors{x[x > 0] * 2, x[x.sum(1) < 0].sum(0), x.sum()}; },
      [](Tensor x) {
        x.set(x < 0, cumsum(x[x < 0], 0));
        return Tensors{x};
      },
      [](Tensor x) {
        const Unique found = unique(x);
        return Tensors{found.values, found.indices, found.inverse, found.counts};
      },
      [](Tensor x) { return Tensors{repeat(x, abs(x[{Slice(), 0}]).astype(i32), 0)}; },
      [](Tensor x) {
        const Tensor kept = x[x != 0];
        const auto step = [](Tensor s, const Tensor& v) { return std::pair(s + v, s); };
        return Tensors{scan(step, zeros({}), kept[kept < 2]).second, x[x.sum() > 0]};
      },
  };
  for (const auto& body : bodies) {
    const Function f = Function::parse(trace([&](Tensor x) { return body(x); }, {{f32, {"n", 3}}}).dump());
    SCOPED_TRACE(f.dump());
    EXPECT_THAT(f.size_names(), ElementsAre("n"));
    for (const Tensor& x : {mixed_signs(7), mixed_signs(0), zeros({2, 3}), mixed_signs(1)}) {
      const Tensors expected = body(x), found = f(x);
      for (size_t k = 0; k < expected.size(); ++k) {
        ASSERT_EQ(found[k].shape(), expected[k].shape());
        EXPECT_EQ(found[k].to_bytes(), expected[k].to_bytes());
      }
    }
  }
}

TEST(MeasuredExtents, NeedNoNewKernelsForAnotherCount) {
  const Function positive = trace([](Tensor x) { return x[x > 0]; }, {{f32, {1000}}});
  const Tensors inputs = {(arange(1000) - 10).astype(f32).eval(), (arange(1000) - 990).astype(f32).eval()};
  EXPECT_EQ(positive(inputs[0])[0].size(0), 989);
  const Counters before = counters();
  EXPECT_EQ(positive(inputs[1])[0].size(0), 9);
  EXPECT_EQ((counters() - before).kernels_compiled, 0);
  EXPECT_THAT(positive.explain(), HasSubstr("measure: reads the extent mask_0"));
}

TEST(MeasuredExtents, HaveTheirRequirementsCheckedAndLeaveTheArgumentsWhole) {
  const Function assign = trace(
      [](Tensor x, Tensor values) {
        x += 1;
        x.set(x > 0, values);
        return x;
      },
      {{f32, {3}}, {f32, {"m"}}});
  EXPECT_THAT(assign(tensor({0.f, -5.f, 2.f}), tensor({8.f, 9.f}))[0].to_vector<float>(),
              ElementsAre(8, -4, 9));
  try {
    assign({ones({3}).eval(), ones({2})});
    ADD_FAILURE() << "two values went to three places";
  } catch (const ShapeError& error) {
    EXPECT_THAT(error.what(), HasSubstr("m = 2, mask_0 = 3"));
    EXPECT_THAT(error.arguments()[0].to_vector<float>(), ElementsAre(1, 1, 1));
  }
  const Function first = trace([](Tensor x) { return x[x > 0][0]; }, {{f32, {3}}});
  EXPECT_THAT([&] { first(zeros({3})); }, ThrowsMessage<ShapeError>(HasSubstr("mask_0 = 0")));
  const Function stretch = trace([](Tensor n) { return repeat(n, n, 0); }, {{i64, {2}}});
  EXPECT_THAT([&] { stretch(tensor<int64_t>({3, -1})); },
              ThrowsMessage<ShapeError>(
                  AllOf(HasSubstr("measure_test.cc:"), HasSubstr("'repeat_0'"), HasSubstr("negative"))));
  EXPECT_THAT([&] { stretch(tensor<int64_t>({int64_t{1} << 61, 0})); },
              ThrowsMessage<ShapeError>(HasSubstr("too large")));
}

TEST(MeasuredExtents, PassOnABadIndex) {
  const Function f =
      trace([](Tensor k) { return ones({nonzero(take(tensor({1, 0}), k))[0].extent(0)}); }, {{i64, {1}}});
  EXPECT_EQ(f(tensor<int64_t>({0}))[0].size(0), 1);
  EXPECT_THROW(f(tensor<int64_t>({2})), IndexError);
}

TEST(MeasuredExtents, GoThroughCallsAndGradients) {
  const Function squares = trace([](Tensor x) { return square(x[x > 0]); }, {{f32, {"n"}}});
  const Loss loss = [&](const Tensors& in) { return squares(in)[0].sum() + squares(-in[0])[0].mean(); };
  const Tensor x = tensor({1.f, -2.f, 3.f, -4.f});
  EXPECT_THAT(grad(loss, {x})[0].to_vector<float>(), ElementsAre(2, -2, 6, -4));
  const Function traced = trace([&](const Tensors& in) { return grad(loss, in); }, {{f32, {"m"}}});
  EXPECT_THAT(traced(x)[0].to_vector<float>(), ElementsAre(2, -2, 6, -4));
}

TEST(MeasuredExtents, AreRefusedByLoopsMapsAndExports) {
  const int line = __LINE__ + 1;
  const Function f = trace([](Tensor x) { return nonzero(x)[0].sum(); }, {{f32, {3}}});
  const std::string place = "measure_test.cc:" + std::to_string(line);
  EXPECT_THAT([&] { f.export_to(testing::TempDir(), "unwritten"); },
              ThrowsMessage<Error>(AllOf(HasSubstr("'nonzero_0' of " + place), HasSubstr("export"))));
  EXPECT_THAT([&] { vmap([&](Tensor x) { return f(x); })({ones({2, 3})}); },
              ThrowsMessage<Error>(AllOf(HasSubstr(place + ": nonzero: "), HasSubstr("vmap"))));
  EXPECT_THAT([] { fori_loop(0, 2, [](const Tensor&, Tensor x) { return x + x[x > 0].sum(); }, ones({3})); },
              ThrowsMessage<Error>(HasSubstr("inside a loop")));
}

TEST(MeasuredExtents, AreCheckedInFiles) {
  const auto parsed = [](const std::string& lines) {
    return Function::parse(
        "plait 2\nsize k measured\n%n: i64[] = input\n%x: f32[4] = input data [1, 2, 3, 4]\n" + lines);
  };
  const Function head = parsed("%m = measure %n as k\n%y: f32[k] = view %x[i0]\noutput %y\noutput %m");
  EXPECT_THAT(head(tensor<int64_t>(2))[0].to_vector<float>(), ElementsAre(1, 2));
  EXPECT_EQ(head(tensor<int64_t>(0))[1].item<int>(), 0);
  EXPECT_THAT([&] { head(tensor<int64_t>(5)); },
              ThrowsMessage<ShapeError>(HasSubstr("reads outside axis 0")));
  const std::pair<const char*, const char*> mistakes[] = {
      {"%y: i64[k] = iota\n%m = measure %n as k\noutput %y", "measured before it is used"},
      {"%m = measure %n as k\n%y: f32[k] = input\noutput %y", "must not have a measured size"},
      {"%m = measure %x as k\noutput %m", "i64 of rank 0"},
      {"%m = measure %n as k\n%o = measure %n as k\noutput %m", "once each"},
      {"output %x", "no node measures this size"},
  };
  for (const auto& mistake : mistakes)
    EXPECT_THAT([&] { parsed(mistake.first); }, ThrowsMessage<Error>(HasSubstr(mistake.second)));
}

}  // namespace
}  // namespace plait
