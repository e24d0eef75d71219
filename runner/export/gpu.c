#include "runner/export/gpu.h"

#include "runner/export/gpu_driver.h"
#include "runner/loading.h"
#include "runner/status.h"

enum { kMaxGridWidth = 5, kCapabilityMajor = 75, kCapabilityMinor = 76 };  // attributes of a device
enum { kMaxDynamicSharedBytes = 8 };                                       // an attribute of a kernel
enum { kUsualSharedBytes = 48 << 10 };

struct GpuSession {
  struct PlaitGpuCall base;
  union PlaitDriver driver;
  int max_blocks;
  const struct PlaitGpuImage* image;
  void* loaded;  // the driver's library for that image
};

static int choose_image(struct GpuSession* session, const struct PlaitGpuLibrary* library) {
  int major = 0, minor = 0;
  PLAIT_TRY(-session->driver.get_attribute(&major, kCapabilityMajor, session->base.device));
  PLAIT_TRY(-session->driver.get_attribute(&minor, kCapabilityMinor, session->base.device));
  for (int32_t index = 0; index < library->image_count; ++index) {
    const struct PlaitGpuImage* image = &library->images[index];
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
  session->loaded = plait_acquire(shared);
  return kPlaitOk;
}

static int open_current_device(struct GpuSession* session) {
  PLAIT_TRY(plait_open_driver(&session->driver));
  return -session->driver.get_device(&session->base.device);
}

// For the device of the current context. Each context has its own copy of the constants in an image.
static int start_on_gpu(struct PlaitCall* call) {
  struct GpuSession* session = (struct GpuSession*)call;
  const struct PlaitGpuLibrary* library = call->library;
  PLAIT_TRY(open_current_device(session));
  PLAIT_TRY(-session->driver.get_attribute(&session->max_blocks, kMaxGridWidth, session->base.device));
  PLAIT_TRY(choose_image(session, library));
  PLAIT_TRY(load_image(session));
  if (library->weights_file != NULL) {
    if (session->base.device >= kPlaitMaxDevices) return kPlaitNoWeights;
    return plait_take_constants_from(call, &library->open_weights[session->base.device]);
  }
  if (library->constants_name == NULL) return kPlaitOk;
  size_t bytes = 0;
  return -session->driver.get_global(&call->constants, &bytes, session->loaded, library->constants_name);
}

// The allowance is for one device, and a handle serves them all. It is set only once, since that takes a lock
// of the whole device.
static int allow_shared_memory(const struct GpuSession* session, int32_t kernel, void* handle) {
  const struct PlaitGpuLibrary* library = session->base.call.library;
  const int device = session->base.device;
  const uint64_t bit = device < kPlaitMaxDevices ? (uint64_t)1 << device : 0;
  uint64_t* devices = &session->image->devices_with_allowance[kernel];
  if ((__atomic_load_n(devices, __ATOMIC_ACQUIRE) & bit) != 0) return kPlaitOk;
  const int bytes = (int)library->kernels[kernel].shared_bytes;
  PLAIT_TRY(-session->driver.set_kernel_attribute(kMaxDynamicSharedBytes, bytes, handle, device));
  __atomic_fetch_or(devices, bit, __ATOMIC_RELEASE);
  return kPlaitOk;
}

static int launch_on_gpu(const struct PlaitRun* run, const struct PlaitLaunch* launch) {
  const struct GpuSession* session = run->context;
  const struct PlaitGpuLibrary* library = session->base.call.library;
  const struct PlaitGpuKernel* kernel = &library->kernels[launch->kernel];
  void** shared = &session->image->kernels[launch->kernel];
  void* handle = plait_acquire(shared);
  if (handle == NULL) {
    PLAIT_TRY(-session->driver.get_kernel(&handle, session->loaded, kernel->name));
    plait_release(shared, handle);
  }

  if (kernel->shared_bytes > kUsualSharedBytes)
    PLAIT_TRY(allow_shared_memory(session, launch->kernel, handle));

  // The driver takes the address of each argument.
  const int32_t count = launch->arguments.end - launch->arguments.first;
  void* addresses[count + 1];
  for (int32_t index = 0; index < count; ++index) addresses[index] = &run->arguments[index];
  const unsigned blocks = (unsigned)plait_min(run->values[launch->tasks], session->max_blocks);
  return -session->driver.launch(handle, blocks, 1, 1, kernel->lanes, kernel->rows, 1, kernel->shared_bytes,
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

int plait_call_on_gpu(const struct PlaitEntryPoint* entry, const uint64_t* arguments) {
  struct GpuSession session = {
      .base.call = {.library = entry->library, .function = entry->variants, .launcher = &kGpuLauncher}};
  // If the device has no image, the start of the call says so, after the arguments have been checked.
  if (entry->variant_count > 1 && open_current_device(&session) == kPlaitOk &&
      choose_image(&session, entry->library) == kPlaitOk)
    session.base.call.function += session.image->target;
  return plait_dispatch(&session.base.call, arguments);
}

int plait_check_indices_on_gpu(const struct PlaitEntryPoint* entry, const uint64_t* arguments) {
  const uint64_t workspace = arguments[0];
  if (workspace == 0) return kPlaitBadPointer;
  struct GpuSession session = {.base.call = {.library = entry->library,
                                             .function = entry->variants,
                                             .launcher = &kGpuLauncher,
                                             .threads_or_stream = (void*)(uintptr_t)arguments[1]}};
  PLAIT_TRY(open_current_device(&session));
  return plait_report_indices(&session.base.call, workspace);
}
