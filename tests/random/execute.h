// Runs a program as its user would: handles go as soon as they may, and values are read along the way.
#pragma once

#include <vector>

#include "tests/random/program.h"

namespace plait::fuzz {

struct Reading {
  int step = 0;
  Bits bits;
};

struct Execution {
  std::vector<Reading> readings;  // in the order of time, so a step may have several
  bool wrote_in_place = false;
};

Execution execute(const Program& program, Variation variation);

Bits read_bits(const Tensor& tensor);

}  // namespace plait::fuzz
