// Program k has the seed PLAIT_TEST_SEED + k, and there are PLAIT_TEST_PROGRAMS of them.
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <iostream>
#include <set>

#include <absl/strings/numbers.h>
#include <gmock/gmock.h>

#include "runtime/interpreter.h"
#include "tests/random/checks.h"
#include "tests/random/generator.h"
#include "tests/random/operation.h"
#include "tests/random/shrinker.h"

namespace plait::fuzz {
namespace {

uint64_t number_from_environment(const char* name, uint64_t fallback) {
  const char* text = std::getenv(name);
  uint64_t number = fallback;
  if (text != nullptr && !absl::SimpleAtoi(text, &number))
    throw std::invalid_argument(absl::StrCat(name, " is not a number"));
  return number;
}

// Prints a note if the process dies in its scope, as it does when a wrong kernel faults.
class CrashNote {
 public:
  explicit CrashNote(std::string note) : note_(std::move(note)) {
    active = this;
    for (size_t i = 0; i < kSignals.size(); ++i) previous_[i] = std::signal(kSignals[i], on_signal);
  }
  CrashNote(const CrashNote&) = delete;
  CrashNote& operator=(const CrashNote&) = delete;
  ~CrashNote() { restore(); }

 private:
  static constexpr std::array kSignals = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTERM};

  static void on_signal(int signal) {
    std::ignore = write(STDERR_FILENO, active->note_.data(), active->note_.size());
    active->restore();
    std::raise(signal);
  }
  void restore() const {
    for (size_t i = 0; i < kSignals.size(); ++i) std::signal(kSignals[i], previous_[i]);
  }

  static inline const CrashNote* active = nullptr;
  std::string note_;
  std::array<void (*)(int), kSignals.size()> previous_{};
};

std::string describe(uint64_t seed, const Program& program) {
  return absl::StrCat("PLAIT_TEST_SEED=", seed, " PLAIT_TEST_PROGRAMS=1\n", to_string(program));
}

TEST(RandomPrograms, AgreeWithEveryReference) {
  constexpr int kMaxFailures = 5;
  const uint64_t first = number_from_environment("PLAIT_TEST_SEED", 0);
  const uint64_t count = number_from_environment("PLAIT_TEST_PROGRAMS", 300);
  int failures = 0;
  double skipped_shares = 0;
  for (uint64_t seed = first; seed < first + count && failures < kMaxFailures; ++seed) {
    const auto failure_of = [&](const Program& program) {
      const CrashNote note("Died while running " + describe(seed, program));
      return find_failure(program);
    };
    const Program program = generate(seed);
    const runtime::CheckTotals before = runtime::check_totals();
    std::optional<std::string> failure = failure_of(program);
    const runtime::CheckTotals after = runtime::check_totals();
    skipped_shares += static_cast<double>(after.skipped - before.skipped) /
                      static_cast<double>(std::max<int64_t>(after.elements - before.elements, 1));
    if (!failure) continue;
    const Program smallest = shrink(program, [&](const Program& candidate) {
      const std::optional<std::string> found = failure_of(candidate);
      if (found) failure = found;
      return found.has_value();
    });
    ADD_FAILURE() << describe(seed, smallest) << *failure;
    ++failures;
  }
  const double skipped = skipped_shares / static_cast<double>(count);
  std::cout << "The interpreter skipped " << 100 * skipped << "% of a program's elements, on average.\n";
  EXPECT_TRUE(count < 100 || skipped < 0.05) << "too little was checked";
}

TEST(RandomPrograms, AreFixedByTheirSeed) {
  EXPECT_EQ(to_string(generate(7)), to_string(generate(7)));
  EXPECT_NE(to_string(generate(7)), to_string(generate(8)));
}

TEST(RandomPrograms, UseEveryOperation) {
  std::set<const Operation*> unused;
  for (const auto table : {sources(), movements(), elementwise_operations(), reductions()}) {
    for (const Operation& operation : table) unused.insert(&operation);
  }
  for (uint64_t seed = 0; seed < 5000 && !unused.empty(); ++seed) {
    for (const Step& step : generate(seed).steps) unused.erase(step.operation);
  }
  for (const Operation* operation : unused) ADD_FAILURE() << operation->name << " is never used";
}

TEST(RandomPrograms, ShrinkToTheStepThatFails) {
  const auto has_a_roll = [](const Program& program) {
    record(program);
    return std::ranges::any_of(program.steps,
                               [](const Step& step) { return step.operation->name == "roll"; });
  };
  Program program;
  for (uint64_t seed = 0; program.steps.size() < 10 || !has_a_roll(program); ++seed) program = generate(seed);
  const Program smallest = shrink(program, has_a_roll);
  ASSERT_EQ(smallest.steps.size(), 2) << to_string(smallest);
  EXPECT_LE(count_of(smallest.steps[0].shape), 1);
}

}  // namespace
}  // namespace plait::fuzz
