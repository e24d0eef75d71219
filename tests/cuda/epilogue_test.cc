// What follows a product that cuBLASLt computes: the bias and the rounding that it takes, and all that it
// must leave to a kernel.
#include <string>

#include <plait/plait.h>

#include "tests/support/gpu.h"
#include "tests/support/matchers.h"
#include "tests/support/random_tensor.h"

namespace plait {
namespace {

using testing::AllOf, testing::Each, testing::HasSubstr;

class CudaEpilogue : public GpuTest {
 protected:
  Tensor input(const Shape& shape, DType dtype = bf16) {
    return random_tensor(shape, dtype, ++seed_).to(gpu);
  }

  static void expect_call(const Tensor& y, const char* product, int launches) {
    const std::string account = explain({y});
    SCOPED_TRACE(account);
    EXPECT_THAT(account, HasSubstr(std::string(product) + " by cuBLASLt"));
    EXPECT_THAT(y, AllOf(RunsInKernels(launches), MatchesInterpreter()));
  }

  static int64_t bytes_allocated_by(const Tensor& y) {
    const Counters before = counters();
    y.eval();
    return (counters() - before).bytes_allocated;
  }

 private:
  uint64_t seed_ = 0;
};

TEST_F(CudaEpilogue, ALinearLayerIsOneCall) {
  for (const DType dtype : {bf16, f32, f64}) {
    const std::string product = "plus a bias to " + testing::PrintToString(dtype);
    expect_call(linear(input({2, 33, 61}, dtype), input({67, 61}, dtype), input({67}, dtype)),
                product.c_str(), 1);
  }
  const Tensor batched = input({45}, f32) + matmul(input({3, 40, 50}, f32), input({3, 50, 45}, f32));
  expect_call(batched, "plus a bias to f32", 1);
}

TEST_F(CudaEpilogue, AKernelFinishesHalvesInPlace) {
  const Tensor x = input({64, 64}), weight = input({72, 64}), bias = input({72});
  const Tensor rectified = relu(linear(x, weight, bias)), shifted = linear(x, weight) + bias;
  EXPECT_THAT(explain({rectified}),
              AllOf(HasSubstr("plus a bias to bf16"), testing::ContainsRegex("add.*launch 1")));
  const int64_t plain = bytes_allocated_by(linear(x, weight));
  EXPECT_EQ(bytes_allocated_by(rectified), plain);
  EXPECT_EQ(bytes_allocated_by(shifted), plain);
  const Tensor activated = gelu(linear(x, weight, bias));
  expect_call(activated, "plus a bias to bf16", 2);
  const Tensor clipped = -relu(linear(x, weight, bias));
  expect_call(clipped, "plus a bias to bf16", 2);
}

// Each sum is 257, which bf16 rounds to 256.
TEST_F(CudaEpilogue, AddsABiasBeforeTheRoundingOnlyIfTheProgramDoes) {
  const Tensor x = ones({32, 257}, bf16).to(gpu), weight = ones({32, 257}, bf16).to(gpu);
  const Tensor bias = full({32}, -256, bf16).to(gpu);
  EXPECT_THAT(linear(x, weight, bias).eval().to(cpu).to_vector<float>(), Each(1));
  const Tensor rounded_first = matmul(x, weight.t()) + bias;
  EXPECT_THAT(explain({rounded_first}), HasSubstr("transposed bf16 to bf16 by cuBLASLt"));
  EXPECT_THAT(rounded_first.eval().to(cpu).to_vector<float>(), Each(0));
}

TEST_F(CudaEpilogue, LeavesOtherAddendsToAKernel) {
  const Tensor x = input({64, 64}), weight = input({64, 64});
  for (const Tensor& addend : {input({64, 1}), input({72}).narrow(0, 1, 64), input({64, 2}).t()[0]})
    expect_call(linear(x, weight, addend), "transposed bf16 to f32", 2);
  expect_call(linear(x, weight, input({64}, f32)), "transposed bf16 to f32", 2);
  const Tensor by_batch = matmul(input({3, 40, 50}, f32), input({3, 50, 48}, f32)) + input({3, 1, 48}, f32);
  expect_call(by_batch, "f32 by f32 to f32", 2);
}

TEST_F(CudaEpilogue, KeepsASumThatHasAnotherUse) {
  Tensor y = matmul(input({64, 64}, f32), input({64, 64}, f32));
  y = (y + input({64}, f32)) * y;
  expect_call(y, "f32 by f32 to f32", 2);
}

TEST_F(CudaEpilogue, ServesATracedLayer) {
  const Tensor weight = input({72, 64}, f32), bias = input({72}, f32);
  const Function layer =
      trace([&](const Tensor& x) { return linear(x, weight, bias); }, {{f32, {"rows", 64}, gpu}});
  const Tensor x = input({301, 64}, f32);
  const Counters before = counters();
  const Tensor y = layer({x})[0];
  EXPECT_EQ((counters() - before).kernels_launched, 1);
  EXPECT_TRUE(equal(y.to(cpu), linear(x, weight, bias).to(cpu)));
}

}  // namespace
}  // namespace plait
