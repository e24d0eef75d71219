#include "runtime/cache/plan_cache.h"

#include <numeric>
#include <string>
#include <thread>
#include <vector>

#include <gtest/gtest.h>

#include "runtime/cache/slot_pattern.h"
#include "runtime/counters.h"

namespace plait::runtime {
namespace {

using Slots = std::vector<int64_t>;

std::string text_of(const SlotPattern& pattern) {
  std::string text;
  for (const ir::Expr& slot : pattern.expressions()) text += to_string(slot) + " ";
  return text;
}

TEST(SlotPattern, SlotsThatChangeTogetherShareAParameter) {
  const SlotPattern first(Slots{4, 4, 4, 9, 5});
  EXPECT_EQ(text_of(first), "4 4 4 9 5 ");
  const SlotPattern second = first.widened(Slots{6, 6, 4, 9, 6});
  EXPECT_EQ(text_of(second), "n0 n0 4 9 n1 ");
  EXPECT_EQ(text_of(second.widened(Slots{1, 2, 4, 0, 1})), "n0 n1 4 n2 n3 ");
}

TEST(SlotPattern, MatchesWhileItsConstantsAndEqualitiesHold) {
  const SlotPattern pattern = SlotPattern(Slots{4, 4, 9, 5}).widened(Slots{6, 6, 9, 0});
  Slots sizes;
  ASSERT_TRUE(pattern.match(Slots{8, 8, 9, 3}, sizes));
  EXPECT_EQ(sizes, (Slots{8, 3}));
  EXPECT_TRUE(pattern.match(Slots{4, 4, 9, 5}, sizes));
  EXPECT_FALSE(pattern.match(Slots{8, 7, 9, 3}, sizes));
  EXPECT_FALSE(pattern.match(Slots{8, 8, 8, 3}, sizes));
}

// Adds a constant to i32[count] through the cache. Each test has constants of its own, and so its own
// kernels. `tag` gives the same graph another key.
void expect_addition(uint32_t constant, int64_t count, uint32_t tag = 0) {
  const auto build = [&](std::span<const ir::Expr> slots) {
    ir::Graph graph{.input_count = 1};
    const ir::DType i32 = ir::DType::i32;
    const ir::NodeId x = graph.add({ir::Op::input, i32, {slots[0]}, {}, ir::Input{0, {1}, 4}});
    const ir::NodeId amount = graph.add({ir::Op::constant, i32, {}, {}, ir::Literal{i32, constant}});
    graph.outputs.push_back({graph.add({ir::Op::add, i32, {slots[0]}, {x, amount}}), 4});
    return graph;
  };
  std::vector<uint32_t> input(count);
  std::vector<uint32_t> output(count);
  std::vector<uint32_t> expected(count);
  std::iota(input.begin(), input.end(), 0);
  std::iota(expected.begin(), expected.end(), constant);
  const auto* from = reinterpret_cast<const std::byte*>(input.data());
  auto* to = reinterpret_cast<std::byte*>(output.data());

  const uint32_t structure[] = {constant, tag};
  Slots sizes;
  const Signature signature{structure, {&count, 1}};
  const Executable* known = find_executable(signature, *settings().cpu, settings(), sizes);
  const Executable& executable =
      known != nullptr ? *known : build_executable(signature, {}, *settings().cpu, settings(), build, sizes);
  executable.run({{&from, 1}, {}, sizes}, {&to, 1});
  EXPECT_TRUE(output == expected) << count;
}

class PlanCache : public testing::Test {
 protected:
  int64_t plans() const { return counters.plans_built.total() - plans_; }
  int64_t compiled() const { return counters.kernels_compiled.total() - compiled_; }
  int64_t launched() const { return counters.kernels_launched.total() - launched_; }

 private:
  int64_t plans_ = counters.plans_built.total();
  int64_t compiled_ = counters.kernels_compiled.total();
  int64_t launched_ = counters.kernels_launched.total();
};

TEST_F(PlanCache, APlanServesEveryThread) {
  expect_addition(101, 100);
  expect_addition(101, 100);
  std::thread(expect_addition, 101, 100, 0).join();
  EXPECT_EQ(plans(), 1);
  EXPECT_EQ(compiled(), 1);
  EXPECT_EQ(launched(), 3);
}

TEST_F(PlanCache, AChangingExtentBecomesAParameter) {
  for (int64_t count = 100; count < 300; ++count) expect_addition(102, count);
  EXPECT_LE(plans(), 4);
  const int64_t before = plans();
  for (int64_t count = 100; count < 300; ++count) expect_addition(102, count);
  EXPECT_EQ(plans(), before);
}

TEST_F(PlanCache, PlansShareEqualKernels) {
  expect_addition(103, 100, 1);
  expect_addition(103, 100, 2);
  EXPECT_EQ(plans(), 2);
  EXPECT_EQ(compiled(), 1);
}

TEST_F(PlanCache, SettingsThatChangeAPlanArePartOfTheKey) {
  for (const int threads : {1, 3}) {
    for (const Overrides& overrides :
         {Overrides{true, false}, Overrides{false, false}, Overrides{true, true}}) {
      const ScopedSettings scope({overrides.fuse, overrides.check, {}, threads});
      expect_addition(104, 100);
    }
  }
  EXPECT_EQ(plans(), 3);
}

TEST_F(PlanCache, ALargeLaunchIsRightOnAnyNumberOfThreads) {
  for (const int threads : {1, 2, 5}) {
    const ScopedSettings scope({.threads = threads});
    expect_addition(105, 1000003);
  }
}

}  // namespace
}  // namespace plait::runtime
