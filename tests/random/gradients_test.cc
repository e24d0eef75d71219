// The derivatives of random programs against finite differences. Seeds are as for the programs themselves.
#include <algorithm>
#include <cmath>
#include <iostream>

#include <absl/strings/substitute.h>
#include <gtest/gtest.h>
#include <plait/plait.h>

#include "tests/random/as_function.h"
#include "tests/random/generator.h"
#include "tests/random/operation.h"
#include "tests/random/seeds.h"
#include "tests/random/shrinker.h"
#include "tests/support/finite_differences.h"
#include "tests/support/random_tensor.h"

namespace plait::fuzz {
namespace {

using enum Verdict::Kind;

constexpr int64_t kMaxElements = 12'000;
// Rounding would hide the changes of the other values behind a larger one.
constexpr double kMaxMagnitude = 1e3;

Value argument(Call& call) {
  const bool is_positive = call.random.one_in(3);
  return {random_tensor(call.source_shape, f64, call.step.seed,
                        is_positive ? Elements::positive : Elements::ordinary),
          absl::Substitute("random_tensor($0, f64, $1$2)", spell(call.source_shape), call.step.seed,
                           is_positive ? ", Elements::positive" : "")};
}

const Operation kArgument = {"argument", Arity::none, 0, argument};
const Operation kPassOn = {"pass on", Arity::one, 0,
                           [](Call& call) { return Value{call.tensor(), call.name()}; }};

bool is_moderate(const Tensor& x) {
  return x.dtype() == f64 && std::ranges::all_of(x.to_vector<double>(), [](double value) {
           return std::abs(value) < kMaxMagnitude;
         });
}

// Every source becomes an f64 argument. A step that then gives anything but moderate f64 values passes on its
// first operand instead.
Program made_differentiable(Program program) {
  program.runs = {kAsWritten};
  program.mode = Mode::eager;
  std::vector<Value> values;
  for (size_t index = 0; index < program.steps.size(); ++index) {
    Step& step = program.steps[index];
    step.keep = Keep::nothing;
    if (step.operands.empty()) step.operation = &kArgument;
    try {
      record_next(program, values);
      require(is_moderate(values.back().tensor));
    } catch (const Inapplicable&) {
      values.resize(index);
      step.operation = &kPassOn;
      step.operands.resize(1);
      record_next(program, values);
    }
  }
  return program;
}

// Such a function has an infinite slope at a number that programs give exactly, as x - x gives 0.
bool has_a_steep_function(const Program& program) {
  return std::ranges::any_of(program.steps, [](const Step& step) {
    return std::ranges::count(std::array{"sqrt", "pow", "hypot", "atan2", "asin", "acos", "acosh"},
                              step.operation->name) > 0;
  });
}

Verdict judge(const Program& program) {
  const OnMachine machine(program.machine);
  const std::vector<Value> values = record(program);
  Tensors arguments;
  for (size_t step = 0; step < values.size(); ++step) {
    require(is_moderate(values[step].tensor));
    if (program.steps[step].operands.empty()) arguments.push_back(values[step].tensor);
  }
  try {
    Verdict verdict =
        check_derivatives([&](const Tensors& in) { return outputs_of(program, in); }, arguments);
    if (verdict.kind == not_finite) verdict.kind = has_a_steep_function(program) ? on_a_kink : differs;
    return verdict;
  } catch (const Error& error) {
    return {differs, error.what()};
  }
}

bool is_worth_checking(const Program& program) {
  return std::ranges::count_if(program.steps, [](const Step& step) {
           return step.operation != &kArgument && step.operation != &kPassOn;
         }) >= 2;
}

TEST(RandomGradients, AgreeWithFiniteDifferences) {
  constexpr int kMaxFailures = 5;
  const uint64_t count = program_count(36);
  uint64_t checked = 0, skipped = 0;
  int failures = 0;
  for (uint64_t seed = first_seed(); checked < count && failures < kMaxFailures; ++seed) {
    const Program written = generate(seed);
    if (written.max_elements > kMaxElements) continue;
    const Program program = made_differentiable(written);
    if (!is_worth_checking(program)) continue;
    ++checked;
    Verdict verdict = judge(program);
    if (verdict.kind == on_a_kink) ++skipped;
    if (verdict.kind != differs) continue;
    const Program smallest = shrink(program, [&](const Program& candidate) {
      const Verdict other = judge(candidate);
      if (other.kind == differs) verdict = other;
      return other.kind == differs;
    });
    ADD_FAILURE() << "PLAIT_TEST_SEED=" << seed << " PLAIT_TEST_PROGRAMS=1\n"
                  << to_string(smallest) << verdict.reason;
    ++failures;
  }
  std::cout << skipped << " of " << checked << " programs sat on a kink.\n";
  EXPECT_LE(skipped, 1 + checked / 12);
}

}  // namespace
}  // namespace plait::fuzz
