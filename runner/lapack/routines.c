#include "runner/lapack/routines.h"

#include "runner/formulas.h"
#include "runner/lapack/libc.h"
#include "runner/lapack/matrices.h"
#include "runner/lapack/numbers.h"

enum {
  kLineBytes = 64,
  // OpenBLAS has memory for only so many callers at once.
  kMostLapackParts = 64,
  // Less work than this, in additions, does not repay a thread. A call counts as at least the second number.
  kAdditionsPerLapackPart = 1 << 17,
  kAdditionsPerLapackCall = 1 << 12,
  kClaimsPerLapackPart = 16,
};

// How a matrix has fared. Unless it is done, its results become NaN.
enum Outcome { kIsDone, kIsUndefined, kHasFailed };

// One matrix of the batch, with the scratch memory of the part that has it.
struct Problem {
  const struct PlaitLapackJob* job;
  enum PlaitLinalgRoutine routine;
  enum PlaitLapackType type;
  void* const* functions;
  char* arrays[kPlaitLapackArrayCount];
  struct PlaitStridedMatrix operands[2];
  char* results[3];
  // A solver keeps its matrix from one problem to the next, for a batch that repeats it.
  const char* kept_matrix;
  enum Outcome kept_outcome;
};

static bool is_any_svd(enum PlaitLinalgRoutine routine) { return routine >= kPlaitSvd; }

static int columns_of_q_or_u(const struct PlaitLapackJob* job) {
  const int32_t routine = job->routine->routine;
  return routine == kPlaitQrComplete || routine == kPlaitSvdComplete ? job->m : job->p;
}

static int rows_of_vh(const struct PlaitLapackJob* job) {
  return job->routine->routine == kPlaitSvdComplete ? job->n : job->p;
}

// The calls that take a workspace. With a length of -1, they only write the length that they want into it.
// Each returns LAPACK's `info`.

static int call_syevd(const struct Problem* x, int length) {
  const struct PlaitLapackJob* job = x->job;
  char* const* array = x->arrays;
  const char* wanted = x->routine == kPlaitEigh ? "V" : "N";
  int info = 0;
  if (plait_parts(x->type) == 2) {
    PLAIT_FORTRAN(x->functions[kPlaitSyevd], wanted, "L", &job->n, array[kPlaitArrayA], &job->lda,
                  array[kPlaitArrayValues], array[kPlaitArrayWork], &length, array[kPlaitArrayRealWork],
                  &job->real_work_length, array[kPlaitArrayIntegers], &job->integer_count, &info);
  } else {
    PLAIT_FORTRAN(x->functions[kPlaitSyevd], wanted, "L", &job->n, array[kPlaitArrayA], &job->lda,
                  array[kPlaitArrayValues], array[kPlaitArrayWork], &length, array[kPlaitArrayIntegers],
                  &job->integer_count, &info);
  }
  return info;
}

// The real version gives all the real parts of the eigenvalues, and then all the imaginary ones.
static int call_geev(const struct Problem* x, int length) {
  const struct PlaitLapackJob* job = x->job;
  char* const* array = x->arrays;
  char *values = array[kPlaitArrayValues], *vectors = array[kPlaitArrayB];
  const char* wanted = x->routine == kPlaitEig ? "V" : "N";
  int info = 0;
  if (plait_parts(x->type) == 2) {
    PLAIT_FORTRAN(x->functions[kPlaitGeev], "N", wanted, &job->n, array[kPlaitArrayA], &job->lda, values,
                  vectors, &job->lda, vectors, &job->lda, array[kPlaitArrayWork], &length,
                  array[kPlaitArrayRealWork], &info);
  } else {
    char* imaginary = length < 0 ? values : values + job->n * plait_real_bytes(x->type);
    PLAIT_FORTRAN(x->functions[kPlaitGeev], "N", wanted, &job->n, array[kPlaitArrayA], &job->lda, values,
                  imaginary, vectors, &job->lda, vectors, &job->lda, array[kPlaitArrayWork], &length, &info);
  }
  return info;
}

static int call_geqrf(const struct Problem* x, int length) {
  int info = 0;
  PLAIT_FORTRAN(x->functions[kPlaitGeqrf], &x->job->m, &x->job->n, x->arrays[kPlaitArrayA], &x->job->lda,
                x->arrays[kPlaitArrayValues], x->arrays[kPlaitArrayWork], &length, &info);
  return info;
}

static int call_orgqr(const struct Problem* x, int length) {
  const int columns = columns_of_q_or_u(x->job);
  int info = 0;
  PLAIT_FORTRAN(x->functions[kPlaitOrgqr], &x->job->m, &columns, &x->job->p, x->arrays[kPlaitArrayA],
                &x->job->lda, x->arrays[kPlaitArrayValues], x->arrays[kPlaitArrayWork], &length, &info);
  return info;
}

static int call_gesdd(const struct Problem* x, int length) {
  const struct PlaitLapackJob* job = x->job;
  char* const* array = x->arrays;
  const char* wanted = x->routine == kPlaitSvd ? "S" : x->routine == kPlaitSvdComplete ? "A" : "N";
  int info = 0;
  if (plait_parts(x->type) == 2) {
    PLAIT_FORTRAN(x->functions[kPlaitGesdd], wanted, &job->m, &job->n, array[kPlaitArrayA], &job->lda,
                  array[kPlaitArrayValues], array[kPlaitArrayB], &job->lda, array[kPlaitArrayVh], &job->ldvh,
                  array[kPlaitArrayWork], &length, array[kPlaitArrayRealWork], array[kPlaitArrayIntegers],
                  &info);
  } else {
    PLAIT_FORTRAN(x->functions[kPlaitGesdd], wanted, &job->m, &job->n, array[kPlaitArrayA], &job->lda,
                  array[kPlaitArrayValues], array[kPlaitArrayB], &job->lda, array[kPlaitArrayVh], &job->ldvh,
                  array[kPlaitArrayWork], &length, array[kPlaitArrayIntegers], &info);
  }
  return info;
}

// One matrix.

static void load_operand(const struct Problem* x, int operand, int columns) {
  char* array = x->arrays[operand == 0 ? kPlaitArrayA : kPlaitArrayB];
  plait_copy_matrix(x->type, plait_column_major(x->type, array, x->job->lda), x->operands[operand], x->job->m,
                    columns);
}

// The iterative routines may never end, or may stop the process, if they meet NaN or an infinity.
static bool load_if_finite(const struct Problem* x, bool only_lower_triangle) {
  const struct PlaitLapackJob* job = x->job;
  load_operand(x, 0, job->n);
  return plait_is_finite(x->type, x->arrays[kPlaitArrayA], job->m, job->n, job->lda, only_lower_triangle);
}

static void store_matrix(const struct Problem* x, int result, enum PlaitLapackArray array, int rows,
                         int columns) {
  const int leading = array == kPlaitArrayVh ? x->job->ldvh : x->job->lda;
  plait_copy_matrix(x->type, plait_row_major(x->type, x->results[result], columns),
                    plait_column_major(x->type, x->arrays[array], leading), rows, columns);
}

static void store_values(const struct Problem* x, int result) {
  __builtin_memcpy(x->results[result], x->arrays[kPlaitArrayValues],
                   (size_t)(x->job->result_reals[result] * plait_real_bytes(x->type)));
}

struct Complex {
  double re, im;
};

static struct Complex diagonal_element(const struct Problem* x, int64_t position) {
  const int64_t place = position * (x->job->lda + 1) * plait_parts(x->type);
  const char* a = x->arrays[kPlaitArrayA];
  return (struct Complex){plait_real(x->type, a, place),
                          plait_parts(x->type) == 2 ? plait_real(x->type, a, place + 1) : 0};
}

static bool has_zero_on_diagonal(const struct Problem* x) {
  for (int position = 0; position < x->job->n; ++position) {
    const struct Complex pivot = diagonal_element(x, position);
    if (pivot.re == 0 && pivot.im == 0) return true;
  }
  return false;
}

// Leaves the triangle or the LU factors in the array A. It has failed if the matrix is singular.
static enum Outcome load_factors(struct Problem* x) {
  const struct PlaitLapackJob* job = x->job;
  if (x->kept_matrix == x->operands[0].first) return x->kept_outcome;
  load_operand(x, 0, job->n);
  char* a = x->arrays[kPlaitArrayA];
  const bool has_pivots = x->routine != kPlaitSolveLower && x->routine != kPlaitSolveUpper;
  int info = 0;
  if (has_pivots)
    PLAIT_FORTRAN(x->functions[kPlaitGetrf], &job->n, &job->n, a, &job->lda, x->arrays[kPlaitArrayIntegers],
                  &info);
  x->kept_matrix = x->operands[0].first;
  x->kept_outcome = has_zero_on_diagonal(x) ? kHasFailed : kIsDone;
  // Among NaNs, the search for a pivot may settle on a 0 of a matrix that is not singular.
  if (x->kept_outcome == kHasFailed && has_pivots &&
      !plait_is_finite(x->type, a, job->n, job->n, job->lda, false))
    x->kept_outcome = kIsUndefined;
  return x->kept_outcome;
}

static enum Outcome solve_system(struct Problem* x) {
  const struct PlaitLapackJob* job = x->job;
  const enum Outcome factored = load_factors(x);
  if (factored != kIsDone) return factored;
  char *a = x->arrays[kPlaitArrayA], *b = x->arrays[kPlaitArrayB];
  const int columns = x->routine == kPlaitInv ? job->n : job->k;
  if (x->routine == kPlaitInv) {
    plait_set_identity(x->type, b, job->n, job->lda);
  } else {
    load_operand(x, 1, columns);
  }
  if (x->routine == kPlaitSolve || x->routine == kPlaitInv) {
    int info = 0;
    PLAIT_FORTRAN(x->functions[kPlaitGetrs], "N", &job->n, &columns, a, &job->lda,
                  x->arrays[kPlaitArrayIntegers], b, &job->lda, &info);
  } else {
    static const float kOneF32[2] = {1, 0};
    static const double kOneF64[2] = {1, 0};
    const void* one = plait_is_double(x->type) ? (const void*)kOneF64 : (const void*)kOneF32;
    PLAIT_FORTRAN(x->functions[kPlaitTrsm], "L", x->routine == kPlaitSolveLower ? "L" : "U", "N", "N",
                  &job->n, &columns, one, a, &job->lda, b, &job->lda);
  }
  store_matrix(x, 0, kPlaitArrayB, job->n, columns);
  return kIsDone;
}

static void store_number(const struct Problem* x, int result, struct Complex number) {
  plait_set_real(x->type, x->results[result], 0, number.re);
  if (plait_parts(x->type) == 2) plait_set_real(x->type, x->results[result], 1, number.im);
}

// The product of the pivots keeps its exponent apart, so it overflows only if the result does.
static enum Outcome find_determinant(struct Problem* x) {
  enum { kBeyondAnyExponent = 1 << 12 };
  const enum Outcome factored = x->job->n > 0 ? load_factors(x) : kIsDone;
  if (factored == kIsUndefined) return factored;
  const bool is_singular = factored == kHasFailed;
  const int* pivots = (const int*)x->arrays[kPlaitArrayIntegers];
  struct Complex sign = {is_singular ? 0 : 1, 0};
  double significand = sign.re;
  int64_t exponent = 0;
  for (int position = 0; !is_singular && position < x->job->n; ++position) {
    const struct Complex pivot = diagonal_element(x, position);
    const double magnitude = plait_parts(x->type) == 2 ? hypot(pivot.re, pivot.im) : __builtin_fabs(pivot.re);
    struct Complex unit = {pivot.re < 0 ? -1 : 1, 0};
    if (plait_parts(x->type) == 2) unit = (struct Complex){pivot.re / magnitude, pivot.im / magnitude};
    if (pivots[position] != position + 1) unit = (struct Complex){-unit.re, -unit.im};
    sign = (struct Complex){sign.re * unit.re - sign.im * unit.im, sign.re * unit.im + sign.im * unit.re};
    int own = 0, carried = 0;
    significand = frexp(significand * frexp(magnitude, &own), &carried);
    exponent += own + carried;
  }
  if (x->routine == kPlaitSlogdet) {
    store_number(x, 0, sign);
    // From 1 to 2, so that the logarithm of 1 is exactly 0.
    plait_set_real(x->type, x->results[1], 0, log(2 * significand) + (double)(exponent - 1) * log(2));
    return kIsDone;
  }
  const int scale = (int)plait_max(-kBeyondAnyExponent, plait_min(exponent, kBeyondAnyExponent));
  store_number(x, 0,
               (struct Complex){ldexp(sign.re * significand, scale), ldexp(sign.im * significand, scale)});
  return kIsDone;
}

// A row-major lower triangle is the column-major upper triangle of the transpose, and so is its factor. So
// this transposes nothing, and works in the result.
static enum Outcome find_cholesky(const struct Problem* x) {
  const int n = x->job->n;
  const int64_t bytes = plait_number_bytes(x->type);
  struct PlaitStridedMatrix to = plait_row_major(x->type, x->results[0], n), from = x->operands[0];
  const bool has_dense_rows = from.column_stride == bytes;
  if (!has_dense_rows) plait_copy_matrix(x->type, to, from, n, n);
  for (int64_t row = 0; row < n; ++row, to.first += to.row_stride, from.first += from.row_stride) {
    if (has_dense_rows) plait_copy_matrix(x->type, to, from, 1, row + 1);
    __builtin_memset(to.first + (row + 1) * bytes, 0, (size_t)((n - row - 1) * bytes));
  }
  int info = 0;
  PLAIT_FORTRAN(x->functions[kPlaitPotrf], "U", &n, x->results[0], &n, &info);
  if (info == 0) return kIsDone;
  const double radicand =
      plait_real(x->type, x->results[0], (info - 1) * ((int64_t)n + 1) * plait_parts(x->type));
  return __builtin_isnan(radicand) ? kIsUndefined : kHasFailed;
}

static enum Outcome find_hermitian_eigenvalues(const struct Problem* x) {
  if (!load_if_finite(x, true) || call_syevd(x, x->job->work_length) != 0) return kIsUndefined;
  store_values(x, 0);
  if (x->routine == kPlaitEigh) store_matrix(x, 1, kPlaitArrayA, x->job->n, x->job->n);
  return kIsDone;
}

// Of a real matrix, two conjugate eigenvectors share two columns: the real part, and the imaginary part of
// the one whose eigenvalue has a positive imaginary part.
static void unpack_eigenvectors(const struct Problem* x) {
  const int64_t n = x->job->n, lda = x->job->lda;
  const char* vectors = x->arrays[kPlaitArrayB];
  for (int64_t row = 0; row < n; ++row) {
    for (int64_t column = 0; column < n; ++column) {
      const double imaginary = plait_real(x->type, x->arrays[kPlaitArrayValues], n + column);
      const int64_t place = (imaginary < 0 ? column - 1 : column) * lda + row;
      const double second = imaginary == 0 ? 0 : plait_real(x->type, vectors, place + lda);
      plait_set_real(x->type, x->results[1], 2 * (row * n + column), plait_real(x->type, vectors, place));
      plait_set_real(x->type, x->results[1], 2 * (row * n + column) + 1, imaginary < 0 ? -second : second);
    }
  }
}

static enum Outcome find_eigenvalues(const struct Problem* x) {
  const int n = x->job->n;
  if (!load_if_finite(x, false) || call_geev(x, x->job->work_length) != 0) return kIsUndefined;
  if (plait_parts(x->type) == 2) {
    store_values(x, 0);
    if (x->routine == kPlaitEig) store_matrix(x, 1, kPlaitArrayB, n, n);
    return kIsDone;
  }
  plait_copy_matrix(x->type, plait_row_major(x->type, x->results[0], 2),
                    plait_column_major(x->type, x->arrays[kPlaitArrayValues], n), n, 2);
  if (x->routine == kPlaitEig) unpack_eigenvectors(x);
  return kIsDone;
}

static enum Outcome find_qr(const struct Problem* x) {
  const struct PlaitLapackJob* job = x->job;
  const int inner = columns_of_q_or_u(job);
  const int64_t bytes = plait_number_bytes(x->type);
  load_operand(x, 0, job->n);
  call_geqrf(x, job->work_length);
  store_matrix(x, 1, kPlaitArrayA, inner, job->n);
  for (int64_t row = 1; row < inner; ++row)
    __builtin_memset(x->results[1] + row * job->n * bytes, 0, (size_t)(plait_min(row, job->n) * bytes));
  call_orgqr(x, job->work_length);
  store_matrix(x, 0, kPlaitArrayA, job->m, inner);
  return kIsDone;
}

static enum Outcome find_svd(const struct Problem* x) {
  const struct PlaitLapackJob* job = x->job;
  if (!load_if_finite(x, false) || call_gesdd(x, job->work_length) != 0) return kIsUndefined;
  store_values(x, x->routine == kPlaitSvdvals ? 0 : 1);
  if (x->routine == kPlaitSvdvals) return kIsDone;
  store_matrix(x, 0, kPlaitArrayB, job->m, columns_of_q_or_u(job));
  store_matrix(x, 2, kPlaitArrayVh, rows_of_vh(job), job->n);
  return kIsDone;
}

// Only these results have elements if an operand has none.
static enum Outcome solve_empty_problem(struct Problem* x) {
  const struct PlaitLapackJob* job = x->job;
  if (x->routine == kPlaitDet || x->routine == kPlaitSlogdet) return find_determinant(x);
  if (job->m > 0 && (x->routine == kPlaitQrComplete || x->routine == kPlaitSvdComplete))
    plait_set_identity(x->type, x->results[0], job->m, job->m);
  if (job->n > 0 && x->routine == kPlaitSvdComplete)
    plait_set_identity(x->type, x->results[2], job->n, job->n);
  return kIsDone;
}

static bool has_empty_operand(const struct PlaitLapackJob* job) {
  return job->p == 0 || (job->routine->operand_count == 2 && job->k == 0);
}

static enum Outcome solve_problem(struct Problem* x) {
  if (has_empty_operand(x->job)) return solve_empty_problem(x);
  switch (x->routine) {
    case kPlaitSolve:
    case kPlaitSolveLower:
    case kPlaitSolveUpper:
    case kPlaitInv:
      return solve_system(x);
    case kPlaitCholesky:
      return find_cholesky(x);
    case kPlaitDet:
    case kPlaitSlogdet:
      return find_determinant(x);
    case kPlaitEigh:
    case kPlaitEigvalsh:
      return find_hermitian_eigenvalues(x);
    case kPlaitEig:
    case kPlaitEigvals:
      return find_eigenvalues(x);
    case kPlaitQr:
    case kPlaitQrComplete:
      return find_qr(x);
    default:
      return find_svd(x);
  }
}

// The batch.

static const int64_t* sizes_of_call(const struct PlaitLapackRoutine* routine, const uint64_t* arguments) {
  return (const int64_t*)arguments + routine->operand_count + routine->result_count + routine->is_checked;
}

static struct Problem first_problem(const struct PlaitLapackJob* job) {
  const struct PlaitLapackRoutine* routine = job->routine;
  return (struct Problem){.job = job,
                          .routine = (enum PlaitLinalgRoutine)routine->routine,
                          .type = (enum PlaitLapackType)routine->type,
                          .functions = job->library->functions[routine->type]};
}

static void go_to_matrix(struct Problem* x, int64_t number) {
  const struct PlaitLapackRoutine* routine = x->job->routine;
  const uint64_t* arguments = x->job->arguments;
  const int64_t bytes = plait_real_bytes(x->type), rank = routine->batch_rank, parts = plait_parts(x->type);
  const int64_t* extents = sizes_of_call(routine, arguments) + 3;
  for (int operand = 0; operand < routine->operand_count; ++operand) {
    const int64_t* strides = extents + rank + operand * (rank + 1 + parts);
    int64_t offset = 0;
    for (int64_t axis = rank, rest = number; axis-- > 0; rest /= extents[axis])
      offset += rest % extents[axis] * strides[axis];
    x->operands[operand] = (struct PlaitStridedMatrix){
        (char*)(uintptr_t)(arguments[operand] + (uint64_t)(offset * bytes)), strides[rank] * bytes,
        strides[rank + 1] * bytes, parts == 2 ? strides[rank + 2] * bytes : 0};
  }
  for (int result = 0; result < routine->result_count; ++result)
    x->results[result] = (char*)(uintptr_t)(arguments[routine->operand_count + result] +
                                            (uint64_t)(number * x->job->result_reals[result] * bytes));
}

static void give_up(const struct Problem* x, enum Outcome outcome) {
  const struct PlaitLapackRoutine* routine = x->job->routine;
  for (int result = 0; result < routine->result_count; ++result) {
    for (int64_t place = 0; place < x->job->result_reals[result]; ++place)
      plait_set_real(x->type, x->results[result], place, __builtin_nan(""));
  }
  if (outcome != kHasFailed || !routine->is_checked) return;
  int64_t* word = (int64_t*)(uintptr_t)x->job->arguments[routine->operand_count + routine->result_count];
  __atomic_store_n(word, 1, __ATOMIC_RELAXED);
}

static uint64_t in_whole_lines(uint64_t bytes) { return (bytes + kLineBytes - 1) / kLineBytes * kLineBytes; }

void plait_run_lapack_part(struct PlaitLapackJob* job, int part) {
  struct Problem x = first_problem(job);
  const uint64_t scratch =
      in_whole_lines((uintptr_t)job->scratch) + (uint64_t)part * job->starts[kPlaitLapackArrayCount];
  for (int array = 0; array < kPlaitLapackArrayCount; ++array)
    x.arrays[array] = (char*)(uintptr_t)(scratch + job->starts[array]);
  const int64_t piece = plait_max(job->matrices / job->parts / kClaimsPerLapackPart, 1);
  for (int64_t first = 0;
       (first = __atomic_fetch_add(&job->claimed, piece, __ATOMIC_RELAXED)) < job->matrices;) {
    for (int64_t number = first; number < plait_min(first + piece, job->matrices); ++number) {
      go_to_matrix(&x, number);
      const enum Outcome outcome = solve_problem(&x);
      if (outcome != kIsDone) give_up(&x, outcome);
    }
  }
}

// Preparing a job.

static void count_result_reals(struct PlaitLapackJob* job) {
  const int64_t parts = plait_parts((enum PlaitLapackType)job->routine->type);
  const int64_t m = job->m, n = job->n, inner = columns_of_q_or_u(job);
  const int64_t square = n * n * parts, solution = n * job->k * parts, left = m * inner * parts;
  const int64_t right = rows_of_vh(job) * n * parts;
  const int64_t counts[][3] = {[kPlaitSolve] = {solution},
                               [kPlaitSolveLower] = {solution},
                               [kPlaitSolveUpper] = {solution},
                               [kPlaitInv] = {square},
                               [kPlaitCholesky] = {square},
                               [kPlaitDet] = {parts},
                               [kPlaitSlogdet] = {parts, 1},
                               [kPlaitEigh] = {n, square},
                               [kPlaitEigvalsh] = {n},
                               [kPlaitEig] = {2 * n, 2 * n * n},
                               [kPlaitEigvals] = {2 * n},
                               [kPlaitQr] = {left, inner * n * parts},
                               [kPlaitQrComplete] = {left, inner * n * parts},
                               [kPlaitSvd] = {left, job->p, right},
                               [kPlaitSvdComplete] = {left, job->p, right},
                               [kPlaitSvdvals] = {job->p}};
  __builtin_memcpy(job->result_reals, counts[job->routine->routine], sizeof job->result_reals);
}

// Columns that lie a large power of two apart evict one another from the cache.
static int leading_dimension(enum PlaitLapackType type, int rows) {
  const int64_t bytes = plait_number_bytes(type);
  return (int)plait_max(rows * bytes % (8 * kLineBytes) == 0 && rows > 0 ? rows + kLineBytes / bytes : rows,
                        1);
}

static int64_t ask_work_length(const struct PlaitLapackJob* job, int (*call)(const struct Problem*, int)) {
  union Answer {
    float f32[2];
    double f64[2];
    int integer;
  } answers[kPlaitLapackArrayCount] = {0};
  struct Problem x = first_problem(job);
  for (int array = 0; array < kPlaitLapackArrayCount; ++array) x.arrays[array] = (char*)&answers[array];
  call(&x, -1);
  // The answer is a float, which may have been rounded down.
  return (int64_t)(plait_real(x.type, &answers[kPlaitArrayWork], 0) * (1 + 0x1p-22)) + 1;
}

// LAPACK computes these lengths in 32 bits, so they must be known to fit before it is asked.
static bool find_work_lengths(struct PlaitLapackJob* job) {
  enum { kMostBlockColumns = 160 };
  const enum PlaitLinalgRoutine routine = (enum PlaitLinalgRoutine)job->routine->routine;
  const int64_t p = job->p, longer = plait_max(job->m, job->n);
  const bool has_singular_vectors = routine == kPlaitSvd || routine == kPlaitSvdComplete;
  const bool is_complex = plait_parts((enum PlaitLapackType)job->routine->type) == 2;
  if (routine < kPlaitEigh) {
    job->integer_count = job->p;
    return true;
  }
  const bool blocks_span_longer =
      routine == kPlaitQrComplete || routine == kPlaitSvdComplete || job->n > job->m;
  const double squares = (double)p * (double)p * (has_singular_vectors ? 5 : routine == kPlaitEigh ? 2 : 0);
  const double blocks = (double)(blocks_span_longer ? longer : p) * kMostBlockColumns;
  if (squares + blocks + (double)longer > INT32_MAX) return false;
  job->integer_count = 8 * job->p + 8;
  // What zheevd, zgeev and zgesdd ask for. The last needs no more for a long matrix than for its square
  // factor.
  const int64_t reals = routine == kPlaitEigh ? 2 * p * p + 5 * p + 1
                        : !has_singular_vectors
                            ? 7 * p
                            : p * plait_max(5 * p + 7, 2 * plait_min(longer, 2 * p) + 2 * p + 1);
  if (is_complex && reals > INT32_MAX) return false;
  job->real_work_length = is_complex ? (int)reals : 0;
  const int64_t length = is_any_svd(routine) ? ask_work_length(job, call_gesdd)
                         : routine >= kPlaitQr
                             ? plait_max(ask_work_length(job, call_geqrf), ask_work_length(job, call_orgqr))
                         : routine >= kPlaitEig ? ask_work_length(job, call_geev)
                                                : ask_work_length(job, call_syevd);
  job->work_length = (int)plait_min(length, INT32_MAX);
  return true;
}

static void lay_out_scratch(struct PlaitLapackJob* job) {
  const enum PlaitLinalgRoutine routine = (enum PlaitLinalgRoutine)job->routine->routine;
  const enum PlaitLapackType type = (enum PlaitLapackType)job->routine->type;
  const bool has_singular_vectors = routine == kPlaitSvd || routine == kPlaitSvdComplete;
  const int64_t columns_of_a =
      routine == kPlaitCholesky ? 0 : plait_max(job->n, routine == kPlaitQrComplete ? job->m : 0);
  const int64_t columns_of_b = has_singular_vectors                           ? columns_of_q_or_u(job)
                               : routine == kPlaitInv || routine == kPlaitEig ? job->n
                                                                              : job->k;
  const int64_t number = plait_number_bytes(type), real = plait_real_bytes(type);
  const int64_t bytes[kPlaitLapackArrayCount] = {
      [kPlaitArrayA] = job->lda * columns_of_a * number,
      [kPlaitArrayB] = job->lda * columns_of_b * number,
      [kPlaitArrayVh] = has_singular_vectors ? (int64_t)job->ldvh * job->n * number : 0,
      [kPlaitArrayValues] = 2 * real * job->p,
      [kPlaitArrayIntegers] = (int64_t)sizeof(int) * job->integer_count,
      [kPlaitArrayRealWork] = job->real_work_length * real,
      [kPlaitArrayWork] = job->work_length * number};
  // Each has a line to spare, since some of OpenBLAS's kernels load a vector past the end of their matrix.
  for (int array = 0; array < kPlaitLapackArrayCount; ++array)
    job->starts[array + 1] = job->starts[array] + in_whole_lines((uint64_t)bytes[array]) + kLineBytes;
}

// Either the caller's threads share out the matrices, or LAPACK's share the work of each.
static void divide_job(struct PlaitLapackJob* job, int max_threads) {
  const double elements = (double)job->m * (double)plait_max(job->n, job->k);
  const bool is_large = elements >= kPlaitLeastThreadedElements;
  if (is_large && (job->matrices < max_threads || !job->library->runs_side_by_side)) {
    job->library_threads = max_threads;
  } else if (job->library->runs_side_by_side) {
    const double each =
        (double)job->m * job->n * ((double)job->p * job->routine->cost + job->k) + kAdditionsPerLapackCall;
    const double paying = each * (double)job->matrices / kAdditionsPerLapackPart;
    const int64_t most = plait_min(plait_min(job->matrices, max_threads), kMostLapackParts);
    job->parts = (int)plait_max(paying < (double)most ? (int64_t)paying : most, 1);
  }
}

bool plait_prepare_lapack_job(struct PlaitLapackJob* job, const struct PlaitLapack* library,
                              const struct PlaitLapackRoutine* routine, const uint64_t* arguments,
                              int max_threads) {
  const int64_t* sizes = sizes_of_call(routine, arguments);
  if (plait_max(plait_max(sizes[0], sizes[1]), sizes[2]) > INT32_MAX / 2) return false;
  *job = (struct PlaitLapackJob){.parts = 1,
                                 .library_threads = 1,
                                 .library = library,
                                 .routine = routine,
                                 .arguments = arguments,
                                 .matrices = 1,
                                 .m = (int)sizes[0],
                                 .n = (int)sizes[1],
                                 .k = (int)sizes[2],
                                 .p = (int)plait_min(sizes[0], sizes[1])};
  for (int axis = 0; axis < routine->batch_rank; ++axis) job->matrices *= sizes[3 + axis];
  count_result_reals(job);
  if (has_empty_operand(job)) return true;
  job->lda = leading_dimension((enum PlaitLapackType)routine->type, job->m);
  job->ldvh = leading_dimension((enum PlaitLapackType)routine->type, rows_of_vh(job));
  if (!find_work_lengths(job)) return false;
  lay_out_scratch(job);
  divide_job(job, max_threads);
  // A size that overflows stays above what any allocation can give.
  const uint64_t most_bytes = INT64_MAX / kMostLapackParts, own = job->starts[kPlaitLapackArrayCount];
  job->scratch_bytes = (own < most_bytes ? own : most_bytes) * (uint64_t)job->parts + kLineBytes - 1;
  return true;
}
