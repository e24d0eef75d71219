// Size expressions as data: a straight-line program over an array of 64-bit values.
//
// The array starts with the inputs, which the caller sets. The other values are constants, and the results of
// operations. Everything else in the runner names a number by its position in such an array.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// The positions [first, end) of some table.
struct PlaitRange {
  int32_t first;
  int32_t end;
};

// Division rounds down, and a divisor below 1 counts as 1, as in ir::Expr.
enum PlaitOperator {
  kPlaitMultiplyAdd,  // a * b + c
  kPlaitDivide,       // a / b
  kPlaitDivideSum,    // (a + b) / b, which has tighter bounds than a sum and then a division
  kPlaitModulo,       // a % b
  kPlaitMinimum,      // of a and b
  kPlaitMaximum,
};

struct PlaitOperation {
  int32_t kind;  // a PlaitOperator
  int32_t result;
  int32_t a;
  int32_t b;
  int32_t c;
};

struct PlaitFormulas {
  const struct PlaitOperation* operations;
  const int64_t* constants;  // the first contents of the values after the inputs
  int32_t input_count;
  int32_t value_count;
};

// Comes before any plait_compute on these values. It leaves the inputs alone.
void plait_load_constants(const struct PlaitFormulas* formulas, int64_t* values);

// Runs some of the operations. It never traps. If a step overflows, it wraps around and the result is false.
bool plait_compute(const struct PlaitFormulas* formulas, struct PlaitRange operations, int64_t* values);

static inline int64_t plait_min(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t plait_max(int64_t a, int64_t b) { return a < b ? b : a; }

// The divisor is positive. Most are powers of two, and a shift is far quicker than a division.
static inline int64_t plait_floor_divide(int64_t a, int64_t divisor) {
  if ((divisor & (divisor - 1)) == 0) return a >> __builtin_ctzll((uint64_t)divisor);
  return a / divisor - (a % divisor < 0);
}

#ifdef __cplusplus
}
#endif
