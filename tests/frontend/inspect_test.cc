// dump, counters, and the switches of the engine.
#include <cstdio>
#include <cstdlib>
#include <string>

#include <gmock/gmock.h>
#include <plait/plait.h>

#include "runtime/settings.h"
#include "tests/frontend/costs.h"
#include "tests/support/random_tensor.h"

namespace plait {
namespace {

using testing::HasSubstr;

TEST(Dump, ShowsEveryStageAndRunsNothing) {
  const Tensor y = tanh(random_tensor({100}) * 2);
  const std::pair<Stage, std::string> stages[] = {
      {Stage::graph, "tanh"},  {Stage::optimized, "tanh"},   {Stage::kernels, "tanh"},
      {Stage::plan, "launch"}, {Stage::llvm, "define void"}, {Stage::assembly, "\nplait_"}};
  const Counters cost = cost_of([&] {
    for (const auto& [stage, word] : stages) EXPECT_THAT(dump({y}, stage), HasSubstr(word));
  });
  EXPECT_EQ(cost.kernels_launched + cost.kernels_compiled + cost.plans_built + cost.bytes_allocated, 0);
  EXPECT_FALSE(y.is_evaluated());
}

TEST(Dump, TakesStoredEmptyAndNoTensors) {
  for (const Tensors& tensors : {Tensors{tensor({1, 2}).flip(0)}, Tensors{zeros({0})}, Tensors{}}) {
    EXPECT_NO_THROW(dump(tensors, Stage::plan));
  }
  EXPECT_THROW(dump({ones({1})}, static_cast<Stage>(99)), Error);
}

TEST(Dump, LeavesNoMarkOnTheNodes) {
  const Tensor table = (random_tensor({300, 1, 3}) * random_tensor({200, 3})).sum(-1);
  const std::string before = dump({table});
  EXPECT_THAT(dump({table.max()}), HasSubstr("fixed"));
  EXPECT_EQ(dump({table}), before);
}

TEST(Switches, WithoutFusionEveryOpIsAKernel) {
  const Tensor x = random_tensor({100});
  const auto launches = [&] { return cost_of([&] { (exp(x) * x + x).eval(); }).kernels_launched; };
  EXPECT_EQ(launches(), 1);
  const runtime::ScopedSettings unfused({.fuse = false});
  EXPECT_EQ(launches(), 3);
}

TEST(Switches, TheThreadCountChangesNoBit) {
  const Tensor x = random_tensor({1000003});
  set_num_threads(1);
  const Tensor alone = x.sum().eval();
  set_num_threads(3);
  EXPECT_TRUE(equal(x.sum().eval(), alone));
  runtime::set_thread_count(0);
}

TEST(Switches, BadArgumentsAreRefused) {
  EXPECT_THROW(set_num_threads(0), Error);
  EXPECT_THROW(set_num_threads(1 << 20), Error);
  EXPECT_THROW(synchronize({Device::Kind::cuda, 0}), DeviceError);
}

// The environment is read once, so each of these runs in a new process.
class EnvironmentDeathTest : public testing::Test {
 protected:
  void SetUp() override { GTEST_FLAG_SET(death_test_style, "threadsafe"); }

  [[noreturn]] static void evaluate_with(const char* name, const char* value) {
    setenv(name, value, 1);
    try {
      exp(tensor({1.f, 2.f})).eval();
    } catch (const Error& error) {
      std::fputs(error.what(), stderr);
      std::exit(1);
    }
    std::exit(0);
  }
};

TEST_F(EnvironmentDeathTest, DumpPrintsTheStagesOfANewPlan) {
  EXPECT_EXIT(evaluate_with("PLAIT_DUMP", "plan,graph"), testing::ExitedWithCode(0),
              "plait: graph.*exp.*plait: plan");
}

TEST_F(EnvironmentDeathTest, ABadValueIsAnError) {
  EXPECT_EXIT(evaluate_with("PLAIT_THREADS", "many"), testing::ExitedWithCode(1),
              "eval: PLAIT_THREADS=many: expected a number");
}

TEST_F(EnvironmentDeathTest, TensorsWorkInStaticDestructors) {
  struct Reader {
    Tensor x;
    ~Reader() { std::_Exit((x + x).sum().item<int>()); }
  };
  const auto run = [] {
    static Reader reader;  // made before the engine's own state, so destroyed after it would be
    reader.x = tensor({1, 2}) * 2;
    evaluate_with("PLAIT_CHECK", "1");
  };
  EXPECT_EXIT(run(), testing::ExitedWithCode(12), "");
}

}  // namespace
}  // namespace plait
