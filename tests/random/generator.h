#pragma once

#include <cstdint>

#include "tests/random/openings.h"
#include "tests/random/program.h"

namespace plait::fuzz {

// A step whose recording fails through the library's fault ends the program, so that checking it finds that.
Program generate(uint64_t seed);
Program generate(uint64_t seed, const Opening& opening);

}  // namespace plait::fuzz
