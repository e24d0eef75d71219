// Arrays of any PlaitLapackType, as arrays of real numbers. A complex number takes two places.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "runner/lapack/library.h"

static inline bool plait_is_double(enum PlaitLapackType type) {
  return type == kPlaitF64 || type == kPlaitC128;
}
static inline int plait_parts(enum PlaitLapackType type) { return type >= kPlaitC64 ? 2 : 1; }
static inline int64_t plait_real_bytes(enum PlaitLapackType type) { return plait_is_double(type) ? 8 : 4; }
static inline int64_t plait_number_bytes(enum PlaitLapackType type) {
  return plait_parts(type) * plait_real_bytes(type);
}

static inline double plait_real(enum PlaitLapackType type, const void* array, int64_t place) {
  return plait_is_double(type) ? ((const double*)array)[place] : ((const float*)array)[place];
}

static inline void plait_set_real(enum PlaitLapackType type, void* array, int64_t place, double value) {
  if (plait_is_double(type)) {
    ((double*)array)[place] = value;
  } else {
    ((float*)array)[place] = (float)value;
  }
}
