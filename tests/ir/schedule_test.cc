#include "ir/nest/schedule.h"

#include <gmock/gmock.h>

#include "ir/check.h"

namespace plait::ir {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;
using Kind = Nest::Value::Kind;

constexpr VariableSet kRows = VariableSet::of(0), kColumns = VariableSet::of(1);
constexpr Nest::ValueId kExp = 2;

// out[i, j] = a[i] + exp(b[j])
Nest outer_sum() {
  const Expr i = Expr::variable(0), j = Expr::variable(1);
  Nest nest;
  nest.extents = {10, 100};
  nest.memories = {{.elements = 10}, {.elements = 100}, {.elements = 1000}};
  nest.values = {
      {.kind = Kind::load, .slot = 0, .index = i, .variables = kRows},
      {.kind = Kind::load, .slot = 1, .index = j, .variables = kColumns},
      {.kind = Kind::compute, .op = Op::exp, .operands = {1}, .variables = kColumns},
      {.kind = Kind::compute, .op = Op::add, .operands = {0, kExp}, .variables = kRows | kColumns},
  };
  nest.stores = {{.memory = 2, .index = 100 * i + j, .value = 3, .loops = kRows | kColumns}};
  return nest;
}

// The parts of a tree that stages exp(b), which each test may spoil before they are put together.
struct StagedOuterSum {
  tree::Buffer buffer{Space::local, DType::f32, {{kColumns, 108}}};
  tree::Loop staging{.variables = kColumns, .lanes = 8, .body = {tree::Compute{kExp}}};
  tree::Loop columns{.variables = kColumns, .lanes = 8, .body = {tree::Store{{0}}}};
  tree::Loop rows{.variables = kRows};

  Schedule assemble() const {
    Schedule schedule(outer_sum());
    tree::Loop outer = rows;
    outer.body = {columns};
    schedule.body = {tree::Stage{.value = kExp, .buffer = schedule.add_buffer(buffer), .body = {staging}},
                     outer};
    return schedule;
  }
};

auto Breaks(const char* rule) { return ThrowsMessage<InternalError>(HasSubstr(rule)); }

TEST(Schedule, PrintsItsNestAndItsTree) {
  const Schedule schedule = StagedOuterSum().assemble();
  verify(schedule);
  EXPECT_EQ("\n" + to_string(schedule), R"(
nest(m0: f32[10], m1: f32[100], m2: f32[1000]) over i0 < 10, i1 < 100 {
  %0: f32 = load m0[i0]
  %1: f32 = load m1[i1]
  %2: f32 = exp(%1)
  %3: f32 = add(%0, %2)
  store 0: m2[100*i0 + i1] = %3 over i0, i1
}
schedule {
  b0: local f32[i1: 108]
  stage %2 in b0
    for i1, 8 lanes
      compute %2
  for i0
    for i1, 8 lanes
      store 0
}
)");
}

TEST(Schedule, TheVerifierNamesTheRuleThatATreeBreaks) {
  const auto spoiled = [](void (*spoil)(StagedOuterSum&)) {
    StagedOuterSum parts;
    spoil(parts);
    return [schedule = parts.assemble()] { verify(schedule); };
  };
  using Parts = StagedOuterSum;
  EXPECT_THAT(spoiled([](Parts& p) { p.buffer.dimensions[0].capacity = 99; }), Breaks("has room"));
  EXPECT_THAT(spoiled([](Parts& p) { p.buffer.dtype = DType::f64; }), Breaks("its value's dtype"));
  EXPECT_THAT(spoiled([](Parts& p) { p.buffer.dimensions.clear(); }), Breaks("a dimension for each"));
  EXPECT_THAT(spoiled([](Parts& p) { p.columns.lanes = 12; }), Breaks("a power of two"));
  EXPECT_THAT(spoiled([](Parts& p) { p.rows.lanes = 2; }), Breaks("at most one has lanes"));
  EXPECT_THAT(spoiled([](Parts& p) { p.rows.kind = tree::Loop::Kind::tasks; }), Breaks("stand first"));
  EXPECT_THAT(spoiled([](Parts& p) { p.rows.kind = tree::Loop::Kind::tiles; }), Breaks("exactly its loops"));
  EXPECT_THAT(spoiled([](Parts& p) { p.columns.body.clear(); }), Breaks("each store is made once"));
  EXPECT_THAT(spoiled([](Parts& p) { p.columns.body = {tree::Compute{kExp}}; }), Breaks("inside its stage"));
  EXPECT_THAT(spoiled([](Parts& p) { p.columns.body = {tree::Accumulate{}}; }), Breaks("stands in a reduce"));
}

TEST(Nest, TheVerifierRejectsAMalformedNest) {
  const auto spoiled = [](void (*spoil)(Nest&)) {
    Nest nest = outer_sum();
    spoil(nest);
    return [nest] { verify(nest); };
  };
  const auto is_rejected = testing::Throws<InternalError>();
  EXPECT_NO_THROW(verify(outer_sum()));
  EXPECT_THAT(spoiled([](Nest& nest) { nest.values[kExp].operands = {3}; }), is_rejected);
  EXPECT_THAT(spoiled([](Nest& nest) { nest.values[0].slot = 3; }), is_rejected);
  EXPECT_THAT(spoiled([](Nest& nest) { nest.stores[0].loops = kRows; }), is_rejected);
  EXPECT_THAT(spoiled([](Nest& nest) { nest.extents[0] = Expr::variable(1); }), is_rejected);
}

}  // namespace
}  // namespace plait::ir
