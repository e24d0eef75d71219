#include "runner/export/gpu_driver.h"

#include "runner/export/export.h"
#include "runner/loading.h"

static const char* const kDriverNames[kPlaitDriverFunctionCount] = {
    "cuCtxGetDevice",     "cuDeviceGetAttribute", "cuLibraryLoadData", "cuLibraryUnload",
    "cuLibraryGetKernel", "cuLibraryGetGlobal",   "cuMemcpyDtoDAsync", "cuMemsetD8Async",
    "cuMemcpyDtoHAsync",  "cuStreamSynchronize",  "cuLaunchKernel",    "cuMemAlloc",
    "cuMemFree",          "cuMemcpyHtoDAsync",    "cuCtxSynchronize",  "cuKernelSetAttribute"};

enum { kPrototypeVersion = 12000, kLegacyDefaultStream = 1 };

// By dlsym, some of the names would give obsolete interfaces.
int plait_open_driver(union PlaitDriver* driver) {
  static void* shared[kPlaitDriverFunctionCount];
  if (plait_acquire_all(shared, driver->addresses, kPlaitDriverFunctionCount)) return kPlaitOk;
  void* library = dlopen("libcuda.so.1", kPlaitBindNow);
  if (library == NULL) return kPlaitNoDriver;
  int (*look_up)(const char* name, void** function, int version, uint64_t flags, int* status) =
      dlsym(library, "cuGetProcAddress_v2");
  if (look_up == NULL) return kPlaitNoDriver;
  for (int index = 0; index < kPlaitDriverFunctionCount; ++index) {
    void** address = &driver->addresses[index];
    *address = NULL;
    look_up(kDriverNames[index], address, kPrototypeVersion, kLegacyDefaultStream, NULL);
    if (*address == NULL) return kPlaitNoDriver;
    plait_release(&shared[index], *address);
  }
  return kPlaitOk;
}
