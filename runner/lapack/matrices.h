// Moves matrices between plait's layouts and LAPACK's, which is column-major.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "runner/lapack/library.h"

// It may have any alignment. The strides count bytes.
struct PlaitStridedMatrix {
  char* first;
  int64_t row_stride;
  int64_t column_stride;
  int64_t part_stride;  // from a real part to its imaginary one
};

struct PlaitStridedMatrix plait_row_major(enum PlaitLapackType type, void* first, int64_t columns);
struct PlaitStridedMatrix plait_column_major(enum PlaitLapackType type, void* first,
                                             int64_t leading_dimension);

void plait_copy_matrix(enum PlaitLapackType type, struct PlaitStridedMatrix to,
                       struct PlaitStridedMatrix from, int64_t rows, int64_t columns);

// The rest take matrices that are aligned, and whose parts are adjacent.

void plait_set_identity(enum PlaitLapackType type, void* first, int64_t order, int64_t leading_dimension);
// Of a column-major matrix.
bool plait_is_finite(enum PlaitLapackType type, const void* first, int64_t rows, int64_t columns,
                     int64_t leading_dimension, bool only_lower_triangle);
