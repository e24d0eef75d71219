#include "runner/export/gpu.h"

#include "runner/loading.h"
#include "runner/status.h"

enum { kDriverFunctionCount = 11 };
static const char* const kDriverNames[kDriverFunctionCount] = {
    "cuCtxGetDevice",     "cuDeviceGetAttribute", "cuLibraryLoadData", "cuLibraryUnload",
    "cuLibraryGetKernel", "cuLibraryGetGlobal",   "cuMemcpyDtoDAsync", "cuMemsetD8Async",
    "cuMemcpyDtoHAsync",  "cuStreamSynchronize",  "cuLaunchKernel"};

// In the order of those names, with the prototypes of CUDA 12.0. Each returns a CUresult.
union Driver {
  void* addresses[kDriverFunctionCount];
  struct {
    int (*get_device)(int* device);
    int (*get_attribute)(int* value, int attribute, int device);
    int (*load_library)(void** library, const void* image, void* jit_options, void* jit_values,
                        unsigned jit_count, void* options, void* values, unsigned count);
    int (*unload_library)(void* library);
    int (*get_kernel)(void** kernel, void* library, const char* name);
    int (*get_global)(uint64_t* address, size_t* bytes, void* library, const char* name);
    int (*copy)(uint64_t to, uint64_t from, size_t bytes, void* stream);
    int (*set_bytes)(uint64_t to, unsigned char value, size_t bytes, void* stream);
    int (*download)(void* to, uint64_t from, size_t bytes, void* stream);
    int (*wait)(void* stream);
    int (*launch)(void* kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                  unsigned block_y, unsigned block_z, unsigned shared_bytes, void* stream, void** arguments,
                  void** extra);
  };
};

enum { kPrototypeVersion = 12000, kLegacyDefaultStream = 1 };
enum { kMaxGridWidth = 5, kCapabilityMajor = 75, kCapabilityMinor = 76 };  // attributes of a device

struct GpuSession {
  struct PlaitGpuCall base;
  union Driver driver;
  int max_blocks;
  const struct PlaitGpuImage* image;
  void* library;
};

// By dlsym, some of the names would give obsolete interfaces.
static int open_driver(union Driver* driver) {
  static void* shared[kDriverFunctionCount];
  if (plait_acquire_all(shared, driver->addresses, kDriverFunctionCount)) return kPlaitOk;
  void* library = dlopen("libcuda.so.1", kPlaitBindNow);
  if (library == NULL) return kPlaitNoDriver;
  int (*look_up)(const char* name, void** function, int version, uint64_t flags, int* status) =
      dlsym(library, "cuGetProcAddress_v2");
  if (look_up == NULL) return kPlaitNoDriver;
  for (int index = 0; index < kDriverFunctionCount; ++index) {
    void** address = &driver->addresses[index];
    *address = NULL;
    look_up(kDriverNames[index], address, kPrototypeVersion, kLegacyDefaultStream, NULL);
    if (*address == NULL) return kPlaitNoDriver;
    plait_release(&shared[index], *address);
  }
  return kPlaitOk;
}

static int choose_image(struct GpuSession* session, const struct PlaitGpuTarget* target) {
  int major = 0, minor = 0;
  PLAIT_TRY(-session->driver.get_attribute(&major, kCapabilityMajor, session->base.device));
  PLAIT_TRY(-session->driver.get_attribute(&minor, kCapabilityMinor, session->base.device));
  for (int32_t index = 0; index < target->image_count; ++index) {
    const struct PlaitGpuImage* image = &target->images[index];
    if (10 * major + minor < image->architecture || (image->is_cubin && major != image->architecture / 10))
      continue;
    session->image = image;
    return kPlaitOk;
  }
  return kPlaitWrongTarget;
}

// Of two threads that load it, the first to finish wins.
static int load_image(struct GpuSession* session) {
  void** shared = session->image->library;
  if (plait_acquire(shared) == NULL) {
    void* own = NULL;
    PLAIT_TRY(-session->driver.load_library(&own, session->image->bytes, NULL, NULL, 0, NULL, NULL, 0));
    if (!plait_publish(shared, own)) PLAIT_TRY(-session->driver.unload_library(own));
  }
  session->library = plait_acquire(shared);
  return kPlaitOk;
}

// For the device of the current context. Each context has its own copy of the constants.
static int start_on_gpu(struct PlaitCall* call) {
  struct GpuSession* session = (struct GpuSession*)call;
  const struct PlaitGpuTarget* target = call->function->target;
  PLAIT_TRY(open_driver(&session->driver));
  PLAIT_TRY(-session->driver.get_device(&session->base.device));
  PLAIT_TRY(-session->driver.get_attribute(&session->max_blocks, kMaxGridWidth, session->base.device));
  PLAIT_TRY(choose_image(session, target));
  PLAIT_TRY(load_image(session));
  if (target->constants_name == NULL) return kPlaitOk;
  size_t bytes = 0;
  return -session->driver.get_global(&call->constants, &bytes, session->library, target->constants_name);
}

static int launch_on_gpu(const struct PlaitRun* run, const struct PlaitLaunch* launch) {
  const struct GpuSession* session = run->context;
  const struct PlaitGpuTarget* target = session->base.call.function->target;
  const struct PlaitGpuKernel* kernel = &target->kernels[launch->kernel];
  void** shared = &session->image->kernels[launch->kernel];
  void* handle = plait_acquire(shared);
  if (handle == NULL) {
    PLAIT_TRY(-session->driver.get_kernel(&handle, session->library, kernel->name));
    plait_release(shared, handle);
  }

  // The driver takes the address of each argument.
  const int32_t count = launch->arguments.end - launch->arguments.first;
  void* addresses[count + 1];
  for (int32_t index = 0; index < count; ++index) addresses[index] = &run->arguments[index];
  const unsigned blocks = (unsigned)plait_min(run->values[launch->tasks], session->max_blocks);
  return -session->driver.launch(handle, blocks, 1, 1, kernel->lanes, kernel->rows, 1, /*shared_bytes=*/0,
                                 session->base.call.threads_or_stream, addresses, NULL);
}

static int copy_on_gpu(const struct PlaitRun* run, uint64_t to, uint64_t from, size_t bytes) {
  const struct GpuSession* session = run->context;
  return -session->driver.copy(to, from, bytes, session->base.call.threads_or_stream);
}

static int read_on_gpu(const struct PlaitRun* run, void* to, uint64_t from, size_t bytes) {
  const struct GpuSession* session = run->context;
  void* stream = session->base.call.threads_or_stream;
  PLAIT_TRY(-session->driver.download(to, from, bytes, stream));
  return -session->driver.wait(stream);
}

static int clear_word_on_gpu(struct PlaitCall* call, uint64_t address) {
  return -((struct GpuSession*)call)->driver.set_bytes(address, 0, sizeof(int64_t), call->threads_or_stream);
}

static const struct PlaitLauncher kGpuLauncher = {
    .device = {.launch = launch_on_gpu, .call = plait_call_routine, .copy = copy_on_gpu, .read = read_on_gpu},
    .start = start_on_gpu,
    .clear_word = clear_word_on_gpu,
    .is_asynchronous = true};

int plait_call_on_gpu(const struct PlaitExport* function, const uint64_t* arguments) {
  struct GpuSession session = {.base.call = {.function = function, .launcher = &kGpuLauncher}};
  return plait_dispatch(&session.base.call, arguments);
}

int plait_check_indices_on_gpu(const struct PlaitExport* function, const uint64_t* arguments) {
  const uint64_t workspace = arguments[0];
  if (workspace == 0) return kPlaitBadPointer;
  struct GpuSession session = {.base.call = {.function = function,
                                             .launcher = &kGpuLauncher,
                                             .threads_or_stream = (void*)(uintptr_t)arguments[1]}};
  PLAIT_TRY(start_on_gpu(&session.base.call));
  return plait_report_indices(&session.base.call, workspace);
}
