// Holds that no thread of a GPU is left with a long stretch of work. Nothing is compiled or timed: the work
// is counted from each kernel's loops, at the sizes that it is launched with.
#include <algorithm>
#include <cmath>
#include <set>
#include <string>
#include <vector>

#include <gtest/gtest.h>

#include "bench/workloads/program.h"
#include "ir/algebra/bounds.h"
#include "tests/workloads/gpu_programs.h"

namespace plait::bench {
namespace {

// A thread takes about ten cycles for a statement that waits for the last, so these are some 0.4 ms.
constexpr double kMaxStatements = 1 << 16;
// A contraction's thread walks all the depth, and one of an all-pairs sum all the other bodies. There are
// enough such threads to fill the GPU.
constexpr double kMaxStatementsOfAContraction = 1 << 20;

// The most statements that one thread runs. A loop that ends on a condition of its data counts as one
// iteration, since the kernel does not tell how many it has.
class SerialWork {
 public:
  explicit SerialWork(const std::vector<int64_t>& sizes) : sizes_(sizes) {}

  double of(const std::vector<ir::Statement>& body) {
    double total = 0;
    for (const ir::Statement& statement : body) {
      const auto* loop = std::get_if<ir::Loop>(&statement.variant());
      total += loop == nullptr ? 1 : of(*loop);
    }
    return total;
  }

 private:
  double of(const ir::Loop& loop) {
    if (loop.kind == ir::LoopKind::conditional) return of(loop.body);
    const ir::Expr begin = with_sizes(loop.begin), end = with_sizes(loop.end);
    const bool is_serial = loop.kind == ir::LoopKind::serial || loop.kind == ir::LoopKind::unrolled;
    const int64_t iterations = highest(end - begin);
    if (iterations <= 0) return 0;
    bounds_.set_range(loop.variable, begin, end);
    return (is_serial ? static_cast<double>(iterations) : 1) * of(loop.body);
  }

  ir::Expr with_sizes(const ir::Expr& expr) const {
    return expr.replace([&](const ir::Atom& leaf) {
      return leaf.kind == ir::Atom::Kind::size ? ir::Expr(sizes_.at(leaf.id)) : ir::Expr(leaf);
    });
  }

  // Intervals alone would lose that min(first + 8, n) - first is at most 8, so each operand is tried too.
  int64_t highest(const ir::Expr& expr) const {
    int64_t least = bounds_.interval(expr).value().high.as_constant().value();
    for (const ir::Term& term : expr.terms()) {
      const ir::Atom& atom = term.factors.front();
      const auto limiting = term.coefficient > 0 ? ir::Atom::Kind::min : ir::Atom::Kind::max;
      if (term.factors.size() > 1 || atom.kind != limiting) continue;
      for (const ir::Expr& operand : {atom.left(), atom.right()})
        least = std::min(least, highest(expr - ir::Expr(term) + operand * term.coefficient));
      break;
    }
    return least;
  }

  const std::vector<int64_t>& sizes_;
  ir::Bounds bounds_;
};

struct LongestThread {
  double statements = 0;
  std::string kernel;
};

LongestThread longest_thread_of(const GpuProgram& program) {
  LongestThread longest;
  for (const LaunchedKernel& each : kernels_launched_by(program, "sm_90")) {
    for (const std::vector<int64_t>& sizes : std::set(each.sizes.begin(), each.sizes.end())) {
      const double statements = SerialWork(sizes).of(each.kernel.body);
      if (statements > longest.statements)
        longest = {statements, each.kernel.name + " (" + each.description + ")"};
    }
  }
  return longest;
}

// Each op is given one long axis, many short ones, and whatever else has a schedule of its own.
std::vector<GpuProgram> large_ops() {
  constexpr int64_t kLong = 16 * kMega;
  std::vector<GpuProgram> all;
  const auto add = [&](const std::string& name, const Inputs& inputs, const auto& op) {
    all.push_back({name, inputs, [op](const Tensors& in) { return Tensors{op(in)}; }});
  };
  struct Layout {
    std::string name;
    Shape shape;
    int axis;
  };
  for (const Layout& layout :
       {Layout{"_of_a_vector", {kLong}, 0}, Layout{"_of_long_rows", {16, kMega}, 1},
        Layout{"_of_short_rows", {65536, 256}, 1}, Layout{"_of_long_columns", {kMega, 16}, 0},
        Layout{"_of_many_columns", {4096, 4096}, 0}}) {
    const Inputs x = {{layout.shape}};
    const int axis = layout.axis;
    add("sum" + layout.name, x, [=](const Tensors& in) { return in[0].sum(axis); });
    add("argmax" + layout.name, x, [=](const Tensors& in) { return in[0].argmax(axis); });
    add("softmax" + layout.name, x, [=](const Tensors& in) { return softmax(in[0], axis); });
    add("cumsum" + layout.name, x, [=](const Tensors& in) { return cumsum(in[0], axis); });
    add("cummax" + layout.name, x, [=](const Tensors& in) { return cummax(in[0], axis); });
    add("argsort" + layout.name, x, [=](const Tensors& in) { return argsort(in[0], axis); });
    add("topk" + layout.name, x, [=](const Tensors& in) { return topk(in[0], 50, axis).second; });
  }
  const Input indices{Shape{kLong}, i64}, values{Shape{kLong}};
  for (const int64_t places : {int64_t{16}, int64_t{4096}, kLong}) {
    const std::string of_places = "_of_" + std::to_string(places);
    const Inputs floats = {{Shape{places}}, indices, values};
    add("take" + of_places, floats, [](const Tensors& in) { return take(in[0], in[1]); });
    add("searchsorted" + of_places, floats, [](const Tensors& in) { return searchsorted(in[0], in[2]); });
    add("scatter_add" + of_places, floats,
        [](const Tensors& in) { return scatter_add(in[0], in[1], in[2]); });
    add("scatter_max" + of_places, floats,
        [](const Tensors& in) { return scatter_max(in[0], in[1], in[2]); });
    add("scatter" + of_places, floats, [](const Tensors& in) {
      Tensor target = in[0];
      target.set(in[1], in[2]);
      return target;
    });
    add("bincount" + of_places, {indices},
        [=](const Tensors& in) { return bincount(in[0], {.length = places}); });
  }
  add("dot", {values, values}, [](const Tensors& in) { return matmul(in[0], in[1]); });
  add("rfft", {values}, [](const Tensors& in) { return fft::rfft(in[0]); });
  return all;
}

class SerialWorkOfAThread : public testing::TestWithParam<GpuProgram> {};

TEST_P(SerialWorkOfAThread, IsBounded) {
  const std::set<std::string> contractions = {
      "matmul",         "linear_gelu",           "causal_attention",
      "attention_bf16", "causal_attention_bf16", "attention_backward_bf16",
      "conv_bf16",      "conv_nhwc_bf16"};
  const LongestThread longest = longest_thread_of(GetParam());
  EXPECT_GT(longest.statements, 0);
  EXPECT_LE(longest.statements,
            contractions.contains(GetParam().name) ? kMaxStatementsOfAContraction : kMaxStatements)
      << longest.kernel;
}

INSTANTIATE_TEST_SUITE_P(Workloads, SerialWorkOfAThread, testing::ValuesIn(gpu_workloads()),
                         testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(LargeOps, SerialWorkOfAThread, testing::ValuesIn(large_ops()),
                         testing::PrintToStringParamName());

TEST(LongThreads, AreFoundInWorkThatCannotBeShared) {
  constexpr int64_t kSteps = 100'000;
  const auto iterate = [](const Tensors& in) {
    return Tensors{
        fori_loop(0, kSteps, [](const Tensor& /*i*/, const Tensor& x) { return 3.9 * x * (1 - x); }, in[0])};
  };
  const double statements = longest_thread_of({"orbits", {{Shape{4096}}}, iterate}).statements;
  EXPECT_GE(statements, 3 * kSteps);
  EXPECT_LE(statements, 20 * kSteps);
}

}  // namespace
}  // namespace plait::bench
