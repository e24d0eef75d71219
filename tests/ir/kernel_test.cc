#include "ir/kernel/kernel.h"

#include <set>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "ir/check.h"
#include "tests/codegen/kernel_builder.h"

namespace plait::ir {
namespace {

using Ids = KernelBuilder::Ids;

Kernel row_sums() {
  KernelBuilder b;
  const int in = b.input(DType::f32, 4);
  const int out = b.output(DType::f32, 64);
  b.memory({Space::local, DType::i64, 64, 8, true});
  const Expr n = b.size();
  const ValueId scale = b.scalar(DType::f32);
  b.loop(LoopKind::parallel, 8, [&](const Expr& row) {
    const Ids sums = b.carry(LoopKind::serial, 0, n, {b.constant(0.5, {DType::f32, 2})},
                             [&](const Expr& i, const Ids& sum) {
                               const ValueId x = b.load({in, i + lane_variable(), {row - i}}, 2);
                               return Ids{b.compute(Op::fma, {x, scale, sum[0]})};
                             });
    b.store({out, row, {}}, b.shuffle(sums, {1}));
  });
  return b.kernel();
}

template <class Kind>
Kind& at(std::vector<Statement>& body, size_t position) {
  return std::get<Kind>(body[position].variant());
}
Loop& rows(Kernel& k) { return at<Loop>(k.body, 1); }
Loop& columns(Kernel& k) { return at<Loop>(rows(k).body, 1); }
Load& load(Kernel& k) { return at<Load>(columns(k).body, 0); }
Compute& compute(Kernel& k) { return at<Compute>(columns(k).body, 1); }
Shuffle& shuffle(Kernel& k) { return at<Shuffle>(rows(k).body, 2); }
Store& store(Kernel& k) { return at<Store>(rows(k).body, 3); }

auto BreaksRule(const char* rule) { return testing::ThrowsMessage<InternalError>(testing::HasSubstr(rule)); }

TEST(Kernel, Prints) {
  EXPECT_EQ(to_string(row_sums()),
            R"(kernel(m0: f32 align 4, m1: f32 align 64 written, n0, s0: f32) index i32 {
  local m2: i64[8] align 64 written
  v0: f32 = s0
  parallel i1 in [0, 8) {
    v1: f32x2 = 0.5
    for i2 in [0, n0) carry v2: f32x2 = v1 {
      v3: f32x2 = load m0[i0 + i2] if i1 - i2 >= 0
      v4: f32x2 = fma(v3, v0, v2)
      next v2 = v4
    } -> v5: f32x2
    v6: f32 = shuffle(v5) [1]
    store m1[i1] = v6
  }
}
)");
}

TEST(Kernel, FindsItsLoopsAndCountsItsGlobals) {
  Kernel kernel = row_sums();
  EXPECT_NO_THROW(verify(kernel));
  EXPECT_EQ(kernel.global_count(), 2);
  EXPECT_EQ(kernel.find_loop(LoopKind::parallel), &rows(kernel));
  EXPECT_EQ(kernel.find_loop(LoopKind::grid), nullptr);
}

struct Fault {
  const char* rule;
  void (*introduce)(Kernel&);
};

std::vector<Fault> faults() {
  return {
      {"index dtype", [](Kernel& k) { k.index_dtype = DType::u8; }},
      {"global memories come first", [](Kernel& k) { std::swap(k.memories[1], k.memories[2]); }},
      {"an alignment is a power of two", [](Kernel& k) { k.memories[0].alignment = 12; }},
      {"has elements", [](Kernel& k) { k.memories[2].elements = 0; }},
      {"has shared memory", [](Kernel& k) { k.memories[2].space = Space::shared; }},
      {"marked as written", [](Kernel& k) { k.memories[1].written = false; }},
      {"a load has its memory's dtype", [](Kernel& k) { k.memories[0].dtype = DType::f64; }},
      {"a stored value has its memory's dtype", [](Kernel& k) { k.memories[1].dtype = DType::f64; }},
      {"a size is one of", [](Kernel& k) { k.size_count = 0; }},
      {"a scalar is one of", [](Kernel& k) { k.scalars.clear(); }},
      {"its declared dtype", [](Kernel& k) { k.scalars[0] = DType::i32; }},
      {"its literal's dtype", [](Kernel& k) { k.types[1].dtype = DType::f64; }},
      {"every value has a type", [](Kernel& k) { k.types.pop_back(); }},
      {"lanes are a power of two", [](Kernel& k) { k.types[3].lanes = 3; }},
      {"one lane or those of its statement", [](Kernel& k) { k.types[3].lanes = 4; }},
      {"the dtype that the op gives", [](Kernel& k) { k.types[4].dtype = DType::f64; }},
      {"keeps its type", [](Kernel& k) { k.types[5].lanes = 4; }},
      {"defined once", [](Kernel& k) { compute(k).result = 3; }},
      {"defined earlier", [](Kernel& k) { compute(k).operands[0] = 4; }},
      {"defined earlier", [](Kernel& k) { shuffle(k).sources[0] = 4; }},
      {"defined earlier", [](Kernel& k) { columns(k).carried[0].initial = 2; }},
      {"its arity", [](Kernel& k) { compute(k).op = Op::add; }},
      {"an op is elementwise", [](Kernel& k) { compute(k).op = Op::reduce; }},
      {"suit each other", [](Kernel& k) { compute(k).op = Op::select; }},
      {"the op accepts", [](Kernel& k) { compute(k) = {4, Op::bit_not, {3}}; }},
      {"a memory is one of", [](Kernel& k) { load(k).access.memory = 3; }},
      {"bound by a loop", [](Kernel& k) { store(k).access.conditions = {mod(Expr::variable(2), 3)}; }},
      {"a divisor is positive", [](Kernel& k) { load(k).access.index = floor_div(Expr::size(0), 0); }},
      {"names lanes of the sources", [](Kernel& k) { shuffle(k).pattern = {2}; }},
      {"an entry for each lane", [](Kernel& k) { shuffle(k).pattern = {0, 1}; }},
      {"adjacent and unconditional", [](Kernel& k) { store(k) = {store(k).access, 6, 2, true}; }},
      {"a variable that is free", [](Kernel& k) { columns(k).variable = 1; }},
      {"the same for every lane", [](Kernel& k) { columns(k).end = lane_variable(); }},
      {"constant ends", [](Kernel& k) { columns(k).kind = LoopKind::unrolled; }},
      {"starts at 0", [](Kernel& k) { rows(k).begin = 1; }},
      {"is outermost", [](Kernel& k) { rows(k).kind = LoopKind::block; }},
      {"last in its body", [](Kernel& k) { k.body.emplace_back(Prefetch{0, 0}); }},
      {"stored before", [](Kernel& k) { k.body.insert(k.body.begin() + 1, Store{{1, 0, {}}, 0}); }},
      {"a barrier, a fence or a wait stands in a lane loop",
       [](Kernel& k) { rows(k).body.emplace_back(Barrier{}); }},
      {"an exchange stands in a lane loop", [](Kernel& k) { rows(k).body[2] = Exchange{6, 0, 1}; }},
  };
}

TEST(Kernel, TheVerifierNamesTheBrokenRule) {
  for (const Fault& fault : faults()) {
    Kernel kernel = row_sums();
    fault.introduce(kernel);
    EXPECT_THAT([&] { verify(kernel); }, BreaksRule(fault.rule));
  }
}

TEST(Kernel, AnyChangeShowsInTheText) {
  std::set<std::string> texts = {to_string(row_sums())};
  for (const Fault& fault : faults()) {
    Kernel kernel = row_sums();
    fault.introduce(kernel);
    EXPECT_TRUE(texts.insert(to_string(kernel)).second) << fault.rule;
  }
}

TEST(Kernel, HalfTypesAreOnlyMovedAndConverted) {
  const auto verify_op = [](Op op, DType result) {
    KernelBuilder b;
    b.compute(op, {result, 1}, {b.scalar(DType::f16)});
    verify(b.kernel());
  };
  EXPECT_NO_THROW(verify_op(Op::cast, DType::i64));
  EXPECT_NO_THROW(verify_op(Op::bitcast, DType::u16));
  EXPECT_THAT([&] { verify_op(Op::bitcast, DType::f32); }, BreaksRule("of one size"));
  EXPECT_THAT([&] { verify_op(Op::neg, DType::f16); }, BreaksRule("half types"));
}

TEST(Kernel, AGpuKernelVerifiesAndPrints) {
  KernelBuilder b;
  const int shared = b.memory({Space::shared, DType::i32, 4, 32, true});
  b.loop(LoopKind::grid, b.size(), [&](const Expr& /*block*/) {
    b.loop(LoopKind::block, 4, [&](const Expr& row) {
      b.loop(LoopKind::lane, 32, [&](const Expr& thread) {
        const ValueId own = b.define<IndexValue>({DType::i32, 1}, thread);
        b.store({shared, thread, {-row}}, b.define<Exchange>({DType::i32, 1}, own, 16));
        b.add(Barrier{});
      });
    });
  });
  EXPECT_NO_THROW(verify(b.kernel()));
  EXPECT_EQ(b.kernel().find_loop(LoopKind::lane)->end, 32);
  EXPECT_THAT(to_string(b.kernel()), testing::HasSubstr("v1: i32 = exchange(v0) xor 16"));
}

}  // namespace
}  // namespace plait::ir
