#include "ir/graph/graph.h"

#include <functional>
#include <random>
#include <string>

#include <gmock/gmock.h>

#include "ir/check.h"
#include "ir/text/graph_parser.h"

namespace plait::ir {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::StartsWith;
using testing::ThrowsMessage;

constexpr std::string_view kEveryKindOfNode = R"(%0: f32[n0, 8] = input 0
%1: f32[n0, 8] = input 1 strides [-1, n0] align 4
%2: f32[] = scalar 0
%3: f32[] = constant -inf
%4: i64[8] = iota
%5: f32[n0, 10] = view %0[i0, i1 - 1] if i1 - 1 >= 0 && -i1 + 8 >= 0 else %3
%6: f32[n0, 18] = concat %1, %5 axis 1
%7: f32[n0, 18] = mul %6, %2
%8: f32[n0] = reduce sum %7 axes [1] fixed_order
%9: i64[] = reduce argmax %7 axes [0, 1]
%10: bool[n0] = less %8, %2
output %10
output %4 align 8
)";

TEST(GraphText, PrintsWhatItParsed) { EXPECT_EQ(to_string(parse_graph(kEveryKindOfNode)), kEveryKindOfNode); }

TEST(GraphText, TakesNamesCommentsAndInferredTypes) {
  EXPECT_EQ(parse_graph(R"(
    # Any name will do.
    %x: f32[n0, 8] = input 0
    %y: f32[n0,8] = input 1 strides [-1, n0] align 4  # a transpose
    %scale: f32[] = scalar 0
    %fill: f32[] = constant -inf
    %i: i64[8] = iota
    %padded: f32[n0, 10] = view %x[i0, i1 - 1] if i1 > 0 && i1 < 9 else %fill
    %joined = concat %y, %padded axis 1
    %scaled = mul %joined, %scale
    %total = reduce sum %scaled axes [1] fixed_order
    %best = reduce argmax %scaled axes [0, 1]
    %small = less %total, %scale
    output %small
    output %i align 8)"),
            parse_graph(kEveryKindOfNode));
}

TEST(GraphText, KeepsParametersThatNoNodeUses) {
  Graph graph = parse_graph(kEveryKindOfNode);
  EXPECT_EQ(std::tuple(graph.input_count, graph.scalar_count, graph.size_count), std::tuple(2, 1, 1));
  graph.scalar_count = 3;
  EXPECT_EQ(parse_graph(to_string(graph)), graph);
}

TEST(GraphText, KeepsEveryBitOfALiteral) {
  std::mt19937_64 random(1);
  Graph graph;
  for (size_t row = 0; row < kDTypes.size(); ++row) {
    const auto dtype = static_cast<DType>(row);
    const auto add = [&](Literal value) { graph.add({Op::constant, dtype, {}, {}, value}); };
    add(Literal::lowest(dtype));
    add(Literal::highest(dtype));
    add(Literal::from_double(-0.0, dtype));
    add({dtype, 1});
    for (int i = 0; i < 2000; ++i)
      add({dtype, random() >> (dtype == DType::boolean ? 63 : 64 - bit_size(part_dtype(dtype)))});
  }
  EXPECT_TRUE(parse_graph(to_string(graph)) == graph);
}

TEST(GraphText, ParsesRandomExpressionsBack) {
  std::mt19937 random(2);
  for (int trial = 0; trial < 300; ++trial) {
    std::vector<Expr> pool = {Expr::variable(0), Expr::variable(11), Expr::size(0), -7, 3, 100};
    for (int step = 0; step < 8; ++step) {
      const Expr a = pool[random() % pool.size()];
      const Expr b = pool[random() % pool.size()];
      const Expr divisor = b.is_constant() ? 4 : b;
      const Exprs choices = {a + b,           a - b,     a * b,    floor_div(a, divisor),
                             mod(a, divisor), min(a, b), max(a, b)};
      pool.push_back(choices[random() % choices.size()]);
      ASSERT_TRUE(parse_expr(to_string(pool.back())) == pool.back()) << to_string(pool.back());
    }
  }
}

TEST(GraphText, ExpressionsHaveTheUsualPrecedence) {
  EXPECT_EQ(parse_expr("2 + 3*4 - 10/4 - -7%4").as_constant(), 11);
  EXPECT_THROW(parse_expr("i0 i1"), ParseError);
  EXPECT_THROW(parse_expr("4611686018427387904*4"), ParseError);
  EXPECT_THROW(parse_expr(std::string(100'000, '(')), ParseError);
}

TEST(GraphText, ErrorsGiveTheLineAndTheReason) {
  const std::string prelude =
      "%x: f32[2, 3] = input 0\n%h: f16[3] = input 1\n%i: i64[3] = iota\n%c: f32[] = constant 1\n";
  const std::pair<const char*, const char*> cases[] = {
      {"x = neg %x", "expected a node"},
      {"%y = frobnicate %x", "expected an op, found 'frobnicate'"},
      {"%y: f33[] = scalar 0", "expected a dtype"},
      {"%y: f32[2 = input 0", "expected ']', found '='"},
      {"%y = neg %y", "'%y' is not defined above"},
      {"%x = neg %x", "'%x' is defined twice"},
      {"%y = cast %x", "needs a type"},
      {"%y = neg %x %x", "expected the end of the line"},
      {"%y: u8[] = constant 256", "'256' is not a value of u8"},
      {"%y: u8[] = constant -1", "not a value"},
      {"%y: bool[] = constant 2", "not a value"},
      {"%y: f32[] = constant nan(0x1)", "not a value"},
      {"%y: f16[] = constant nan(0x17e00)", "not a value"},
      {"%y: f32[3] = view %x[0, i0/0]", "divisor must be positive"},
      {"%y: f32[3] = view %x[0, i64]", "expected an expression"},
      {"%y = reduce sum %x axes [-1]", "not an axis"},
      {"%y: f32[-1] = input 0", "extent must not be negative"},
      {"%y: f32[i0] = input 0", "variable must name an axis"},
      {"%y: f32[2] = input 0 strides [1, 1]", "a stride for each axis"},
      {"%y: f32[2] = input 0 align 3", "power of two"},
      {"%y: f32[2] = scalar 0", "rank 0"},
      {"%y: f32[2] = constant 0", "rank 0"},
      {"%y: i32[2] = iota", "i64 of rank 1"},
      {"%y: f64[3] = view %x[0, i0]", "source's dtype"},
      {"%y: f32[3] = view %x[i0]", "each axis of its source"},
      {"%y: f32[3] = view %x[i1, i0]", "variable must name an axis"},
      {"%y: f32[3] = view %x[0, i0] if i1 > 0 else %c", "variable must name an axis"},
      {"%y: f32[3] = view %x[0, i0] if i0 > 0 else %x", "a fill must"},
      {"%y = concat %x, %x axis 2", "axis must be one of its own"},
      {"%y = concat %h, %i axis 0", "its dtype and rank"},
      {"%y: f32[4, 4] = concat %x, %x axis 0", "one axis only"},
      {"%y: f32[5, 3] = concat %x, %x axis 0", "the total"},
      {"%y = reduce sum %x axes []", "some of its operand's axes"},
      {"%y = reduce sum %x axes [2]", "some of its operand's axes"},
      {"%y = reduce sum %h axes [0]", "the combiner takes"},
      {"%y = reduce logsumexp %i axes [0]", "the combiner takes"},
      {"%y: f32[3] = reduce argmin %x axes [0]", "the combiner gives"},
      {"%y: f32[2] = reduce max %x axes [0]", "without the reduced axes"},
      {"%y = add %x", "as many operands"},
      {"%y: f32[3] = neg %x", "its shape or rank 0"},
      {"%y = add %h, %i", "one dtype"},
      {"%y = exp %i", "the op takes"},
      {"%y: f32[2, 3] = less %x, %c", "the op gives"},
      {"%y = select %x, %x, %x", "must be boolean"},
      {"%y: i64[2, 3] = bitcast %x", "the same size"},
  };
  for (const auto& [line, reason] : cases) {
    const std::string text = prelude + line;
    EXPECT_THAT([&] { parse_graph(text); },
                ThrowsMessage<ParseError>(AllOf(StartsWith("line 5, column "), HasSubstr(reason))))
        << line;
  }
}

TEST(GraphVerifier, RefusesWhatTextCannotSpell) {
  const std::pair<std::function<void(Graph&)>, const char*> cases[] = {
      {[](Graph& g) { g.nodes[7].operands[0] = 7; }, "%7 (mul): an operand must come before"},
      {[](Graph& g) { g.nodes[7].attributes = Scalar{}; }, "%7 (mul): its attributes"},
      {[](Graph& g) { g.nodes[5].operands.pop_back(); }, "%5 (view): it must have a fill"},
      {[](Graph& g) { g.nodes[5].operands.clear(); }, "%5 (view): it must have as many"},
      {[](Graph& g) { g.nodes[4].shape.assign(kMaxRank + 1, 1); }, "%4 (iota): its rank"},
      {[](Graph& g) { g.input_count = 1; }, "%1 (input): an input"},
      {[](Graph& g) { g.scalar_count = 0; }, "%2 (scalar): a scalar"},
      {[](Graph& g) { g.size_count = 0; }, "%0 (input): a size"},
      {[](Graph& g) { g.outputs[0].node = g.size(); }, "an output is a node"},
      {[](Graph& g) { g.outputs[0].alignment = 0; }, "power of two"},
  };
  for (const auto& [damage, reason] : cases) {
    Graph graph = parse_graph(kEveryKindOfNode);
    damage(graph);
    EXPECT_THAT([&] { verify(graph); }, ThrowsMessage<InternalError>(HasSubstr(reason))) << to_string(graph);
  }
}

}  // namespace
}  // namespace plait::ir
