#include "runtime/cpu/backend.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <mutex>
#include <stdexcept>
#include <utility>

#include "codegen/llvm/compile.h"
#include "codegen/llvm/identity.h"
#include "ir/plan/plan.h"
#include "runtime/cpu/compiler_use.h"
#include "runtime/cpu/lapack.h"
#include "runtime/cpu/loader.h"
#include "runtime/cpu/thread_pool.h"
#include "runtime/fork.h"
#include "runtime/memory/allocator.h"

namespace plait::runtime {
namespace {

int threads_for(const LaunchSize& size) {
  const auto limit = static_cast<double>(std::min<int64_t>(size.max_threads, size.tasks));
  return static_cast<int>(std::max(1.0, std::min(size.additions / ir::kAdditionsPerThread, limit)));
}

class CpuKernel final : public CompiledKernel {
 public:
  CpuKernel(const ir::Kernel& kernel, std::string_view object)
      : code_(object, kernel.name),
        function_(code_.function()),
        scratch_per_thread_(
            codegen::scratch_bytes(kernel) == 0 ? 0 : block_size(codegen::scratch_bytes(kernel))) {}

  size_t scratch_bytes(const LaunchSize& size) const override {
    return scratch_per_thread_ == 0 ? 0 : scratch_per_thread_ * threads_for(size);
  }

  void launch(std::span<const uint64_t> arguments, const LaunchSize& size,
              std::byte* scratch) const override {
    parallel_for(size.tasks, threads_for(size), [&](int64_t first, int64_t end, int worker) {
      function_(arguments.data(), first, end, scratch + worker * scratch_per_thread_);
    });
  }

 private:
  LoadedCode code_;
  codegen::KernelFunction* function_;
  size_t scratch_per_thread_;  // whole cache lines
};

class CpuBackend final : public Backend {
 public:
  explicit CpuBackend(ir::Target target)
      : target_(std::move(target)),
        identity_(codegen::llvm_identity() + " " + codegen::target_identity(target_)) {}

  const ir::Target& target() const override { return target_; }

  BufferRef allocate(size_t bytes) const override { return Buffer::allocate(bytes); }

  BufferRef borrow(const void* data, size_t bytes, std::function<void()> release) const override {
    return Buffer::borrow(data, bytes, std::move(release));
  }

  void clear(std::byte* device, size_t bytes) const override { std::memset(device, 0, bytes); }

  void copy(std::byte* to, const std::byte* from, size_t bytes) const override {
    std::memcpy(to, from, bytes);
  }

  void copy_to_host(std::span<std::byte> host, const std::byte* device) const override {
    std::memmove(host.data(), device, host.size());
  }

  void copy_from_host(std::byte* device, std::span<const std::byte> host) const override {
    std::memmove(device, host.data(), host.size());
  }

  void synchronize() const override {}

  const std::string& identity() const override { return identity_; }

  std::string compile(const ir::Kernel& kernel) const override {
    const CompilerUse use;
    return codegen::compile_to_object(kernel, target_);
  }

  std::unique_ptr<const CompiledKernel> load(const ir::Kernel& kernel, std::string_view code) const override {
    return std::make_unique<CpuKernel>(kernel, code);
  }

  std::unique_ptr<const LoadedRoutine> load_routine(const ir::Routine& routine) const override {
    const auto* call = std::get_if<ir::LapackRoutine>(&routine);
    return call != nullptr ? load_lapack_routine(*call) : nullptr;
  }

 private:
  ir::Target target_;
  std::string identity_;
};

}  // namespace

std::unique_ptr<const Backend> make_cpu_backend(ir::Target target) {
  return std::make_unique<CpuBackend>(std::move(target));
}

const Backend& cpu_backend(const std::string& processor) {
  struct Registry {
    std::mutex mutex;
    std::map<std::string, CpuBackend> backends;
  };
  const NoFork no_fork;
  static auto* const registry = new Registry;

  ir::Target target = codegen::cpu_target(processor);
  target.cores = available_cpus();
  if (!processor.empty() && !codegen::host_can_run(target)) {
    throw std::invalid_argument("this machine cannot run code for " + target.processor);
  }
  const std::scoped_lock lock(registry->mutex);
  return registry->backends.try_emplace(processor, std::move(target)).first->second;
}

}  // namespace plait::runtime
