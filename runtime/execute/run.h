// One run of a plan in this process. It finds the plan's memory, and is the device on which the runner takes
// the steps.
#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <absl/container/fixed_array.h>
#include <absl/container/inlined_vector.h>
#include <absl/functional/function_ref.h>

#include "codegen/tables/arena.h"
#include "ir/plan/plan.h"
#include "runner/steps.h"
#include "runtime/backend.h"
#include "runtime/cache/kernel_cache.h"
#include "runtime/execute/interruption.h"
#include "runtime/execute/profile.h"
#include "runtime/execute/source_lines.h"
#include "runtime/interpreter/interpreter.h"

namespace plait::runtime {

class DeferredKernel;

// What all runs of a plan share.
struct LoadedPlan {
  // It has no code yet.
  LoadedPlan(ir::Plan plan, const Backend& backend);

  // Throws CompilerGone, or DeviceFailure if a library is missing and its call has no fallback. The
  // fallbacks of a library that is present are deferred.
  void load_code();
  // Null if the launch is of a kernel, or its library is missing.
  const LoadedRoutine* routine_of(const PlaitLaunch& launch) const {
    return launch.routine == kPlaitNone ? nullptr : routines[launch.routine].get();
  }
  // For profiles and messages.
  std::string name_of(const ir::Launch& launch) const;

  struct Launch {
    const PlaitLaunch* entry = nullptr;  // in the table
    bool varies = false;                 // Whether its tasks or its work mention a local size.
  };

  struct DeferredFallback {
    const PlaitLaunch* call = nullptr;
    const DeferredKernel* kernel = nullptr;  // in `kernels`
    bool varies = false;                     // Whether any of its arguments mentions a local size.
  };

  const Backend* backend;
  ir::Plan plan;
  OverwrittenInputs overwritten;
  bool is_straight;
  codegen::Arena arena;
  const PlaitPlan* table;
  std::vector<Launch> launches;  // for each of the plan's
  LoadedKernels kernels;
  std::vector<std::unique_ptr<const LoadedRoutine>> routines;  // as ir::routines_of lists them
  std::vector<DeferredFallback> deferred_fallbacks;
  std::vector<std::string> kernel_names;
};

// What a plan that measures sizes needs of its caller, and tells it.
struct Measurements {
  // Returns the memory of an output whose size has just become known.
  std::function<std::byte*(int output, size_t bytes)> allocate_output;
  // After the run, the size parameters and then the local sizes. Those of counters mean nothing.
  std::vector<int64_t> sizes;
  // If there is one, it sees each size before anything uses it, and throws if that will not do.
  std::function<void(int size, int64_t value)> on_measured;
};

class Run {
 public:
  // The arguments must outlive it. There are measurements if the size of an output is measured. It loads
  // the fallback of each call that its library does not accept, so that a failure to do so overwrites
  // nothing.
  Run(const LoadedPlan& loaded, const GraphArguments& arguments, std::span<std::byte* const> outputs,
      Measurements* measurements = nullptr);
  Run(const Run&) = delete;
  Run& operator=(const Run&) = delete;
  ~Run();

  // Takes memory from the backend, for all but the buffers whose sizes are measured.
  void allocate();
  // These two come after `allocate`. The second is for a straight plan.
  void run_all(SourceLines lines);
  void run_launch(size_t launch);
  std::byte* address(int buffer) const;

  // Instead of all that, runs a straight plan as the sequence. If it returns false, it has launched nothing.
  bool try_sequence(LaunchSequence& sequence);

 private:
  static const PlaitDevice kDevice;

  // Runs the action for the runner, through whose frames no exception may pass. The action may return a
  // status.
  template <class Action>
  static int for_runner(const PlaitRun* run, Action action) noexcept;

  void load_needed_fallbacks();
  void pack_first_arguments(const ir::Launch& launch);
  void place_temporaries(absl::FunctionRef<std::byte*(size_t bytes)> allocate);
  void set_address(int buffer, const std::byte* address);
  std::span<const int64_t> sizes() const {
    return {values_.data(), static_cast<size_t>(table_.first_address)};
  }
  LaunchSize size_of(const PlaitLaunch& launch) const;
  // Returns the scratch memory that any launch needs, and their additions if each runs once.
  std::pair<size_t, double> survey_launches() const;
  void run_steps(PlaitRange steps);
  void run_interruptibly();
  std::span<const uint64_t> arguments_of(const PlaitLaunch& launch) const;
  // The action does the work of the launch, and returns whether it could.
  template <class Action>
  bool account_for(const PlaitLaunch& launch, Action action);
  void launch(const PlaitLaunch& launch);
  int call(const PlaitLaunch& call);
  void copy(std::byte* to, const std::byte* from, size_t bytes);
  ProfileClock::time_point time_when_idle() const;
  void allocate_measured(int size);

  const LoadedPlan& loaded_;
  const PlaitPlan& table_;
  const GraphArguments& arguments_;
  Measurements* measurements_;
  int max_threads_ = 1;
  absl::FixedArray<int64_t, 256> values_;
  absl::FixedArray<uint64_t, 128> words_;  // the arguments of one launch
  PlaitRun run_;
  absl::InlinedVector<BufferRef, 16> temporaries_;
  std::vector<BufferRef> measured_temporaries_;  // for each buffer, once a size has been measured
  std::vector<bool> is_measured_;                // for each size, likewise
  std::byte* scratch_ = nullptr;
  std::optional<InterruptibleRun> interruptible_;  // Every plan that is not straight has it.
  bool is_profiled_ = false;
  std::vector<LaunchSite> sites_;  // for each launch, if so
  int64_t launch_count_ = 0;
  std::exception_ptr failure_;
};

}  // namespace plait::runtime
