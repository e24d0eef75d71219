// What explain and dot say of loops and branches.
#include <string>

#include <absl/strings/str_cat.h>
#include <gmock/gmock.h>
#include <plait/plait.h>

namespace plait {
namespace {

using testing::AllOf, testing::ContainsRegex, testing::HasSubstr, testing::Not, testing::StartsWith;

// Far too large for registers: 1 MB.
Tensor large() { return ones({500, 500}).eval(); }

Tensor turn(const Tensor& /*i*/, const Tensor& x) { return exp(x.t()); }

TEST(ExplainSteps, TotalsCountTheIterationsThatRun) {
  const auto four_turns = [](const Tensor&, const Tensor& s) { return fori_loop(0, 4, turn, s); };
  const Tensor y = fori_loop(0, 10, four_turns, large());
  const int line = __LINE__ - 1;
  EXPECT_THAT(explain(y),
              AllOf(StartsWith("41 launches of 2 kernels"), HasSubstr(": 41 MB read, 41 MB written\n"),
                    HasSubstr(absl::StrCat("\nloop 0: 10 iterations\n  source    steps_test.cc:", line, "\n",
                                           "  each time 4 launches, 4 MB read, 4 MB written\n"
                                           "  in all    40 launches, 40 MB read, 40 MB written\n")),
                    HasSubstr("\n    loop 1: 4 iterations\n"), HasSubstr("\n        launch 1: kernel 1\n"),
                    HasSubstr("ops       view, exp\n")));
  const Counters before = counters();
  y.eval();
  EXPECT_EQ((counters() - before).kernels_launched, 41);
}

TEST(ExplainSteps, SaysWhatItAssumesOfConditions) {
  const auto shrink = [](const Tensor& x) {
    return cond(
               x.min() > 2, [](const Tensor& y) { return y.t() / 4; }, [](const Tensor& y) { return y; }, x) /
           2;
  };
  const Tensor y = while_loop([](const Tensor& x) { return x.max() > 1; }, shrink, large());
  EXPECT_THAT(
      explain(y),
      AllOf(HasSubstr("counting one iteration of each while loop and the costlier arm of each branch\n"),
            HasSubstr("\nloop 0: while its condition holds\n"), HasSubstr("\n    branch 0\n"),
            HasSubstr("\n        if true: 1 launch, "), Not(HasSubstr("in all"))));
}

TEST(ExplainSteps, NamesACountAndACounter) {
  const auto body = [](const Tensor& x) {
    const auto add_earlier = [&](const Tensor& i, const Tensor& s) {
      return s + x.narrow(0, 0, as_extent(i)).sum(0);
    };
    return fori_loop(0, x.extent(0), add_earlier, zeros({8000}));
  };
  EXPECT_THAT(trace(body, {{f32, {"length", 8000}}}).explain(),
              AllOf(ContainsRegex("loop 0: length iterations, here [0-9]+\n"), HasSubstr(": about "),
                    HasSubstr("counter   loop0, which is taken as ")));
}

TEST(ExplainSteps, AValueFromBeforeALoopIsNotComputedInIt) {
  const auto body = [](const Tensor& x) {
    const Tensor bias = tanh(x);
    return fori_loop(0, 3, [&](const Tensor&, const Tensor& s) { return s.t() + bias; }, x);
  };
  const Function function = trace(body, {{f32, {500, 500}}});
  const std::string text = function.explain();
  EXPECT_THAT(text.substr(text.find("loop 0")),
              AllOf(HasSubstr("ops       view, add\n"), Not(HasSubstr("tanh"))));
  EXPECT_THAT(function.dump(Stage::dot), AllOf(HasSubstr("\"state\\n\""), ContainsRegex("dashed.*dashed")));
}

}  // namespace
}  // namespace plait
