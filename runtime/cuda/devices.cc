#include "runtime/cuda/devices.h"

#include <atomic>
#include <map>
#include <mutex>
#include <optional>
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

  int count() const { return obstacle() ? 0 : static_cast<int>(backends_.size()); }

  CudaBackend& backend(int index) {
    if (const char* reason = obstacle()) throw DeviceFailure(reason);
    if (index < 0 || index >= count())
      throw DeviceFailure(
          absl::StrCat("this machine has ", count(), count() == 1 ? " CUDA device" : " CUDA devices"));
    if (CudaBackend* known = backends_[index].load(std::memory_order_acquire)) return *known;
    const std::scoped_lock lock(opening_);
    if (backends_[index] == nullptr) backends_[index] = new CudaBackend(driver_, *nvrtc_, index);
    return *backends_[index];
  }

  void release_pooled_memory() const {
    for (CudaBackend* backend : backends_) {
      if (backend != nullptr) backend->release_pooled_memory();
    }
  }

 private:
  void start() {
    driver_ = cuda::load_driver();
    int count = 0;
    driver_.check(driver_.cuDeviceGetCount(&count), "counting devices");
    if (count == 0) throw DeviceFailure("the NVIDIA driver finds no device");
    // A driver runs the code of its own major release and of earlier ones.
    const int major = driver_.version / 1000;
    nvrtc_ = &nvrtc_up_to(std::min(major, codegen::kNewestToolkit));
    if (nvrtc_->major() > major)
      throw DeviceFailure(
          absl::StrCat("NVRTC ", nvrtc_->major(), " is too new for a driver for CUDA ", major));
    backends_ = std::vector<std::atomic<CudaBackend*>>(count);
  }

  const char* obstacle() const {
    if (obstacle_) return obstacle_->c_str();
    return fork_generation() == fork_generation_ ? nullptr : kNoCudaAfterFork;
  }

  uint32_t fork_generation_ = fork_generation();
  std::optional<std::string> obstacle_;
  cuda::Driver driver_;
  const codegen::Nvrtc* nvrtc_ = nullptr;
  std::mutex opening_;
  std::vector<std::atomic<CudaBackend*>> backends_;
};

}  // namespace

int cuda_device_count() { return immortal<Devices>().count(); }

CudaBackend& cuda_backend(int index) { return immortal<Devices>().backend(index); }

const codegen::Nvrtc& newest_nvrtc() { return nvrtc_up_to(codegen::kNewestToolkit); }

void add_python_packages(std::string folder) {
  const NoFork no_fork;
  codegen::add_python_packages(std::move(folder));
}

void release_pooled_device_memory() {
  if (is_started) immortal<Devices>().release_pooled_memory();
}

}  // namespace plait::runtime
