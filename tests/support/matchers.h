// Matchers that evaluate a pending Tensor, or pending Tensors together:
//
//   EXPECT_THAT(softmax(x), AllOf(RunsInKernels(1), MatchesInterpreter()));
//
// A tensor is computed only once, so the matchers of one assertion share that evaluation, in any order.
#pragma once

#include <cstdint>
#include <iosfwd>
#include <memory>

#include <gmock/gmock.h>
#include <plait/tensor.h>

namespace plait {

class EvaluationMatcher {
 public:
  using is_gtest_matcher = void;
  enum class Claim : uint8_t { kernel_count, matches_interpreter };

  EvaluationMatcher(Claim claim, int64_t kernels);

  bool MatchAndExplain(const Tensor& tensor, std::ostream* explanation) const;
  bool MatchAndExplain(const Tensors& tensors, std::ostream* explanation) const;
  void DescribeTo(std::ostream* stream) const;
  void DescribeNegationTo(std::ostream* stream) const;

 private:
  class Evaluation;
  bool match(const void* subject, const Tensors& tensors, std::ostream* explanation) const;

  Claim claim_;
  int64_t kernels_;
  std::shared_ptr<Evaluation> evaluation_;
};

// Evaluation launches exactly this many kernels.
inline EvaluationMatcher RunsInKernels(int64_t count) {
  return {EvaluationMatcher::Claim::kernel_count, count};
}

// Every computed element is within the interpreter's bounds. It fails for tensors that are already evaluated,
// as nothing would be compared.
inline EvaluationMatcher MatchesInterpreter() { return {EvaluationMatcher::Claim::matches_interpreter, 0}; }

}  // namespace plait
