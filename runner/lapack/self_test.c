#include "runner/lapack/self_test.h"

#include "runner/lapack/libc.h"
#include "runner/lapack/numbers.h"

// Large enough for a blocked factorization and whole register tiles, and odd, so that the tiles have edges.
enum { kTestOrder = 101, kTestColumns = 19 };

// Small integers with no pattern, so that the right-hand side is exact.
static double test_number(int row, int column, int part) {
  const uint32_t mixed = (uint32_t)(row * 131 + column * 8191 + part * 524287 + 1) * 2654435761U;
  return (int)((mixed ^ mixed >> 15) * 2246822519U >> 29) - 4;
}

// Each column has one dominant element, off the diagonal: the matrix is well conditioned, and needs pivoting.
static double test_matrix(int row, int column, int part) {
  const bool dominates = part == 0 && row == (column * 7 + 3) % kTestOrder;
  return dominates ? 8 * kTestOrder : test_number(row, column, part);
}

static bool solves_test_system(const struct PlaitLapack* library, enum PlaitLapackType type, char* a,
                               char* b) {
  const int n = kTestOrder, k = kTestColumns, parts = plait_parts(type);
  // Column j of the solution is j + 1 in row 5j, and 1 in the last row.
  for (int column = 0; column < n; ++column) {
    for (int place = 0; place < n * parts; ++place) {
      const int row = place / parts, part = place % parts;
      plait_set_real(type, a, column * n * parts + place, test_matrix(row, column, part));
      if (column < k)
        plait_set_real(type, b, column * n * parts + place,
                       (column + 1) * test_matrix(row, 5 * column, part) + test_matrix(row, n - 1, part));
    }
  }
  int pivots[kTestOrder], info = 0;
  PLAIT_FORTRAN(library->functions[type][kPlaitGetrf], &n, &n, a, &n, pivots, &info);
  if (info != 0) return false;
  PLAIT_FORTRAN(library->functions[type][kPlaitGetrs], "N", &n, &k, a, &n, pivots, b, &n, &info);
  const double tolerance = plait_is_double(type) ? 1e-11 : 1e-3;
  for (int column = 0; column < k; ++column) {
    for (int place = 0; place < n * parts; ++place) {
      const double expected = place == 5 * column * parts ? column + 1 : place == (n - 1) * parts;
      if (!(__builtin_fabs(plait_real(type, b, column * n * parts + place) - expected) < tolerance))
        return false;
    }
  }
  return true;
}

bool plait_test_lapack(const struct PlaitLapack* library) {
  const size_t column_bytes = 2 * sizeof(double) * kTestOrder;
  char* memory = malloc(column_bytes * (kTestOrder + kTestColumns));
  bool is_right = memory != NULL;
  for (int type = 0; is_right && type < kPlaitLapackTypeCount; ++type)
    is_right =
        solves_test_system(library, (enum PlaitLapackType)type, memory, memory + column_bytes * kTestOrder);
  free(memory);
  return is_right;
}
