#include "runtime/execute/executable.h"

#include <algorithm>
#include <bit>
#include <cstdio>
#include <string>
#include <utility>

#include <absl/container/inlined_vector.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include "ir/algebra/size_oracle.h"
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

LaunchSize size_of(const ir::Launch& launch, std::span<const int64_t> sizes, int max_threads) {
  const auto elements = static_cast<double>(launch.work.evaluate(sizes));
  return {launch.tasks.evaluate(sizes), elements * (launch.cost_per_element + ir::kMemoryCost), max_threads};
}

// The address of each of a plan's buffers during one run.
using Addresses = absl::InlinedVector<const std::byte*, 64>;

template <class Allocate>
Addresses place_buffers(const ir::Plan& plan, const GraphArguments& arguments,
                        std::span<std::byte* const> outputs, Allocate allocate) {
  Addresses addresses;
  for (const ir::PlanBuffer& buffer : plan.buffers) {
    switch (buffer.role) {
      case ir::PlanBuffer::Role::input:
        addresses.push_back(arguments.inputs[buffer.index]);
        break;
      case ir::PlanBuffer::Role::output:
        addresses.push_back(outputs[buffer.index]);
        break;
      case ir::PlanBuffer::Role::status:
        if (arguments.status != nullptr) {
          addresses.push_back(arguments.status);
          break;
        }
        [[fallthrough]];
      case ir::PlanBuffer::Role::temporary:
        addresses.push_back(allocate(buffer.bytes.evaluate(arguments.sizes)));
        break;
    }
  }
  return addresses;
}

// Returns the space that a temporary takes in a sequence's workspace. It is a power of two, so that a
// temporary which grows from call to call seldom moves those after it. The upper bound only keeps sums from
// overflowing: no real workspace comes near it.
size_t room_for(size_t bytes) {
  constexpr size_t kLeast = 256, kMost = size_t{1} << 40;
  static_assert(kLeast % ir::kBufferAlignment == 0);
  return std::bit_ceil(std::clamp(bytes, kLeast, kMost));
}

// Returns the end of the words that it wrote.
uint64_t* pack_arguments(const ir::Launch& launch, const Addresses& addresses,
                         const GraphArguments& arguments, uint64_t* word) {
  for (const ir::BufferArgument& argument : launch.buffers) {
    *word++ = reinterpret_cast<uintptr_t>(addresses[argument.buffer]) +
              argument.byte_offset.evaluate(arguments.sizes);
  }
  for (const ir::Expr& size : launch.sizes) *word++ = size.evaluate(arguments.sizes);
  for (const int scalar : launch.scalars) *word++ = arguments.scalars[scalar];
  return word;
}

size_t argument_count(const ir::Launch& launch) {
  return launch.buffers.size() + launch.sizes.size() + launch.scalars.size();
}

}  // namespace

// The resources of one run, which are all allocated before it writes anything.
class Executable::Run {
 public:
  Run(const Executable& executable, const GraphArguments& arguments, std::span<std::byte* const> outputs)
      : executable_(executable),
        arguments_(arguments),
        addresses_(place_buffers(executable.plan_, arguments, outputs,
                                 [this](size_t bytes) { return add_temporary(bytes); })) {
    const int max_threads = thread_count();
    size_t scratch_bytes = 0;
    size_t max_arguments = 0;
    for (const ir::Launch& launch : launches()) {
      sizes_.push_back(size_of(launch, arguments.sizes, max_threads));
      scratch_bytes = std::max(scratch_bytes, code_of(launch).scratch_bytes(sizes_.back()));
      max_arguments = std::max(max_arguments, argument_count(launch));
    }
    if (scratch_bytes > 0) scratch_ = add_temporary(scratch_bytes);
    words_.resize(max_arguments);
    // A GPU's launches only queue work and return at once, so there is no point in polling between them.
    if (InterruptiblePlan::is_long(sizes_) && !executable.backend_->target().is_gpu())
      interruptible_.emplace(executable.plan_, executable.overwritten_, arguments.sizes, addresses_, sizes_);
  }

  void launch_all(SourceLines lines) {
    if (Profile::is_any_recording()) [[unlikely]] {
      launch_all_timed(lines);
    } else {
      for (size_t index = 0; index < launches().size(); ++index) launch(index);
    }
  }

  void launch(size_t index) {
    if (interruptible_) interruptible_->before_launch(index);
    const ir::Launch& launch = launches()[index];
    pack_arguments(launch, addresses_, arguments_, words_.data());
    code_of(launch).launch({words_.data(), argument_count(launch)}, sizes_[index], scratch_);
  }

  std::byte* address(int buffer) const { return const_cast<std::byte*>(addresses_[buffer]); }

 private:
  const std::vector<ir::Launch>& launches() const { return executable_.plan_.launches; }
  const CompiledKernel& code_of(const ir::Launch& launch) const {
    return *executable_.kernels_.code[launch.kernel];
  }

  std::byte* add_temporary(size_t bytes) {
    return temporaries_.emplace_back(executable_.backend_->allocate(bytes))->mutable_data();
  }

  void launch_all_timed(SourceLines lines) {
    const Backend& backend = *executable_.backend_;
    std::vector<LaunchSite> sites;
    for (const ir::Launch& launch : launches())
      sites.push_back({executable_.kernel_names_[launch.kernel], backend.target().is_gpu(),
                       short_names(lines, launch.origins)});
    backend.synchronize();
    for (size_t index = 0; index < sites.size(); ++index) {
      const ProfileClock::time_point start = ProfileClock::now();
      launch(index);
      backend.synchronize();
      const ProfileClock::time_point end = ProfileClock::now();
      const ir::Launch& launched = launches()[index];
      Profile::report(
          sites[index], start, end,
          launched.bytes_read.evaluate(arguments_.sizes) + launched.bytes_written.evaluate(arguments_.sizes));
    }
  }

  const Executable& executable_;
  const GraphArguments& arguments_;
  absl::InlinedVector<BufferRef, 16> temporaries_;
  Addresses addresses_;
  absl::InlinedVector<LaunchSize, 16> sizes_;
  std::byte* scratch_ = nullptr;
  absl::InlinedVector<uint64_t, 128> words_;
  std::optional<InterruptiblePlan> interruptible_;
};

bool wants_source_lines(const Settings& settings) {
  return settings.check || settings.log_compiles || Profile::is_any_recording();
}

Executable::Executable(ir::Graph graph, const std::vector<int64_t>& sizes, const Backend& backend,
                       const Settings& settings)
    : Executable(plan_for(std::move(graph), sizes, backend, settings), backend, settings) {}

Executable::Executable(passes::Specialization specialization, const Backend& backend,
                       const Settings& settings)
    : backend_(&backend), plan_(std::move(specialization.plan)), overwritten_(plan_) {
  poll_interrupt();  // Polling makes the binding watch for interrupts while the kernels compile.
  if (settings.plan_observer != nullptr) (*settings.plan_observer)(plan_);
  try {
    kernels_ = compile_kernels(plan_.kernels, *backend_);
  } catch (const CompilerGone&) {
    is_interpreted_ = true;
  }
  left_in_.resize(specialization.graph.outputs.size());
  for (const ir::PlanBuffer& buffer : plan_.buffers) {
    if (buffer.left_in && !is_interpreted_) left_in_[buffer.index] = buffer.left_in;
  }
  for (ir::Kernel& kernel : plan_.kernels) kernel_names_.push_back(std::move(kernel.name));
  plan_.kernels.clear();  // The kernels' IR is far larger than their machine code, and is no longer needed.
  if (settings.check || is_interpreted_)
    reference_ =
        passes::as_computed(std::move(specialization.graph), backend.target(), settings.plan_options());
  if (settings.check) optimized_ = std::move(specialization.optimized);
}

void Executable::launch_as_sequence() {
  if (is_interpreted_) return;
  std::vector<SequenceStep> steps;
  steps.reserve(plan_.launches.size());
  for (const ir::Launch& launch : plan_.launches)
    steps.push_back({kernels_.code[launch.kernel].get(), argument_count(launch)});
  sequence_ = backend_->make_sequence(steps);
}

bool Executable::serves(std::span<const int64_t> sizes) const { return ir::hold(plan_.guards, sizes); }

void Executable::run(const GraphArguments& arguments, std::span<std::byte* const> outputs,
                     SourceLines lines) const {
  if (reference_ && !has_empty_node(*reference_, arguments.sizes))
    return is_interpreted_ ? interpret(*reference_, arguments, outputs)
                           : run_checked(arguments, outputs, lines);
  if (is_interpreted_) throw CompilerGone();
  launch_all(arguments, outputs, lines);
}

void Executable::launch_all(const GraphArguments& arguments, std::span<std::byte* const> outputs,
                            SourceLines lines) const {
  // A profile times each kernel separately, so it cannot use the sequence.
  if (sequence_ == nullptr || Profile::is_any_recording() || !try_sequence(arguments, outputs))
    Run(*this, arguments, outputs).launch_all(lines);
  counters.kernels_launched.add(std::ssize(plan_.launches));
}

bool Executable::try_sequence(const GraphArguments& arguments, std::span<std::byte* const> outputs) const {
  size_t workspace_bytes = 0;
  place_buffers(plan_, arguments, outputs, [&](size_t bytes) {
    workspace_bytes += room_for(bytes);
    return nullptr;
  });
  const auto bind = [&](std::byte* workspace, std::span<uint64_t> words, std::span<int64_t> tasks) {
    const Addresses addresses = place_buffers(plan_, arguments, outputs, [&](size_t bytes) {
      return std::exchange(workspace, workspace + room_for(bytes));
    });
    uint64_t* word = words.data();
    for (size_t index = 0; index < tasks.size(); ++index) {
      word = pack_arguments(plan_.launches[index], addresses, arguments, word);
      tasks[index] = plan_.launches[index].tasks.evaluate(arguments.sizes);
    }
  };
  return sequence_->try_launch(workspace_bytes, bind);
}

// Runs the launches again one at a time, to find the first wrong one. Each value is checked as soon as it is
// complete, before its buffer can be reused.
std::string Executable::first_wrong_launch(const Snapshot& snapshot, const GraphArguments& arguments,
                                           std::span<std::byte* const> outputs, SourceLines lines) const {
  std::vector<size_t> last_writer(optimized_.size());
  for (size_t index = 0; index < plan_.launches.size(); ++index) {
    for (const ir::StoredValue& value : plan_.launches[index].stored) last_writer[value.node] = index;
  }
  Run run(*this, arguments, outputs);
  ir::Graph graph = optimized_;
  for (size_t index = 0; index < plan_.launches.size(); ++index) {
    const ir::Launch& launch = plan_.launches[index];
    run.launch(index);
    graph.outputs.clear();
    std::vector<std::byte*> written;
    for (const ir::StoredValue& value : launch.stored) {
      if (value.argument < 0 || last_writer[value.node] != index) continue;
      const int buffer = launch.buffers[value.argument].buffer;
      const ir::PlanBuffer& home = plan_.buffers[buffer];
      graph.outputs.push_back({value.node});
      if (home.role == ir::PlanBuffer::Role::output)
        graph.outputs.back().strides = optimized_.outputs[home.index].strides;
      written.push_back(run.address(buffer));
    }
    if (const auto mismatch = snapshot.find_mismatch(graph, written)) {
      const std::vector<std::string> names = short_names(lines, launch.origins);
      return absl::StrCat("The first wrong result is that of launch ", index + 1, " of ",
                          plan_.launches.size(), ", ", kernel_names_[launch.kernel],
                          names.empty() ? "" : ", from ", absl::StrJoin(names, ", "), ": its ", *mismatch);
    }
  }
  return "Run one at a time, every kernel agrees with the optimized graph: suspect the passes that made "
         "that, or the "
         "sharing of buffers";
}

void Executable::run_checked(const GraphArguments& arguments, std::span<std::byte* const> outputs,
                             SourceLines lines) const {
  const Snapshot snapshot(*backend_, *reference_, arguments);
  try {
    launch_all(arguments, outputs, lines);
    std::optional<std::string> mismatch = snapshot.find_mismatch(*reference_, outputs);
    if (!mismatch) mismatch = snapshot.find_stray_mark();
    if (mismatch) {
      snapshot.restore();
      throw Mismatch(absl::StrCat("PLAIT_CHECK: compiled code disagrees with the interpreter: ", *mismatch,
                                  ".\n", first_wrong_launch(snapshot, arguments, outputs, lines), ".\n",
                                  write_replay(*reference_, snapshot, backend_->target().is_gpu(), lines)));
    }
  } catch (...) {
    snapshot.restore();
    throw;
  }
}

}  // namespace plait::runtime
