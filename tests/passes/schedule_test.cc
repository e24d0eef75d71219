#include <algorithm>

#include <absl/strings/substitute.h>
#include <gmock/gmock.h>

#include "ir/text/graph_parser.h"
#include "passes/pipeline.h"

namespace plait::passes {
namespace {

using ::testing::Contains;
using ::testing::Field;

ir::Target wide_cpu() {
  return {.vector_bytes = 64, .vector_registers = 32, .has_streaming_stores = true, .min_masked_bytes = 1};
}

// It throws unless the plan and its kernels pass their verifiers.
ir::Plan plan_for(std::string_view graph, const ir::Target& target, std::vector<int64_t> sizes = {}) {
  ir::SizeOracle oracle(std::move(sizes));
  return build_plan(ir::parse_graph(graph), target, {}, oracle);
}

template <class Kind>
std::vector<Kind> all(const std::vector<ir::Statement>& body) {
  std::vector<Kind> found;
  for (const ir::Statement& statement : body) {
    if (const auto* match = std::get_if<Kind>(&statement.variant())) found.push_back(*match);
    if (const auto* loop = std::get_if<ir::Loop>(&statement.variant())) {
      std::ranges::move(all<Kind>(loop->body), std::back_inserter(found));
    }
  }
  return found;
}

int64_t count_op(const ir::Kernel& kernel, ir::Op op) {
  return std::ranges::count(all<ir::Compute>(kernel.body), op, &ir::Compute::op);
}

bool touches_only_adjacent_elements(const ir::Kernel& kernel) {
  const auto is_adjacent = [](const auto& statement) {
    const std::optional<ir::Expr> step = statement.access.index.coefficient(ir::kLane);
    return step == ir::Expr(0) || step == ir::Expr(1);
  };
  return std::ranges::all_of(all<ir::Load>(kernel.body), is_adjacent) &&
         std::ranges::all_of(all<ir::Store>(kernel.body), is_adjacent);
}

std::string softmax(const std::string& shape) {
  return "%x: f32" + shape + R"( = input 0
    %m = reduce max %x axes [1]
    %mb: f32)" +
         shape + R"( = view %m[i0]
    %d = sub %x, %mb
    %e = exp %d
    %s = reduce sum %e axes [1]
    %sb: f32)" +
         shape + R"( = view %s[i0]
    %p = div %e, %sb
    output %p)";
}

constexpr std::string_view kColumnStatistics = R"(
    %x: f32[131072, 1024] = input 0
    %sum = reduce sum %x axes [0]
    %m2 = reduce squared_deviations %x axes [0]
    output %sum
    output %m2)";

constexpr std::string_view kTranspose = R"(
    %x: f32[2048, 2048] = input 0 strides [1, 2048]
    %y = neg %x
    output %y)";

TEST(CpuSchedule, ASoftmaxKeepsItsExponentials) {
  const ir::Plan plan = plan_for(softmax("[1024, 1024]"), wide_cpu());
  ASSERT_EQ(plan.launches.size(), 1);
  EXPECT_EQ(count_op(plan.kernels[0], ir::Op::exp), 1);
  EXPECT_EQ(plan.launches[0].tasks, 1024);
}

TEST(CpuSchedule, ColumnStatisticsReadMemoryOnce) {
  const ir::Plan plan = plan_for(kColumnStatistics, wide_cpu());
  ASSERT_EQ(plan.launches.size(), 3);  // its 1,024 chunks are merged in two steps
  EXPECT_EQ(all<ir::Load>(plan.kernels[0].body).size(), 1);
  EXPECT_TRUE(touches_only_adjacent_elements(plan.kernels[0]));
}

TEST(CpuSchedule, ATransposeGoesThroughTiles) {
  EXPECT_TRUE(touches_only_adjacent_elements(plan_for(kTranspose, wide_cpu()).kernels[0]));
}

TEST(CpuSchedule, AVectorSpansShortDenseRows) {
  const ir::Plan plan = plan_for("%x: f32[4096, 3] = input 0\n%y = neg %x\noutput %y", wide_cpu());
  EXPECT_TRUE(touches_only_adjacent_elements(plan.kernels[0]));
  EXPECT_GE(all<ir::Store>(plan.kernels[0].body).at(0).lanes, 16);
}

TEST(CpuSchedule, TheInteriorOfAPadHasNoConditions) {
  const ir::Plan plan = plan_for(R"(
    %x: f32[2046] = input 0
    %zero: f32[] = constant 0
    %p: f32[2048] = view %x[i0 - 1] if i0 >= 1 && i0 < 2047 else %zero
    output %p)",
                                 wide_cpu());
  const std::vector<ir::Load> loads = all<ir::Load>(plan.kernels[0].body);
  ASSERT_EQ(loads.size(), 3);
  EXPECT_EQ(loads[1].access.conditions.size(), 0);
}

TEST(CpuSchedule, OnlyLargeAlignedOutputsStream) {
  const auto streams = [](const std::string& extent, const std::string& alignment) {
    const ir::Plan plan =
        plan_for("%x: f32[" + extent + "] = input 0\n%y = neg %x\noutput %y align " + alignment, wide_cpu());
    return all<ir::Store>(plan.kernels[0].body).at(0).streaming;
  };
  EXPECT_TRUE(streams("16777216", "64"));
  EXPECT_FALSE(streams("16777216", "1"));
  EXPECT_FALSE(streams("65536", "64"));
}

TEST(CpuSchedule, LongRowsStreamWhereverTheyStart) {
  const auto streams = [](const std::string& shape, const std::string& length) {
    const ir::Plan plan = plan_for(absl::Substitute(R"(
        %x: f32[$0] = input 0
        %row: f32[$1] = input 1
        %rows: f32[$0] = view %row[i1]
        %y = add %x, %rows
        output %y align 64)",
                                                    shape, length),
                                   wide_cpu());
    return std::ranges::any_of(all<ir::Store>(plan.kernels[0].body), &ir::Store::streaming);
  };
  EXPECT_TRUE(streams("4099, 4093", "4093"));
  EXPECT_FALSE(streams("400009, 41", "41"));
}

TEST(CpuSchedule, OnlyLargeRowsPrefetchTheNext) {
  EXPECT_FALSE(all<ir::Prefetch>(plan_for(softmax("[1024, 1024]"), wide_cpu()).kernels[0].body).empty());
  EXPECT_TRUE(all<ir::Prefetch>(plan_for(softmax("[16, 1024]"), wide_cpu()).kernels[0].body).empty());
}

TEST(CpuSchedule, TheInteriorOfRepeatedEdgesIsReadInVectors) {
  const ir::Plan plan = plan_for(R"(
    %x: f32[2046] = input 0
    %p: f32[2048] = view %x[min(max(i0 - 1, 0), 2045)]
    output %p)",
                                 wide_cpu());
  EXPECT_TRUE(std::ranges::any_of(all<ir::Load>(plan.kernels[0].body), [](const ir::Load& load) {
    return load.access.index.coefficient(ir::kLane) == ir::Expr(1);
  }));
}

TEST(CpuSchedule, IndicesAreNarrowOnlyWhereTheyFit) {
  constexpr std::string_view kGraph = "%x: u8[n0] = input 0\n%y = neg %x\noutput %y";
  const ir::Plan small = plan_for(kGraph, wide_cpu(), {int64_t{1} << 26});
  EXPECT_EQ(small.kernels[0].index_dtype, ir::DType::i32);
  EXPECT_FALSE(hold(small.guards, std::vector<int64_t>{int64_t{1} << 31}));
  EXPECT_EQ(plan_for(kGraph, wide_cpu(), {int64_t{1} << 31}).kernels[0].index_dtype, ir::DType::i64);
}

TEST(CpuSchedule, OnePlanServesOtherExtents) {
  const ir::Plan plan = plan_for(softmax("[n0, n1]"), wide_cpu(), {100, 300});
  EXPECT_EQ(plan.launches.size(), 1);
  EXPECT_TRUE(hold(plan.guards, std::vector<int64_t>{777, 65}));
}

constexpr std::string_view kNearestCentroid = R"(
    %points: f32[n0, n2] = input 0
    %centroids: f32[n1, n2] = input 1
    %p: f32[n0, n1, n2] = view %points[i0, i2]
    %c: f32[n0, n1, n2] = view %centroids[i1, i2]
    %d = sub %p, %c
    %squares = mul %d, %d
    %distances = reduce sum %squares axes [2]
    %nearest = reduce argmin %distances axes [1]
    output %nearest)";

TEST(Plan, AShortReductionIsPinnedOnlyInLargeWork) {
  const ir::Plan large = plan_for(kNearestCentroid, wide_cpu(), {16384, 64, 16});
  EXPECT_TRUE(hold(large.guards, std::vector<int64_t>{20000, 100, 16}));
  EXPECT_FALSE(hold(large.guards, std::vector<int64_t>{16384, 64, 15}));
  const ir::Plan small = plan_for(kNearestCentroid, wide_cpu(), {2000, 64, 16});
  EXPECT_TRUE(hold(small.guards, std::vector<int64_t>{2000, 64, 15}));
}

TEST(Plan, ManyShortRowsAreATaskEach) {
  constexpr std::string_view kAddRow = R"(
      %x: f32[n0, n1] = input 0
      %row: f32[n1] = input 1
      %rows: f32[n0, n1] = view %row[i1]
      %sum = add %x, %rows
      output %sum)";
  EXPECT_EQ(plan_for(kAddRow, wide_cpu(), {2000, 2000}).launches[0].tasks, ir::Expr::size(0));
  const std::vector<int64_t> few_long_rows = {2, 1 << 20};
  EXPECT_GE(plan_for(kAddRow, wide_cpu(), few_long_rows).launches[0].tasks.evaluate(few_long_rows), 256);
}

TEST(Plan, ChunksOfUnequalLengthAreNeverLanes) {
  constexpr std::string_view kSumOfProducts = R"(
      %x: f32[n0, n1] = input 0
      %rows: f32[n0, n0, n1] = view %x[i0, i2]
      %columns: f32[n0, n0, n1] = view %x[i1, i2]
      %products = mul %rows, %columns
      %dots = reduce sum %products axes [2]
      %total = reduce sum %dots axes [0, 1]
      output %total)";
  for (const int vector_bytes : {16, 32, 64}) {
    for (const int64_t rows : {131, 200, 1100}) {
      const ir::Plan plan = plan_for(kSumOfProducts, {.vector_bytes = vector_bytes}, {rows, 3});
      EXPECT_GE(plan.launches.size(), 2);
    }
  }
}

TEST(Plan, TemporariesTakeTurnsInTwoBuffers) {
  std::string graph = "%v0: f32[100000] = input 0\n";
  for (int k = 0; k < 20; ++k) {
    graph += absl::Substitute(
        "%flipped$0: f32[100000] = view %v$0[99999 - i0]\n%v$1 = pow %v$0, %flipped$0\n", k, k + 1);
  }
  const ir::Plan plan = plan_for(graph + "output %v20", wide_cpu());
  EXPECT_EQ(plan.launches.size(), 20);
  EXPECT_EQ(std::ranges::count(plan.buffers, ir::PlanBuffer::Role::temporary, &ir::PlanBuffer::role), 2);
}

TEST(Plan, ALongChainReusesItsKernelAndWorksInPlace) {
  std::string graph = "%v0: f32[1000] = input 0\n";
  for (int k = 1; k <= 2000; ++k)
    graph += "%v" + std::to_string(k) + " = tanh %v" + std::to_string(k - 1) + "\n";
  const ir::Plan plan = plan_for(graph + "output %v2000", wide_cpu());
  EXPECT_GT(plan.launches.size(), 10);
  EXPECT_LE(plan.kernels.size(), 3);
  EXPECT_EQ(std::ranges::count(plan.buffers, ir::PlanBuffer::Role::temporary, &ir::PlanBuffer::role), 0);
  EXPECT_EQ(plan.launches[0].reason, "the kernel that uses it is full");
}

TEST(GpuSchedule, AWarpHoldsAShortRowInRegisters) {
  const ir::Plan plan = plan_for(softmax("[32768, 512]"), ir::gpu_target("sm_90"));
  ASSERT_EQ(plan.launches.size(), 1);
  const ir::Kernel& kernel = plan.kernels[0];
  EXPECT_EQ(kernel.find_loop(ir::LoopKind::lane)->end, 32);
  EXPECT_EQ(std::ranges::count(all<ir::Load>(kernel.body), 0,
                               [](const ir::Load& load) { return load.access.memory; }),
            1);
  EXPECT_EQ(all<ir::Exchange>(kernel.body).size(), 10);
  EXPECT_EQ(all<ir::Barrier>(kernel.body).size(), 0);
}

TEST(GpuSchedule, ABlockSharesALongRow) {
  const ir::Plan plan = plan_for(softmax("[32768, 4096]"), ir::gpu_target("sm_90"));
  ASSERT_EQ(plan.launches.size(), 1);
  EXPECT_EQ(plan.kernels[0].find_loop(ir::LoopKind::lane)->end, 256);
  EXPECT_THAT(plan.kernels[0].memories, Contains(Field(&ir::Memory::space, ir::Space::shared)));
}

TEST(GpuSchedule, ColumnStatisticsAreSplitAcrossBlocks) {
  const ir::Plan plan = plan_for(kColumnStatistics, ir::gpu_target("sm_90"));
  ASSERT_EQ(plan.launches.size(), 2);
  EXPECT_GE(plan.launches[0].tasks.constant_term(), 512);
  EXPECT_EQ(plan.kernels[0].types[all<ir::Load>(plan.kernels[0].body).at(0).result].lanes, 4);
}

TEST(GpuSchedule, ATransposeGoesThroughSharedMemory) {
  EXPECT_THAT(plan_for(kTranspose, ir::gpu_target("sm_90")).kernels[0].memories,
              Contains(Field(&ir::Memory::space, ir::Space::shared)));
}

TEST(GpuSchedule, StagesShareTheirBarriersUnlessOneReadsTheOther) {
  const ir::Plan plan = plan_for(R"(
    %a: f32[48, 36] = input 0
    %b: f32[36, 40] = input 1
    %rows: f32[48, 40, 36] = view %a[i0, i2]
    %columns: f32[48, 40, 36] = view %b[i2, i1]
    %y = reduce dot %rows, %columns axes [2]
    output %y)",
                                 ir::gpu_target("sm_90"));
  EXPECT_EQ(all<ir::Barrier>(plan.kernels.at(0).body).size(), 2);
}

}  // namespace
}  // namespace plait::passes
