// Program k has the seed PLAIT_TEST_SEED + k, and there are PLAIT_TEST_PROGRAMS of them.
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <iostream>
#include <set>

#include <absl/strings/match.h>
#include <gmock/gmock.h>
#include <plait/devices.h>

#include "runtime/interpreter/interpreter.h"
#include "tests/random/checks.h"
#include "tests/random/coverage.h"
#include "tests/random/generator.h"
#include "tests/random/gpu_openings.h"
#include "tests/random/operation.h"
#include "tests/random/seeds.h"
#include "tests/random/shrinker.h"
#include "tests/support/gpu.h"

namespace plait::fuzz {
namespace {

constexpr uint64_t kProgramsForEveryCombination = 50'000;
constexpr uint64_t kUsualGpuPrograms = 30;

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

Outcome check_with_note(uint64_t seed, const Program& program) {
  const CrashNote note("Died while running " + describe(seed, program));
  return check(program);
}

void report(uint64_t seed, const Program& program, std::string failure) {
  const Program smallest = shrink(program, [&](const Program& candidate) {
    const Outcome outcome = check_with_note(seed, candidate);
    if (outcome.failure) failure = *outcome.failure;
    return outcome.failure.has_value();
  });
  ADD_FAILURE() << describe(seed, smallest) << failure;
}

// They take turns on the devices. Returns nothing if one failed, since the run may then have ended early.
std::optional<Coverage> check_programs(const std::vector<Device>& devices, uint64_t count) {
  constexpr int kMaxFailures = 5;
  const uint64_t first = first_seed();
  const double share = 1 / static_cast<double>(count);
  int failures = 0;
  double skipped = 0, reused = 0, in_place = 0, named = 0;
  Coverage coverage;
  for (uint64_t seed = first; seed < first + count && failures < kMaxFailures; ++seed) {
    Program program = generate(seed);
    program.device = devices[seed % devices.size()];
    const runtime::CheckTotals before = runtime::check_totals();
    const int64_t threaded_before = threaded_launches();
    const Outcome outcome = check_with_note(seed, program);
    const runtime::CheckTotals after = runtime::check_totals();
    skipped += share * static_cast<double>(after.skipped - before.skipped) /
               static_cast<double>(std::max<int64_t>(after.elements - before.elements, 1));
    if (outcome.reused_a_plan) reused += share;
    if (outcome.wrote_in_place) in_place += share;
    if (outcome.had_named_extents) named += share;
    coverage.add(program, outcome, threaded_launches() > threaded_before);
    if (!outcome.failure) continue;
    report(seed, program, *outcome.failure);
    ++failures;
  }
  std::cout << "The interpreter skipped " << 100 * skipped << "% of a program's elements, on average.\n"
            << 100 * reused << "% of the programs reused a plan for new shapes, " << 100 * in_place
            << "% wrote in place, and " << 100 * named << "% had named extents.\n";
  if (failures > 0) return std::nullopt;
  if (count < kUsualPrograms) return coverage;
  EXPECT_LT(skipped, 0.05);
  EXPECT_GT(reused, 0.01);
  EXPECT_GT(in_place, 0.03);
  EXPECT_GT(named, 0.12);
  return coverage;
}

TEST(RandomPrograms, AgreeWithEveryReference) {
  const uint64_t count = program_count(kUsualPrograms);
  const std::optional<Coverage> coverage = check_programs({cpu}, count);
  if (!coverage || count < kUsualPrograms) return;
  std::cout << coverage->table();
  EXPECT_THAT(coverage->missed(), testing::IsEmpty());
  if (count < kProgramsForEveryCombination) return;
  EXPECT_THAT(coverage->missed_combinations(), testing::IsEmpty());
}

using CudaPrograms = GpuTest;

TEST_F(CudaPrograms, MatchEveryReference) {
  std::vector<Device> devices(cuda_device_count());
  for (int index = 0; Device & device : devices) device = cuda_device(index++);
  check_programs(devices, program_count(kUsualGpuPrograms));
}

// Checks programs of each opening until enough of them have reached its schedule.
void expect_every_gpu_schedule(Mode mode, Device gpu) {
  constexpr uint64_t kMaxMisses = 20;
  const uint64_t wanted = std::max<uint64_t>(1, program_count(kUsualGpuPrograms) / kUsualGpuPrograms);
  for (const GpuOpening& aim : gpu_openings()) {
    const auto has_it = [&](const std::string& launch) { return absl::StrContains(launch, aim.schedule); };
    uint64_t reached = 0;
    uint64_t tried = 0;
    for (uint64_t seed = first_seed(); reached < wanted && tried < kMaxMisses * (reached + 1); ++seed) {
      Program program = generate(seed, aim.opening);
      if (program.mode != mode) continue;
      ++tried;
      program.device = gpu;
      const Outcome outcome = check_with_note(seed, program);
      if (outcome.failure) return report(seed, program, *outcome.failure);
      reached += std::ranges::any_of(outcome.launches, has_it) ? 1 : 0;
    }
    EXPECT_EQ(reached, wanted) << aim.schedule;
  }
}

TEST_F(CudaPrograms, ReachEveryScheduleEagerly) { expect_every_gpu_schedule(Mode::eager, gpu); }
TEST_F(CudaPrograms, ReachEveryScheduleTraced) { expect_every_gpu_schedule(Mode::traced, gpu); }
TEST_F(CudaPrograms, ReachEveryScheduleExported) { expect_every_gpu_schedule(Mode::exported, gpu); }

TEST(RandomPrograms, AreFixedByTheirSeed) {
  EXPECT_EQ(to_string(generate(7)), to_string(generate(7)));
  EXPECT_NE(to_string(generate(7)), to_string(generate(8)));
}

TEST(RandomPrograms, UseEveryOperation) {
  std::set<const Operation*> unused;
  for (const auto table : every_table()) {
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
