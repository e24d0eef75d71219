// Opens and closes the weights of an export for GPUs. The device of the current context gets a copy of them.
#include "runner/export/gpu.h"
#include "runner/export/gpu_driver.h"
#include "runner/status.h"

struct DeviceWeights {
  union PlaitDriver driver;
  struct PlaitOpenWeights* open_weights;
};

static int find_device_weights(const struct PlaitGpuLibrary* library, struct DeviceWeights* found) {
  int device = 0;
  PLAIT_TRY(plait_open_driver(&found->driver));
  PLAIT_TRY(-found->driver.get_device(&device));
  if (device >= kPlaitMaxDevices) return kPlaitWrongTarget;
  found->open_weights = &library->open_weights[device];
  return kPlaitOk;
}

// Kernels that read the old weights may still be queued when their call has returned.
static int install_on_gpu(const struct DeviceWeights* device, uint64_t data) {
  const uint64_t old = plait_replace_weights(device->open_weights, (struct PlaitWeights){.data = data}).data;
  if (old == 0) return kPlaitOk;
  PLAIT_TRY(-device->driver.wait_for_context());
  return -device->driver.deallocate(old);
}

static int check_and_upload(const struct PlaitGpuLibrary* library, struct PlaitFileBytes file, int check) {
  const struct PlaitWeightsFile* expected = library->weights_file;
  PLAIT_TRY(plait_check_weights(expected, file, check != 0));
  struct DeviceWeights device;
  PLAIT_TRY(find_device_weights(library, &device));
  const union PlaitDriver* driver = &device.driver;
  uint64_t data = 0;
  // The driver refuses to allocate nothing.
  PLAIT_TRY(-driver->allocate(&data, expected->data_bytes == 0 ? 1 : expected->data_bytes));
  int result = driver->upload(data, file.start + expected->header_bytes, expected->data_bytes, NULL);
  if (result == 0) result = driver->wait(NULL);
  if (result == 0) return install_on_gpu(&device, data);
  driver->deallocate(data);
  return -result;
}

int plait_open_weights_on_gpu(const struct PlaitGpuLibrary* library, const uint64_t* arguments) {
  struct PlaitFileBytes file;
  PLAIT_TRY(plait_map_file((const char*)(uintptr_t)arguments[0], &file));
  const int status = check_and_upload(library, file, (int)arguments[1]);
  plait_unmap_file(file);
  return status;
}

int plait_use_weights_on_gpu(const struct PlaitGpuLibrary* library, const uint64_t* arguments) {
  const struct PlaitFileBytes file = {(const char*)(uintptr_t)arguments[0], arguments[1]};
  return check_and_upload(library, file, (int)arguments[2]);
}

int plait_close_weights_on_gpu(const struct PlaitGpuLibrary* library, const uint64_t* arguments) {
  (void)arguments;
  struct DeviceWeights device;
  PLAIT_TRY(find_device_weights(library, &device));
  return install_on_gpu(&device, 0);
}
