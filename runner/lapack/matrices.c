#include "runner/lapack/matrices.h"

#include <stddef.h>

#include "runner/formulas.h"
#include "runner/lapack/numbers.h"

// A transposing copy follows so many rows at once. Rows whose stride is a power of two all fall into one set
// of the cache, and more than this would not fit there.
enum { kRowsInStrip = 8 };

struct PlaitStridedMatrix plait_row_major(enum PlaitLapackType type, void* first, int64_t columns) {
  const int64_t bytes = plait_number_bytes(type);
  return (struct PlaitStridedMatrix){first, columns * bytes, bytes, plait_real_bytes(type)};
}

struct PlaitStridedMatrix plait_column_major(enum PlaitLapackType type, void* first,
                                             int64_t leading_dimension) {
  const int64_t bytes = plait_number_bytes(type);
  return (struct PlaitStridedMatrix){first, bytes, leading_dimension * bytes, plait_real_bytes(type)};
}

// It is inlined for each size of an element, so that moving one is a load and a store.
__attribute__((always_inline)) static inline void copy_elements(struct PlaitStridedMatrix to,
                                                                struct PlaitStridedMatrix from, int64_t rows,
                                                                int64_t columns, size_t bytes) {
  for (int64_t strip = 0; strip < rows; strip += kRowsInStrip) {
    const int64_t height = plait_min(rows - strip, kRowsInStrip);
    for (int64_t column = 0; column < columns; ++column) {
      char* target = to.first + strip * to.row_stride + column * to.column_stride;
      const char* source = from.first + strip * from.row_stride + column * from.column_stride;
      for (int64_t row = 0; row < height; ++row)
        __builtin_memcpy(target + row * to.row_stride, source + row * from.row_stride, bytes);
    }
  }
}

static void copy_by_strides(struct PlaitStridedMatrix to, struct PlaitStridedMatrix from, int64_t rows,
                            int64_t columns, int64_t bytes) {
  if (to.row_stride == bytes && from.row_stride == bytes) {
    for (int64_t column = 0; column < columns; ++column)
      __builtin_memcpy(to.first + column * to.column_stride, from.first + column * from.column_stride,
                       (size_t)(rows * bytes));
  } else if (to.column_stride == bytes && from.column_stride == bytes) {
    for (int64_t row = 0; row < rows; ++row)
      __builtin_memcpy(to.first + row * to.row_stride, from.first + row * from.row_stride,
                       (size_t)(columns * bytes));
  } else if (bytes == 4) {
    copy_elements(to, from, rows, columns, 4);
  } else if (bytes == 8) {
    copy_elements(to, from, rows, columns, 8);
  } else {
    copy_elements(to, from, rows, columns, 16);
  }
}

void plait_copy_matrix(enum PlaitLapackType type, struct PlaitStridedMatrix to,
                       struct PlaitStridedMatrix from, int64_t rows, int64_t columns) {
  const int64_t real_bytes = plait_real_bytes(type);
  if (plait_parts(type) == 1 || (to.part_stride == real_bytes && from.part_stride == real_bytes)) {
    copy_by_strides(to, from, rows, columns, plait_number_bytes(type));
    return;
  }
  copy_by_strides(to, from, rows, columns, real_bytes);
  to.first += to.part_stride;
  from.first += from.part_stride;
  copy_by_strides(to, from, rows, columns, real_bytes);
}

void plait_set_identity(enum PlaitLapackType type, void* first, int64_t order, int64_t leading_dimension) {
  __builtin_memset(first, 0, (size_t)(order * leading_dimension * plait_number_bytes(type)));
  for (int64_t k = 0; k < order; ++k)
    plait_set_real(type, first, k * (leading_dimension + 1) * plait_parts(type), 1);
}

bool plait_is_finite(enum PlaitLapackType type, const void* first, int64_t rows, int64_t columns,
                     int64_t leading_dimension, bool only_lower_triangle) {
  const int64_t parts = plait_parts(type);
  for (int64_t column = 0; column < columns; ++column) {
    for (int64_t place = only_lower_triangle ? column * parts : 0; place < rows * parts; ++place) {
      if (!__builtin_isfinite(plait_real(type, first, column * leading_dimension * parts + place)))
        return false;
    }
  }
  return true;
}
