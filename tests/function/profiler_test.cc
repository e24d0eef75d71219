// The profiler, the names of kernels, and the log of compiles.
#include <thread>

#include <absl/strings/str_split.h>
#include <gmock/gmock.h>
#include <plait/plait.h>

#include "runtime/settings.h"
#include "tests/support/random_tensor.h"

namespace plait {
namespace {

using testing::AllOf, testing::ElementsAre, testing::Field, testing::Gt, testing::HasSubstr, testing::IsEmpty,
    testing::MatchesRegex, testing::UnorderedElementsAre;

std::string here(int offset = 0, Caller caller = Caller::current()) {
  return "profiler_test.cc:" + std::to_string(caller.line() + offset);
}

auto ran(int64_t calls, const std::vector<std::string>& lines) {
  return AllOf(Field(&KernelProfile::calls, calls), Field(&KernelProfile::lines, lines),
               Field(&KernelProfile::seconds, Gt(0)));
}

TEST(Profiler, CountsCallsAndBytesForEachKernelAndItsLines) {
  const Tensor x = random_tensor({8, 100});
  Profiler profiler;
  for (int step = 0; step < 3; ++step) {
    const Tensor scores = x * 2;
    softmax(scores).eval();
  }
  const std::vector<std::string> lines = {here(-3), here(-2)};
  profiler.stop();
  softmax(x * 2).eval();

  ASSERT_THAT(profiler.kernels(), ElementsAre(ran(3, lines)));
  EXPECT_EQ(profiler.kernels()[0].bytes, 3 * 2 * x.nbytes());
  EXPECT_THAT(profiler.kernels()[0].name, MatchesRegex("plait_.*max_.*exp_.*sum_.*f32_[0-9a-f]{4}"));
  EXPECT_THAT(profiler.table(),
              AllOf(HasSubstr("GB/s"), HasSubstr(profiler.kernels()[0].name), HasSubstr(lines[0] + ", ")));
  const std::vector<std::string> events = absl::StrSplit(profiler.chrome_trace(), '\n', absl::SkipEmpty());
  const auto is_event = AllOf(HasSubstr(R"("ph":"X")"), HasSubstr(R"("bytes":6400)"), HasSubstr(lines[0]));
  EXPECT_THAT(events, ElementsAre(R"({"traceEvents":[)", is_event, is_event, is_event, "]}"));
  EXPECT_THAT(dump({softmax(x * 2)}, Stage::llvm), HasSubstr("@" + profiler.kernels()[0].name + "("));
}

TEST(Profiler, TellsApartLinesThatShareAPlan) {
  const Tensor x = random_tensor({50});
  const Function traced = trace([](const Tensors& in) { return Tensors{-in[0]}; }, {{f32, {"n"}}});
  const Profiler profiler;
  exp(x).eval();
  std::thread([&] { exp(x).eval(); }).join();
  traced({x});
  const auto wanted = UnorderedElementsAre(ran(1, {here(-3)}), ran(1, {here(-2)}), ran(1, {here(-5)}));
  EXPECT_THAT(profiler.kernels(), wanted);
}

std::string logged(const std::function<void()>& action) {
  const runtime::ScopedSettings logging({.log_compiles = true});
  testing::internal::CaptureStderr();
  action();
  return testing::internal::GetCapturedStderr();
}

TEST(CompileLog, GivesTheCauseOfEachPlan) {
  const auto step = [](const Tensor& x) { return logged([&] { (cosh(x) * x - sinh(x)).eval(); }); };
  const std::string line = here(-1);
  EXPECT_THAT(step(random_tensor({3, 17})),
              AllOf(HasSubstr(line + ": a new plan"), HasSubstr("1 of 1 kernels compiled: it is the first")));
  EXPECT_THAT(step(random_tensor({3, 17})), IsEmpty());
  EXPECT_THAT(step(random_tensor({3, 18})),
              HasSubstr("axis 1 changed from 17 to 18, in an input of the cosh at " + line));
  EXPECT_THAT(step(random_tensor({3, 19})), IsEmpty());
  EXPECT_THAT(step(random_tensor({18, 3}).t()), HasSubstr("the strides changed from [18, 1] to [1, 3]"));
  EXPECT_THAT(step(random_tensor({3, 18}, f64)), HasSubstr("the dtype changed from f32 to f64"));
  EXPECT_THAT(step(random_tensor({3, 18}, f64) + 1), HasSubstr("the number of pending ops changed"));
}

TEST(CompileLog, LooksInsideLoops) {
  const Tensor x = random_tensor({7});
  const auto run = [&](int count, Tensor (*op)(Arg)) {
    return logged([&] { fori_loop(0, count, [&](const Tensor&, Tensor s) { return op(s); }, x).eval(); });
  };
  run(20, sin);
  EXPECT_THAT(run(20, cos),
              AllOf(HasSubstr("the op changed from sin to cos"), HasSubstr("inside the loop at ")));
  EXPECT_THAT(run(21, cos), HasSubstr("the count changed from 20 to 21"));
}

TEST(CompileLog, CoversFunctions) {
  const Function f = trace([](const Tensors& in) { return Tensors{atan(in[0])}; }, {{f32, {"n"}}});
  const Tensor x = random_tensor({5});
  EXPECT_THAT(logged([&] { f({x}); }), HasSubstr("a Function is first called with sizes such as n = 5"));
  EXPECT_THAT(logged([&] { f({x[Slice(1)]}); }), IsEmpty());
}

}  // namespace
}  // namespace plait
