// A graph made ready to run: its plan, and the plan's kernels compiled. One that is first needed by a static
// destructor may find the compiler gone, and is then interpreted.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "ir/graph/graph.h"
#include "ir/plan/plan.h"
#include "runtime/backend.h"
#include "runtime/cache/kernel_cache.h"
#include "runtime/execute/interruption.h"
#include "runtime/execute/source_lines.h"
#include "runtime/interpreter/interpreter.h"
#include "runtime/settings.h"

namespace plait::passes {
struct Specialization;
}

namespace plait::runtime {

class Snapshot;

// Whether a run is to be given its source lines.
bool wants_source_lines(const Settings& settings);

// Any number of threads may run it at once.
class Executable {
 public:
  // `sizes` guide the passes. The result serves them, and all others for which its guards hold.
  Executable(ir::Graph graph, const std::vector<int64_t>& sizes, const Backend& backend,
             const Settings& settings);
  Executable(passes::Specialization specialization, const Backend& backend, const Settings& settings);

  // Lets later runs hand the device all the launches at once, if it gains by that. For a plan that will be
  // run again and again, before any other thread has it.
  void launch_as_sequence();

  bool serves(std::span<const int64_t> sizes) const;
  size_t kernel_count() const { return kernels_.code.size(); }
  size_t compiled_count() const { return kernels_.compiled_count; }

  // The donated input whose memory is to be passed for this output, if there is one.
  std::optional<int> input_that_holds(size_t output) const { return left_in_[output]; }

  // Allocates all that it needs before it writes anything. Throws OutOfMemory, Interrupted, and Mismatch if
  // the settings asked for a check. Each leaves the inputs as they were.
  void run(const GraphArguments& arguments, std::span<std::byte* const> outputs,
           SourceLines lines = {}) const;

 private:
  class Run;
  void launch_all(const GraphArguments& arguments, std::span<std::byte* const> outputs,
                  SourceLines lines) const;
  bool try_sequence(const GraphArguments& arguments, std::span<std::byte* const> outputs) const;
  void run_checked(const GraphArguments& arguments, std::span<std::byte* const> outputs,
                   SourceLines lines) const;
  std::string first_wrong_launch(const Snapshot& snapshot, const GraphArguments& arguments,
                                 std::span<std::byte* const> outputs, SourceLines lines) const;

  const Backend* backend_;
  ir::Plan plan_;
  OverwrittenInputs overwritten_;
  LoadedKernels kernels_;
  std::unique_ptr<LaunchSequence> sequence_;  // or null. It is destroyed before its kernels
  std::vector<std::string> kernel_names_;
  std::vector<std::optional<int>> left_in_;  // for each output
  std::optional<ir::Graph> reference_;       // not optimized, if it is interpreted or results are checked
  ir::Graph optimized_;                      // if results are checked
  bool is_interpreted_ = false;
};

}  // namespace plait::runtime
