// A graph that is ready to run: its plan, and the plan's compiled kernels. If a static destructor builds one
// after the compiler has been destroyed, the graph is interpreted.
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
#include "runtime/execute/run.h"
#include "runtime/execute/source_lines.h"
#include "runtime/interpreter/interpreter.h"
#include "runtime/settings.h"

namespace plait::passes {
struct Specialization;
}

namespace plait::runtime {

class Snapshot;

// Whether anything will report source lines, so that the caller must pass them to `run`.
bool wants_source_lines(const Settings& settings);

// Any number of threads may run it at once.
class Executable {
 public:
  // The passes optimize for `sizes`. The result is valid for those, and for all others for which its guards
  // hold.
  Executable(ir::Graph graph, const std::vector<int64_t>& sizes, const Backend& backend,
             const Settings& settings);
  Executable(passes::Specialization specialization, const Backend& backend, const Settings& settings);

  // Makes later runs submit all the launches at once, as a CUDA graph does, if the backend supports that and
  // the plan is straight. Use it for a plan that will run many times, and call it before sharing this object
  // with another thread.
  void launch_as_sequence();

  bool serves(std::span<const int64_t> sizes) const;
  size_t kernel_count() const { return loaded_.kernels.code.size(); }
  size_t compiled_count() const { return loaded_.kernels.compiled_count; }

  // If the plan leaves this output in a donated input's buffer, returns that input. The caller must then pass
  // that buffer as the output's address.
  std::optional<int> input_that_holds(size_t output) const { return left_in_[output]; }

  // Whether the size of this output is measured during a run. `run` then ignores the address that it is
  // given, and asks its `measurements` for one.
  bool is_measured(size_t output) const { return is_measured_[output]; }

  // Allocates all that it needs before it writes anything, but for what has a measured size. It may throw
  // OutOfMemory, Interrupted, or Mismatch if the settings ask for a check. In each case the inputs are
  // unchanged. For a check, `measurements` must write what it learns into the sizes and the outputs given
  // here.
  void run(const GraphArguments& arguments, std::span<std::byte* const> outputs, SourceLines lines = {},
           Measurements* measurements = nullptr) const;

 private:
  void launch_all(const GraphArguments& arguments, std::span<std::byte* const> outputs, SourceLines lines,
                  Measurements* measurements = nullptr) const;
  void run_checked(const GraphArguments& arguments, std::span<std::byte* const> outputs, SourceLines lines,
                   Measurements* measurements) const;
  std::string first_wrong_launch(const Snapshot& snapshot, const GraphArguments& arguments,
                                 std::span<std::byte* const> outputs, SourceLines lines) const;

  LoadedPlan loaded_;
  // It may be null. It is declared after `loaded_` so that it is destroyed before the kernels.
  std::unique_ptr<LaunchSequence> sequence_;
  std::vector<std::optional<int>> left_in_;  // for each output
  std::vector<bool> is_measured_;            // likewise
  // The unoptimized graph. It is kept only if it is interpreted or results are checked.
  std::optional<ir::Graph> reference_;
  ir::Graph optimized_;  // It is kept only if results are checked.
  bool is_interpreted_ = false;
};

}  // namespace plait::runtime
