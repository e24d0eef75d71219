#include "runtime/interpreter/interpreter.h"

#include <cmath>
#include <cstring>
#include <numeric>
#include <vector>

#include <gmock/gmock.h>

#include "ir/check.h"
#include "ir/text/graph_parser.h"

namespace plait::runtime {
namespace {

using testing::ElementsAre;
using testing::Optional;
using Floats = std::vector<float>;

constexpr float kInf = INFINITY;
constexpr float kNan = NAN;

// Runs `body`, in which %x is the data and n0 its length, and %y is the result.
class Program {
 public:
  Program(const std::string& body, Floats x)
      : graph_(ir::parse_graph("%x: f32[n0] = input 0\n" + body + "\noutput %y")), x_(std::move(x)) {}

  template <class T = float>
  std::vector<T> result() const {
    std::vector<T> y(product(graph_[graph_.outputs[0].node].shape).evaluate({&size_, 1}));
    interpret(graph_, arguments(), std::array{reinterpret_cast<std::byte*>(y.data())});
    return y;
  }
  template <class T = float>
  std::optional<std::string> mismatch(const std::vector<T>& y) const {
    return find_mismatch(graph_, arguments(), std::array{reinterpret_cast<const std::byte*>(y.data())});
  }
  bool admits(float y) const { return !mismatch(Floats{y}); }

 private:
  GraphArguments arguments() const { return {{&input_, 1}, {}, {&size_, 1}}; }

  ir::Graph graph_;
  Floats x_;
  const std::byte* input_ = reinterpret_cast<const std::byte*>(x_.data());
  int64_t size_ = std::ssize(x_);
};

Program reduction(const std::string& combiner, Floats x) {
  return {"%y = reduce " + combiner + " %x axes [0]", std::move(x)};
}

float ulps_from(float value, int ulps) { return std::bit_cast<float>(std::bit_cast<int32_t>(value) + ulps); }

Floats ramp(int count, float start, float step) {
  Floats x(count);
  for (int i = 0; i < count; ++i) x[i] = start + step * static_cast<float>(i % 101);
  return x;
}

TEST(Interpreter, FollowsViewsFillsAndConcats) {
  const Program program(R"(
    %nine: f32[] = constant 9
    %t: f32[3, 2] = view %x[i0 + 3*i1]
    %p: f32[3, 2] = view %t[2 - i0, i1 - 1] if i1 >= 1 else %nine
    %y = concat %t, %p axis 1)",
                        {0, 1, 2, 3, 4, 5});
  EXPECT_THAT(program.result(), ElementsAre(0, 3, 9, 2, 1, 4, 9, 1, 2, 5, 9, 0));
}

TEST(Interpreter, ReadsStridedMisalignedInputsAndScalars) {
  const ir::Graph graph = ir::parse_graph(R"(
    %x: i16[2, 2] = input 0 strides [-1, 2] align 1
    %s: i16[] = scalar 0
    %y = mul %x, %s
    output %y
    output %s)");
  const std::array<uint8_t, 9> bytes = {0, 1, 0, 2, 0, 3, 0, 4, 0};
  const std::array inputs = {reinterpret_cast<const std::byte*>(&bytes[3])};
  const std::array<uint64_t, 1> scalars = {0xffff};
  std::array<int16_t, 5> y{};
  interpret(graph, {inputs, scalars, {}},
            std::array{reinterpret_cast<std::byte*>(y.data()), reinterpret_cast<std::byte*>(&y[4])});
  EXPECT_THAT(y, ElementsAre(-2, -4, -1, -3, -1));
}

TEST(Interpreter, ReducesAnyAxesInLogicalOrder) {
  const std::string cube = "%c: f32[2, 2, 2] = view %x[4*i0 + 2*i1 + i2]\n";
  const Floats x = {1, 2, 8, 4, 5, 6, 7, 8};
  EXPECT_THAT(Program(cube + "%y = reduce sum %c axes [0, 2]", x).result(), ElementsAre(14, 27));
  EXPECT_THAT(Program(cube + "%y = reduce argmax %c axes [0, 2]", x).result<int64_t>(), ElementsAre(3, 0));
  EXPECT_THAT(reduction("argmin", {1, kNan, 0, kNan}).result<int64_t>(), ElementsAre(1));
}

TEST(Interpreter, RefusesAViewThatLeavesItsSource) {
  EXPECT_THROW(Program("%y: f32[n0] = view %x[i0 + 1]", {1, 2}).result(), ir::InternalError);
}

TEST(Interpreter, StoresNoBroadcastAndNoCastOfOne) {
  const Program program(R"(
    %wide: f32[1000000000000, n0] = view %x[i1]
    %cast: i64[1000000000000, n0] = cast %wide
    %y: i64[n0] = view %cast[999999999999, i0])",
                        {3, 4});
  EXPECT_THAT(program.result<int64_t>(), ElementsAre(3, 4));
}

TEST(Interpreter, WalksALongChain) {
  std::string body = "%0 = neg %x\n";
  for (int i = 1; i <= 20'001; ++i) {
    body += "%" + std::to_string(i) + ": f32[2] = view %" + std::to_string(i - 1) + "[1 - i0]\n";
  }
  EXPECT_THAT(Program(body + "%y = neg %20001", {1, 2}).result(), ElementsAre(2, 1));
}

TEST(Mismatch, NamesTheElementAndBothValues) {
  EXPECT_THAT(
      Program("%y = neg %x", {1, 0, 2}).mismatch(Floats{-1, 0, 2}),
      Optional(std::string("output 0 (%1: f32[3]) at [1] is 0, but should be -0; wrong elements: 2 of 3")));
}

TEST(Mismatch, AllowsEachOpItsUlpsAndNoMore) {
  for (const auto& [op, allowed] : {std::pair("sqrt", 0), {"exp", 2}, {"erf", 2}, {"log1p", 4}}) {
    const Program program(std::string("%y = ") + op + " %x", {0.7F});
    for (int ulps = -6; ulps <= 6; ++ulps) {
      EXPECT_EQ(program.admits(ulps_from(program.result()[0], ulps)), std::abs(ulps) <= allowed)
          << op << ulps;
    }
  }
}

TEST(Mismatch, HoldsSpecialValuesExactly) {
  EXPECT_FALSE(Program("%y = sin %x", {-0.0F}).admits(0.0F));
  EXPECT_FALSE(Program("%y = exp %x", {0}).admits(ulps_from(1, 1)));
  EXPECT_FALSE(Program("%e = exp %x\n%y = log %e", {100}).admits(100));
  EXPECT_FALSE(Program("%y = log %x", {-1}).admits(0));
  EXPECT_TRUE(Program("%y = log %x", {-1}).admits(std::bit_cast<float>(0xffc01234U)));
}

TEST(Mismatch, SkipsOnlyElementsAtADiscontinuity) {
  const Program program("%e = exp2 %x\n%y: i32[n0] = cast %e", {3, 3.5});
  const CheckTotals before = check_totals();
  EXPECT_FALSE(program.mismatch<int32_t>({7, 11}));
  EXPECT_EQ(check_totals().elements - before.elements, 2);
  EXPECT_EQ(check_totals().skipped - before.skipped, 1);
  EXPECT_TRUE(program.mismatch<int32_t>({8, 12}));
}

TEST(Mismatch, KnowsAPositionUnlessBoundsOverlap) {
  const std::string body = "%e = exp %x\n%y = reduce argmax %e axes [0]";
  EXPECT_TRUE(Program(body, {1, 1.001F}).mismatch<int64_t>({0}));
  EXPECT_FALSE(Program(body, {1, ulps_from(1, 1)}).mismatch<int64_t>({0}));
  EXPECT_TRUE(reduction("argmax", {2, 7, 7}).mismatch<int64_t>({2}));
}

TEST(Mismatch, CatchesADroppedElement) {
  for (const auto& [combiner, x] : {std::pair("sum", ramp(10'000, 1, 0.01F)),
                                    {"sum", Floats(1'000'000, 1)},
                                    {"prod", ramp(100, 1.001F, 0.001F)},
                                    {"squared_deviations", ramp(1000, -1, 0.02F)},
                                    {"logsumexp", ramp(1000, 0, 0.01F)}}) {
    const Program whole = reduction(combiner, x);
    EXPECT_TRUE(whole.admits(whole.result()[0])) << combiner;
    EXPECT_FALSE(whole.admits(reduction(combiner, {x.begin() + 1, x.end()}).result()[0])) << combiner;
  }
}

TEST(Mismatch, AdmitsWelfordsVarianceButNotTheOneThatCancels) {
  const Floats x = ramp(60, 10'000, 0.01F);
  float mean = 0;
  float deviations = 0;
  float count = 0;
  for (const float value : x) {
    const float delta = value - mean;
    mean += delta / ++count;
    deviations += delta * (value - mean);
  }
  const Program program = reduction("squared_deviations", x);
  EXPECT_TRUE(program.admits(deviations));
  EXPECT_FALSE(program.admits(std::inner_product(x.begin(), x.end(), x.begin(), 0.0F) - count * mean * mean));
}

TEST(Mismatch, ReductionsOfSpecialValues) {
  struct Case {
    const char* combiner;
    Floats x, right, wrong;
  };
  const Case cases[] = {
      {"sum", {1, kInf}, {kInf}, {kNan, 1}},
      {"sum", {kInf, -kInf}, {kNan}, {kInf, -kInf, 0}},
      {"sum", {1, -1}, {0}, {-0.0F}},
      {"sum", {-0.0F, -0.0F}, {0, -0.0F}, {1e-45F}},
      {"sum", {3e38F, 3e38F, -3e38F}, {3e38F, kInf}, {kNan, 0}},
      {"prod", {-2, 0, 5}, {-0.0F}, {0, -1e-45F}},
      {"prod", {-2, kInf}, {-kInf}, {kInf, kNan}},
      {"prod", {1e30F, 1e30F, 1e-30F}, {1e30F}, {0, kInf, kNan}},
      {"prod", {1e-30F, 1e-30F, 1e30F}, {1e-30F}, {0, 1, kNan}},
      {"prod", {1e30F, 1e30F}, {kInf}, {3e38F, kNan}},
      {"prod", {0, 1e30F, -1e30F}, {-0.0F}, {0, kNan}},
      {"prod", {kInf, 1e-30F, 1e-30F}, {kInf}, {0, kNan}},
      {"prod", {0, 2, kInf}, {kNan}, {0, kInf}},
      {"max", {-0.0F, 0}, {0}, {-0.0F}},
      {"min", {1, kNan}, {kNan}, {1}},
      {"squared_deviations", {1, kInf}, {kNan}, {kInf}},
      {"logsumexp", {-kInf, -kInf}, {-kInf}, {kNan}},
      {"logsumexp", {kInf, 1, kInf}, {kInf}, {kNan}},
      {"logsumexp", {kInf, kNan}, {kNan}, {kInf}},
      {"logsumexp", {-kInf, 1000, 1000}, {1000.69315F}, {kInf, 1000.694F}},
  };
  for (const Case& test : cases) {
    SCOPED_TRACE(test.combiner + testing::PrintToString(test.x));
    const Program program = reduction(test.combiner, test.x);
    for (const float y : test.right) EXPECT_TRUE(program.admits(y)) << y;
    for (const float y : test.wrong) EXPECT_FALSE(program.admits(y)) << y;
  }
}

}  // namespace
}  // namespace plait::runtime
