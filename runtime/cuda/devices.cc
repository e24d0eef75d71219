#include "runtime/cuda/devices.h"

#include <atomic>
#include <map>
#include <mutex>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include <absl/strings/str_cat.h>

#include "codegen/cuda/toolkit.h"
#include "codegen/python_packages.h"
#include "codegen/shared_library.h"
#include "runtime/errors.h"
#include "runtime/fork.h"
#include "runtime/settings.h"

namespace plait::runtime {
namespace {

const codegen::Nvrtc& nvrtc_up_to(int major) {
  struct Compilers {
    std::mutex mutex;
    std::map<int, codegen::Nvrtc> by_limit;
  };
  const NoFork no_fork;
  auto& compilers = immortal<Compilers>();
  const std::scoped_lock lock(compilers.mutex);
  try {
    return compilers.by_limit.try_emplace(major, settings().nvrtc, major).first->second;
  } catch (const codegen::MissingLibrary& failure) {
    throw DeviceFailure(failure.what());
  }
}

// Each major release drops the oldest architectures: 13 has none before sm_75.
const codegen::Nvrtc& nvrtc_or_older(const codegen::Nvrtc& newest, int architecture) {
  for (const codegen::Nvrtc* nvrtc = &newest;;) {
    if (nvrtc->serves(architecture)) return *nvrtc;
    if (!settings().nvrtc.empty() || nvrtc->major() <= codegen::kOldestToolkit) return newest;
    try {
      const codegen::Nvrtc& older = nvrtc_up_to(nvrtc->major() - 1);
      if (older.major() >= nvrtc->major()) return newest;
      nvrtc = &older;
    } catch (const DeviceFailure&) {
      return newest;
    }
  }
}

// Throws DeviceFailure if plait cannot use the device.
CudaBackend::Properties inspect_device(const cuda::Driver& driver, const codegen::Nvrtc& newest, int index) {
  using enum cuda::Attribute;
  CudaBackend::Properties found{.index = index};
  driver.check(driver.cuDeviceGet(&found.device, index), "finding the device");
  const auto attribute = [&](cuda::Attribute which) {
    int value = 0;
    driver.check(driver.cuDeviceGetAttribute(&value, which, found.device), "asking about the device");
    return value;
  };
  if (attribute(has_memory_pools) == 0) throw DeviceFailure("it has no stream-ordered memory pools");
  const int architecture = 10 * attribute(capability_major) + attribute(capability_minor);
  found.nvrtc = &nvrtc_or_older(newest, architecture);
  try {
    found.build = found.nvrtc->build_for_device(architecture);
  } catch (const std::invalid_argument& refusal) {
    throw DeviceFailure(refusal.what());
  }
  found.max_blocks = attribute(max_grid_width);
  found.target = ir::gpu_target(absl::StrCat("sm_", found.build.architecture));
  found.target.multiprocessors = attribute(multiprocessors);
  found.target.multiprocessor = {.threads = attribute(threads_per_multiprocessor),
                                 .blocks = attribute(blocks_per_multiprocessor),
                                 .registers = attribute(registers_per_multiprocessor),
                                 .shared_bytes = attribute(shared_bytes_per_multiprocessor)};
  return found;
}

constinit std::atomic<bool> is_started = false;

class Devices {
 public:
  Devices() {
    try {
      start();
    } catch (const DeviceFailure& failure) {
      obstacle_ = failure.what();
    }
    is_started = true;
  }

  bool can_use(int index) const {
    return !obstacle() && index >= 0 && index < std::ssize(devices_) && !devices_[index].obstacle;
  }

  CudaBackend& backend(int index) {
    if (const char* reason = obstacle()) throw DeviceFailure(reason);
    const size_t count = devices_.size();
    if (index < 0 || index >= std::ssize(devices_))
      throw DeviceFailure(
          absl::StrCat("this machine has ", count, count == 1 ? " CUDA device" : " CUDA devices"));
    Device& device = devices_[index];
    if (CudaBackend* known = device.backend.load(std::memory_order_acquire)) return *known;
    if (device.obstacle) throw DeviceFailure(*device.obstacle);
    const std::scoped_lock lock(opening_);
    if (device.backend == nullptr) device.backend = new CudaBackend(driver_, device.properties);
    return *device.backend;
  }

  void release_pooled_memory() const {
    for (const Device& device : devices_) {
      if (const CudaBackend* backend = device.backend) backend->release_pooled_memory();
    }
  }

 private:
  struct Device {
    std::optional<std::string> obstacle;
    CudaBackend::Properties properties;  // if there is none
    std::atomic<CudaBackend*> backend = nullptr;
  };

  void start() {
    driver_ = cuda::load_driver();
    int count = 0;
    driver_.check(driver_.cuDeviceGetCount(&count), "counting devices");
    if (count == 0) throw DeviceFailure("the NVIDIA driver finds no device");
    // A driver runs the code of its own major release and of earlier ones.
    const int major = driver_.version / 1000;
    const codegen::Nvrtc& nvrtc = nvrtc_up_to(std::min(major, codegen::kNewestToolkit));
    if (nvrtc.major() > major)
      throw DeviceFailure(absl::StrCat("NVRTC ", nvrtc.major(), " is too new for a driver for CUDA ", major));
    devices_ = std::vector<Device>(count);
    for (int index = 0; index < count; ++index) {
      try {
        devices_[index].properties = inspect_device(driver_, nvrtc, index);
      } catch (const DeviceFailure& failure) {
        devices_[index].obstacle = failure.what();
      }
    }
  }

  const char* obstacle() const {
    if (obstacle_) return obstacle_->c_str();
    return fork_generation() == fork_generation_ ? nullptr : kNoCudaAfterFork;
  }

  uint32_t fork_generation_ = fork_generation();
  std::optional<std::string> obstacle_;
  cuda::Driver driver_;
  std::mutex opening_;
  std::vector<Device> devices_;
};

}  // namespace

bool can_use_cuda_device(int index) { return immortal<Devices>().can_use(index); }

int cuda_device_count() {
  int count = 0;
  while (can_use_cuda_device(count)) ++count;
  return count;
}

CudaBackend& cuda_backend(int index) { return immortal<Devices>().backend(index); }

const codegen::Nvrtc& nvrtc_for(int architecture) {
  return nvrtc_or_older(nvrtc_up_to(codegen::kNewestToolkit), architecture);
}

void add_python_packages(std::string folder) {
  const NoFork no_fork;
  codegen::add_python_packages(std::move(folder));
}

void release_pooled_device_memory() {
  if (is_started) immortal<Devices>().release_pooled_memory();
}

}  // namespace plait::runtime
