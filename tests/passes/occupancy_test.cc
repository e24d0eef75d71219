#include "passes/cost/occupancy.h"

#include <gtest/gtest.h>

namespace plait::passes {
namespace {

TEST(Occupancy, TheScarcestResourceLimitsTheBlocks) {
  const ir::Target h100 = ir::gpu_target("sm_90");
  EXPECT_EQ(resident_blocks(h100, {32, 16, 0}), 32);
  EXPECT_EQ(resident_blocks(h100, {256, 32, 0}), 8);
  EXPECT_EQ(resident_blocks(h100, {256, 33, 0}), 6);
  EXPECT_EQ(resident_blocks(h100, {128, 255, 0}), 2);
  EXPECT_EQ(resident_blocks(h100, {128, 32, 113 << 10}), 2);
  EXPECT_EQ(resident_blocks(h100, {128, 32, 114 << 10}), 1);
  EXPECT_EQ(resident_blocks(ir::gpu_target("sm_86"), {1024, 32, 0}), 1);
}

TEST(Occupancy, ABlockMayNotFitAtAll) {
  const ir::Target a100 = ir::gpu_target("sm_80");
  EXPECT_EQ(resident_blocks(a100, {1024, 65, 0}), 0);
  EXPECT_EQ(resident_blocks(a100, {32, 256, 0}), 0);
  EXPECT_EQ(resident_blocks(a100, {32, 32, 164 << 10}), 0);
}

TEST(Occupancy, TheRegisterBudgetIsTheMostThatKeepsTheBlocks) {
  const ir::Target h100 = ir::gpu_target("sm_90");
  for (const int threads : {32, 96, 128, 256, 384, 512, 1024}) {
    for (int blocks = 1; blocks <= resident_blocks(h100, {threads, 1, 0}); ++blocks) {
      const int budget = register_budget(h100, threads, blocks);
      EXPECT_GE(resident_blocks(h100, {threads, budget, 0}), blocks) << threads;
      EXPECT_LT(resident_blocks(h100, {threads, budget + 1, 0}), blocks) << threads;
    }
  }
}

TEST(Occupancy, TheBusiestMultiprocessorSetsThePace) {
  const ir::Target a100 = ir::gpu_target("sm_80");
  EXPECT_DOUBLE_EQ(load_balance(a100, 27), 0.25);
  EXPECT_DOUBLE_EQ(load_balance(a100, 162), 0.75);
  EXPECT_DOUBLE_EQ(load_balance(a100, 216), 1);
}

}  // namespace
}  // namespace plait::passes
