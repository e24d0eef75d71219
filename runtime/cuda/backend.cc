#include "runtime/cuda/backend.h"

#include <utility>

#include <absl/strings/str_cat.h>

#include "codegen/cuda/source.h"
#include "runtime/counters.h"
#include "runtime/cpu/compiler_use.h"
#include "runtime/cuda/graph_sequence.h"
#include "runtime/cuda/kernels.h"
#include "runtime/cuda/matmul_library.h"
#include "runtime/errors.h"

namespace plait::runtime {

using cuda::Driver, cuda::Stream;

CudaBackend::CudaBackend(const Driver& driver, Properties properties)
    : driver_(driver),
      properties_(std::move(properties)),
      identity_(absl::StrCat(properties_.nvrtc->identity(), " ", properties_.target.processor,
                             properties_.build.code == codegen::GpuCode::cubin ? " cubin" : " ptx")),
      queue_(driver, properties_.device, properties_.index),
      workspace_(queue_) {}

CudaBackend::~CudaBackend() = default;

const cuda::MatmulLibrary* CudaBackend::matmul_library() const {
  const std::scoped_lock lock(library_mutex_);
  if (!library_) library_ = cuda::MatmulLibrary::open(queue_, driver_.version);
  return library_->get();
}

void CudaBackend::release_pooled_memory() const noexcept {
  workspace_.release();
  queue_.release_pooled_memory();
}

std::byte* CudaBackend::take_memory(size_t bytes) const {
  queue_.catch_up();
  try {
    return queue_.allocate(bytes);
  } catch (const OutOfMemory&) {
    if (!workspace_.release()) throw;
  }
  return queue_.allocate(bytes);
}

BufferRef CudaBackend::allocate(size_t bytes) const {
  if (bytes == 0) return Buffer::on_gpu(properties_.index, Buffer::Origin::pooled, nullptr, 0, {});
  std::byte* memory = take_memory(bytes);
  try {
    BufferRef buffer = Buffer::on_gpu(properties_.index, Buffer::Origin::pooled, memory, bytes,
                                      [this, memory] { queue_.free(memory); });
    counters.bytes_allocated.add(static_cast<int64_t>(bytes));
    return buffer;
  } catch (...) {
    queue_.free(memory);
    throw;
  }
}

BufferRef CudaBackend::borrow(const void* data, size_t bytes, std::function<void()> release) const {
  if (bytes != 0) queue_.check_reach(data);
  if (release) {
    // Kernels that read it may still be queued.
    release = [this, give_back = std::move(release)]() mutable {
      queue_.clean_up([](const Driver& driver, Stream stream) { return driver.cuStreamSynchronize(stream); },
                      std::move(give_back));
    };
  }
  return Buffer::on_gpu(properties_.index, Buffer::Origin::borrowed, data, bytes, std::move(release));
}

void CudaBackend::clear(std::byte* device, size_t bytes) const {
  queue_.submit("clearing memory", [&](const Driver& driver, Stream stream) {
    return driver.cuMemsetD8Async(reinterpret_cast<uintptr_t>(device), 0, bytes, stream);
  });
}

void CudaBackend::copy(std::byte* to, const std::byte* from, size_t bytes) const {
  queue_.submit("copying on the device", [&](const Driver& driver, Stream stream) {
    return driver.cuMemcpyDtoDAsync(reinterpret_cast<uintptr_t>(to), reinterpret_cast<uintptr_t>(from), bytes,
                                    stream);
  });
}

void CudaBackend::copy_to_host(std::span<std::byte> host, const std::byte* device) const {
  queue_.download(host, device);
}

void CudaBackend::copy_from_host(std::byte* device, std::span<const std::byte> host) const {
  queue_.upload(device, host);
}

std::string CudaBackend::compile(const ir::Kernel& kernel) const {
  // Not CompilerGone, as the interpreter cannot stand in for a device.
  if (CompilerUse::is_gone())
    throw DeviceFailure("a GPU cannot be used this late in the exit of the process");
  const CompilerUse use;
  return properties_.nvrtc->compile(codegen::to_cuda_source(kernel, kernel.name), properties_.build);
}

std::unique_ptr<const CompiledKernel> CudaBackend::load(const ir::Kernel& kernel,
                                                        std::string_view code) const {
  return std::make_unique<cuda::LoadedKernel>(queue_, properties_.max_blocks, kernel, code);
}

std::unique_ptr<const LoadedRoutine> CudaBackend::load_routine(const ir::Routine& routine) const {
  if (const auto* call = std::get_if<ir::LapackRoutine>(&routine)) throw DeviceFailure(refusal_on_gpu(*call));
  const auto* product = std::get_if<ir::MatrixProduct>(&routine);
  const cuda::MatmulLibrary* library = product != nullptr ? matmul_library() : nullptr;
  return library != nullptr ? library->load(*product) : nullptr;
}

std::unique_ptr<LaunchSequence> CudaBackend::make_sequence(std::span<const SequenceStep> steps) const {
  return driver_.has_graphs ? cuda::make_graph_sequence(queue_, workspace_, steps) : nullptr;
}

}  // namespace plait::runtime
