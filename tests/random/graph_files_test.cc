// Random programs as graph files.
#include <algorithm>
#include <cmath>
#include <string>

#include <gmock/gmock.h>
#include <plait/plait.h>

#include "frontend/engine/pending_program.h"
#include "ir/text/program_text.h"
#include "passes/program/program_passes.h"
#include "runtime/settings.h"
#include "tests/random/bits.h"
#include "tests/random/generator.h"
#include "tests/random/seeds.h"

namespace plait::fuzz {
namespace {

constexpr uint64_t kUsualGraphFiles = 400;
constexpr uint64_t kRunEvery = 20;  // as running one compiles it five times

// All NaNs count as one value.
Bits comparable_bits(const Tensor& tensor) {
  Bits bits = read_bits(tensor);
  const auto dtype = static_cast<ir::DType>(tensor.dtype());
  std::ranges::replace_if(
      bits, [&](uint64_t each) { return std::isnan(ir::Literal{dtype, each}.to_double()); }, ~uint64_t{0});
  return bits;
}

// Of each step: whether another plan must give the same bits. The interpreter judges the others.
std::vector<bool> find_determined(const Program& program, const std::vector<Value>& values) {
  std::vector<bool> is_determined;
  for (size_t step = 0; step < values.size(); ++step) {
    is_determined.push_back(
        !values[step].depends_on_order &&
        std::ranges::all_of(program.steps[step].operands, [&](int each) { return is_determined[each]; }));
  }
  return is_determined;
}

// The same function, from inlining it into a trace.
Function called(const Function& function) {
  if (function.parameters().empty()) return function;
  return trace([&](const Tensors& arguments) { return function(arguments); }, function.parameters());
}

TEST(RandomPrograms, SurviveAsGraphFiles) {
  const uint64_t count = proportional_count(kUsualGraphFiles);
  uint64_t compared = 0;
  for (uint64_t seed = 0; seed < count && !HasFailure(); ++seed) {
    const Program program = generate(seed);
    const std::vector<Value> values = record(program);
    Tensors outputs;
    for (const int step : program.outputs) outputs.push_back(values[step].tensor);

    const std::string text = dump(outputs);
    SCOPED_TRACE("seed " + std::to_string(seed) + "\n" + text);
    const Function parsed = Function::parse(text);
    EXPECT_EQ(parsed.dump(), text);
    const std::string simpler =
        to_string(passes::run_graph_passes(ir::parse_program(text), passes::graph_pass_names()));
    SCOPED_TRACE("after the graph passes\n" + simpler);
    const Function optimized = Function::parse(simpler);
    EXPECT_EQ(optimized.dump(), simpler);
    EXPECT_NO_THROW(Function::parse(called(optimized).dump()));
    if (seed % kRunEvery != 0) continue;

    const Tensors arguments = detail::pending_program(outputs, {}).arguments;
    const std::vector<bool> is_determined = find_determined(program, values);
    const runtime::ScopedSettings checked({.check = true});
    eval(outputs);
    for (const Function& function : {parsed, optimized, called(parsed), called(optimized)}) {
      const Tensors results = function(arguments);
      ASSERT_EQ(results.size(), outputs.size());
      for (size_t k = 0; k < results.size(); ++k) {
        ASSERT_TRUE(results[k].shape() == outputs[k].shape() && results[k].dtype() == outputs[k].dtype())
            << "result " << k;
        if (!is_determined[program.outputs[k]]) continue;
        EXPECT_EQ(comparable_bits(results[k]), comparable_bits(outputs[k])) << "result " << k;
        ++compared;
      }
    }
  }
  // A few programs may have no result whose bits are determined.
  if (count < kUsualGraphFiles) return;
  EXPECT_GT(compared, count / kRunEvery);
}

}  // namespace
}  // namespace plait::fuzz
