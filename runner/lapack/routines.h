// The routines of ir/linalg.h, by LAPACK. The JIT and exported functions both call it through this.
//
// A caller prepares a job, gives it scratch memory, enters the library, runs each of the job's parts on any
// of its own threads, and leaves the library.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "runner/lapack/library.h"

#ifdef __cplusplus
extern "C" {
#endif

// In the order of ir::LinalgRoutine.
enum PlaitLinalgRoutine {
  kPlaitSolve,
  kPlaitSolveLower,
  kPlaitSolveUpper,
  kPlaitInv,
  kPlaitCholesky,
  kPlaitDet,
  kPlaitSlogdet,
  kPlaitEigh,
  kPlaitEigvalsh,
  kPlaitEig,
  kPlaitEigvals,
  kPlaitQr,
  kPlaitQrComplete,
  kPlaitSvd,
  kPlaitSvdComplete,
  kPlaitSvdvals,
};

// An ir::LapackRoutine, which says what the arguments of a call are.
struct PlaitLapackRoutine {
  int32_t routine;  // a PlaitLinalgRoutine
  int32_t type;     // a PlaitLapackType
  int32_t operand_count;
  int32_t result_count;
  int32_t is_checked;
  int32_t batch_rank;
  int32_t cost;  // as in ir::LinalgInfo
};

// Smaller matrices never get LAPACK's own threads, so their results do not depend on the number of threads.
enum { kPlaitLeastThreadedElements = 1 << 16 };

// The arrays in each part's scratch memory.
enum PlaitLapackArray {
  kPlaitArrayA,  // a copy of the first operand
  kPlaitArrayB,  // the right-hand sides, the eigenvectors, or U
  kPlaitArrayVh,
  kPlaitArrayValues,  // the eigenvalues, the singular values, or the factors of the reflections
  kPlaitArrayIntegers,
  kPlaitArrayRealWork,
  kPlaitArrayWork,
  kPlaitLapackArrayCount
};

struct PlaitLapackJob {
  // For the caller.
  int parts;
  int library_threads;
  uint64_t scratch_bytes;
  char* scratch;  // with any alignment

  const struct PlaitLapack* library;
  const struct PlaitLapackRoutine* routine;
  const uint64_t* arguments;
  int64_t matrices;
  int64_t claimed;  // how many of them the parts have taken
  int m, n, k, p;
  int lda, ldvh;  // leading dimensions: the first is also that of B
  int work_length, real_work_length, integer_count;
  int64_t result_reals[3];                      // in each result, for one matrix
  uint64_t starts[kPlaitLapackArrayCount + 1];  // in a part's scratch memory
};

// Returns false if the matrices are too large for LAPACK's integers. The job refers to the arguments.
bool plait_prepare_lapack_job(struct PlaitLapackJob* job, const struct PlaitLapack* library,
                              const struct PlaitLapackRoutine* routine, const uint64_t* arguments,
                              int max_threads);

// The parts share out the matrices as they go, so none waits for another.
void plait_run_lapack_part(struct PlaitLapackJob* job, int part);

#ifdef __cplusplus
}
#endif
