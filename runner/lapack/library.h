// Opens a LAPACK at run time, and shares its threads among the callers. The JIT and exported functions both
// use this. The library has Fortran's interface with 32-bit integers.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// Each has a version for each PlaitLapackType. The complex ones of two are called heevd and ungqr.
enum PlaitLapackFunction {
  kPlaitGetrf,
  kPlaitGetrs,
  kPlaitTrsm,
  kPlaitPotrf,
  kPlaitSyevd,
  kPlaitGeev,
  kPlaitGeqrf,
  kPlaitOrgqr,
  kPlaitGesdd,
  kPlaitLapackFunctionCount
};

// Bit 0 is set for double precision, and bit 1 for complex numbers.
enum PlaitLapackType { kPlaitF32, kPlaitF64, kPlaitC64, kPlaitC128, kPlaitLapackTypeCount };

// It starts as zeros, and is never closed.
struct PlaitLapack {
  void* functions[kPlaitLapackTypeCount][kPlaitLapackFunctionCount];
  // OpenBLAS's own, or null.
  int (*get_threads)(void);
  void (*set_threads)(int threads);
  // Whether several threads may call it at once, and each call then stays on its thread.
  bool runs_side_by_side;

  // OpenBLAS has one thread count for the whole process. These guard it: see plait_enter_lapack.
  int64_t mutex[8];      // a pthread_mutex_t
  int64_t condition[8];  // a pthread_cond_t
  int users;
  int waiting;
  int threads;          // that the users have asked for
  int earlier_threads;  // the thread count before the first user came
};

enum PlaitLapackVerdict {
  kPlaitLapackWorks,
  kPlaitLapackIsMissing,     // dlerror says why
  kPlaitLapackIsIncomplete,  // It lacks a function, or has 64-bit integers.
  kPlaitLapackIsWrong,       // It has failed a test of its arithmetic.
};

// The files that are tried in turn if the user has named none.
enum { kPlaitSystemLapackCount = 2 };
extern const char* const kPlaitSystemLapacks[kPlaitSystemLapackCount];

// Only one thread may call this at a time. The library may be used only if it works.
enum PlaitLapackVerdict plait_open_lapack(struct PlaitLapack* library, const char* file);

// Between these two, each call of the library may use so many threads. Any number of users may ask for one
// thread at the same time. One that asks for more has the library to itself, and so has one that asks for 0
// and makes no call. When the last has left, the thread count is again what it was, since NumPy may be using
// the same library.
void plait_enter_lapack(struct PlaitLapack* library, int threads);
void plait_leave_lapack(struct PlaitLapack* library);

// Fortran takes every argument by address, and after those the length of each string. Here those are all 1.
enum { kPlaitMostFortranArguments = 18 };
void plait_call_fortran(void* function, const void* arguments[kPlaitMostFortranArguments]);
#define PLAIT_FORTRAN(function, ...) \
  plait_call_fortran(function, (const void* [kPlaitMostFortranArguments]){__VA_ARGS__})

#ifdef __cplusplus
}
#endif
