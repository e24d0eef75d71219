#include "tests/random/checks.h"

#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>

#include "runtime/cache/plan_cache.h"

namespace plait::fuzz {

Outcome check(const Program& program) {
  // The plans of an earlier program could give this one size parameters, and its seed alone would not fail.
  runtime::set_plan_cache_limit(runtime::set_plan_cache_limit(0));
  Outcome outcome;
  const auto is_telling = [](const std::string& reason) {
    return absl::StrContains(reason, "split into chunks") || absl::StrContains(reason, "another layout");
  };
  const runtime::PlanObserver note_plan = [&](const ir::Plan& plan) {
    for (const ir::PlanBuffer& buffer : plan.buffers) outcome.wrote_in_place |= buffer.left_in.has_value();
    for (const ir::Launch& launch : plan.launches)
      outcome.launches.insert(
          absl::StrCat(launch.schedule, is_telling(launch.reason) ? "; " + launch.reason : ""));
  };
  const OnMachine machine(program.machine);
  const runtime::ScopedSettings settings({.fuse = true, .threads = 1, .plan_observer = &note_plan});
  try {
    (program.mode == Mode::eager ? check_eager : check_traced)(program, outcome);
  } catch (const Inapplicable&) {
    throw;
  } catch (const std::exception& error) {
    // A program is made before it has a device, and a GPU has only the small matrices of linalg.
    if (program.device == cpu || !absl::StrContains(error.what(), "needs LAPACK"))
      outcome.failure = absl::StrCat(outcome.stage, ": ", error.what());
  }
  return outcome;
}

OnOtherThreads::OnOtherThreads(const Program& program)
    : machine_({program.machine.vectors, program.other_cores.value_or(program.machine.cores),
                program.machine.has_tiny_cache, program.machine.has_dots}) {}

}  // namespace plait::fuzz
