// Traced functions on a device.
#include <gmock/gmock.h>
#include <plait/plait.h>

#include "tests/support/gpu.h"
#include "tests/support/random_tensor.h"

namespace plait {
namespace {

using CudaFunctions = GpuTest;

TEST_F(CudaFunctions, ServeEverySize) {
  const auto body = [](const Tensor& x, const Tensor& weight) {
    return Tensors{softmax(x) * weight, x.sum(0), pad(x, {{1, 0}, {0, 1}})};
  };
  const Tensor weight = tensor(3.F);
  const Function f = trace([&, there = weight.to(gpu)](const Tensors& in) { return body(in[0], there); },
                           {{f32, {"rows", "columns"}, gpu}});
  for (const Shape& shape : {Shape{0, 3}, Shape{2, 0}, Shape{1, 1}, Shape{70, 128}, Shape{9, 1001}}) {
    const Tensor x = random_tensor(shape, f32, 1, Elements::few);
    const Tensors actual = f({x.to(gpu)}), expected = body(x, weight);
    for (size_t i = 0; i < expected.size(); ++i)
      EXPECT_TRUE(allclose(actual[i].to(cpu), expected[i])) << shape << " " << i;
  }
  EXPECT_THAT([&] { f({ones({1, 1})}); },
              testing::ThrowsMessage<DeviceError>(testing::HasSubstr("must be on cuda:0")));
}

TEST_F(CudaFunctions, MeasureExtentsAndHaveGradients) {
  const Tensor weight = tensor({2.F, 3.F, 4.F}).to(gpu);
  const Function f = Function::parse(
      trace([&](Tensor x) { return (relu(x) * weight)[x >= 0]; }, {{f32, {"rows", 3}, gpu}}).dump());
  const Tensor x = tensor({{1.F, -1.F, 0.F}, {-2.F, 5.F, 6.F}}).to(gpu);
  EXPECT_THAT(f(x)[0].to_vector<float>(), testing::ElementsAre(2, 0, 15, 24));
  EXPECT_EQ(f(-abs(x) - 1)[0].size(0), 0);
  const Loss loss = [&](const Tensors& in) { return f(in)[0].sum(); };
  const Function slope = trace([&](const Tensors& in) { return grad(loss, in); }, {{f32, {"n", 3}, gpu}});
  for (const Tensor& gradient : {grad(loss, {x})[0], slope(x)[0]})
    EXPECT_THAT(gradient.to_vector<float>(), testing::ElementsAre(2, 0, 0, 0, 3, 4));
}

TEST_F(CudaFunctions, UpdateInPlaceAndTakeMisalignedViews) {
  const Function f =
      trace([](const Tensors& in) { return Tensors{in[0] + in[1]}; }, {{i32, {"n"}, gpu}, {i32, {"n"}, gpu}});
  const Tensor counting = arange(1025, i32, gpu).eval();
  Tensor total = zeros({1024}, i32, gpu).eval();
  const void* address = total.storage().data();
  total = f({std::move(total), counting[Slice(none, -1)]})[0];
  EXPECT_EQ(total.storage().data(), address);
  EXPECT_EQ(f({total, counting[Slice(1)]})[0][-1].item<int>(), 2047);
}

}  // namespace
}  // namespace plait
