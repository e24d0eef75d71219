// Weights that stay packed on the device, and are widened inside the kernels that read them.
#include <unistd.h>

#include <fstream>

#include <plait/plait.h>

#include "tests/support/gguf_writer.h"
#include "tests/support/gpu.h"
#include "tests/support/random_tensor.h"

namespace plait {
namespace {

class CudaLowPrecision : public GpuTest {
 protected:
  // One row is a token that is being decoded, and several are a prompt.
  void expect_product(const Tensor& on_gpu, const Tensor& on_cpu, int64_t rows) const {
    const Tensor x = random_tensor({rows, on_cpu.size(1)}, f32), expected = linear(x, on_cpu).eval();
    const double tolerance = 1e-5 * abs(expected).max().item<double>();
    EXPECT_TRUE(allclose(linear(x.to(gpu), on_gpu).to(cpu), expected, 0, tolerance)) << rows;
  }
};

TEST_F(CudaLowPrecision, QuantizedWeightsAreTheCpusAndStayPacked) {
  const Tensor weight = random_tensor({40, 128}, f32);
  for (const int bits : {8, 4}) {
    SCOPED_TRACE(bits);
    const Quantized here = quantize(weight, {.bits = bits}), there = quantize(weight.to(gpu), {.bits = bits});
    eval({here.codes, here.scales, there.codes, there.scales});
    EXPECT_TRUE(equal(there.codes.to(cpu), here.codes));
    EXPECT_TRUE(equal(there.scales.to(cpu), here.scales));
    const Tensor packed = dequantize(there.codes, there.scales, {.bits = bits});
    for (const int64_t rows : {1, 33})
      expect_product(packed, dequantize(here.codes, here.scales, {.bits = bits}), rows);
    EXPECT_FALSE(packed.is_evaluated());
  }
}

TEST_F(CudaLowPrecision, Float8WeightsAreMultiplied) {
  for (const auto& [dtype, rows] : {std::pair(f8e4m3, 1), {f8e5m2, 33}}) {
    const Tensor weight = random_tensor({40, 128}, f32).astype(dtype).eval();
    expect_product(weight.to(gpu).astype(f32), weight.astype(f32), rows);
  }
}

TEST_F(CudaLowPrecision, GgufWeightsAreMultipliedAndLookedUp) {
  using enum gguf::TensorType;
  constexpr int64_t kRows = 6, kColumns = 512;
  const std::filesystem::path path = testing::TempDir() + "plait-cuda-blocks-" + std::to_string(::getpid());
  // With the bytes of 256 elements.
  for (const auto& [type, bytes] : {std::pair(q4_0, 144), {q8_0, 272}, {q4_k, 144}, {q6_k, 210}}) {
    SCOPED_TRACE(static_cast<int>(type));
    std::string blocks;  // Any two of these bytes are a finite f16.
    for (int byte = 0; byte < kRows * kColumns / 256 * bytes; ++byte)
      blocks += static_cast<char>(byte * 7 % 59 + (byte % 5 < 2 ? 128 : 0));
    std::ofstream(path, std::ios::binary)
        << gguf::Writer().tensor("w", {kRows, kColumns}, type, blocks).finish();
    const Tensor here = load_gguf(path).at("w"), there = load_gguf(path, Loading::map, gpu).at("w");
    std::filesystem::remove(path);
    expect_product(there, here, 1);
    const Tensor tokens = tensor({5, 0});
    EXPECT_TRUE(equal(take(there, tokens.to(gpu)).to(cpu), take(here, tokens)));
  }
}

}  // namespace
}  // namespace plait
