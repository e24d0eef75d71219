// NVIDIA GPUs. The driver and NVRTC are loaded when one of these first needs them.
#pragma once

#include <plait/dtype.h>
#include <plait/error.h>

#pragma GCC visibility push(default)
namespace plait {

// Whether there is a driver, NVRTC and a device.
bool cuda_available();
int cuda_device_count();

// Throws DeviceError, which says what is missing, unless the device can be used.
Device cuda_device(int index = 0, Caller = Caller::current());

// Waits for the work that plait has queued on the device. On the CPU there never is any.
void synchronize(Device device, Caller = Caller::current());

// The cudaStream_t on which every thread queues plait's work for the device. At first it is null, the legacy
// default stream.
void* cuda_stream(Device device, Caller = Caller::current());
// Later work goes to `stream`, where it waits for the earlier. The stream is of the device's primary context,
// and must live until it is replaced.
void set_cuda_stream(Device device, void* stream, Caller = Caller::current());

namespace detail {

// The Python module names its interpreter's folders of packages, which may hold NVRTC and cuBLASLt.
void add_python_packages(const char* folder);

}  // namespace detail
}  // namespace plait
#pragma GCC visibility pop
