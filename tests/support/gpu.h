// For tests that need a CUDA device, real or fake.
#pragma once

#include <optional>
#include <string>

#include <gtest/gtest.h>
#include <plait/tensor.h>

namespace plait {

// Why there is no device, if there is none.
std::optional<std::string> why_no_gpu();

// Skips the test, or fails it if PLAIT_TEST_REQUIRE_CUDA is set. The caller must then return.
void excuse_from_cuda(const std::string& reason);

class GpuTest : public testing::Test {
 protected:
  void SetUp() override;
  const Device gpu{Device::Kind::cuda, 0};
};

// A stored host tensor's elements on the device, with the same strides, and as far past a multiple of 64
// bytes.
Tensor with_layout_on(Device device, const Tensor& x);

}  // namespace plait
