// The threads that an export runs on, as docs/exporting.md has them.

static void parallel_for(void* pool, int parts, void (*run)(void* job, int part), void* job) {
#pragma omp parallel for num_threads(THREADS)
  for (int part = 0; part < parts; ++part) run(job, part);
}

const plait_threads threads = {parallel_for, NULL, THREADS};
