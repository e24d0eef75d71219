// What explain says: lines, bytes, schedules and reasons.
#include <string>
#include <vector>

#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>
#include <gmock/gmock.h>
#include <plait/plait.h>

#include "ir/op.h"
#include "runtime/settings.h"
#include "tests/frontend/costs.h"
#include "tests/support/random_tensor.h"

namespace plait {
namespace {

using testing::AllOf, testing::ContainsRegex, testing::Each, testing::ElementsAre, testing::HasSubstr,
    testing::Not, testing::StartsWith;

// The line that is so many above the caller's.
std::string above(int lines, Caller caller = Caller::current()) {
  return absl::StrCat("explain_test.cc:", caller.line() - lines);
}

// What each launch says under a heading.
std::vector<std::string> facts(const std::string& text, const std::string& heading) {
  std::vector<std::string> found;
  for (const std::string& line : std::vector<std::string>(absl::StrSplit(text, '\n'))) {
    if (line.starts_with("  " + heading + " ")) found.push_back(line.substr(12));
  }
  return found;
}

Tensor box_sum(const Tensor& u) {
  Tensor sum;
  for (int row = 0; row < 3; ++row) {
    for (int column = 0; column < 3; ++column) {
      const Tensor shifted = u.narrow(0, row, u.size(0) - 2).narrow(1, column, u.size(1) - 2);
      sum = sum.defined() ? sum + shifted : shifted;
    }
  }
  return sum;
}

TEST(Explain, SaysWhyASourceOfAGatherIsStored) {
  const Tensor x = random_tensor({10, 40}), rows = random_tensor({3}, i64);
  const Tensor y = scatter_add(x, rows, take(x.sum(1), rows).unsqueeze(1));
  EXPECT_THAT(explain({y}), AllOf(HasSubstr("it is read at computed positions"), HasSubstr("a scatter")));
  EXPECT_THAT(dump({y}, Stage::dot), AllOf(HasSubstr("gather"), HasSubstr("scatter_add")));
}

TEST(Dump, ShowsEachKernelsLoopTree) {
  const Tensor y = matmul(random_tensor({64, 300}), random_tensor({300, 200}));
  EXPECT_THAT(dump({y}, Stage::schedules), AllOf(HasSubstr("gemm"), HasSubstr("stage "), HasSubstr("mma ")));
}

TEST(Explain, RunsNothingAndChangesNothing) {
  const Tensor y = softmax(random_tensor({8, 100}));
  const Counters cost = cost_of([&] {
    const std::string first = explain({y});
    dump({y}, Stage::dot);
    dump({y}, Stage::html);
    EXPECT_EQ(explain({y}), first);
  });
  EXPECT_EQ(cost.kernels_launched + cost.kernels_compiled + cost.plans_built + cost.bytes_allocated, 0);
  EXPECT_FALSE(y.is_evaluated());
}

TEST(Explain, AgreesWithEval) {
  const Tensor x = random_tensor({300, 300});
  for (const Tensors& tensors : {Tensors{}, Tensors{x.t()}, Tensors{zeros({0})}, Tensors{exp(x).t()},
                                 Tensors{x, box_sum(tanh(exp(x))), (x * x).sum()}}) {
    const size_t explained = facts(explain(tensors), "source").size();
    EXPECT_EQ(cost_of([&] { eval(tensors); }).kernels_launched, explained);
  }
  EXPECT_EQ(explain({x}), "There is nothing to compute.\n");
  EXPECT_THROW(explain({Tensor()}), Error);
}

TEST(Explain, CompositeOpsHaveTheirCallersLine) {
  const Tensor x = random_tensor({64, 48});
  const Tensor half = random_tensor({64, 48}, f16);
  const Tensor weight = random_tensor({48});
  const auto check = [](const Tensor& result, Caller caller = Caller::current()) {
    const std::string text = explain({result});
    EXPECT_THAT(facts(text, "source"), AllOf(Not(testing::IsEmpty()), Each(above(0, caller)))) << text;
    EXPECT_THAT(text, HasSubstr(above(0, caller) + " is stored"));
  };
  check(softmax(x));
  check(softmax(half));
  check(layer_norm(x, weight, weight));
  check(gelu(x));
  check(gelu(half));
  check(x.mean(0));
  check(pad(x, {{1, 1}, {2, 2}}));
  check(pad(x, {{1, 1}, {2, 2}}, PadMode::reflect));
  check(concat({x, half}));
  check(concat(Tensors(9, x)));
  check(repeat(x, 2, 0));
  check(x.t().contiguous());
  check(x.t().reshape({-1}));
  check(arange(100));
}

TEST(Explain, UpdatesHaveTheirLine) {
  Tensor x = random_tensor({64, 48});
  x += 1;
  EXPECT_THAT(facts(explain({x}), "source"), ElementsAre(above(1)));
  x.eval();
  const Tensor row = random_tensor({48});
  x.set(3, row);
  const std::string line = above(1);
  EXPECT_THAT(facts(explain({x}), "source"), ElementsAre(line));
  EXPECT_THAT(facts(explain({x}), "writes"), ElementsAre("192 bytes, in place: toward f32[64, 48]"));

  Tensor copied = x.eval();
  copied.set(4, 0);
  EXPECT_THAT(facts(explain({copied}), "source"), ElementsAre(above(1), above(1)));
  EXPECT_THAT(facts(explain({copied}), "reads"), ElementsAre("12.3 kB", "0 bytes"));
}

TEST(Explain, ASliceOfAPadHasThePadsLine) {
  const Tensor padded = pad(random_tensor({100}), {{1, 1}});

  const Tensor y = padded.narrow(0, 0, 100) + padded.narrow(0, 2, 100);
  const int line = __LINE__;
  EXPECT_THAT(facts(explain({y}), "source"),
              ElementsAre(absl::StrCat("explain_test.cc:", line - 3, ", ", line - 1)));
}

TEST(Explain, LaunchesOfOneKernelHaveTheirOwnLines) {
  const Tensor a = exp(random_tensor({100}));
  const Tensor b = exp(random_tensor({100}));
  const runtime::ScopedSettings unfused({.fuse = false});
  EXPECT_THAT(facts(explain({a, b}), "source"), ElementsAre(above(3), above(2)));
  EXPECT_THAT(explain({a, b}), StartsWith("2 launches of 1 kernel "));
}

TEST(Explain, CountsEachElementOnce) {
  const Tensor x = random_tensor({20, 30});
  const auto traffic = [](const Tensor& y) {
    const std::string text = explain({y});
    return facts(text, "reads").at(0) + "; " + facts(text, "writes").at(0);
  };
  EXPECT_EQ(traffic(softmax(x)), "2400 bytes; 2400 bytes: f32[20, 30]");
  EXPECT_EQ(traffic(x + random_tensor({30}, f16).expand({20, 30})), "2460 bytes; 2400 bytes: f32[20, 30]");
  EXPECT_EQ(traffic(box_sum(pad(x, {{1, 1}, {1, 1}}))), "2400 bytes; 2400 bytes: f32[20, 30]");
  EXPECT_EQ(traffic(exp(x)[2] > 0), "120 bytes; 30 bytes: bool[30]");
  EXPECT_EQ(traffic(x.sum(1)), "2400 bytes; 80 bytes: f32[20]");
}

TEST(Explain, NamesTheSchedule) {
  const Tensor x = random_tensor({512, 512});
  const auto schedule = [](const Tensor& y) { return facts(explain({y}), "schedule").at(0); };
  EXPECT_THAT(schedule(x + 1), ContainsRegex("^elementwise, vectors of [0-9]+.*; 64 tasks$"));
  EXPECT_THAT(schedule(softmax(x)), ContainsRegex("^2 reductions along rows, .*keeps 1 row .*; 512 tasks$"));
  EXPECT_THAT(schedule(x.sum(0)), StartsWith("1 reduction down columns"));
  EXPECT_THAT(schedule(x.t() + x), HasSubstr("transposes in tiles of 128 x 128"));
  EXPECT_THAT(schedule(pad(x, {{1, 1}, {1, 1}})), HasSubstr("borders apart from the interior"));
}

TEST(Explain, GivesTheNumbersThatEndAKernel) {
  const Tensor x = random_tensor({300, 300});
  const Tensor u = tanh(exp(x));
  const std::string line = above(1);
  const int cost = 1 + info(ir::Op::exp).cost + info(ir::Op::tanh).cost;
  EXPECT_THAT(
      explain({box_sum(u)}),
      HasSubstr(absl::StrCat(line, " is stored: it is read by 9 shifted views and costs ", cost, " ops")));
  EXPECT_THAT(explain({u + u.t()}),
              HasSubstr(absl::StrCat(line, " is stored: it is read by 2 views and costs ", cost,
                                     " ops, and each element would be computed 2 times")));
  EXPECT_THAT(explain({concat(Tensors(9, x))}), HasSubstr("it joins 9 parts, and above 8 each is written"));

  const Tensor large = random_tensor({1 << 20});
  const Tensor lowered = large - large.max();
  EXPECT_THAT(explain({lowered}), HasSubstr("it reduces 1048576 elements to 1, too few to share"));
}

TEST(Explain, ASplitReductionIsTwoLaunches) {
  const Tensor squares = square(random_tensor({1 << 20}));
  const Tensor total = squares.sum();
  const Tensor y = sqrt(total);
  const int line = __LINE__;
  const std::string text = explain({y});
  EXPECT_THAT(facts(text, "source"), ElementsAre(absl::StrCat("explain_test.cc:", line - 3, "-", line - 2),
                                                 absl::StrCat("explain_test.cc:", line - 2, "-", line - 1)));
  EXPECT_THAT(facts(text, "reads"), ElementsAre("4.19 MB", "128 bytes"));
  EXPECT_THAT(text, HasSubstr(absl::StrCat(line - 2, " is stored: it is a long reduction")));
}

TEST(Explain, SaysWhyAHeldValueIsStored) {
  const Tensor x = random_tensor({100, 100});
  const Tensor sums = x.sum(1, keepdims);
  const Tensor y = x / sums;
  const std::string held = above(2) + " is stored: the program can still reach it, and it is a reduction";
  const std::string asked = above(2) + " is stored: it is a result";
  EXPECT_THAT(explain({y}), AllOf(HasSubstr(held), HasSubstr(asked)));
}

TEST(Explain, AFunctionIsExplainedAtItsTypicalSizes) {
  const Function f = trace([](const Tensors& in) { return Tensors{softmax(in[0])}; }, {{f32, {"rows", 16}}},
                           {{"rows", 100}});
  const std::string text = f.explain();
  EXPECT_THAT(text, HasSubstr("at rows = 100: 6400 bytes read, 6400 bytes written"));
  EXPECT_THAT(facts(text, "writes"), ElementsAre("6400 bytes: f32[rows, 16]"));
  EXPECT_THAT(facts(text, "source"), ElementsAre(StartsWith("explain_test.cc:")));
}

}  // namespace
}  // namespace plait
