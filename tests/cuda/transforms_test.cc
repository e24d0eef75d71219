// Maps, and derivatives of loops and branches, on a device.
#include <plait/plait.h>

#include "tests/support/gpu.h"
#include "tests/support/random_tensor.h"

namespace plait {
namespace {

using CudaTransforms = GpuTest;

void expect_the_cpus_results(Device gpu, const TensorFunction& function, const std::vector<Shape>& shapes) {
  Tensors on_cpu;
  Tensors on_gpu;
  for (const Shape& shape : shapes) {
    on_cpu.push_back(random_tensor(shape, f32, on_cpu.size()));
    on_gpu.push_back(on_cpu.back().to(gpu));
  }
  const Tensors actual = function(on_gpu), expected = function(on_cpu);
  eval(actual);
  for (size_t k = 0; k < actual.size(); ++k)
    EXPECT_TRUE(allclose(actual[k].to(cpu), expected[k], 1e-4, 1e-4)) << k;
}

TEST_F(CudaTransforms, TheGradientOfARecurrentNetworkAgreesWithTheCpus) {
  const Loss loss = [](const Tensors& in) {
    const auto step = [&](const Tensor& h, const Tensor& x) {
      const Tensor next = tanh((matmul(h, in[1]) + matmul(x, in[1])) * 0.1);
      return std::pair(next, next);
    };
    return scan(step, zeros_like(in[0][0]), in[0]).second.sum();
  };
  expect_the_cpus_results(gpu, [&](const Tensors& at) { return grad(loss, at); }, {{3, 2, 96}, {96, 96}});
}

TEST_F(CudaTransforms, DerivativesOfMappedBranchesAndLoopsAgreeWithTheCpus) {
  const auto branch = [](const Tensor& x, const Tensor& scale) {
    return cond(
        x > 0, [&](const Tensor& y) { return sqrt(y) * scale; }, [](const Tensor& y) { return y * y; }, x);
  };
  const auto halved = [](const Tensor& x) {
    return while_loop([](const Tensor& y) { return abs(y) > 0.3; }, [](const Tensor& y) { return y / 2; }, x);
  };
  const auto derivatives = [&](const Tensors& at) {
    Tensors all = grad([&](const Tensors& in) { return vmap(remat(branch), {{0, none}})(in)[0].sum(); }, at);
    all.push_back(jacobian(vmap(halved), {at[0]})[0][0]);
    return all;
  };
  expect_the_cpus_results(gpu, derivatives, {{9}, {}});
}

}  // namespace
}  // namespace plait
