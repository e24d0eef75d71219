#include "runner/export/cpu.h"

// Each architecture has its own register for the floating-point modes.
#if defined(__x86_64__)

// Kernels leave the x87 unit alone. The low six bits of MXCSR are the sticky exception flags.
enum { kDefaultFloatControl = 0x1f80, kFloatFlags = 0x3f };

static uint64_t float_control(void) { return __builtin_ia32_stmxcsr(); }
static void set_float_control(uint64_t control) { __builtin_ia32_ldmxcsr((uint32_t)control); }

#elif defined(__aarch64__)

enum { kDefaultFloatControl = 0, kFloatFlags = 0 };

static uint64_t float_control(void) {
  uint64_t control = 0;
  __asm__ volatile("mrs %0, fpcr" : "=r"(control));
  return control;
}

static void set_float_control(uint64_t control) {
  __asm__ volatile("msr fpcr, %0" : : "r"(control) : "memory");
}

#endif

// As in the JIT's thread pool, a share of the tasks is claimed in about so many pieces.
enum { kClaimsPerShare = 16 };

// How many tasks of a share have been claimed. It has a cache line to itself.
struct Claims {
  _Alignas(64) int64_t count;
};

// What the parts of one launch share. Each part has a share of the tasks, and the shares' lengths differ by
// at most one.
struct Job {
  void (*kernel)(const uint64_t* arguments, int64_t first_task, int64_t end_task, void* scratch);
  const uint64_t* arguments;
  uint64_t scratch;
  int64_t worker_bytes;
  int64_t parts;
  int64_t least;          // tasks in a share
  int64_t longer;         // how many shares have one more
  struct Claims* claims;  // for each share, or null if each part runs just its own
};

static int64_t start_of_share(const struct Job* job, int64_t share) {
  return share * job->least + plait_min(share, job->longer);
}

static void run_tasks(const struct Job* job, int64_t part, int64_t first, int64_t end) {
  job->kernel(job->arguments, first, end,
              (void*)(uintptr_t)(job->scratch + (uint64_t)(part * job->worker_bytes)));
}

// Runs pieces of the share until all of it has been claimed.
static void drain_share(const struct Job* job, int64_t part, int64_t share) {
  int64_t* claimed = &job->claims[share].count;
  const int64_t start = start_of_share(job, share), end = start_of_share(job, share + 1);
  const int64_t piece = plait_max(job->least / kClaimsPerShare, 1);
  while (start + __atomic_load_n(claimed, __ATOMIC_RELAXED) < end) {
    const int64_t first = start + __atomic_fetch_add(claimed, piece, __ATOMIC_RELAXED);
    if (first < end) run_tasks(job, part, first, plait_min(first + piece, end));
  }
}

uint64_t plait_enter_default_floats(void) {
  const uint64_t callers = float_control();
  if ((callers & ~(uint64_t)kFloatFlags) != kDefaultFloatControl) set_float_control(kDefaultFloatControl);
  return callers;
}

void plait_leave_default_floats(uint64_t callers) {
  if ((callers & ~(uint64_t)kFloatFlags) != kDefaultFloatControl) set_float_control(callers);
}

// Every kernel runs from here, whichever thread that is on. The only other code with floats is LAPACK's.
//
// Tasks may differ in cost, as those of causal attention do, and threads may start late. So a part that has
// finished its share goes on to claim from the others'.
static void run_part(void* shared, int part) {
  const struct Job* job = shared;
  const uint64_t callers = plait_enter_default_floats();
  if (job->claims == NULL) {
    run_tasks(job, part, start_of_share(job, part), start_of_share(job, part + 1));
  } else {
    for (int64_t turn = 0; turn < job->parts; ++turn) drain_share(job, part, (part + turn) % job->parts);
  }
  plait_leave_default_floats(callers);
}

// But for the caller's limit, it depends on the sizes alone, so the workspace does too. export_tables.cc has
// the same number as an expression.
static int64_t count_parts(const struct PlaitRun* run, const struct PlaitLaunch* launch, bool has_scratch,
                           const struct PlaitThreads* threads) {
  if (threads == NULL || threads->parallel_for == NULL || run->values[launch->tasks] == 1) return 1;
  const int64_t paying = run->values[launch->work] / plait_max(kPlaitAdditionsPerPart / launch->cost, 1);
  const int64_t parts = plait_min(plait_min(run->values[launch->tasks], paying), threads->max_parts);
  return has_scratch ? plait_min(parts, kPlaitMaxWorkers) : parts;
}

// More parts than there can be workers are left to the caller's pool to balance.
static void run_in_parts(struct Job job, int64_t tasks, const struct PlaitThreads* threads) {
  struct Claims claims[kPlaitMaxWorkers];
  job.least = tasks / job.parts;
  job.longer = tasks % job.parts;
  if (job.parts <= kPlaitMaxWorkers) {
    for (int64_t share = 0; share < job.parts; ++share) claims[share].count = 0;
    job.claims = claims;
  }
  threads->parallel_for(threads->pool, (int)job.parts, run_part, &job);
}

static int launch_on_cpu(const struct PlaitRun* run, const struct PlaitLaunch* launch) {
  const struct PlaitCall* call = run->context;
  const struct PlaitCpuLibrary* library = call->library;
  const struct PlaitCpuKernel* kernel = &library->kernels[launch->kernel];
  const int64_t tasks = run->values[launch->tasks];
  struct Job job = {
      .kernel = kernel->streaming != NULL && call->results_are_aligned ? kernel->streaming : kernel->usual,
      .arguments = run->arguments,
      .scratch = call->scratch,
      .worker_bytes = kernel->worker_bytes,
      .parts = count_parts(run, launch, kernel->worker_bytes != 0, call->threads_or_stream),
      .least = tasks};
  if (job.parts > 1) {
    run_in_parts(job, tasks, call->threads_or_stream);
  } else {
    run_part(&job, 0);
  }
  return kPlaitOk;
}

static int read_on_cpu(const struct PlaitRun* run, void* to, uint64_t from, size_t bytes) {
  (void)run;
  __builtin_memcpy(to, (const void*)(uintptr_t)from, bytes);
  return kPlaitOk;
}

static int copy_on_cpu(const struct PlaitRun* run, uint64_t to, uint64_t from, size_t bytes) {
  return read_on_cpu(run, (void*)(uintptr_t)to, from, bytes);
}

static int clear_word_on_cpu(struct PlaitCall* call, uint64_t address) {
  (void)call;
  *(int64_t*)(uintptr_t)address = 0;
  return kPlaitOk;
}

static int start_on_cpu(struct PlaitCall* call) {
  const struct PlaitCpuLibrary* library = call->library;
  if (library->weights_file != NULL) return plait_take_constants_from(call, library->open_weights);
  call->constants = (uintptr_t)library->constants;
  return kPlaitOk;
}

int plait_call_on_cpu(const struct PlaitEntryPoint* entry, const uint64_t* arguments) {
  static const struct PlaitLauncher kLauncher = {.device = {.launch = launch_on_cpu,
                                                            .call = plait_call_routine,
                                                            .copy = copy_on_cpu,
                                                            .read = read_on_cpu},
                                                 .start = start_on_cpu,
                                                 .clear_word = clear_word_on_cpu};
  const int32_t target = plait_chosen_target(entry->library);
  if (target == kPlaitNone) return kPlaitWrongTarget;
  struct PlaitCall call = {
      .library = entry->library, .function = &entry->variants[target], .launcher = &kLauncher};
  return plait_dispatch(&call, arguments);
}
