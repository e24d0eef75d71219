// An ONNX model on the device, against the same ops on the CPU.
#include <unistd.h>

#include <cstdlib>
#include <fstream>

#include <plait/onnx.h>
#include <plait/plait.h>

#include "tests/support/gpu.h"
#include "tests/support/random_tensor.h"

namespace plait {
namespace {

using CudaImports = GpuTest;

#ifdef PLAIT_HAS_ONNX

// The fields of Protocol Buffers, by their numbers in onnx-ml.proto.
std::string varint(uint64_t value) {
  std::string bytes;
  for (; value >= 128; value >>= 7) bytes += static_cast<char>(value | 128);
  return bytes + static_cast<char>(value);
}
std::string number(int field, uint64_t value) { return varint(field << 3) + varint(value); }
std::string part(int field, const std::string& bytes) {
  return varint(field << 3 | 2) + varint(bytes.size()) + bytes;
}

std::string node(const std::string& op, const std::vector<std::string>& inputs, const std::string& output) {
  std::string fields;
  for (const std::string& input : inputs) fields += part(1, input);
  return part(1, fields + part(2, output) + part(4, op));
}

// Of f32 or i8.
std::string initializer(const std::string& name, const Tensor& x) {
  std::string fields;
  for (const int64_t extent : x.shape()) fields += number(1, extent);
  const Storage storage = x.storage();
  const std::string elements(static_cast<const char*>(storage.data()) + x.byte_offset(), x.nbytes());
  return part(5, fields + number(2, x.dtype() == f32 ? 1 : 3) + part(8, name) + part(9, elements));
}

TEST_F(CudaImports, AClassifierWithQuantizedWeightsServesEveryBatch) {
  const Tensor filters = random_tensor({4, 3, 3, 3}, f32, 1), bias = random_tensor({4}, f32, 2);
  const Tensor codes = random_tensor({4 * 6 * 6, 10}, i8, 3), scale = tensor(1.F / 4096).eval();
  const std::string extents =
      part(1, part(2, "batch")) + part(1, number(1, 3)) + part(1, number(1, 8)) + part(1, number(1, 8));
  const std::string graph =
      node("Conv", {"x", "filters", "bias"}, "features") + node("Relu", {"features"}, "active") +
      node("Flatten", {"active"}, "flat") + node("DequantizeLinear", {"codes", "scale"}, "weight") +
      node("MatMul", {"flat", "weight"}, "logits") + node("Softmax", {"logits"}, "y") +
      initializer("filters", filters) + initializer("bias", bias) + initializer("codes", codes) +
      initializer("scale", scale) +
      part(11, part(1, "x") + part(2, part(1, number(1, 1) + part(2, extents)))) + part(12, part(1, "y"));
  const std::filesystem::path path = testing::TempDir() + "plait-cuda-onnx-" + std::to_string(::getpid());
  std::ofstream(path, std::ios::binary) << number(1, 10) << part(7, graph) << part(8, number(2, 21));
  const Function model = load_onnx(path, {.device = gpu});
  std::filesystem::remove(path);

  for (const int64_t batch : {1, 5, 3}) {
    const Tensor x = random_tensor({batch, 3, 8, 8}, f32, batch);
    const Tensor features = relu(conv2d(x, filters, {.bias = bias})).reshape({batch, -1});
    const Tensor expected = softmax(matmul(features, codes.astype(f32) * scale));
    const Tensor y = model(Tensors{x.to(gpu)}).front();
    EXPECT_EQ(y.device(), gpu);
    EXPECT_TRUE(allclose(y.to(cpu), expected, 1e-4, 1e-7)) << batch;
  }
}

#else

TEST_F(CudaImports, NeedTheImporter) {
  constexpr const char* kReason = "this build has no load_onnx: set PLAIT_ONNX_SCHEMA";
  if (std::getenv("PLAIT_TEST_REAL_GPU") != nullptr) FAIL() << kReason;
  GTEST_SKIP() << kReason;
}

#endif

}  // namespace
}  // namespace plait
