// Program k has the seed PLAIT_TEST_SEED + k, and PLAIT_TEST_PROGRAMS sets their number.
#include <gtest/gtest.h>
#include <plait/plait.h>

#include "runtime/settings.h"
#include "tests/random/nested_program.h"
#include "tests/random/seeds.h"
#include "tests/support/finite_differences.h"
#include "tests/support/gpu.h"
#include "tests/support/machines.h"

namespace plait::fuzz {
namespace {

using enum NestedProgram::Form;

void expect_close(const Tensors& actual, const Tensors& expected) {
  ASSERT_EQ(actual.size(), expected.size());
  for (size_t k = 0; k < actual.size(); ++k) {
    ASSERT_TRUE(actual[k].shape() == expected[k].shape() && actual[k].dtype() == expected[k].dtype());
    const std::vector<double> got = actual[k].to_vector<double>();
    const std::vector<double> wanted = expected[k].to_vector<double>();
    for (size_t element = 0; element < got.size(); ++element)
      ASSERT_NEAR(got[element], wanted[element], 1e-9 * (1 + std::abs(wanted[element])))
          << "result " << k << ", element " << element;
  }
}

// Eagerly beside the interpreter, or else as a Function that has been through a graph file.
void expect_as_unrolled(uint64_t seed, Device device) {
  const NestedProgram program(seed, /*is_differentiable=*/false);
  SCOPED_TRACE(testing::Message() << "PLAIT_TEST_SEED=" << seed << " PLAIT_TEST_PROGRAMS=1\n"
                                  << program.text());
  const Tensors expected = program.run(program.inputs(), unrolled);
  const OnMachine machine({kAllVectors[seed % kAllVectors.size()], kCoreCounts[seed % kCoreCounts.size()]});
  const runtime::ScopedSettings checked({.check = true, .threads = 3});
  Tensors inputs;
  std::vector<Spec> specs;
  for (const Tensor& input : program.inputs()) {
    inputs.push_back(input.to(device));
    specs.push_back({input.dtype(), input.shape(), device});
  }
  const TensorFunction function = [&](const Tensors& in) { return program.run(in, recorded); };
  expect_close(seed % 5 < 3 ? function(inputs) : Function::parse(trace(function, specs).dump())(inputs),
               expected);
}

TEST(NestedPrograms, AgreeWithTheInterpreterAndTheirUnrolledForms) {
  for (uint64_t k = 0; k < program_count(80) && !HasFailure(); ++k) expect_as_unrolled(first_seed() + k, cpu);
}

using CudaPrograms = GpuTest;

TEST_F(CudaPrograms, NestLikeTheirUnrolledForms) {
  for (uint64_t k = 0; k < program_count(8) && !HasFailure(); ++k) expect_as_unrolled(first_seed() + k, gpu);
}

TEST(NestedPrograms, AgreeWithFiniteDifferences) {
  for (uint64_t k = 0; k < proportional_count(12) && !HasFailure(); ++k) {
    const NestedProgram program(first_seed() + k, /*is_differentiable=*/true);
    const Verdict verdict =
        check_derivatives([&](const Tensors& in) { return program.run(in, recorded); }, program.inputs());
    EXPECT_EQ(verdict.kind, Verdict::Kind::agrees)
        << "PLAIT_TEST_SEED=" << first_seed() + k << " PLAIT_TEST_PROGRAMS=1\n"
        << program.text() << "\n"
        << verdict.reason;
  }
}

}  // namespace
}  // namespace plait::fuzz
