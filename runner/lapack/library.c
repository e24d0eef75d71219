#include "runner/lapack/library.h"

#include "runner/lapack/libc.h"
#include "runner/lapack/self_test.h"

const char* const kPlaitSystemLapacks[kPlaitSystemLapackCount] = {"libopenblas.so.0", "liblapack.so.3"};

// After a call, OpenBLAS's workers spin for 2^n cycles before they sleep. Its default is tens of
// milliseconds, which they would take from plait's kernels. This is about as long as plait's own workers
// spin.
static const char kShortSpin[] = "OPENBLAS_THREAD_TIMEOUT=19";
static const char kAvx2Kernels[] = "OPENBLAS_CORETYPE=Haswell";

// OpenBLAS reads its settings from the environment as it is loaded, and has no other way to take them. setenv
// could free the list while another thread reads it, so this lends the process a longer copy, which is never
// freed. The first entry of a name counts, so the user's own settings prevail.
static void* open_with_settings(const char* file, const char* further_setting) {
  char** const original = environ;
  size_t count = 0;
  while (original != NULL && original[count] != NULL) ++count;
  static void* copies;  // linked through their first words, so that no tool takes them for leaks
  void** copy = malloc((count + 4) * sizeof *copy);
  if (copy == NULL) return dlopen(file, kPlaitBindNow);
  copy[0] = copies;
  copies = copy;
  char** const longer = (char**)(copy + 1);
  for (size_t index = 0; index < count; ++index) longer[index] = original[index];
  longer[count] = (char*)kShortSpin;
  longer[count + 1] = (char*)further_setting;
  longer[count + 2] = NULL;
  __atomic_store_n(&environ, longer, __ATOMIC_RELEASE);
  void* handle = dlopen(file, kPlaitBindNow);
  char** expected = longer;
  __atomic_compare_exchange_n(&environ, &expected, original, false, __ATOMIC_RELEASE, __ATOMIC_RELAXED);
  return handle;
}

// The wheel scipy-openblas32 puts a prefix before every name.
static void* find_symbol(void* handle, const char* start, const char* rest) {
  char name[64];
  snprintf(name, sizeof name, "scipy_%s%s", start, rest);
  void* prefixed = dlsym(handle, name);
  return prefixed != NULL ? prefixed : dlsym(handle, name + sizeof "scipy_" - 1);
}

// C has no cast from an object's address to a function's.
union Symbol {
  void* address;
  const char* (*get_text)(void);
  int (*get_number)(void);
  void (*set_number)(int);
  void (*fortran)(const void*, const void*, const void*, const void*, const void*, const void*, const void*,
                  const void*, const void*, const void*, const void*, const void*, const void*, const void*,
                  const void*, const void*, const void*, const void*);
};

static union Symbol openblas_symbol(void* handle, const char* name) {
  return (union Symbol){find_symbol(handle, "openblas_", name)};
}

static bool has_avx2_and_fma(void) {
#if defined(__x86_64__)
  const uint32_t fma_and_xsave = 1U << 12 | 1U << 27, avx2 = 1U << 5, saves_ymm = 6;
  uint32_t a = 0, b = 0, c = 0, d = 0;
  __asm__ volatile("cpuid" : "=a"(a), "=b"(b), "=c"(c), "=d"(d) : "a"(1), "c"(0));
  if ((c & fma_and_xsave) != fma_and_xsave) return false;
  __asm__ volatile("xgetbv" : "=a"(a), "=d"(d) : "c"(0));
  if ((a & saves_ymm) != saves_ymm) return false;
  __asm__ volatile("cpuid" : "=a"(a), "=b"(b), "=c"(c), "=d"(d) : "a"(7), "c"(0));
  return (b & avx2) != 0;
#else
  return false;
#endif
}

// An OpenBLAS that is older than the CPU falls back on the kernels of a much older one. Those are slow, and
// some size their blocks by a cache that they were never meant for, or use instructions that have since been
// dropped.
static bool mistakes_the_cpu(void* handle) {
  static const char* const kFallbacks[] = {"Prescott", "Barcelona", "Opteron", "Opteron_SSE3", "Katmai"};
  const union Symbol core = openblas_symbol(handle, "get_corename");
  for (size_t index = 0; core.address != NULL && index < sizeof kFallbacks / sizeof *kFallbacks; ++index) {
    if (strcmp(core.get_text(), kFallbacks[index]) == 0) return has_avx2_and_fma();
  }
  return false;
}

static bool bind_lapack(struct PlaitLapack* library, void* handle) {
  static const char* const kTypes[kPlaitLapackTypeCount] = {"s", "d", "c", "z"};
  static const char* const kNames[2][kPlaitLapackFunctionCount] = {
      {"getrf_", "getrs_", "trsm_", "potrf_", "syevd_", "geev_", "geqrf_", "orgqr_", "gesdd_"},
      {"getrf_", "getrs_", "trsm_", "potrf_", "heevd_", "geev_", "geqrf_", "ungqr_", "gesdd_"}};
  for (int type = 0; type < kPlaitLapackTypeCount; ++type) {
    for (int function = 0; function < kPlaitLapackFunctionCount; ++function) {
      library->functions[type][function] = find_symbol(handle, kTypes[type], kNames[type / 2][function]);
      if (library->functions[type][function] == NULL) return false;
    }
  }
  const union Symbol config = openblas_symbol(handle, "get_config");
  if (config.address != NULL && strstr(config.get_text(), "USE64BITINT") != NULL) return false;
  library->get_threads = openblas_symbol(handle, "get_num_threads").get_number;
  library->set_threads =
      library->get_threads == NULL ? NULL : openblas_symbol(handle, "set_num_threads").set_number;
  // OpenBLAS's serial build may have no locks, and its build for OpenMP has a count for each calling thread.
  enum { kBuiltWithPthreads = 1 };
  const union Symbol parallel = openblas_symbol(handle, "get_parallel");
  library->runs_side_by_side = parallel.address == NULL || parallel.get_number() == kBuiltWithPthreads;
  return true;
}

enum PlaitLapackVerdict plait_open_lapack(struct PlaitLapack* library, const char* file) {
  void* handle = open_with_settings(file, NULL);
  if (handle != NULL && mistakes_the_cpu(handle)) {
    dlclose(handle);
    handle = open_with_settings(file, kAvx2Kernels);
  }
  if (handle == NULL) return kPlaitLapackIsMissing;
  if (!bind_lapack(library, handle)) return kPlaitLapackIsIncomplete;
  plait_enter_lapack(library, 1);
  const bool is_right = plait_test_lapack(library);
  plait_leave_lapack(library);
  return is_right ? kPlaitLapackWorks : kPlaitLapackIsWrong;
}

static bool can_join_users(const struct PlaitLapack* library, int threads) {
  return threads == 1 && library->threads == 1 && library->runs_side_by_side;
}

void plait_enter_lapack(struct PlaitLapack* library, int threads) {
  pthread_mutex_lock(library->mutex);
  // Nobody joins the users while others wait, or those might wait for ever.
  if (library->users > 0 && (library->waiting > 0 || !can_join_users(library, threads))) {
    ++library->waiting;
    do {
      pthread_cond_wait(library->condition, library->mutex);
    } while (library->users > 0 && !can_join_users(library, threads));
    --library->waiting;
  }
  if (library->users++ == 0) {
    library->threads = threads;
    library->earlier_threads =
        library->set_threads != NULL && threads != 0 ? library->get_threads() : threads;
    if (library->earlier_threads != threads) library->set_threads(threads);
  }
  pthread_mutex_unlock(library->mutex);
}

void plait_leave_lapack(struct PlaitLapack* library) {
  pthread_mutex_lock(library->mutex);
  if (--library->users == 0) {
    if (library->earlier_threads != library->threads) library->set_threads(library->earlier_threads);
    pthread_cond_broadcast(library->condition);
  }
  pthread_mutex_unlock(library->mutex);
}

// Every target passes a length as it does an address, and lets a caller pass more arguments than are read.
void plait_call_fortran(void* function, const void* arguments[kPlaitMostFortranArguments]) {
  const void** a = arguments;
  for (int index = kPlaitMostFortranArguments; a[--index] == NULL;) a[index] = (const void*)(uintptr_t)1;
  (union Symbol){function}.fortran(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10], a[11],
                                   a[12], a[13], a[14], a[15], a[16], a[17]);
}
