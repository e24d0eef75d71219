// Opens and closes the weights of an export for CPUs, whose kernels read the file where it lies in memory.
#include "runner/export/cpu.h"
#include "runner/status.h"

static void install_on_cpu(const struct PlaitCpuLibrary* library, struct PlaitWeights weights) {
  plait_unmap_file(plait_replace_weights(library->open_weights, weights).mapping);
}

static int check_and_install_on_cpu(const struct PlaitCpuLibrary* library, struct PlaitFileBytes file,
                                    int check, bool is_own_mapping) {
  PLAIT_TRY(plait_check_weights(library->weights_file, file, check != 0));
  struct PlaitWeights weights = {.data = (uintptr_t)file.start + library->weights_file->header_bytes};
  if (is_own_mapping) weights.mapping = file;
  install_on_cpu(library, weights);
  return kPlaitOk;
}

int plait_open_weights_on_cpu(const struct PlaitCpuLibrary* library, const uint64_t* arguments) {
  struct PlaitFileBytes file;
  PLAIT_TRY(plait_map_file((const char*)(uintptr_t)arguments[0], &file));
  const int status = check_and_install_on_cpu(library, file, (int)arguments[1], /*is_own_mapping=*/true);
  if (status != kPlaitOk) plait_unmap_file(file);
  return status;
}

int plait_use_weights_on_cpu(const struct PlaitCpuLibrary* library, const uint64_t* arguments) {
  const struct PlaitFileBytes file = {(const char*)(uintptr_t)arguments[0], arguments[1]};
  return check_and_install_on_cpu(library, file, (int)arguments[2], /*is_own_mapping=*/false);
}

int plait_close_weights_on_cpu(const struct PlaitCpuLibrary* library, const uint64_t* arguments) {
  (void)arguments;
  install_on_cpu(library, (struct PlaitWeights){.data = 0});
  return kPlaitOk;
}
