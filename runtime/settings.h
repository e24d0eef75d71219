// What the PLAIT_* environment variables ask for, and a way for tests to ask for something else.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include <absl/functional/function_ref.h>

#include "passes/pipeline.h"
#include "runtime/cache/disk_cache.h"
#include "runtime/inspect/stage.h"

namespace plait::runtime {

class Backend;

// Is shown each plan just before its kernels are loaded.
using PlanObserver = std::function<void(const ir::Plan&)>;

inline constexpr int kMaxThreads = 1024;

struct Settings {
  bool fuse = true;              // PLAIT_FUSE
  bool fast_math = false;        // PLAIT_FAST_MATH
  bool check = false;            // PLAIT_CHECK
  bool log_compiles = false;     // PLAIT_LOG_COMPILES
  bool perf_map = false;         // PLAIT_PERF_MAP
  const Backend* cpu = nullptr;  // PLAIT_CPU
  int threads = 1;               // PLAIT_THREADS, or else the CPUs that the process may run on
  std::vector<Stage> dump;       // PLAIT_DUMP
  std::string nvrtc;             // PLAIT_NVRTC
  std::string cublas_lt;         // PLAIT_CUBLASLT
  std::string lapack;            // PLAIT_LAPACK
  bool cuda_graphs = true;       // PLAIT_CUDA_GRAPHS
  DiskCache disk_cache;          // PLAIT_CACHE, PLAIT_CACHE_DIR, PLAIT_CACHE_MB
  const PlanObserver* plan_observer = nullptr;

  // The interpreter knows only graphs, so a check does without fast products.
  passes::Options plan_options() const { return {fuse, fast_math, fast_math && !check}; }
};

// `variable` returns the value of a name, or null. Throws BadSetting.
Settings parse_settings(absl::FunctionRef<const char*(const char*)> variable);

// Those of the calling thread. The environment is read once. Throws BadSetting.
const Settings& settings();

// A scope's count comes first, then the last one set unless that is 0, then the environment's.
int thread_count();
void set_thread_count(int threads);

// For the process, in place of the environment's choice. A scope keeps what it began with.
void set_fast_math(bool is_on);

struct Overrides {
  std::optional<bool> fuse;
  std::optional<bool> check;
  std::optional<std::string> cpu;  // LLVM's name for it; empty for this machine's
  std::optional<int> threads;
  std::optional<bool> log_compiles;
  std::optional<bool> fast_math;
  std::optional<const Backend*> cpu_backend;  // for a CPU that has no name
  std::optional<const PlanObserver*> plan_observer;
};

// Holds on the calling thread, until the end of the scope: ScopedSettings unfused({.fuse = false}).
class ScopedSettings {
 public:
  explicit ScopedSettings(const Overrides& overrides);
  ScopedSettings(const ScopedSettings&) = delete;
  ScopedSettings& operator=(const ScopedSettings&) = delete;
  ~ScopedSettings();

 private:
  friend const Settings& settings();
  friend int thread_count();

  const ScopedSettings* outer_;
  Settings settings_;
  bool fixes_threads_;
};

}  // namespace plait::runtime
