#include "runtime/cuda/kernel_graph.h"

#include <algorithm>

#include "runtime/counters.h"

namespace plait::runtime::cuda {

KernelGraph::KernelGraph(const Queue& queue, std::span<const SequenceStep> steps) : queue_(queue) {
  for (const SequenceStep& step : steps)
    nodes_.push_back({&dynamic_cast<const LoadedKernel&>(*step.kernel), step.argument_count});
}

// The driver lets a queued launch finish.
KernelGraph::~KernelGraph() {
  if (graph_ == nullptr) return;
  queue_.clean_up([graph = graph_, instance = instance_](const Driver& driver, Stream) {
    if (instance != nullptr) driver.cuGraphExecDestroy(instance);
    return driver.cuGraphDestroy(graph);
  });
}

Result KernelGraph::write_nodes(const Driver& driver, std::span<const uint64_t> arguments,
                                std::span<const int64_t> tasks) {
  const bool is_new = graph_ == nullptr;
  Result result = is_new ? driver.cuGraphCreate(&graph_, 0) : kSuccess;
  for (size_t index = 0; index < nodes_.size() && result == kSuccess; ++index) {
    Node& node = nodes_[index];
    const std::span<const uint64_t> wanted = arguments.first(node.argument_count);
    arguments = arguments.subspan(node.argument_count);
    KernelParameters parameters = node.kernel->parameters_for(tasks[index]);
    if (parameters.grid_x == node.blocks && std::ranges::equal(wanted, node.arguments)) continue;

    node.blocks = parameters.grid_x;
    node.arguments.assign(wanted.begin(), wanted.end());
    ArgumentPointers pointers = pointers_to(wanted);
    parameters.arguments = pointers.data();
    if (!is_new) {
      result = driver.cuGraphExecKernelNodeSetParams(instance_, node.handle, &parameters);
    } else if (index == 0) {
      result = driver.cuGraphAddKernelNode(&node.handle, graph_, nullptr, 0, &parameters);
    } else {
      // A plan shares buffers on the promise that its launches run in order.
      result = driver.cuGraphAddKernelNode(&node.handle, graph_, &nodes_[index - 1].handle, 1, &parameters);
    }
  }
  return is_new && result == kSuccess ? driver.cuGraphInstantiateWithFlags(&instance_, graph_, 0) : result;
}

void KernelGraph::prepare(std::span<const uint64_t> arguments, std::span<const int64_t> tasks) {
  is_ready_ = false;
  if (has_failed_ || std::ranges::count(tasks, 0) > 0) return;  // a node cannot have an empty grid
  has_failed_ = true;                                           // in case something is thrown halfway
  queue_.submit("preparing a graph", [&](const Driver& driver, Stream) {
    is_ready_ = write_nodes(driver, arguments, tasks) == kSuccess;
    return kSuccess;
  });
  has_failed_ = !is_ready_;
}

bool KernelGraph::try_launch() {
  if (!is_ready_) return false;
  queue_.submit("launching a graph", [&](const Driver& driver, Stream stream) {
    const Result result = driver.cuGraphLaunch(instance_, stream);
    has_failed_ = result != kSuccess;
    // These two refuse the launch. After any other, some kernels may have run, and must not run again.
    return result == kInvalidValue || result == kNotSupported ? kSuccess : result;
  });
  if (!has_failed_) counters.graphs_launched.add();
  return !has_failed_;
}

}  // namespace plait::runtime::cuda
