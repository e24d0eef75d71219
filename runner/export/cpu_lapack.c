// An exported function's calls of LAPACK. Only an export that makes one has this code.
#include "runner/export/cpu.h"
#include "runner/lapack/libc.h"
#include "runner/lapack/routines.h"

// Null if there is none that works. The search is not repeated.
static struct PlaitLapack* find_lapack(void) {
  static struct PlaitLapack library;
  static int64_t mutex[8];
  static bool has_searched, works;
  pthread_mutex_lock(mutex);
  if (!has_searched) {
    const char* named = secure_getenv("PLAIT_LAPACK");
    const bool is_named = named != NULL && named[0] != '\0';
    for (int index = 0; !works && index < (is_named ? 1 : kPlaitSystemLapackCount); ++index)
      works = plait_open_lapack(&library, is_named ? named : kPlaitSystemLapacks[index]) == kPlaitLapackWorks;
    has_searched = true;
  }
  pthread_mutex_unlock(mutex);
  return works ? &library : NULL;
}

static void run_lapack_part(void* job, int part) {
  const uint64_t callers = plait_enter_default_floats();
  plait_run_lapack_part(job, part);
  plait_leave_default_floats(callers);
}

static int run_lapack_job(const struct PlaitLapackRoutine* routine, const uint64_t* arguments,
                          const struct PlaitThreads* threads) {
  const int max_threads =
      threads == NULL || threads->parallel_for == NULL ? 1 : (int)plait_max(threads->max_parts, 1);
  struct PlaitLapack* library = find_lapack();
  struct PlaitLapackJob job;
  if (library == NULL || !plait_prepare_lapack_job(&job, library, routine, arguments, max_threads))
    return kPlaitNoLapack;
  job.scratch = malloc(job.scratch_bytes);
  if (job.scratch == NULL && job.scratch_bytes > 0) return kPlaitNoMemory;
  plait_enter_lapack(library, job.library_threads);
  if (job.parts > 1) {
    threads->parallel_for(threads->pool, job.parts, run_lapack_part, &job);
  } else {
    plait_run_lapack_part(&job, 0);
  }
  plait_leave_lapack(library);
  free(job.scratch);
  return kPlaitOk;
}

int plait_call_lapack(const struct PlaitRun* run, const void* description) {
  const struct PlaitCall* call = run->context;
  const uint64_t callers = plait_enter_default_floats();
  const int status = run_lapack_job(description, run->arguments, call->threads_or_stream);
  plait_leave_default_floats(callers);
  return status;
}
