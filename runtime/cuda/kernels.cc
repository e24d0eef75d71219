#include "runtime/cuda/kernels.h"

#include <algorithm>
#include <string>

namespace plait::runtime::cuda {

ArgumentPointers pointers_to(std::span<const uint64_t> arguments) {
  ArgumentPointers pointers;
  for (const uint64_t& word : arguments) pointers.push_back(const_cast<uint64_t*>(&word));
  return pointers;
}

LoadedKernel::LoadedKernel(const Queue& queue, int max_blocks, const ir::Kernel& kernel,
                           std::string_view code)
    : queue_(queue), max_blocks_(max_blocks), block_(codegen::block_shape(kernel)) {
  const std::string image(code);  // PTX ends with a zero byte
  queue.submit("loading a kernel", [&](const Driver& driver, Stream) {
    Result result = driver.cuModuleLoadData(&module_, image.c_str());
    if (result != kSuccess) return result;
    result = driver.cuModuleGetFunction(&function_, module_, kernel.name.c_str());
    if (result == kSuccess && block_.shared_bytes > ir::kMaxSharedBytes)
      result = driver.cuFuncSetAttribute(function_, kMaxDynamicSharedBytes, block_.shared_bytes);
    if (result != kSuccess) driver.cuModuleUnload(module_);
    return result;
  });
}

// A launch may still be queued.
LoadedKernel::~LoadedKernel() {
  queue_.clean_up([module = module_](const Driver& driver, Stream stream) {
    driver.cuStreamSynchronize(stream);
    return driver.cuModuleUnload(module);
  });
}

KernelParameters LoadedKernel::parameters_for(int64_t tasks) const {
  return {.function = function_,
          .grid_x = static_cast<unsigned>(std::min<int64_t>(tasks, max_blocks_)),
          .block_x = static_cast<unsigned>(block_.lanes),
          .block_y = static_cast<unsigned>(block_.rows),
          .shared_bytes = static_cast<unsigned>(block_.shared_bytes)};
}

void LoadedKernel::launch(std::span<const uint64_t> arguments, const LaunchSize& size,
                          std::byte* /*scratch*/) const {
  const KernelParameters given = parameters_for(size.tasks);
  ArgumentPointers pointers = pointers_to(arguments);
  queue_.submit("launching a kernel", [&](const Driver& driver, Stream stream) {
    return driver.cuLaunchKernel(given.function, given.grid_x, given.grid_y, given.grid_z, given.block_x,
                                 given.block_y, given.block_z, given.shared_bytes, stream, pointers.data(),
                                 nullptr);
  });
}

}  // namespace plait::runtime::cuda
