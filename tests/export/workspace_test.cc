// NAME_workspace_bytes never falls as a size grows, and stays near what calls need.
#include <string>

#include <absl/strings/str_cat.h>
#include <gmock/gmock.h>

#include "tests/export/c_programs.h"
#include "tests/export/samples.h"

namespace plait::export_test {
namespace {

using testing::HasSubstr;

class Workspace : public CPrograms {
 protected:
  // Runs C statements, in which `bytes` is the function's NAME_workspace_bytes.
  void expect_of(const Function& function, const std::string& statements) const {
    function.export_to(root(), "sized", {.shared_library = false});
    build(absl::StrCat("#include \"sized.h\"\n#define bytes sized_workspace_bytes\nint main(void) {",
                       statements, "}"),
          "libsized.a -lm");
    const Outcome outcome = run();
    EXPECT_EQ(outcome.status, 0) << outcome.output;
  }
};

// Only a few long rows are split among tasks, which takes memory for partial sums.
TEST_F(Workspace, CoversThePlanForFewRowsWithoutGrowingWithIt) {
  const Function function =
      trace([](const Tensors& in) { return Tensors{in[0].sum(1)}; }, {{f32, {"rows", 150'000}}});
  expect_of(function, R"(
    CHECK(bytes(20) > 0 && bytes(64) >= bytes(20));
    CHECK(bytes(1000000) == bytes(1000) && bytes(1000) < 100000);)");
  expect_workspace_never_shrinks(function, "sized");
}

TEST_F(Workspace, OfAttentionIsNotQuadratic) {
  const Spec heads{f32, {"batch", 4, "length", 64}};
  const Function function =
      trace([](const Tensors& in) { return Tensors{attention(in[0], in[1], in[2], {.causal = true})}; },
            {heads, heads, heads});
  expect_of(function, "CHECK(bytes(8, 100000) < 64 << 20);");
  expect_workspace_never_shrinks(function, "sized");
}

TEST_F(Workspace, OfAttentionsGradientIsLinear) {
  const auto loss = [](const Tensors& in) {
    return attention(in[0], in[1], in[1], {.causal = true, .window = 1000}).sum();
  };
  const Function function = trace([&](const Tensors& in) { return Tensors{grad(loss, {in[0], in[1]})[0]}; },
                                  {{f32, {2, "length", 8}}, {f32, {2, "length", 8}}});
  expect_of(function, "CHECK(bytes(100001) < 64 << 20 && bytes(100000) < 64 << 20);");
}

// The stored value has length - start rows.
TEST_F(Workspace, CoversSmallerValuesOfASizeThatShortensAnArray) {
  const auto body = [](const Tensors& in) {
    const Tensor rest = in[0].narrow(0, Extent("start"), in[0].extent(0) - Extent("start"));
    return Tensors{cumsum(rest, 0).sum(0)};
  };
  const Function function = trace(body, {{f32, {"length", 16}}});
  expect_of(function, R"(
    CHECK(bytes(1000, 0) >= 64000 && bytes(1000, 999) >= 64000 && bytes(1000, 999) < 80000);
    CHECK(bytes(1000, 5000) == bytes(1000, 1000));
    CHECK(bytes(1000, -1) == 0 && bytes(INT64_MAX, 0) > SIZE_MAX / 4);)");
  expect_workspace_never_shrinks(function, "sized");
}

TEST_F(Workspace, HasAnAnswerForManySizes) {
  std::vector<Spec> specs;
  for (int k = 0; k < 13; ++k) specs.push_back({f32, {Extent(absl::StrCat("n", k))}});
  const Function function =
      trace([](const Tensors& in) { return Tensors{cumsum(in.back(), 0).sum()}; }, specs);
  expect_of(function, R"(
    const size_t most = bytes(9, 9, 9, 9, 9, 9, 9, 9, 9, 9, 9, 9, 1000);
    CHECK(most >= 4000 && most < 8000);)");
}

using Status = CPrograms;

TEST_F(Status, CannotBeIgnoredWithoutAWarning) {
  trace([](const Tensors& in) { return Tensors{-in[0]}; }, {{f32, {4}}})
      .export_to(root(), "negate", {.shared_library = false});
  put("ignores.c", "#include \"negate.h\"\nvoid f(float* x) { negate(x, x, 0, 0); }\n");
  put("uses.c", "#include \"negate.h\"\nint f(float* x) { return negate(x, x, 0, 0); }\n");
  for (const std::string compiler :
       {"cc -std=c99", "cc -std=c17", "c++ -x c++ -std=c++11", "c++ -x c++ -std=c++20"}) {
    EXPECT_THAT(shell(compiler + " -c ignores.c").output, HasSubstr("unused-result")) << compiler;
    EXPECT_EQ(shell(compiler + " -pedantic -Wall -Wextra -c uses.c").output, "") << compiler;
  }
}

}  // namespace
}  // namespace plait::export_test
