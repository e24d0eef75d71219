// Some builds of OpenBLAS compute wrong results on CPUs that are newer than they are, and report no error.
#pragma once

#include <stdbool.h>

#include "runner/lapack/library.h"

// Whether it solves a system with a known solution in each of the four types. That takes about a millisecond.
bool plait_test_lapack(const struct PlaitLapack* library);
