#include "tests/support/machines.h"

#include <atomic>
#include <limits>
#include <map>
#include <memory>
#include <ostream>
#include <utility>

#include <absl/strings/str_cat.h>

#include "codegen/export/object.h"
#include "codegen/llvm/compile.h"
#include "codegen/llvm/cpu_target.h"
#include "ir/graph/graph.h"
#include "runtime/counters.h"
#include "runtime/cpu/backend.h"
#include "tests/support/guarded_memory.h"

namespace plait {
namespace {

using runtime::BufferRef, runtime::CompiledKernel, runtime::LaunchSize;

constexpr std::array kNames = {"avx512", "avx2", "neon", "sse"};
constexpr std::array kTargetNames = {"x86-64-v4", "x86-64-v3", "aarch64", "x86-64-v2"};

constexpr std::array kDotFeatures = {"+avx512bf16,+avx512vnni", "+avxvnni", "+dotprod", ""};

std::atomic<int64_t> threaded_launch_count = 0;

ir::Target named_target(Vectors vectors) {
  return codegen::exporting::cpu_named(kTargetNames[static_cast<int>(vectors)]);
}

class AlwaysThreaded final : public CompiledKernel {
 public:
  explicit AlwaysThreaded(std::unique_ptr<const CompiledKernel> kernel) : kernel_(std::move(kernel)) {}

  size_t scratch_bytes(const LaunchSize& size) const override { return kernel_->scratch_bytes(huge(size)); }

  void launch(std::span<const uint64_t> arguments, const LaunchSize& size,
              std::byte* scratch) const override {
    if (size.tasks > 1 && size.max_threads > 1) ++threaded_launch_count;
    kernel_->launch(arguments, huge(size), scratch);
  }

 private:
  static LaunchSize huge(LaunchSize size) {
    size.additions = std::numeric_limits<double>::infinity();
    return size;
  }

  std::unique_ptr<const CompiledKernel> kernel_;
};

class GuardedBackend final : public runtime::Backend {
 public:
  explicit GuardedBackend(ir::Target target) : cpu_(runtime::make_cpu_backend(std::move(target))) {}

  // Running off the end is the commoner mistake. The size picks the edge, so that a failure repeats.
  BufferRef allocate(size_t bytes) const override {
    using enum GuardedMemory::Edge;
    const bool at_start = bytes % 7 == 0;
    const auto memory = std::make_shared<GuardedMemory>(bytes, at_start ? start : end,
                                                        at_start ? 0 : -bytes % ir::kBufferAlignment);
    runtime::counters.bytes_allocated.add(static_cast<int64_t>(bytes));
    return runtime::Buffer::adopt(memory->data(), bytes, [memory] {});
  }

  std::unique_ptr<const CompiledKernel> load(const ir::Kernel& kernel, std::string_view code) const override {
    return std::make_unique<AlwaysThreaded>(cpu_->load(kernel, code));
  }

  std::unique_ptr<const runtime::LoadedRoutine> load_routine(const ir::Routine& routine) const override {
    return cpu_->load_routine(routine);
  }

  const ir::Target& target() const override { return cpu_->target(); }
  BufferRef borrow(const void* data, size_t bytes, std::function<void()> release) const override {
    return cpu_->borrow(data, bytes, std::move(release));
  }
  void clear(std::byte* device, size_t bytes) const override { cpu_->clear(device, bytes); }
  void copy(std::byte* to, const std::byte* from, size_t bytes) const override {
    cpu_->copy(to, from, bytes);
  }
  void copy_to_host(std::span<std::byte> host, const std::byte* device) const override {
    cpu_->copy_to_host(host, device);
  }
  void copy_from_host(std::byte* device, std::span<const std::byte> host) const override {
    cpu_->copy_from_host(device, host);
  }
  void synchronize() const override { cpu_->synchronize(); }
  const std::string& identity() const override { return cpu_->identity(); }
  std::string compile(const ir::Kernel& kernel) const override { return cpu_->compile(kernel); }

 private:
  std::unique_ptr<const Backend> cpu_;
};

const runtime::Backend* backend_for(const Machine& machine) {
  static auto& backends = *new std::map<Machine, GuardedBackend>;
  if (!backends.contains(machine)) backends.try_emplace(machine, target_of(machine));
  return &backends.at(machine);
}

}  // namespace

std::vector<Machine> every_machine() {
  std::vector<Machine> machines;
  for (const Vectors vectors : kAllVectors) {
    for (const int cores : kCoreCounts) machines.push_back({vectors, cores});
  }
  return machines;
}

std::string to_string(Vectors vectors) {
  return absl::StrCat("Vectors::", kNames[static_cast<int>(vectors)]);
}

std::string to_string(const Machine& machine) {
  return absl::StrCat("{", to_string(machine.vectors), ", ", machine.cores, ", /*has_tiny_cache=*/",
                      machine.has_tiny_cache ? "true" : "false",
                      machine.has_dots ? ", /*has_dots=*/true}" : "}");
}

void PrintTo(const Machine& machine, std::ostream* stream) {
  *stream << kNames[static_cast<int>(machine.vectors)] << "_on_" << machine.cores << "_cores"
          << (machine.has_dots ? "_with_dots" : "");
}

std::optional<std::string> runnable_target_name(Vectors vectors) {
  if (!codegen::host_can_run(named_target(vectors))) return std::nullopt;
  return kTargetNames[static_cast<int>(vectors)];
}

ir::Target target_of(const Machine& machine) {
  ir::Target target = named_target(machine.vectors);
  if (machine.has_dots)
    target = codegen::describe_cpu(target.triple, target.processor,
                                   kDotFeatures[static_cast<int>(machine.vectors)]);
  target.cores = machine.cores;
  target.caches =
      machine.has_tiny_cache ? ir::Caches{1 << 10, 4 << 10, 8 << 10} : ir::Caches{.last_level = 32 << 20};
  return codegen::host_can_run(target) ? target : hosted_on(runtime::cpu_backend().target(), target);
}

ir::Target hosted_on(const ir::Target& host, ir::Target target) {
  target.triple = host.triple;
  target.processor = host.processor;
  target.features = host.features;
  // LLVM can expand all but these for any CPU. No pass reads them, so no schedule changes.
  target.has_avx2 &= host.has_avx2;
  target.has_avx512 &= host.has_avx512;
  target.has_f16_conversion &= host.has_f16_conversion;
  target.has_bf16_rounding &= host.has_bf16_rounding;
  target.dots.are_emulated = true;
  return target;
}

OnMachine::OnMachine(const Machine& machine) : settings_({.cpu_backend = backend_for(machine)}) {}

int64_t threaded_launches() { return threaded_launch_count; }

}  // namespace plait
