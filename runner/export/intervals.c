#include "runner/export/intervals.h"

static int64_t saturating_add(int64_t a, int64_t b) {
  int64_t sum = 0;
  if (!__builtin_add_overflow(a, b, &sum)) return sum;
  return a < 0 ? INT64_MIN : INT64_MAX;
}

static int64_t saturating_multiply(int64_t a, int64_t b) {
  int64_t product = 0;
  if (!__builtin_mul_overflow(a, b, &product)) return product;
  return (a < 0) != (b < 0) ? INT64_MIN : INT64_MAX;
}

static struct PlaitInterval add_intervals(struct PlaitInterval a, struct PlaitInterval b) {
  return (struct PlaitInterval){saturating_add(a.low, b.low), saturating_add(a.high, b.high)};
}

static struct PlaitInterval multiply_intervals(struct PlaitInterval a, struct PlaitInterval b) {
  struct PlaitInterval hull = {INT64_MAX, INT64_MIN};
  for (int corner = 0; corner < 4; ++corner) {
    const int64_t product =
        saturating_multiply(corner < 2 ? a.low : a.high, corner % 2 == 0 ? b.low : b.high);
    hull = (struct PlaitInterval){plait_min(hull.low, product), plait_max(hull.high, product)};
  }
  return hull;
}

// A larger divisor brings a quotient closer to 0.
static struct PlaitInterval divide_intervals(struct PlaitInterval a, struct PlaitInterval b) {
  const int64_t least = plait_max(b.low, 1), most = plait_max(b.high, 1);
  return (struct PlaitInterval){plait_floor_divide(a.low, a.low < 0 ? least : most),
                                plait_floor_divide(a.high, a.high < 0 ? most : least)};
}

static struct PlaitInterval bound_operation(const struct PlaitOperation* operation,
                                            const struct PlaitInterval* values) {
  const struct PlaitInterval a = values[operation->a], b = values[operation->b];
  switch ((enum PlaitOperator)operation->kind) {
    case kPlaitMultiplyAdd:
      return add_intervals(multiply_intervals(a, b), values[operation->c]);
    case kPlaitDivide:
      return divide_intervals(a, b);
    case kPlaitDivideSum:  // This is a / b + 1, but a divisor below 1 counts as 1, and then adds only itself.
      return add_intervals(divide_intervals(a, b), (struct PlaitInterval){plait_min(b.low, 1), 1});
    case kPlaitModulo: {
      const int64_t most = plait_max(b.high, 1) - 1;
      return (struct PlaitInterval){0, a.low >= 0 ? plait_min(most, a.high) : most};
    }
    case kPlaitMinimum:
      return (struct PlaitInterval){plait_min(a.low, b.low), plait_min(a.high, b.high)};
    case kPlaitMaximum:
      break;
  }
  return (struct PlaitInterval){plait_max(a.low, b.low), plait_max(a.high, b.high)};
}

void plait_bound(const struct PlaitFormulas* formulas, struct PlaitRange operations,
                 struct PlaitInterval* values) {
  for (int32_t value = formulas->input_count; value < formulas->value_count; ++value) {
    const int64_t constant = formulas->constants[value - formulas->input_count];
    values[value] = (struct PlaitInterval){constant, constant};
  }
  for (int32_t index = operations.first; index < operations.end; ++index)
    values[formulas->operations[index].result] = bound_operation(&formulas->operations[index], values);
}
