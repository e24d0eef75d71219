#pragma once

#include <optional>
#include <string>

#include "tests/random/program.h"

namespace plait::fuzz {

struct Outcome {
  std::optional<std::string> failure;  // the first disagreement or exception
  bool reused_a_plan = false;          // a run with shapes that were new built none
  bool wrote_in_place = false;
};

// Holds each run of the program against:
// - the interpreter, at every evaluation;
// - itself: every reading of a value gives the same bits, and so does a run on several threads;
// - the eager model, for values that have one;
// - a replay, unfused and with every handle held. It takes each float reduction as it was read, so what the
//   program derived from one must come from those very bits.
// Throws Inapplicable if a step does not suit its operands as they were written.
Outcome check(const Program& program);

}  // namespace plait::fuzz
