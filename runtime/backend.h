// All that the rest of the runtime knows about a kind of device.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include <absl/functional/function_ref.h>

#include "ir/kernel/kernel.h"
#include "ir/plan/library_call.h"
#include "ir/target.h"
#include "runtime/memory/buffer.h"

namespace plait::runtime {

struct LaunchSize {
  int64_t tasks = 1;  // the extent of the parallel or grid loop
  double additions = 0;
  int max_threads = 1;  // of the host
};

// Safe to launch on any number of threads at once.
class CompiledKernel {
 public:
  virtual ~CompiledKernel() = default;

  // Device memory that the launch needs for itself.
  virtual size_t scratch_bytes(const LaunchSize& size) const = 0;
  // `arguments` are in the order that ir::Kernel describes, one word each.
  virtual void launch(std::span<const uint64_t> arguments, const LaunchSize& size,
                      std::byte* scratch) const = 0;
};

// A routine of a library that this machine has. Safe to call on any number of threads at once.
class LoadedRoutine {
 public:
  virtual ~LoadedRoutine() = default;

  // Device memory that a call needs for itself.
  virtual size_t scratch_bytes() const = 0;
  // Whether the library expects to take such a call. It queues nothing, and of an address only the alignment
  // counts.
  virtual bool accepts(std::span<const uint64_t> /*arguments*/) const { return true; }
  // In order with the launches. If it returns false, the library has refused or failed, and may have written
  // the results in part.
  virtual bool try_call(std::span<const uint64_t> arguments, std::byte* scratch) const = 0;
};

// The same kernels in the same order, for a device that can take them at less than the cost of a launch each.
// Safe on any number of threads at once.
class LaunchSequence {
 public:
  // Is given device memory that is the run's own. Writes the arguments of each launch after those of the
  // last, and the tasks of each.
  using Binder =
      absl::FunctionRef<void(std::byte* workspace, std::span<uint64_t> arguments, std::span<int64_t> tasks)>;

  // Takes one of the steps in the usual way, once they are bound.
  using StepRunner = absl::FunctionRef<void(size_t step)>;

  virtual ~LaunchSequence() = default;

  // If it returns false, it has launched nothing, and the caller is to launch the kernels one by one.
  virtual bool try_launch(size_t workspace_bytes, Binder bind, StepRunner run_step) = 0;
};

struct SequenceStep {
  const CompiledKernel* kernel;  // null for a call of a library
  size_t argument_count;
};

// There is one for each target, and it is never destroyed: its address stands for the target in keys.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual const ir::Target& target() const = 0;
  virtual BufferRef allocate(size_t bytes) const = 0;
  virtual BufferRef borrow(const void* data, size_t bytes, std::function<void()> release) const = 0;
  // These two are in order with the launches, and wait for nothing. The first sets memory to zero.
  virtual void clear(std::byte* device, size_t bytes) const = 0;
  virtual void copy(std::byte* to, const std::byte* from, size_t bytes) const = 0;
  // These three come after all earlier launches, and have finished when they return.
  virtual void copy_to_host(std::span<std::byte> host, const std::byte* device) const = 0;
  virtual void copy_from_host(std::byte* device, std::span<const std::byte> host) const = 0;
  virtual void synchronize() const = 0;

  // With a kernel's text and plait's own build, it determines what `compile` returns, in any process.
  virtual const std::string& identity() const = 0;

  // On a CPU, these two throw CompilerGone.
  virtual std::string compile(const ir::Kernel& kernel) const = 0;
  // `code` is what `compile` gave for the kernel. Throws std::runtime_error if the device refuses it.
  virtual std::unique_ptr<const CompiledKernel> load(const ir::Kernel& kernel,
                                                     std::string_view code) const = 0;

  // Null if the device has no library for it. It may instead throw an error that says more.
  virtual std::unique_ptr<const LoadedRoutine> load_routine(const ir::Routine& /*routine*/) const {
    return nullptr;
  }

  // Null if nothing would be gained. The kernels are this backend's, and must outlive the result.
  virtual std::unique_ptr<LaunchSequence> make_sequence(std::span<const SequenceStep> /*steps*/) const {
    return nullptr;
  }
};

}  // namespace plait::runtime
