// The fallback of a library call, which is compiled only once it is needed.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>

#include "ir/kernel/kernel.h"
#include "runtime/backend.h"
#include "runtime/cache/kernel_cache.h"

namespace plait::runtime {

// For a kernel that needs no scratch memory, since a run allocates that before it knows what it will launch.
class DeferredKernel final : public CompiledKernel {
 public:
  DeferredKernel(ir::Kernel kernel, const Backend& backend);
  DeferredKernel(const DeferredKernel&) = delete;
  DeferredKernel& operator=(const DeferredKernel&) = delete;
  ~DeferredKernel() override;

  bool is_loaded() const { return loaded_.load(std::memory_order_acquire) != nullptr; }
  // Finds its code in a cache, or compiles it. A launch does that too, if it must.
  const CompiledKernel& load() const;

  size_t scratch_bytes(const LaunchSize& /*size*/) const override { return 0; }
  void launch(std::span<const uint64_t> arguments, const LaunchSize& size, std::byte* scratch) const override;

 private:
  ir::Kernel kernel_;
  const Backend& backend_;
  mutable std::atomic<const LoadedKernels*> loaded_ = nullptr;
};

}  // namespace plait::runtime
