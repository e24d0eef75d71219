#include "runtime/execute/deferred_kernel.h"

#include <memory>
#include <utility>

#include "ir/check.h"

namespace plait::runtime {

DeferredKernel::DeferredKernel(ir::Kernel kernel, const Backend& backend)
    : kernel_(std::move(kernel)), backend_(backend) {}

DeferredKernel::~DeferredKernel() { delete loaded_.load(); }

// Of two threads that load it, the first to finish wins.
const CompiledKernel& DeferredKernel::load() const {
  const LoadedKernels* known = loaded_.load(std::memory_order_acquire);
  if (known == nullptr) {
    auto made = std::make_unique<const LoadedKernels>(compile_kernels({&kernel_, 1}, backend_));
    if (loaded_.compare_exchange_strong(known, made.get())) known = made.release();
  }
  return *known->code.front();
}

void DeferredKernel::launch(std::span<const uint64_t> arguments, const LaunchSize& size,
                            std::byte* /*scratch*/) const {
  const CompiledKernel& code = load();
  ir::check(code.scratch_bytes(size) == 0, "a deferred kernel needs no scratch memory");
  code.launch(arguments, size, nullptr);
}

}  // namespace plait::runtime
