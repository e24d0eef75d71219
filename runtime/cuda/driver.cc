#include "runtime/cuda/driver.h"

#include <string>
#include <type_traits>

#include <absl/strings/str_cat.h>

#include "codegen/shared_library.h"
#include "runtime/errors.h"

namespace plait::runtime::cuda {
namespace {

constexpr int kPrototypeVersion = 12000;

// By dlsym, most of these names would give obsolete interfaces with other prototypes.
void bind_functions(Driver& driver, const codegen::SharedLibrary& library) {
  Result (*look_up)(const char* name, void** function, int version, uint64_t flags, int* status) = nullptr;
  library.bind(look_up, "cuGetProcAddress_v2");
  const auto bind = [&](auto& function, const char* name) {
    constexpr uint64_t kLegacyDefaultStream = 1;
    void* address = nullptr;
    if (look_up(name, &address, kPrototypeVersion, kLegacyDefaultStream, nullptr) != kSuccess ||
        address == nullptr)
      throw codegen::MissingLibrary(library.file() + " has no " + name);
    function = reinterpret_cast<std::remove_reference_t<decltype(function)>>(address);
  };
#define PLAIT_BIND(name) bind(driver.name, #name)
  PLAIT_BIND(cuInit);
  PLAIT_BIND(cuGetErrorName);
  PLAIT_BIND(cuGetErrorString);
  PLAIT_BIND(cuDeviceGetCount);
  PLAIT_BIND(cuDeviceGet);
  PLAIT_BIND(cuDeviceGetAttribute);
  PLAIT_BIND(cuDevicePrimaryCtxRetain);
  PLAIT_BIND(cuCtxPushCurrent);
  PLAIT_BIND(cuCtxPopCurrent);
  PLAIT_BIND(cuPointerGetAttribute);
  PLAIT_BIND(cuMemPoolCreate);
  PLAIT_BIND(cuMemPoolSetAttribute);
  PLAIT_BIND(cuMemPoolTrimTo);
  PLAIT_BIND(cuMemAllocFromPoolAsync);
  PLAIT_BIND(cuMemFreeAsync);
  PLAIT_BIND(cuMemsetD8Async);
  PLAIT_BIND(cuMemcpyHtoDAsync);
  PLAIT_BIND(cuMemcpyDtoHAsync);
  PLAIT_BIND(cuMemcpyDtoDAsync);
  PLAIT_BIND(cuMemcpyPeerAsync);
  PLAIT_BIND(cuStreamSynchronize);
  PLAIT_BIND(cuCtxSynchronize);
  PLAIT_BIND(cuStreamIsCapturing);
  PLAIT_BIND(cuThreadExchangeStreamCaptureMode);
  PLAIT_BIND(cuStreamWaitEvent);
  PLAIT_BIND(cuEventCreate);
  PLAIT_BIND(cuEventRecord);
  PLAIT_BIND(cuEventDestroy);
  PLAIT_BIND(cuModuleLoadData);
  PLAIT_BIND(cuModuleGetFunction);
  PLAIT_BIND(cuFuncSetAttribute);
  PLAIT_BIND(cuModuleUnload);
  PLAIT_BIND(cuLaunchKernel);
  try {
    PLAIT_BIND(cuGraphCreate);
    PLAIT_BIND(cuGraphAddKernelNode);
    PLAIT_BIND(cuGraphInstantiateWithFlags);
    PLAIT_BIND(cuGraphExecKernelNodeSetParams);
    PLAIT_BIND(cuGraphLaunch);
    PLAIT_BIND(cuGraphExecDestroy);
    PLAIT_BIND(cuGraphDestroy);
    driver.has_graphs = true;
  } catch (const codegen::MissingLibrary&) {
    driver.has_graphs = false;
  }
#undef PLAIT_BIND
}

int version_of(const codegen::SharedLibrary& library) {
  Result (*get_version)(int*) = nullptr;
  library.bind(get_version, "cuDriverGetVersion");
  int version = 0;
  if (get_version(&version) == kStubLibrary)
    throw codegen::MissingLibrary(library.file() + " is the toolkit's stub");
  if (version < kPrototypeVersion) {
    throw DeviceFailure(absl::StrCat("the NVIDIA driver is for CUDA ", version / 1000, ".",
                                     version % 1000 / 10, ", and plait needs 12.0 or later"));
  }
  return version;
}

}  // namespace

void Driver::fail(Result result, const char* doing) const {
  const char* name = nullptr;
  const char* meaning = nullptr;
  if (cuGetErrorName(result, &name) != kSuccess || cuGetErrorString(result, &meaning) != kSuccess)
    throw DeviceFailure(absl::StrCat("CUDA error ", result, " while ", doing));
  throw DeviceFailure(absl::StrCat(name, " while ", doing, ": ", meaning));
}

Driver load_driver() {
  Driver driver;
  try {
    const codegen::SharedLibrary library(std::array<std::string, 1>{"libcuda.so.1"});
    driver.version = version_of(library);
    bind_functions(driver, library);
  } catch (const codegen::MissingLibrary& failure) {
    throw DeviceFailure(absl::StrCat("the NVIDIA driver is missing (", failure.what(), ")"));
  }
  const Result started = driver.cuInit(0);
  if (started == kNoDevice) throw DeviceFailure("the NVIDIA driver finds no device");
  driver.check(started, "starting the driver");
  return driver;
}

}  // namespace plait::runtime::cuda
