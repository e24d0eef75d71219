// Functions that come from graph files.
#include <functional>
#include <string>

#include <gmock/gmock.h>
#include <plait/plait.h>

#include "ir/text/program_text.h"
#include "passes/program/program_passes.h"
#include "tests/support/random_tensor.h"

namespace plait {
namespace {

using testing::ElementsAre, testing::HasSubstr, testing::Not, testing::ThrowsMessage;

TEST(Parse, TakesTheDumpOfPendingWork) {
  const Tensor x = tensor({{1.f, 2.f}, {3.f, 4.f}});
  const Tensor shift = tensor({10, 20});
  const Tensor y = x.t() * 0.5 + shift.astype(f32);
  const Tensor total = y.sum();
  const Function f = Function::parse(dump({total, zeros({0, 3}, u8), y, total}));
  ASSERT_EQ(f.parameters().size(), 2U);
  EXPECT_EQ(f.parameters()[1].dtype, i32);
  const Tensors results = f({x, shift});
  ASSERT_EQ(results.size(), 4U);
  EXPECT_EQ(results[0].item<float>(), 65);
  EXPECT_EQ(results[1].shape(), Shape({0, 3}));
  EXPECT_THAT(results[2].to_vector<float>(), ElementsAre(10.5, 21, 11.5, 22));
  EXPECT_EQ(results[3].item<float>(), 65);
}

TEST(Parse, KeepsParametersInTheOrderOfTheirNumbers) {
  const Function f = Function::parse(R"(plait 1
    %b: i32[] = input 2
    %k: i32[] = input 1 data [5]
    %a: i32[] = input 0
    %y = sub %a, %b
    %z = mul %y, %k
    output %z)");
  EXPECT_EQ(f.parameters().at(0).name + f.parameters().at(1).name, "ab");
  EXPECT_EQ(f({tensor(3), tensor(1)})[0].item<int>(), 10);
}

// Whether a file's program would take the call, without compiling it.
bool accepts(const ir::Program& program, const std::vector<int64_t>& sizes) {
  return std::ranges::all_of(program.requirements,
                             [&](const auto& each) { return each.nonnegative.evaluate(sizes) >= 0; });
}

TEST(Parse, RequiresNoMoreThanTheTraceDid) {
  const Tensor table = random_tensor({5, 40}).flip(1)[{Slice(), Slice(none, none, 2)}];
  const Extent k = "k";
  const std::function<Tensor(Tensor)> bodies[] = {
      [&](const Tensor& x) { return x[{Slice(2), Slice(none, -1, 3)}].flip(0).flatten(); },
      [&](const Tensor& x) { return x[{Slice(1, -1), Slice(2)}].t().reshape({-1}).unfold(0, 2, 2); },
      [&](const Tensor& x) { return x[{Slice(k, none, -2), k - 3}]; },
      [&](const Tensor& x) { return x.narrow(1, k, 2).sum(0) + table[{1, Slice(0, 2)}]; },
      [&](const Tensor& x) { return table.narrow(1, k, x.extent(1)); },
      [&](const Tensor& x) { return pad(x, {{1, k}, {k, 0}}, 7).t()[Slice(none, none, 2)]; },
      [&](const Tensor& x) { return pad(x, {{1, k}, {k, 3}}, PadMode::reflect); },
      [&](const Tensor& x) {
        return pad(pad(x, {{k, 2}, {0, 0}}, PadMode::edge), {{0, 0}, {1, 1}}, PadMode::wrap);
      },
      [&](const Tensor& x) { return concat({roll(x, 3, 0), tile(x, {k, 1})}); },
      [&](const Tensor& x) { return argmax(repeat(diagonal(x, 1), k), 0); },
      [&](const Tensor& x) { return x[{Slice(1), arange(k)}] + searchsorted(x, arange(k))[Slice(1)]; },
      [&](Tensor x) {
        x.set({arange(k), Slice(none, none, -2)}, 1);
        return scatter_add(x, arange(k), 1, 1);
      },
      [&](Tensor x) {
        x.set({Slice(k, none, 2), newaxis, -1}, 0);
        return x;
      },
  };
  for (const auto& body : bodies) {
    const std::string text =
        trace([&](const Tensors& in) { return Tensors{body(in[0])}; }, {{f32, {"h", "w"}}}).dump();
    SCOPED_TRACE(text);
    const ir::Program parsed = ir::parse_program(text);
    EXPECT_EQ(to_string(parsed), text);
    const ir::Program optimized =
        ir::parse_program(to_string(passes::run_graph_passes(parsed, passes::graph_pass_names())));
    ir::Program stated = parsed;
    std::erase_if(stated.requirements, [](const auto& each) { return each.is_implied; });
    for (int64_t all = 0; all < 7 * 7 * 7; ++all) {
      const std::vector<int64_t> sizes = {all % 7, all / 7 % 7, all / 49};
      ASSERT_EQ(accepts(parsed, sizes), accepts(stated, sizes)) << testing::PrintToString(sizes);
      ASSERT_EQ(accepts(optimized, sizes), accepts(stated, sizes))
          << testing::PrintToString(sizes) << to_string(optimized);
    }
  }
}

TEST(Parse, GivesTheBitsOfTheTracedFunction) {
  const Tensor weight = random_tensor({100}).flip(0);
  const Function traced =
      trace([&](const Tensors& in) { return Tensors{layer_norm(in[0], weight)[Slice(1)]}; },
            {{f32, {"rows", 100}, cpu, "x"}}, {{"rows", 8}});
  const Function parsed = Function::parse(traced.dump());
  for (const int64_t rows : {0, 9}) {
    const Tensor x = random_tensor({rows, 100});
    EXPECT_TRUE(equal(parsed({x})[0], traced({x})[0]));
  }
}

TEST(Parse, RefusesACallThatWouldLeaveABuffer) {
  struct Case {
    const char* lines;
    int64_t k;
    const char* complaint;
  };
  for (const auto& [lines, k, complaint] : std::initializer_list<Case>{
           {"%y: f32[2] = view %x[i0 + k]", 3, "line 5 of the graph: the view reads outside axis 0"},
           {"%y: f32[2] = view %x[(2 - k)*i0]", 3, "reads outside axis 0"},
           {"%y: f32[n - 4] = view %x[k]", 4, "reads outside axis 0"},
           {"%y: f32[n] = view %x[i0/k]", 0, "divisor is not positive"},
           {"%y: f32[n - k] = view %x[0]", 5, "extent is negative"},
           {"%y: f32[n] = view %x[min(max(k*k*k*i0, 0), 3)]", 1 << 21, "too large"},
           {"%y: f32[k] = concat %x, %x axis 0", 9, "not the total"},
           {"%y: f32[n] = update %x, %x at [i0 + k]", 1, "writes outside axis 0"},
           {"%y: f32[n] = update %x, %x at [k*i0]", 0, "two elements may go to one place"},
           {"%y: f32[k] = input data [1, 2]", 3, "outside its data"},
           {"%i: i64[k] = iota\n%y = reduce argmin %i axes [0]", 0, "no elements to choose from"},
           {"require k == 2*n\n%y = neg %x", 9, "the graph requires k == 2*n, with n = 4, k = 9"},
       }) {
    const Function f =
        Function::parse("plait 1\nsize n\nsize k\n%x: f32[n] = input\n" + std::string(lines) + "\noutput %y");
    const Sizes sizes = {{"k", k}};
    EXPECT_THAT([&] { f({zeros({4})}, sizes); }, ThrowsMessage<ShapeError>(HasSubstr(complaint))) << lines;
    EXPECT_THAT(f.dump(), Not(HasSubstr("of the graph")));
  }
}

// Composed, each of these indices is free of i0, and so could be loaded outside the empty loop.
TEST(Parse, ReadsNothingForAnEmptyView) {
  for (const std::string view : {"%fours[4*k + i0%4]", "%band[i0 + k, i0]"}) {
    const Function f = Function::parse(R"(plait 1
      size n typical 0
      size k typical 35184372088832
      %x: f32[4] = input data [1, 3, 3, 4]
      %fours: f32[16] = view %x[i0/4]
      %band: f32[3, 2] = view %x[i0 - i1 + 1]
      %far: f32[n] = view )" + view + R"(
      %y = reduce sum %far axes [0]
      output %y)");
    EXPECT_EQ(f(Tensors(), {{"n", 2}, {"k", 1}})[0].item<float>(), 6);
    EXPECT_EQ(f(Tensors(), {{"n", 0}, {"k", int64_t{1} << 45}})[0].item<float>(), 0);
  }
}

}  // namespace
}  // namespace plait
