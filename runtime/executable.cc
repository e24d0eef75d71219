#include "runtime/executable.h"

#include <algorithm>
#include <cstdio>
#include <string>
#include <utility>

#include <absl/container/inlined_vector.h>

#include "ir/size_oracle.h"
#include "passes/pipeline.h"
#include "runtime/counters.h"
#include "runtime/describe.h"
#include "runtime/errors.h"
#include "runtime/kernel_cache.h"
#include "runtime/snapshot.h"

namespace plait::runtime {
namespace {

// What a load and a store of one element cost together, in additions.
constexpr int kMemoryCost = 4;

// One write a stage, so that it is out before a later stage can fail, and threads do not mix their lines.
void print_stages(const ir::Graph& graph, const std::vector<int64_t>& sizes, const ir::Target& target,
                  const Settings& settings) {
  for (const Stage stage : settings.dump) {
    if (!has_stage(target, stage)) continue;
    const std::string text =
        "==== plait: " + std::string(name(stage)) + " ====\n" + describe(graph, sizes, target, stage);
    std::fputs(text.c_str(), stderr);
  }
}

ir::Plan plan_for(const ir::Graph& graph, const std::vector<int64_t>& sizes, const Backend& backend,
                  const Settings& settings) {
  print_stages(graph, sizes, backend.target(), settings);
  ir::SizeOracle oracle(sizes);
  ir::Plan plan = passes::build_plan(graph, backend.target(), {.fuse = settings.fuse}, oracle);
  counters.plans_built.add();
  return plan;
}

// The interpreter takes no such graph.
bool has_empty_node(const ir::Graph& graph, std::span<const int64_t> sizes) {
  return std::ranges::any_of(graph.nodes, [&](const ir::Node& node) {
    return std::ranges::any_of(node.shape,
                               [&](const ir::Expr& extent) { return extent.evaluate(sizes) == 0; });
  });
}

LaunchSize size_of(const ir::Launch& launch, std::span<const int64_t> sizes, int max_threads) {
  const auto elements = static_cast<double>(launch.work.evaluate(sizes));
  return {launch.tasks.evaluate(sizes), elements * (launch.cost_per_element + kMemoryCost), max_threads};
}

// The memory of one run.
class Memory {
 public:
  Memory(const ir::Plan& plan, const Backend& backend, const GraphArguments& arguments,
         std::span<std::byte* const> outputs)
      : backend_(backend) {
    for (const ir::PlanBuffer& buffer : plan.buffers) {
      switch (buffer.role) {
        case ir::PlanBuffer::Role::input:
          addresses_.push_back(arguments.inputs[buffer.index]);
          break;
        case ir::PlanBuffer::Role::output:
          addresses_.push_back(outputs[buffer.index]);
          break;
        case ir::PlanBuffer::Role::temporary:
          addresses_.push_back(add_temporary(buffer.bytes.evaluate(arguments.sizes)));
          break;
      }
    }
  }

  std::byte* add_temporary(size_t bytes) {
    return temporaries_.emplace_back(backend_.allocate(bytes))->mutable_data();
  }

  uint64_t address(int buffer) const { return reinterpret_cast<uintptr_t>(addresses_[buffer]); }

 private:
  const Backend& backend_;
  absl::InlinedVector<const std::byte*, 64> addresses_;
  absl::InlinedVector<BufferRef, 16> temporaries_;
};

using ArgumentWords = absl::InlinedVector<uint64_t, 128>;

void pack_arguments(const ir::Launch& launch, const Memory& memory, const GraphArguments& arguments,
                    ArgumentWords& words) {
  auto word = words.begin();
  for (const ir::BufferArgument& argument : launch.buffers) {
    *word++ = memory.address(argument.buffer) + argument.byte_offset.evaluate(arguments.sizes);
  }
  for (const ir::Expr& size : launch.sizes) *word++ = size.evaluate(arguments.sizes);
  for (const int scalar : launch.scalars) *word++ = arguments.scalars[scalar];
}

size_t argument_count(const ir::Launch& launch) {
  return launch.buffers.size() + launch.sizes.size() + launch.scalars.size();
}

}  // namespace

Executable::Executable(const ir::Graph& graph, const std::vector<int64_t>& sizes, const Backend& backend,
                       const Settings& settings)
    : Executable(graph, plan_for(graph, sizes, backend, settings), backend, settings) {}

Executable::Executable(const ir::Graph& graph, ir::Plan plan, const Backend& backend,
                       const Settings& settings)
    : backend_(&backend), plan_(std::move(plan)) {
  try {
    kernels_ = compile_kernels(plan_.kernels, *backend_);
  } catch (const CompilerGone&) {
    is_interpreted_ = true;
  }
  left_in_.resize(graph.outputs.size());
  for (const ir::PlanBuffer& buffer : plan_.buffers) {
    if (buffer.left_in && !is_interpreted_) left_in_[buffer.index] = buffer.left_in;
  }
  plan_.kernels.clear();  // far larger than their machine code, and of no more use
  if (settings.check || is_interpreted_) reference_ = graph;
}

bool Executable::serves(std::span<const int64_t> sizes) const { return ir::hold(plan_.guards, sizes); }

void Executable::run(const GraphArguments& arguments, std::span<std::byte* const> outputs) const {
  if (reference_ && !has_empty_node(*reference_, arguments.sizes))
    return is_interpreted_ ? interpret(*reference_, arguments, outputs) : run_checked(arguments, outputs);
  if (is_interpreted_) throw CompilerGone();
  launch_all(arguments, outputs);
}

void Executable::launch_all(const GraphArguments& arguments, std::span<std::byte* const> outputs) const {
  Memory memory(plan_, *backend_, arguments, outputs);
  const int max_threads = thread_count();
  absl::InlinedVector<LaunchSize, 16> launch_sizes;
  size_t scratch_bytes = 0;
  size_t max_arguments = 0;
  for (const ir::Launch& launch : plan_.launches) {
    launch_sizes.push_back(size_of(launch, arguments.sizes, max_threads));
    scratch_bytes = std::max(scratch_bytes, kernels_[launch.kernel]->scratch_bytes(launch_sizes.back()));
    max_arguments = std::max(max_arguments, argument_count(launch));
  }
  std::byte* scratch = scratch_bytes == 0 ? nullptr : memory.add_temporary(scratch_bytes);
  ArgumentWords words(max_arguments);

  for (size_t index = 0; index < plan_.launches.size(); ++index) {
    const ir::Launch& launch = plan_.launches[index];
    pack_arguments(launch, memory, arguments, words);
    kernels_[launch.kernel]->launch({words.data(), argument_count(launch)}, launch_sizes[index], scratch);
  }
  counters.kernels_launched.add(std::ssize(plan_.launches));
}

void Executable::run_checked(const GraphArguments& arguments, std::span<std::byte* const> outputs) const {
  const Snapshot snapshot(*backend_, *reference_, arguments);
  try {
    launch_all(arguments, outputs);
    if (const auto mismatch = snapshot.find_mismatch(outputs)) {
      throw Mismatch("PLAIT_CHECK: compiled code disagrees with the interpreter: " + *mismatch + "\n" +
                     to_string(*reference_));
    }
  } catch (...) {
    snapshot.restore();
    throw;
  }
}

}  // namespace plait::runtime
