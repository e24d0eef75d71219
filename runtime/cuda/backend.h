// One NVIDIA GPU: kernels from NVRTC, launched on the device's queue.
#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "codegen/cuda/nvrtc.h"
#include "runtime/backend.h"
#include "runtime/cuda/queue.h"
#include "runtime/cuda/workspace.h"

namespace plait::runtime {
namespace cuda {
class MatmulLibrary;
}

class CudaBackend final : public Backend {
 public:
  // What can be learned of a device without opening it.
  struct Properties {
    int index = 0;   // as in "cuda:0"
    int device = 0;  // the driver's handle
    int max_blocks = 0;
    const codegen::Nvrtc* nvrtc = nullptr;
    codegen::GpuBuild build;
    ir::Target target;
  };

  // Throws DeviceFailure.
  CudaBackend(const cuda::Driver& driver, Properties properties);
  ~CudaBackend() override;

  cuda::Queue& queue() { return queue_; }
  void release_pooled_memory() const noexcept;

  const ir::Target& target() const override { return properties_.target; }
  BufferRef allocate(size_t bytes) const override;
  BufferRef borrow(const void* data, size_t bytes, std::function<void()> release) const override;
  void clear(std::byte* device, size_t bytes) const override;
  void copy(std::byte* to, const std::byte* from, size_t bytes) const override;
  void copy_to_host(std::span<std::byte> host, const std::byte* device) const override;
  void copy_from_host(std::byte* device, std::span<const std::byte> host) const override;
  void synchronize() const override { queue_.synchronize(); }

  const std::string& identity() const override { return identity_; }
  std::string compile(const ir::Kernel& kernel) const override;
  std::unique_ptr<const CompiledKernel> load(const ir::Kernel& kernel, std::string_view code) const override;
  std::unique_ptr<const LoadedRoutine> load_routine(const ir::Routine& routine) const override;
  std::unique_ptr<LaunchSequence> make_sequence(std::span<const SequenceStep> steps) const override;

 private:
  // Null if there is none.
  const cuda::MatmulLibrary* matmul_library() const;
  // From the pool, which gets the workspace back if it is short.
  std::byte* take_memory(size_t bytes) const;

  const cuda::Driver& driver_;
  Properties properties_;
  std::string identity_;
  cuda::Queue queue_;
  mutable cuda::Workspace workspace_;
  mutable std::mutex library_mutex_;
  mutable std::optional<std::unique_ptr<const cuda::MatmulLibrary>> library_;  // once it has been looked for
};

}  // namespace plait::runtime
