#include "tests/support/matchers.h"

#include <algorithm>
#include <optional>
#include <ostream>
#include <string>

#include <plait/engine.h>

#include "runtime/settings.h"

namespace plait {

// It lives as long as any matcher on this thread, which is usually until the end of one assertion.
class EvaluationMatcher::Evaluation {
 public:
  struct Outcome {
    bool had_nothing_to_compute = false;
    int64_t kernels = 0;
    std::optional<std::string> failure;
  };

  static std::shared_ptr<Evaluation> current() {
    thread_local std::weak_ptr<Evaluation> shared;
    std::shared_ptr<Evaluation> evaluation = shared.lock();
    if (!evaluation) shared = evaluation = std::make_shared<Evaluation>();
    return evaluation;
  }

  void ask_for_check() { check_ = true; }

  // `subject` is the address of the matched object.
  const Outcome& outcome(const void* subject, const Tensors& tensors) {
    const bool evaluated = std::ranges::all_of(tensors, &Tensor::is_evaluated);
    if (subject == subject_ && evaluated) return outcome_;
    subject_ = subject;
    outcome_ = {.had_nothing_to_compute =
                    evaluated && std::ranges::any_of(tensors, [](const Tensor& x) { return x.numel() > 0; })};
    const runtime::ScopedSettings settings({.check = check_ || runtime::settings().check});
    const Counters before = counters();
    try {
      eval(tensors);
    } catch (const std::exception& error) {
      outcome_.failure = error.what();
    }
    outcome_.kernels = (counters() - before).kernels_launched;
    return outcome_;
  }

 private:
  bool check_ = false;
  const void* subject_ = nullptr;
  Outcome outcome_;
};

EvaluationMatcher::EvaluationMatcher(Claim claim, int64_t kernels)
    : claim_(claim), kernels_(kernels), evaluation_(Evaluation::current()) {
  if (claim == Claim::matches_interpreter) evaluation_->ask_for_check();
}

bool EvaluationMatcher::MatchAndExplain(const Tensor& tensor, std::ostream* explanation) const {
  return match(&tensor, {tensor}, explanation);
}

bool EvaluationMatcher::MatchAndExplain(const Tensors& tensors, std::ostream* explanation) const {
  return match(&tensors, tensors, explanation);
}

bool EvaluationMatcher::match(const void* subject, const Tensors& tensors, std::ostream* explanation) const {
  const Evaluation::Outcome& outcome = evaluation_->outcome(subject, tensors);
  const auto refuse = [&](const std::string& reason) {
    if (explanation != nullptr) *explanation << reason;
    return false;
  };
  if (outcome.failure) return refuse("whose evaluation threw: " + *outcome.failure);
  if (claim_ == Claim::kernel_count) {
    return outcome.kernels == kernels_ || refuse("whose kernel count is " + std::to_string(outcome.kernels));
  }
  return !outcome.had_nothing_to_compute || refuse("which was evaluated before, so nothing was compared");
}

void EvaluationMatcher::DescribeTo(std::ostream* stream) const {
  if (claim_ == Claim::kernel_count) {
    *stream << "runs in " << kernels_ << (kernels_ == 1 ? " kernel" : " kernels");
  } else {
    *stream << "matches the interpreter";
  }
}

void EvaluationMatcher::DescribeNegationTo(std::ostream* stream) const {
  *stream << "is not such that it ";
  DescribeTo(stream);
}

}  // namespace plait
