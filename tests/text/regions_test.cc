// Loops and branches in graph files.
#include "ir/graph/regions.h"

#include <functional>
#include <string>
#include <vector>

#include <absl/strings/str_cat.h>
#include <gmock/gmock.h>
#include <plait/plait.h>

#include "frontend/function/state.h"
#include "ir/text/graph_parser.h"
#include "ir/text/program_text.h"
#include "passes/program/program_passes.h"

namespace plait {
namespace {

using testing::AllOf, testing::HasSubstr, testing::StartsWith;

std::string why_refused(const std::string& text) {
  try {
    ir::parse_program(text);
  } catch (const ir::ParseError& error) {
    return error.what();
  }
  return "it was accepted";
}

bool takes_sizes(const ir::Program& program, const std::vector<int64_t>& sizes) {
  const auto fits = [&](const ir::Expr& expr) {
    return expr.evaluate_within(sizes, ir::kMaxMagnitude).has_value();
  };
  const bool is_small = std::ranges::max(sizes) < 100;
  return (is_small || std::ranges::all_of(bounded_expressions(program), fits)) &&
         std::ranges::all_of(program.requirements,
                             [&](const auto& each) { return each.nonnegative.evaluate(sizes) >= 0; });
}

using Step = std::function<Tensor(const Tensor& x, const Tensor& i)>;

Tensor summed_over(const LoopBound& first, const LoopBound& end, const Tensor& x, const Step& step) {
  return fori_loop(
      first, end, [&](const Tensor& i, Tensor sum) { return sum + step(x, i).sum(); }, zeros({}));
}

std::vector<Step> steps_with_counters() {
  const auto upto = [](const Tensor& i) { return Slice(none, as_extent(i)); };
  const auto from = [](const Tensor& i) { return Slice(as_extent(i)); };
  const auto window = [](const Tensor& i) { return Slice(as_extent(i), as_extent(i + 3)); };
  return {
      [](const Tensor& x, const Tensor& i) { return x[i + 1] - x[i]; },
      [](const Tensor& x, const Tensor& i) { return x[i * 2][i % 3]; },
      [=](const Tensor& x, const Tensor& i) { return x[upto(i)]; },
      [=](const Tensor& x, const Tensor& i) { return x[from(i)].flip(0); },
      [=](const Tensor& x, const Tensor& i) { return x[i][upto(i)]; },
      [=](const Tensor& x, const Tensor& i) { return x[{window(i), window(i)}]; },
      [=](const Tensor& x, const Tensor& i) { return x[upto(i)][Slice(1, none, 2)][Slice(none, none, -3)]; },
      [=](const Tensor& x, const Tensor& i) { return x[{upto(i), from(i)}].flatten()[Slice(1)]; },
      [=](const Tensor& x, const Tensor& i) { return pad(x[upto(i)], {{1, 2}, {0, 0}}, 7); },
      [=](const Tensor& x, const Tensor& i) {
        return pad(x[upto(i + 1)], {{1, 2}, {0, 0}}, PadMode::reflect);
      },
      [=](const Tensor& x, const Tensor& i) { return pad(x[upto(i + 1)], {{1, 2}, {0, 0}}, PadMode::wrap); },
      [=](const Tensor& x, const Tensor& i) { return concat({x[from(i)], x[upto(i)]}); },
      [=](const Tensor& x, const Tensor& i) { return x[upto(i + 2)].unfold(0, 2, 2); },
      [=](const Tensor& x, const Tensor& i) { return matmul(x[upto(i)].t(), x[upto(i)]); },
      [=](const Tensor& x, const Tensor& i) { return x[upto(i + 1)][argmax(x[upto(i + 1)], 0)]; },
      [](const Tensor& x, const Tensor& i) { return x.narrow(1, as_extent(2 * i), 2); },
      [=](Tensor x, const Tensor& i) {
        x.set({window(i), Slice(as_extent(i), none, 2)}, 1);
        return x;
      },
      [](const Tensor& x, const Tensor& i) {
        return summed_over(0, i, x, [&](const Tensor& a, const Tensor& j) {
          return a[{Slice(as_extent(j), as_extent(i)), Slice(none, as_extent(i - j))}] * a[j].sum();
        });
      },
      [=](const Tensor& x, const Tensor& i) {
        return scan([](Tensor s, const Tensor& row) { return std::pair(s + row, s); }, zeros({x.extent(1)}),
                    x[upto(i)], {.reverse = true})
            .second;
      },
      [=](const Tensor& x, const Tensor& i) {
        return cond(
            i > 1, [&](Tensor a) { return a[upto(i)].sum(); }, [&](Tensor a) { return a[i].sum(); }, x);
      },
  };
}

TEST(RegionsInFiles, RequireNoMoreThanTheTraceDid) {
  using Range = std::function<std::pair<Extent, Extent>(const Tensor&)>;
  const Range ranges[] = {
      [](const Tensor& x) { return std::pair<Extent, Extent>(0, x.extent(0)); },
      [](const Tensor& x) { return std::pair<Extent, Extent>(1, x.extent(0) - 1); },
      [](const Tensor&) { return std::pair<Extent, Extent>(0, "t0"); },  // a name that is also a counter's
      [](const Tensor&) { return std::pair<Extent, Extent>(0, 3); },
  };
  for (const Step& step : steps_with_counters()) {
    for (const Range& range : ranges) {
      const Function f =
          trace([&](Tensor x) { return summed_over(range(x).first, range(x).second, x, step); },
                {{f32, {"h", "w"}}});
      const ir::Program& traced = detail::FunctionAccess::state(f, {"test", Caller()}).program();
      const std::string text = f.dump();
      SCOPED_TRACE(text);
      const ir::Program parsed = ir::parse_program(text);
      EXPECT_EQ(to_string(parsed), text);
      EXPECT_TRUE(parsed.graph == traced.graph);
      EXPECT_TRUE(ir::parse_graph(to_string(traced.graph)) == traced.graph);
      const ir::Program optimized =
          ir::parse_program(to_string(passes::run_graph_passes(parsed, passes::graph_pass_names())));
      for (int64_t all = 0; all < 6 * 6 * 6; ++all) {
        const std::vector<int64_t> sizes = {all % 6, all / 6 % 6, all / 36};
        ASSERT_EQ(takes_sizes(parsed, sizes), takes_sizes(traced, sizes)) << testing::PrintToString(sizes);
        ASSERT_EQ(takes_sizes(optimized, sizes), takes_sizes(traced, sizes)) << testing::PrintToString(sizes);
      }
    }
  }
}

// The lines are the body's, from line 6 of the file.
std::string loop_of(const std::string& count, const std::string& lines) {
  return absl::StrCat("plait 2\nsize n\n%x: f32[8] = input\n%l = loop %x carry 1 for t0 below ", count,
                      " {\n%x: f32[8] = input\n", lines, "\noutput %x\n}\n%y = result 0 %l\noutput %y");
}

TEST(RegionsInFiles, StayInBoundsInEveryIteration) {
  const auto largest_count = [](const std::string& lines) {
    const ir::Program program = ir::parse_program(loop_of("n", lines));
    int64_t n = 0;
    while (n < 100 && takes_sizes(program, {n})) ++n;
    return n - 1;
  };
  EXPECT_EQ(largest_count("%v: f32[] = view %x[t0]"), 8);
  EXPECT_EQ(largest_count("%v: f32[] = view %x[t0 - 1]"), 0);
  EXPECT_EQ(largest_count("%v: f32[] = view %x[t0*t0]"), 3);
  EXPECT_EQ(largest_count("%v: f32[t0] = view %x[i0]"), 9);
  EXPECT_EQ(largest_count("%v: i64[5 - t0] = iota"), 6);
  EXPECT_EQ(largest_count("%v: f32[] = view %x[7/t0]"), 0);
  EXPECT_EQ(largest_count("%v: f32[2, t0] = view %x[t0*i0 + i1]"), 5);
  EXPECT_EQ(largest_count("%v: f32[min(t0 + 3, 8) - min(t0, 8)] = view %x[t0 + i0]"), 99);
  EXPECT_EQ(largest_count("%v: f32[2] = view %x[i0]\n%u: f32[8] = update %x, %v at [2*t0 + i0]"), 4);
  EXPECT_EQ(largest_count("%v: f32[2] = view %x[i0]\n%u: f32[8] = update %x, %v at [t0*i0]"), 0);
  EXPECT_EQ(largest_count("%m = loop %x carry 1 for t1 below t0 {\n%x: f32[8] = input\n"
                          "%v: f32[] = view %x[t0 + t1]\noutput %x\n}"),
            5);
  EXPECT_EQ(largest_count("%m = loop %x carry 1 for t1 below 3 - t0 {\n%x: f32[8] = input\noutput %x\n}"), 4);
  EXPECT_FALSE(takes_sizes(ir::parse_program(loop_of("n - 1", "")), {0}));
  const ir::Program cubes = ir::parse_program(loop_of("n", "%v: f32[] = view %x[t0*t0*t0%8]"));
  EXPECT_TRUE(takes_sizes(cubes, {1 << 20}));
  EXPECT_FALSE(takes_sizes(cubes, {1 << 22}));
}

TEST(RegionsInFiles, SayWhatIsWrongAndWhere) {
  const std::pair<const char*, const char*> cases[] = {
      {"%v: f32[] = view %x[t0]", "reads outside axis 0"},
      {"%v: f32[] = view %x[t1]", "'t1' is not declared"},
      {"%v: f32[] = view %x[t0*1152921504606846976%8]", "does not fit in 64 bits"},
      {"%v: i64[t0*1000000000, t0*1000000000] = iota", "an iota must be"},
      {"%v: f32[t0*100000000, t0*100000000] = view %x[0]", "does not fit in 64 bits"},
      {"%v = neg %l", "not defined above, in this region"},
      {"%v: f32[3] = neg %x", "neg: an operand must have its shape"},
      {"%v: f32[8] = input 1", "one of the graph's"},
      {"%v: f32[8] = input strides [2]", "expected the end of the line"},
      {"%v: f32[8] = input data [1]", "expected the end of the line"},
      {"size m", "expected a node"},
      {"%m = loop %x carry 1 for n below 2 {", "a counter is called t0"},
      {"%m = loop %x carry 1 for t0 below 2 {\n%x: f32[8] = input\noutput %x\n}", "must differ"},
      {"%v = result 0 %x", "must have a loop or a cond"},
  };
  for (const auto& [lines, reason] : cases)
    EXPECT_THAT(why_refused(loop_of("99", lines)), AllOf(StartsWith("line 6, "), HasSubstr(reason))) << lines;
  EXPECT_THAT(why_refused("plait 2\n%l = loop carry 0 for t0 below 2 {\n"),
              HasSubstr("'{' of line 2 has no '}'"));
  EXPECT_THAT(why_refused("plait 2\n%l = loop carry 0 while {\n}"), HasSubstr("without an 'output'"));
  EXPECT_THAT(why_refused("plait 2\n}"), HasSubstr("expected a node"));
}

TEST(RegionsInFiles, HaveALimitOnNesting) {
  const auto nested = [](int depth) {
    std::string text = "plait 2\n%x: f32[] = input\n";
    for (int level = 0; level < depth; ++level)
      absl::StrAppend(&text, "%l = loop %x carry 1 for t", level % 64, " below 2 {\n%x: f32[] = input\n");
    for (int level = 0; level < depth; ++level) text += "output %x\n}\n";
    return text + "output %x";
  };
  EXPECT_EQ(why_refused(nested(ir::kMaxNesting)), "it was accepted");
  for (const int depth : {ir::kMaxNesting + 1, 100'000})
    EXPECT_THAT(why_refused(nested(depth)),
                AllOf(StartsWith("line 35, "), HasSubstr("nested more than 16 deep")));
}

}  // namespace
}  // namespace plait
