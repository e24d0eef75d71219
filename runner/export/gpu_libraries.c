// Finds cuBLASLt for an export, at the first product. It keeps no algorithms: the library has a cache of its
// own.
#include "runner/cublas_lt.h"
#include "runner/export/gpu.h"
#include "runner/loading.h"

// The newest release that the driver can serve, or null. The driver is open.
static void* find_cublas_lt(const struct PlaitGpuLibrary* exported) {
  int (*get_version)(int* version) = dlsym(dlopen("libcuda.so.1", kPlaitBindNow), "cuDriverGetVersion");
  int version = 0;
  if (get_version == NULL || get_version(&version) != 0) return NULL;
  for (int major = (int)plait_min(exported->newest_toolkit, version / 1000);
       major >= exported->oldest_toolkit; --major) {
    char file[] = "libcublasLt.so.00";
    file[sizeof file - 3] = (char)('0' + major / 10);
    file[sizeof file - 2] = (char)('0' + major % 10);
    void* library = dlopen(file, kPlaitBindNow);
    if (library != NULL) return library;
  }
  return NULL;
}

// A library that is missing is looked for only once.
static bool open_cublas_lt(const struct PlaitGpuLibrary* exported, struct PlaitCublasLt* own) {
  static void* shared[kPlaitCublasLtFunctionCount];
  static bool is_missing;
  if (plait_acquire_all(shared, own->functions, kPlaitCublasLtFunctionCount)) return true;
  if (__atomic_load_n(&is_missing, __ATOMIC_RELAXED)) return false;
  void* library = find_cublas_lt(exported);
  for (int index = 0; index < kPlaitCublasLtFunctionCount; ++index) {
    own->functions[index] = library == NULL ? NULL : dlsym(library, kPlaitCublasLtNames[index]);
    if (own->functions[index] == NULL) {
      __atomic_store_n(&is_missing, true, __ATOMIC_RELAXED);
      return false;
    }
    plait_release(&shared[index], own->functions[index]);
  }
  return true;
}

// Of two threads that make it, the first to finish wins. Returns null if the library fails.
static void* handle_for(const struct PlaitCublasLt* library, int device) {
  static void* handles[kPlaitMaxDevices];
  if (device < 0 || device >= kPlaitMaxDevices) return NULL;
  if (plait_acquire(&handles[device]) == NULL) {
    void* own = plait_create_cublas_lt(library);
    if (own != NULL && !plait_publish(&handles[device], own)) plait_destroy_cublas_lt(library, own);
  }
  return plait_acquire(&handles[device]);
}

int plait_call_cublas_lt(const struct PlaitRun* run, const void* description) {
  const struct PlaitGpuCall* gpu = run->context;
  struct PlaitCublasLt library;
  if (!plait_suits_cublas_lt(description, run->arguments) || !open_cublas_lt(gpu->call.library, &library))
    return kPlaitRefused;
  const struct PlaitMatmulCall call = {.library = &library,
                                       .handle = handle_for(&library, gpu->device),
                                       .product = description,
                                       .arguments = run->arguments,
                                       .scratch = gpu->call.scratch,
                                       .stream = gpu->call.threads_or_stream};
  struct PlaitMatmulChoice choice = {.state = kPlaitNotChosen};
  return call.handle != NULL && plait_queue_matmul(&call, &choice) ? kPlaitOk : kPlaitRefused;
}
