#include "tests/support/gpu.h"

#include <algorithm>
#include <cstdlib>
#include <vector>

#include <plait/plait.h>

#include "ir/graph/graph.h"

namespace plait {

std::optional<std::string> why_no_gpu() {
  try {
    cuda_device();
    return std::nullopt;
  } catch (const DeviceError& error) {
    return error.what();
  }
}

void excuse_from_cuda(const std::string& reason) {
  if (std::getenv("PLAIT_TEST_REQUIRE_CUDA") != nullptr) FAIL() << reason;
  GTEST_SKIP() << reason;
}

void GpuTest::SetUp() {
  if (const std::optional<std::string> reason = why_no_gpu()) excuse_from_cuda(*reason);
}

Tensor with_layout_on(Device device, const Tensor& x) {
  if (device == cpu || x.numel() == 0) return x.to(device);
  const Storage storage = x.storage();
  const size_t misalignment = reinterpret_cast<uintptr_t>(storage.data()) % ir::kBufferAlignment;
  std::vector<uint8_t> bytes(misalignment + storage.nbytes());
  std::copy_n(static_cast<const uint8_t*>(storage.data()), storage.nbytes(), bytes.data() + misalignment);
  const Tensor moved = from_vector(bytes, {bytes.size()}).to(device);
  return from_storage(moved.storage(), x.dtype(), x.shape(), x.strides(), misalignment + x.byte_offset());
}

}  // namespace plait
