// A test's hold on the fake libcuda.so.1. Queued work runs only when something waits for it.
#pragma once

#include <atomic>
#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace plait::fake_cuda {

// To be changed before plait first uses CUDA, but for the memory.
struct Machine {
  int driver_version = 13000;
  std::vector<int> architectures = {90, 75};  // of each device
  int max_blocks = 5;                         // so that most kernels need more than a grid has
  bool has_memory_pools = true;
  // Answers in place of those for the usual device of each architecture, by CUdevice_attribute.
  std::map<int, int> attributes;
  std::string missing_function;
  bool nvrtc_poses_as_12 = false;          // It then has sm_70 too.
  size_t memory_bytes = size_t{80} << 30;  // of each device
};
Machine& machine();

// The driver's functions that were called since the last time, but for those that only switch a thread's
// context or capture mode, or ask about a capture.
std::vector<std::string> take_calls();
// The next call of the function does nothing, and gives the result.
void fail_next(const std::string& function, int result);

// The number of operations that wait on a stream of the device. Null is the default stream.
size_t queued_on(int device, void* stream = nullptr);
size_t live_bytes();
// Graphs, and their instances.
size_t live_graphs();
// Those of cuBLASLt. Each call that is still queued has a copy of its own.
std::atomic<int>& live_descriptors();
// The depth of this thread's stack of contexts.
size_t pushed_contexts();
// This thread's CUstreamCaptureMode.
int capture_mode();

// What other CUDA code in the process might do.
// The default stream waits for a blocking one.
void* create_stream(bool is_blocking = true);
// In the global mode, which also forbids allocating, freeing and waiting on other streams.
void begin_capture(void* stream);
// Launches the graph once, and returns the number of its nodes. Nothing, if some call has spoiled the
// capture.
std::optional<size_t> end_capture(void* stream);
// Such memory is reported to be on device 0, and every device can use it.
inline constexpr int kManaged = -1;
void* allocate_with(const void* contents, size_t bytes, int device);
void free_now(void* memory);

}  // namespace plait::fake_cuda
