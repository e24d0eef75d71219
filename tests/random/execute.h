// Runs a program as its user would: handles go as soon as they may, and values are read along the way.
#pragma once

#include <vector>

#include "tests/random/program.h"

namespace plait::fuzz {

struct Reading {
  int step = 0;
  Bits bits;
};

// In the order of time, so a step may have several.
using Readings = std::vector<Reading>;

Readings execute(const Program& program, Variation variation);

}  // namespace plait::fuzz
