// Interval arithmetic on formulas: bounds on each value while each input stays in a range.
#pragma once

#include <stdint.h>

#include "runner/formulas.h"

#ifdef __cplusplus
extern "C" {
#endif

// Both ends belong to it.
struct PlaitInterval {
  int64_t low;
  int64_t high;
};

// As plait_load_constants and then plait_compute. Widening the range of an input never narrows a result. That
// holds for huge inputs too, as every step saturates.
void plait_bound(const struct PlaitFormulas* formulas, struct PlaitRange operations,
                 struct PlaitInterval* values);

#ifdef __cplusplus
}
#endif
