#include "frontend/engine/devices.h"

#include <utility>

#include <plait/devices.h>

#include "frontend/engine/evaluate.h"
#include "frontend/engine/failure.h"
#include "frontend/engine/recipes.h"
#include "frontend/gradients/backward.h"
#include "runtime/cuda/devices.h"
#include "runtime/execute/faults.h"
#include "runtime/settings.h"

namespace plait {
namespace {

using detail::Call, detail::queue_of, detail::TensorAccess, detail::with_public_errors;

// Copies the source's elements to `destination` on the device, and returns the source's faults.
runtime::FaultsRef transfer(const Call& call, const Tensor& source, Device device, std::byte* destination) {
  if (device == cpu) return read_unchecked(*TensorAccess::node(source), destination);
  const Tensor packed = source.contiguous(call.caller).eval(call.caller);
  const detail::Node& node = *TensorAccess::node(packed);
  const std::span bytes(node.address(), packed.nbytes());
  if (source.device() == cpu) {
    queue_of(call, device).upload(destination, bytes);
  } else {
    queue_of(call, device).fetch(destination, queue_of(call, source.device()), bytes);
  }
  return node.owner().buffer->faults();
}

}  // namespace

const runtime::Backend& detail::backend_of(Device device) {
  if (device == cpu) return *runtime::settings().cpu;
  return runtime::cuda_backend(device.index);
}

runtime::cuda::Queue& detail::queue_of(const Call& call, Device device) {
  if (device == cpu) call.fail<DeviceError>("cpu has no streams");
  call.check_device(device);
  return runtime::cuda_backend(device.index).queue();
}

void detail::add_python_packages(const char* folder) { runtime::add_python_packages(folder); }

bool cuda_available() { return cuda_device_count() > 0; }

int cuda_device_count() {
  return with_public_errors({"cuda_device_count", Caller()}, runtime::cuda_device_count);
}

Device cuda_device(int index, Caller caller) {
  const Device device{Device::Kind::cuda, index};
  Call{"cuda_device", caller}.check_device(device);
  return device;
}

void synchronize(Device device, Caller caller) {
  const Call call{"synchronize", caller};
  call.check_device(device);
  with_public_errors(call, [&] { detail::backend_of(device).synchronize(); });
}

void* cuda_stream(Device device, Caller caller) {
  const Call call{"cuda_stream", caller};
  return with_public_errors(call, [&] { return queue_of(call, device).stream(); });
}

void set_cuda_stream(Device device, void* stream, Caller caller) {
  const Call call{"set_cuda_stream", caller};
  with_public_errors(call,
                     [&] { queue_of(call, device).use_stream(static_cast<runtime::cuda::Stream>(stream)); });
}

Tensor Tensor::to(Device device, Caller caller) const {
  const Call call{"to", caller};
  if (call.defined(*this).device() == device) return *this;
  call.check_device(device);
  call.readable(*this);
  Tensor moved = with_public_errors(call, [&] {
    runtime::BufferRef buffer = detail::backend_of(device).allocate(nbytes());
    // The copy has already waited for the source's device, so settling its index checks now costs little.
    if (numel() != 0) buffer->set_faults(settled(transfer(call, *this, device, buffer->mutable_data())));
    Tensor result = detail::make_stored(std::move(buffer), dtype(), shape(), device);
    detail::copy_recipe(*this, result);
    return result;
  });
  detail::note_rule({this}, moved, [call](detail::Backward& backward) {
    backward.add(0,
                 {call, backward.cotangent().tensor().to(backward.input().tensor().device(), call.caller)});
  });
  return moved;
}

}  // namespace plait
