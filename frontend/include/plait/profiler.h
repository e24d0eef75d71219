// Where the time goes, by kernel.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace plait::detail {
struct ProfilerState;
}  // namespace plait::detail

#pragma GCC visibility push(default)
namespace plait {

// One kernel, as it was launched for some lines of the program.
struct KernelProfile {
  std::string name;  // as perf and Nsight show it
  bool on_gpu = false;
  std::vector<std::string> lines;  // such as "model.cc:41"
  int64_t calls = 0;
  double seconds = 0;  // of all the calls
  int64_t bytes = 0;   // that they read and wrote, each element once a call
};

// Times every kernel that any thread launches, from its construction until it is stopped or destroyed.
// Meanwhile each launch on a GPU waits for the device, before and after.
class Profiler {
 public:
  Profiler();
  Profiler(const Profiler&) = delete;
  Profiler& operator=(const Profiler&) = delete;
  ~Profiler();

  void stop();

  // The one that took the most time comes first.
  std::vector<KernelProfile> kernels() const;
  std::string table() const;
  // JSON for Perfetto or chrome://tracing, with the first 2^20 launches.
  std::string chrome_trace() const;

 private:
  std::unique_ptr<detail::ProfilerState> state_;
};

}  // namespace plait
#pragma GCC visibility pop
