#include "runtime/execute/executable.h"

#include <algorithm>
#include <cstdio>
#include <string>
#include <utility>

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include "ir/algebra/size_oracle.h"
#include "ir/graph/regions.h"
#include "ir/plan/steps.h"
#include "passes/program/specializations.h"
#include "runtime/counters.h"
#include "runtime/errors.h"
#include "runtime/execute/profile.h"
#include "runtime/inspect/describe.h"
#include "runtime/interpreter/replay.h"
#include "runtime/interpreter/snapshot.h"

namespace plait::runtime {
namespace {

// Each stage is printed with one write, so that it appears even if a later stage fails, and the output of
// threads does not interleave.
void print_stages(const ir::Graph& graph, const std::vector<int64_t>& sizes, const ir::Target& target,
                  const Settings& settings) {
  for (const Stage stage : settings.dump) {
    if (!has_stage(target, stage)) continue;
    const std::string text =
        "==== plait: " + std::string(name(stage)) + " ====\n" + describe(graph, sizes, target, stage);
    std::fputs(text.c_str(), stderr);
  }
}

passes::Specialization plan_for(ir::Graph graph, const std::vector<int64_t>& sizes, const Backend& backend,
                                const Settings& settings) {
  poll_interrupt();  // Polling makes the binding watch for interrupts while the plan is built.
  print_stages(graph, sizes, backend.target(), settings);
  ir::SizeOracle oracle(sizes);
  passes::Specialization specialization;
  specialization.plan =
      passes::build_plan(graph, backend.target(), settings.plan_options(), oracle, &specialization.optimized);
  specialization.graph = std::move(graph);
  counters.plans_built.add();
  return specialization;
}

// The interpreter cannot run a graph that has an empty node.
bool has_empty_node(const ir::Graph& graph, std::span<const int64_t> sizes) {
  return std::ranges::any_of(graph.nodes, [&](const ir::Node& node) {
    return std::ranges::any_of(node.shape,
                               [&](const ir::Expr& extent) { return extent.evaluate(sizes) == 0; });
  });
}

}  // namespace

bool wants_source_lines(const Settings& settings) {
  return settings.check || settings.log_compiles || Profile::is_any_recording();
}

Executable::Executable(ir::Graph graph, const std::vector<int64_t>& sizes, const Backend& backend,
                       const Settings& settings)
    : Executable(plan_for(std::move(graph), sizes, backend, settings), backend, settings) {}

Executable::Executable(passes::Specialization specialization, const Backend& backend,
                       const Settings& settings)
    : loaded_(std::move(specialization.plan), backend) {
  ir::Plan& plan = loaded_.plan;
  poll_interrupt();  // Polling makes the binding watch for interrupts while the kernels compile.
  if (settings.plan_observer != nullptr) (*settings.plan_observer)(plan);
  try {
    loaded_.load_code();
  } catch (const CompilerGone&) {
    is_interpreted_ = true;
  }
  left_in_.resize(specialization.graph.outputs.size());
  is_measured_.resize(left_in_.size());
  for (const ir::PlanBuffer& buffer : plan.buffers) {
    if (buffer.role != ir::PlanBuffer::Role::output) continue;
    if (!is_interpreted_) left_in_[buffer.index] = buffer.left_in;
    is_measured_[buffer.index] = mentions_local_size(plan, buffer.bytes);
  }
  for (ir::Kernel& kernel : plan.kernels) loaded_.kernel_names.push_back(std::move(kernel.name));
  plan.kernels.clear();  // The kernels' IR is far larger than their machine code, and is no longer needed.
  if (is_interpreted_ ? !ir::has_step<ir::MeasureStep>(plan.steps) : settings.check)
    reference_ =
        passes::as_computed(std::move(specialization.graph), backend.target(), settings.plan_options());
  if (settings.check) optimized_ = std::move(specialization.optimized);
}

void Executable::launch_as_sequence() {
  if (is_interpreted_ || !loaded_.is_straight) return;
  std::vector<SequenceStep> steps;
  steps.reserve(loaded_.plan.launches.size());
  for (const auto& [launch, varies] : loaded_.launches) {
    const bool is_call = loaded_.routine_of(*launch) != nullptr;
    steps.push_back({is_call ? nullptr : loaded_.kernels.code[launch->kernel].get(),
                     static_cast<size_t>(launch->arguments.end - launch->arguments.first)});
  }
  sequence_ = loaded_.backend->make_sequence(steps);
}

bool Executable::serves(std::span<const int64_t> sizes) const { return ir::hold(loaded_.plan.guards, sizes); }

void Executable::run(const GraphArguments& arguments, std::span<std::byte* const> outputs, SourceLines lines,
                     Measurements* measurements) const {
  if (reference_ && !has_empty_node(*reference_, arguments.sizes))
    return is_interpreted_ ? interpret(*reference_, arguments, outputs)
                           : run_checked(arguments, outputs, lines, measurements);
  if (is_interpreted_) throw CompilerGone();
  launch_all(arguments, outputs, lines, measurements);
}

void Executable::launch_all(const GraphArguments& arguments, std::span<std::byte* const> outputs,
                            SourceLines lines, Measurements* measurements) const {
  Run run(loaded_, arguments, outputs, measurements);
  // A profile times each kernel separately, so it cannot use the sequence.
  if (sequence_ != nullptr && !Profile::is_any_recording() && run.try_sequence(*sequence_)) return;
  run.allocate();
  run.run_all(lines);
}

// Runs the launches again one at a time, to find the first wrong one. Each value is checked as soon as it is
// complete, before its buffer can be reused.
std::string Executable::first_wrong_launch(const Snapshot& snapshot, const GraphArguments& arguments,
                                           std::span<std::byte* const> outputs, SourceLines lines) const {
  const ir::Plan& plan = loaded_.plan;
  if (!loaded_.is_straight || has_several_results(*reference_))
    return "The plan has loops, branches, linalg or measured sizes, so its launches were not checked one by "
           "one";
  std::vector<size_t> last_writer(optimized_.size());
  for (size_t index = 0; index < plan.launches.size(); ++index) {
    for (const ir::StoredValue& value : plan.launches[index].stored) last_writer[value.node] = index;
  }
  Run run(loaded_, arguments, outputs);
  run.allocate();
  ir::Graph graph = optimized_;
  for (size_t index = 0; index < plan.launches.size(); ++index) {
    const ir::Launch& launch = plan.launches[index];
    run.run_launch(index);
    graph.outputs.clear();
    std::vector<std::byte*> written;
    for (const ir::StoredValue& value : launch.stored) {
      if (value.argument < 0 || last_writer[value.node] != index) continue;
      const int buffer = launch.buffers[value.argument].buffer;
      const ir::PlanBuffer& home = plan.buffers[buffer];
      graph.outputs.push_back({value.node});
      if (home.role == ir::PlanBuffer::Role::output)
        graph.outputs.back().strides = optimized_.outputs[home.index].strides;
      written.push_back(run.address(buffer));
    }
    if (const auto mismatch = snapshot.find_mismatch(graph, written)) {
      const std::vector<std::string> names = short_names(lines, launch.origins);
      return absl::StrCat("The first wrong result is that of launch ", index + 1, " of ",
                          plan.launches.size(), ", ", loaded_.name_of(launch), names.empty() ? "" : ", from ",
                          absl::StrJoin(names, ", "), ": its ", *mismatch);
    }
  }
  return "Run one at a time, every kernel agrees with the optimized graph: suspect the passes that made "
         "that, or the "
         "sharing of buffers";
}

void Executable::run_checked(const GraphArguments& arguments, std::span<std::byte* const> outputs,
                             SourceLines lines, Measurements* measurements) const {
  const Snapshot snapshot(*loaded_.backend, *reference_, arguments);
  try {
    launch_all(arguments, outputs, lines, measurements);
    if (measurements != nullptr && has_empty_node(*reference_, arguments.sizes)) return;
    std::optional<std::string> mismatch = snapshot.find_wrong_size();
    if (!mismatch) mismatch = snapshot.find_mismatch(*reference_, outputs);
    if (!mismatch) mismatch = snapshot.find_stray_mark();
    if (mismatch) {
      snapshot.restore();
      throw Mismatch(
          absl::StrCat("PLAIT_CHECK: compiled code disagrees with the interpreter: ", *mismatch, ".\n",
                       first_wrong_launch(snapshot, arguments, outputs, lines), ".\n",
                       write_replay(*reference_, snapshot, loaded_.backend->target().is_gpu(), lines)));
    }
  } catch (...) {
    snapshot.restore();
    throw;
  }
}

}  // namespace plait::runtime
