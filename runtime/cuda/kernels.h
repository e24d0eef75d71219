// A kernel that has been loaded onto a GPU.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include <absl/container/inlined_vector.h>

#include "codegen/cuda/source.h"
#include "runtime/backend.h"
#include "runtime/cuda/queue.h"

namespace plait::runtime::cuda {

// The driver takes each argument by its address.
using ArgumentPointers = absl::InlinedVector<void*, 128>;
ArgumentPointers pointers_to(std::span<const uint64_t> arguments);

class LoadedKernel final : public CompiledKernel {
 public:
  LoadedKernel(const Queue& queue, int max_blocks, const ir::Kernel& kernel, std::string_view code);
  LoadedKernel(const LoadedKernel&) = delete;
  LoadedKernel& operator=(const LoadedKernel&) = delete;
  ~LoadedKernel() override;

  // All but the arguments. A grid is never empty, so there is at least one task.
  KernelParameters parameters_for(int64_t tasks) const;

  size_t scratch_bytes(const LaunchSize& /*size*/) const override { return 0; }
  void launch(std::span<const uint64_t> arguments, const LaunchSize& size, std::byte* scratch) const override;

 private:
  const Queue& queue_;
  int max_blocks_;
  codegen::BlockShape block_;
  Module module_ = nullptr;
  Function function_ = nullptr;
};

}  // namespace plait::runtime::cuda
