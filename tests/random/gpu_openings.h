// Openings that aim at the schedules which only a GPU has.
#pragma once

#include <span>

#include "tests/random/openings.h"

namespace plait::fuzz {

struct GpuOpening {
  const char* schedule;  // words from the description of a launch
  Opening opening;
};

std::span<const GpuOpening> gpu_openings();

}  // namespace plait::fuzz
