#include "runtime/cuda/graph_sequence.h"

#include <algorithm>
#include <atomic>
#include <vector>

#include "runtime/cuda/kernel_graph.h"
#include "runtime/cuda/kernels.h"

namespace plait::runtime::cuda {
namespace {

// The nodes at both ends usually need an update, so a shorter graph would save no call of the driver.
constexpr size_t kFewestNodes = 3;

bool is_library_call(const SequenceStep& step) { return step.kernel == nullptr; }

size_t count_arguments(std::span<const SequenceStep> steps) {
  size_t count = 0;
  for (const SequenceStep& step : steps) count += step.argument_count;
  return count;
}

class GraphSequence final : public LaunchSequence {
 public:
  GraphSequence(const Queue& queue, Workspace& workspace, std::span<const SequenceStep> steps)
      : queue_(queue), workspace_(workspace), arguments_(count_arguments(steps)), tasks_(steps.size()) {
    for (size_t first = 0, first_argument = 0; first < steps.size();) {
      const std::span<const SequenceStep> rest = steps.subspan(first);
      const size_t kernels = std::ranges::find_if(rest, is_library_call) - rest.begin();
      const std::span<const SequenceStep> own = rest.first(std::max<size_t>(kernels, 1));
      stretches_.push_back(
          {.first = first,
           .arguments = std::span(arguments_).subspan(first_argument, count_arguments(own)),
           .tasks = std::span(tasks_).subspan(first, own.size()),
           .graph = kernels < kFewestNodes ? nullptr : std::make_unique<KernelGraph>(queue, own)});
      first += own.size();
      first_argument += count_arguments(own);
    }
  }

  bool has_graph() const {
    return std::ranges::any_of(stretches_, [](const Stretch& stretch) { return stretch.graph != nullptr; });
  }

  bool try_launch(size_t workspace_bytes, Binder bind, StepRunner run_step) override {
    // Building a graph does not pay for one call.
    if (!was_called_.exchange(true, std::memory_order_relaxed)) return false;
    // The plain launches will be refused. A refusal in here would count against the graphs for good.
    if (queue_.is_being_captured()) return false;
    return workspace_.lend(workspace_bytes, [&](std::byte* memory) {
      bind(memory, arguments_, tasks_);
      // All that may need memory comes before the first overwrite.
      for (const Stretch& stretch : stretches_) {
        if (stretch.graph) stretch.graph->prepare(stretch.arguments, stretch.tasks);
      }
      for (const Stretch& stretch : stretches_) {
        if (stretch.graph && stretch.graph->try_launch()) continue;
        for (size_t step = 0; step < stretch.tasks.size(); ++step) run_step(stretch.first + step);
      }
    });
  }

 private:
  // One call of the library, or the kernels between two.
  struct Stretch {
    size_t first;  // step
    std::span<const uint64_t> arguments;
    std::span<const int64_t> tasks;
    std::unique_ptr<KernelGraph> graph;
  };

  const Queue& queue_;
  Workspace& workspace_;
  std::atomic<bool> was_called_ = false;

  // These belong to the thread that has the workspace.
  std::vector<uint64_t> arguments_;
  std::vector<int64_t> tasks_;
  std::vector<Stretch> stretches_;
};

}  // namespace

std::unique_ptr<LaunchSequence> make_graph_sequence(const Queue& queue, Workspace& workspace,
                                                    std::span<const SequenceStep> steps) {
  auto sequence = std::make_unique<GraphSequence>(queue, workspace, steps);
  if (!sequence->has_graph()) return nullptr;
  return sequence;
}

}  // namespace plait::runtime::cuda
