#pragma once

#include <optional>
#include <set>
#include <string>

#include "tests/random/program.h"

namespace plait::fuzz {

struct Outcome {
  std::string stage;                   // what was being checked last
  std::optional<std::string> failure;  // the first disagreement or exception
  std::set<std::string> launches;  // each one's schedule, and whether it was split, or lays an operand out
  bool reused_a_plan = false;      // a run with shapes that were new built none
  bool wrote_in_place = false;
  bool had_named_extents = false;
};

// Runs the program on its machine, in its mode. Throws Inapplicable if a step does not suit its operands as
// they were written.
Outcome check(const Program& program);

// The checks of each mode. They throw at the first disagreement.

// Holds each run against:
// - the interpreter, at every evaluation;
// - itself: every reading of a value gives the same bits, and so does a run on several threads and other
// cores;
// - the eager model, for values that have one;
// - a replay, unfused and with every handle held. It takes each float reduction as it was read, so what the
//   program derived from one must come from those very bits.
// The last two need the values of steps, so gradients do without them.
void check_eager(const Program& program, Outcome& outcome);

// Traces the program, with as many named extents as it allows, and with some sources captured. Holds:
// - a call at the written sizes against the interpreter's bounds for the graph that eager code records, or
//   for its own graph if eager code would store a sum on the way;
// - a call at each run's other sizes against the interpreter, unless the function refuses them;
// - a call on several threads and other cores, which may overwrite its arguments, against the same bits;
// - the export, if there is one, against the same bits too. A C program calls it, also in place.
// Then it plans the program once more, with extents that are too large to run.
void check_traced(const Program& program, Outcome& outcome);

// For the run that must repeat another's bits: three threads, and the program's other number of cores.
class OnOtherThreads {
 public:
  explicit OnOtherThreads(const Program& program);

 private:
  OnMachine machine_;
  runtime::ScopedSettings settings_{{.check = false, .threads = 3}};
};

}  // namespace plait::fuzz
