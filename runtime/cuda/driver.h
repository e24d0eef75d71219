// The CUDA driver's functions that plait calls, loaded when first needed. The project builds with no toolkit.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace plait::runtime::cuda {

using Result = int;
using Address = uint64_t;
using ContextHandle = struct OpaqueContext*;
using Stream = struct OpaqueStream*;
using Event = struct OpaqueEvent*;
using Pool = struct OpaquePool*;
using Module = struct OpaqueModule*;
using Function = struct OpaqueFunction*;
using Graph = struct OpaqueGraph*;
using GraphNode = struct OpaqueGraphNode*;
using GraphInstance = struct OpaqueGraphInstance*;

inline constexpr Result kSuccess = 0;
inline constexpr Result kInvalidValue = 1;
inline constexpr Result kOutOfMemory = 2;
inline constexpr Result kStubLibrary = 34;
inline constexpr Result kNoDevice = 100;
inline constexpr Result kNotSupported = 801;
inline constexpr Result kCaptureUnsupported = 900;
inline constexpr Result kCaptureImplicit = 906;  // The legacy stream waits for one that is being captured.

enum class Attribute : int {  // NOLINT(performance-enum-size): the driver's type
  max_grid_width = 5,
  multiprocessors = 16,
  threads_per_multiprocessor = 39,
  capability_major = 75,
  capability_minor = 76,
  shared_bytes_per_multiprocessor = 81,
  registers_per_multiprocessor = 82,
  blocks_per_multiprocessor = 106,
  has_memory_pools = 115,
};

inline constexpr int kPointerMemoryType = 2;  // these three are attributes of a pointer
inline constexpr int kPointerIsManaged = 8;
inline constexpr int kPointerDeviceOrdinal = 9;
inline constexpr unsigned kDeviceMemory = 2;      // a memory type
inline constexpr int kMaxDynamicSharedBytes = 8;  // an attribute of a function
inline constexpr int kPoolReleaseThreshold = 4;
inline constexpr unsigned kEventWithoutTiming = 2;
inline constexpr uintptr_t kLegacyStream = 1;  // another name for the null stream
inline constexpr uintptr_t kPerThreadStream = 2;
inline constexpr int kNotCapturing = 0;
inline constexpr int kRelaxedCaptureMode = 2;

struct PoolProperties {
  int allocation_type = 1;  // pinned
  int handle_types = 0;
  int location_type = 1;  // a device
  int device = 0;
  std::array<uint64_t, 9> reserved{};
};
static_assert(sizeof(PoolProperties) == 88);

// CUDA_KERNEL_NODE_PARAMS_v2. The driver copies the arguments before it returns.
struct KernelParameters {
  Function function = nullptr;
  unsigned grid_x = 1, grid_y = 1, grid_z = 1;
  unsigned block_x = 1, block_y = 1, block_z = 1;
  unsigned shared_bytes = 0;
  void** arguments = nullptr;
  void** extra = nullptr;
  void* library_kernel = nullptr;  // these two are ignored, since there is a function
  ContextHandle context = nullptr;
};
static_assert(sizeof(KernelParameters) == 72 && offsetof(KernelParameters, arguments) == 40);

// The prototypes are those of CUDA 12.0. A later driver gives these same ones when asked for that version.
struct Driver {
  int version = 0;  // 12040 is 12.4

  Result (*cuInit)(unsigned flags) = nullptr;
  Result (*cuGetErrorName)(Result, const char**) = nullptr;
  Result (*cuGetErrorString)(Result, const char**) = nullptr;
  Result (*cuDeviceGetCount)(int*) = nullptr;
  Result (*cuDeviceGet)(int* device, int ordinal) = nullptr;
  Result (*cuDeviceGetAttribute)(int* value, Attribute, int device) = nullptr;
  Result (*cuDevicePrimaryCtxRetain)(ContextHandle*, int device) = nullptr;
  Result (*cuCtxPushCurrent)(ContextHandle) = nullptr;
  Result (*cuCtxPopCurrent)(ContextHandle*) = nullptr;

  Result (*cuPointerGetAttribute)(void* value, int attribute, Address) = nullptr;
  Result (*cuMemPoolCreate)(Pool*, const PoolProperties*) = nullptr;
  Result (*cuMemPoolSetAttribute)(Pool, int attribute, void* value) = nullptr;
  Result (*cuMemPoolTrimTo)(Pool, size_t bytes_to_keep) = nullptr;
  Result (*cuMemAllocFromPoolAsync)(Address*, size_t bytes, Pool, Stream) = nullptr;
  Result (*cuMemFreeAsync)(Address, Stream) = nullptr;
  Result (*cuMemsetD8Async)(Address to, unsigned char value, size_t bytes, Stream) = nullptr;
  Result (*cuMemcpyHtoDAsync)(Address to, const void* from, size_t bytes, Stream) = nullptr;
  Result (*cuMemcpyDtoHAsync)(void* to, Address from, size_t bytes, Stream) = nullptr;
  Result (*cuMemcpyDtoDAsync)(Address to, Address from, size_t bytes, Stream) = nullptr;
  Result (*cuMemcpyPeerAsync)(Address to, ContextHandle, Address from, ContextHandle, size_t bytes,
                              Stream) = nullptr;

  Result (*cuStreamSynchronize)(Stream) = nullptr;
  Result (*cuCtxSynchronize)() = nullptr;
  Result (*cuStreamIsCapturing)(Stream, int* status) = nullptr;
  Result (*cuThreadExchangeStreamCaptureMode)(int* mode) = nullptr;
  Result (*cuStreamWaitEvent)(Stream, Event, unsigned flags) = nullptr;
  Result (*cuEventCreate)(Event*, unsigned flags) = nullptr;
  Result (*cuEventRecord)(Event, Stream) = nullptr;
  Result (*cuEventDestroy)(Event) = nullptr;

  Result (*cuModuleLoadData)(Module*, const void* image) = nullptr;
  Result (*cuModuleGetFunction)(Function*, Module, const char* name) = nullptr;
  Result (*cuFuncSetAttribute)(Function, int attribute, int value) = nullptr;
  Result (*cuModuleUnload)(Module) = nullptr;
  Result (*cuLaunchKernel)(Function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                           unsigned block_y, unsigned block_z, unsigned shared_bytes, Stream,
                           void** parameters, void** extra) = nullptr;

  // plait can do without these.
  bool has_graphs = false;
  Result (*cuGraphCreate)(Graph*, unsigned flags) = nullptr;
  Result (*cuGraphAddKernelNode)(GraphNode*, Graph, const GraphNode* dependencies, size_t dependency_count,
                                 const KernelParameters*) = nullptr;
  Result (*cuGraphInstantiateWithFlags)(GraphInstance*, Graph, uint64_t flags) = nullptr;
  Result (*cuGraphExecKernelNodeSetParams)(GraphInstance, GraphNode, const KernelParameters*) = nullptr;
  Result (*cuGraphLaunch)(GraphInstance, Stream) = nullptr;
  Result (*cuGraphExecDestroy)(GraphInstance) = nullptr;
  Result (*cuGraphDestroy)(Graph) = nullptr;

  // Throws DeviceFailure, which says what plait was `doing`, unless the result is success.
  void check(Result result, const char* doing) const {
    if (result != kSuccess) [[unlikely]]
      fail(result, doing);
  }
  [[noreturn]] void fail(Result result, const char* doing) const;
};

// Loads and initialises it. Throws DeviceFailure, which says whether the driver or a device is missing.
Driver load_driver();

}  // namespace plait::runtime::cuda
