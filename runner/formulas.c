#include "runner/formulas.h"

#include <stddef.h>

void plait_load_constants(const struct PlaitFormulas* formulas, int64_t* values) {
  const size_t count = (size_t)(formulas->value_count - formulas->input_count);
  if (count > 0)
    __builtin_memcpy(values + formulas->input_count, formulas->constants, count * sizeof *values);
}

bool plait_compute(const struct PlaitFormulas* formulas, struct PlaitRange operations, int64_t* values) {
  bool has_overflowed = false;
  for (int32_t index = operations.first; index < operations.end; ++index) {
    const struct PlaitOperation* operation = &formulas->operations[index];
    const int64_t a = values[operation->a];
    const int64_t b = values[operation->b];
    const int64_t divisor = plait_max(b, 1);
    int64_t result = 0;
    switch ((enum PlaitOperator)operation->kind) {
      case kPlaitMultiplyAdd:
        has_overflowed |= __builtin_mul_overflow(a, b, &result);
        has_overflowed |= __builtin_add_overflow(result, values[operation->c], &result);
        break;
      case kPlaitDivide:
        result = plait_floor_divide(a, divisor);
        break;
      case kPlaitDivideSum:
        has_overflowed |= __builtin_add_overflow(a, b, &result);
        result = plait_floor_divide(result, divisor);
        break;
      case kPlaitModulo:
        result = (int64_t)((uint64_t)a - (uint64_t)plait_floor_divide(a, divisor) * (uint64_t)divisor);
        break;
      case kPlaitMinimum:
        result = plait_min(a, b);
        break;
      case kPlaitMaximum:
        result = plait_max(a, b);
        break;
    }
    values[operation->result] = result;
  }
  return !has_overflowed;
}
