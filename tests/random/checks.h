#pragma once

#include <optional>
#include <string>

#include "tests/random/program.h"

namespace plait::fuzz {

// Runs the program several ways, and describes the first disagreement or exception:
// - against the interpreter, for this machine and, where that runs and differs, for x86-64-v3;
// - against the eager model, for outputs that have one;
// - on several threads, bit for bit;
// - unfused, bit for bit, if it has no reduction.
// Throws Inapplicable if a step does not suit its operands.
std::optional<std::string> find_failure(const Program& program);

}  // namespace plait::fuzz
