// Products, convolutions and attention on tensor cores.
#include <array>
#include <cmath>
#include <functional>
#include <string>
#include <tuple>

#include <plait/plait.h>

#include "runtime/settings.h"
#include "tests/support/gpu.h"
#include "tests/support/matchers.h"
#include "tests/support/random_tensor.h"

namespace plait {
namespace {

using testing::AllOf, testing::HasSubstr, testing::Not;

constexpr const char* kProduct = "a product on tensor cores";
constexpr const char* kAttention = "attention on tensor cores";
constexpr const char* kCopy = "tensor cores read it in another layout";

class CudaTensorCores : public GpuTest {
 protected:
  using Body = std::function<Tensors(const Tensors&)>;

  Tensor input(const Shape& shape, DType dtype = bf16, Elements elements = Elements::ordinary,
               const MemoryLayout& layout = {}) {
    return with_layout_on(gpu, random_tensor(shape, dtype, ++seed_, elements, layout));
  }
  // Small whole numbers, whose sums are exact: one wrong term shows.
  Tensor few(const Shape& shape, DType dtype = bf16) { return input(shape, dtype, Elements::few); }

  static void expect_right(const Tensor& y, const std::string& schedule, int launches = 1) {
    const std::string account = explain({y});
    EXPECT_THAT(account, HasSubstr(schedule));
    EXPECT_THAT(y, AllOf(RunsInKernels(launches), MatchesInterpreter())) << account;
  }

  // The largest error of any result, against the CPU's in f64, as a share of that result's largest element.
  static double error_of(const Tensors& found, const Body& body, const Tensors& arguments) {
    Tensors wide;
    for (const Tensor& x : arguments) wide.push_back(x.to(cpu).astype(f64).eval());
    const Tensors expected = body(wide);
    eval(found);
    double worst = 0;
    for (size_t k = 0; k < found.size(); ++k) {
      const auto error = (abs(found[k].to(cpu) - expected[k]).max() / abs(expected[k]).max()).item<double>();
      worst = error <= worst ? worst : error;
      if (std::isnan(error)) break;
    }
    return worst;
  }

  // In f32, so that no rounding of the results hides an error.
  static Tensors widened(const Tensors& in) {
    Tensors wide;
    for (const Tensor& x : in) wide.push_back(x.dtype() == f64 ? x : x.astype(f32));
    return wide;
  }

  static Body with_gradients(const Body& body) {
    return [body](const Tensors& given) {
      Tensors in = widened(given);
      const Tensor cotangent = in.back();
      in.pop_back();
      auto [results, gradients] = vjp(body, in, {cotangent});
      gradients.push_back(results[0]);
      return gradients;
    };
  }

 private:
  uint64_t seed_ = 0;
};

// Neither operand is a single element's worth of work in a thread: all goes through cp.async and ldmatrix.
void expect_only_copies(const Tensor& y) {
  const std::string kernel = dump({y}, Stage::kernels);
  const std::string product = kernel.substr(kernel.rfind("kernel(", kernel.find("mma(")));
  const std::string before_the_stores = product.substr(0, product.rfind("mma("));
  EXPECT_THAT(before_the_stores, AllOf(HasSubstr("copy_async"), HasSubstr("load_matrices"),
                                       Not(testing::ContainsRegex("load m[01]\\["))));
}

TEST_F(CudaTensorCores, TakeEachOperandEitherWayRound) {
  for (const DType dtype : {bf16, f16}) {
    const bool turns = dtype == f16;
    for (const Tensor& b : {few({72, 40}, dtype), few({40, 72}, dtype).t()}) {
      const Tensor y = matmul(turns ? few({72, 56}, dtype).t() : few({56, 72}, dtype), b);
      expect_only_copies(y);
      expect_right(y, kProduct);
    }
  }
}

TEST_F(CudaTensorCores, PadOddExtentsWithZeros) {
  expect_right(matmul(input({3, 35, 37}), input({3, 37, 19})), kProduct);
  expect_right(matmul(input({20, 48}, f16, Elements::ordinary, {.misalignment = 2}), input({48, 24}, f16)),
               kProduct);
  // Beyond the depth, neither 1 / 0 nor exp(0) may go into a sum.
  expect_right(matmul(1 / input({20, 35}), exp(input({35, 24}))), kProduct);
  expect_right(relu(linear(few({37, 50}), few({45, 50}, f8e4m3).astype(bf16), few({45}))) + few({37, 45}),
               kProduct);
}

TEST_F(CudaTensorCores, MultiplyBytesOfEitherSignExactly) {
  const auto bytes = [&](const Shape& shape, DType dtype) {
    return input(shape, dtype, Elements::extreme).astype(i32);
  };
  const Tensor y = linear(bytes({50, 144}, i8), bytes({40, 144}, i8));
  expect_only_copies(y);
  expect_right(y, "on tensor cores, in i8,");
  expect_right(matmul(bytes({33, 70}, u8), bytes({70, 48}, i8)), "in u8 and i8");
  expect_right(einsum("ki,kj->ji", {bytes({70, 33}, u8), bytes({70, 48}, i8)}), "in i8 and u8");
  expect_right(matmul(input({20, 40}, u8, Elements::extreme), input({40, 17}, u8, Elements::extreme)),
               "in u8,");
  expect_right(matmul(bytes({20, 40}, i16), bytes({40, 17}, i8)), "a product in tiles");
}

TEST_F(CudaTensorCores, ServeLargeTilesAndLongDepths) {
  const Tensor a = few({1450, 32}, i8), b = few({1400, 32}, i8);
  const Tensor y = linear(a, b);
  EXPECT_THAT(explain({y}), HasSubstr("tiles of 128 x 128"));
  EXPECT_TRUE((y.to(cpu) == linear(a.to(cpu), b.to(cpu))).all().item<bool>());
  expect_right(linear(few({9, 4208}, i8), few({10, 4208}, i8)), kProduct, 2);
}

TEST_F(CudaTensorCores, ConvolveCopiesWithTheirChannelsLast) {
  const auto convolve = [](const Tensors& in) { return Tensors{conv2d(in[0], in[1], {.padding = {1}})}; };
  const Tensors in = {few({2, 32, 14, 13}), few({40, 32, 3, 3}), few({2, 40, 14, 13})};
  const Tensor y = convolve(in)[0];
  EXPECT_THAT(explain({y}), AllOf(HasSubstr(kProduct), HasSubstr(kCopy)));
  // The image with its pad and the weights, and no copy of the windows.
  EXPECT_THAT(dump({y}, Stage::plan),
              AllOf(HasSubstr("temporary, 30720 bytes"), HasSubstr("temporary, 23040 bytes")));
  expect_only_copies(y);
  EXPECT_EQ(error_of(with_gradients(convolve)(in), with_gradients(convolve), in), 0);
}

TEST_F(CudaTensorCores, ConvolveWhatHasItsChannelsLastWhereItLies) {
  const Tensor y = conv2d(few({2, 14, 13, 32}).permute({0, 3, 1, 2}),
                          few({40, 3, 3, 32}).permute({0, 3, 1, 2}), {.padding = {1}});
  EXPECT_THAT(dump({y}, Stage::plan), Not(HasSubstr("temporary")));
  expect_only_copies(y);
  expect_right(y, kProduct);
}

TEST_F(CudaTensorCores, ConvolveWithStridesDilationsGroupsAndFewChannels) {
  const auto check = [&](const Tensors& in, const ConvOptions& options) {
    const Body convolve = [&](const Tensors& given) {
      const Tensors wide = widened(given);
      return Tensors{conv2d(wide[0], wide[1], options)};
    };
    EXPECT_THAT(explain(convolve(in)), AllOf(HasSubstr(kProduct), HasSubstr(kCopy)));
    EXPECT_EQ(error_of(convolve(in), convolve, in), 0);
  };
  check({few({1, 3, 37, 40}, f16), few({64, 3, 7, 7}, f16)}, {.stride = {2}, .padding = {3}});
  check({few({2, 32, 15, 17}), few({64, 16, 3, 3})}, {.padding = {2, 0}, .dilation = {2, 1}, .groups = 2});
}

TEST_F(CudaTensorCores, UseTf32OnlyInFastMath) {
  const Tensor x = full({2, 8, 9, 9}, 1 + 0x1p-11 + 0x1p-14, f32, gpu).eval(),
               w = ones({16, 8, 2, 2}, f32, gpu).eval();
  const auto corner = [&] { return conv2d(x, w).eval()[{0, 0, 0, 0}].item<double>(); };
  EXPECT_EQ(corner(), 32 + 0x1p-6 + 0x1p-9);

  const runtime::ScopedSettings fast({.fast_math = true});
  EXPECT_EQ(corner(), 32 + 0x1p-5);
  const Body multiply = [](const Tensors& in) {
    return Tensors{matmul(in[0], in[1]), matmul(in[1].t(), in[0].t())};
  };
  const Tensors in = {few({33, 44}, f32), few({44, 20}, f32)};
  EXPECT_THAT(explain(multiply(in)), HasSubstr("in TF32"));
  EXPECT_EQ(error_of(multiply(in), multiply, in), 0);
}

TEST_F(CudaTensorCores, AttendWithNoStoredScores) {
  const Tensor y = attention(input({2, 70, 32}), input({1, 140, 32}), input({1, 140, 32}), {.causal = true});
  EXPECT_THAT(dump({y}, Stage::plan), Not(HasSubstr("temporary")));
  expect_only_copies(y);
  expect_right(y, kAttention);
  expect_right(attention(input({9, 37}, f16), input({37, 50}, f16).t(), input({50, 131}, f16)), kAttention);
}

TEST_F(CudaTensorCores, AttendThroughMasksCapsAndWindows) {
  const Tensor q = input({150, 16}), k = input({130, 16}), v = input({130, 8});
  expect_right(attention(q, k, v, {.mask = (input({150, 130}) > 1).eval()}), kAttention);
  expect_right(attention(q, k, v, {.causal = true, .softcap = 2, .window = 30}), kAttention);
}

TEST_F(CudaTensorCores, TakeALogsumexpOfProductsForEveryRow) {
  const Body body = [](const Tensors& given) {
    const Tensors in = widened(given);
    return Tensors{logsumexp(matmul(in[0], in[1].t()), 1)};
  };
  const Tensors in = {input({520, 16}), input({530, 16})};
  EXPECT_THAT(explain(body(in)), HasSubstr("a logsumexp of products on tensor cores"));
  EXPECT_LT(error_of(body(in), body, in), 1e-6);
}

// One rounding of each weight would err by about 1e-3.
TEST_F(CudaTensorCores, RoundTheWeightsOfAttentionOnlyInFastMath) {
  const Body attend = [](const Tensors& given) {
    const Tensors in = widened(given);
    return Tensors{attention(in[0], in[1], in[2])};
  };
  for (const DType dtype : {bf16, f16, f32}) {
    const Tensors in = {input({40, 24}, dtype), input({100, 24}, dtype), input({100, 24}, dtype)};
    EXPECT_EQ(explain(attend(in)).find(kAttention) == std::string::npos, dtype == f32);
    EXPECT_LT(error_of(attend(in), attend, in), 2e-5) << dtype;
    const runtime::ScopedSettings fast({.fast_math = true});
    EXPECT_THAT(explain(attend(in)), AllOf(HasSubstr(kAttention), Not(HasSubstr("two parts"))));
    EXPECT_LT(error_of(attend(in), attend, in), 1e-2) << dtype;
  }
}

// The cotangent is so small that no gradient of a score is within the range of f16.
TEST_F(CudaTensorCores, DifferentiateAttention) {
  const Body attend = with_gradients(
      [](const Tensors& x) { return Tensors{attention(x[0], x[1], x[2], {.causal = true, .window = 70})}; });
  for (const DType dtype : {bf16, f16}) {
    const Tensors in = {input({2, 1027, 16}, dtype), input({1, 1030, 16}, dtype), input({1, 1030, 8}, dtype),
                        (input({2, 1027, 8}, dtype) * 0x1p-20).eval()};
    const Tensors found = attend(in);
    EXPECT_THAT(explain(found),
                AllOf(HasSubstr("a chain of products on tensor cores"), Not(HasSubstr(" in shared memory"))));
    EXPECT_LT(error_of(found, attend, in), 1e-4) << dtype;
  }
}

// One key has nearly all the weight, and the value 0. The others' weights are below the range of f16.
TEST_F(CudaTensorCores, KeepTheSmallestWeights) {
  constexpr int kKeys = 64;
  for (const DType half : {f16, bf16}) {
    Tensor k = zeros({kKeys, 16}, half), v = full({kKeys, 8}, 1000, half);
    k.set({0, 0}, 30);
    v.set({0}, 0);
    const Tensors in = widened({ones({8, 16}, half).to(gpu), k.to(gpu), v.to(gpu)});
    const Tensor y = attention(in[0], in[1], in[2], {.scale = 1});
    EXPECT_THAT(explain({y}), HasSubstr(kAttention));
    EXPECT_NEAR(y.to(cpu)[0][0].item<double>() / (1000 * (kKeys - 1) * std::exp(-30.0)), 1, 1e-4) << half;
  }
}

// With scores of millions, one key has all of a query's weight. That is 1 only if the kernel of the logsumexp
// and those of the gradients find the same bits for its score: with few keys, a cotangent in f32, and any
// depth.
TEST_F(CudaTensorCores, GiveEveryKernelOfAGradientTheSameScores) {
  const Body body = with_gradients([](const Tensors& x) { return Tensors{attention(x[0], x[1], x[2])}; });
  for (const auto& [half, depth, scale] :
       {std::tuple(bf16, 16, 4000.0), {f16, 272, 1000.0}, {bf16, 16, 1.0}}) {
    const Tensors in = {(input({40, depth}, half) * scale).eval(), (input({96, depth}, half) * scale).eval(),
                        input({96, 8}, half), input({40, 8}, f32)};
    const Function function = trace(body, {{half, {"queries", depth}, gpu},
                                           {half, {"keys", depth}, gpu},
                                           {half, {"keys", 8}, gpu},
                                           {f32, {"queries", 8}, gpu}});
    const Tensors found = function(in);
    EXPECT_TRUE(allclose(found[2].sum(0).to(cpu), in[3].sum(0).to(cpu), 1e-4, 1e-4)) << half << " " << depth;
    if (scale > 1) continue;
    EXPECT_LT(error_of(found, body, in), 1e-5);
  }
}

TEST_F(CudaTensorCores, ServeEverySizeOfAFunction) {
  const Body body = [](const Tensors& given) {
    const Tensors in = widened(given);
    return Tensors{attention(in[0], in[1], in[1], {.causal = true}),
                   conv1d(in[1].t()[{newaxis}], in[2], {.padding = {1}})};
  };
  const Function function =
      trace(body, {{bf16, {"queries", 16}, gpu}, {bf16, {"keys", 16}, gpu}, {bf16, {24, 16, 3}, gpu}});
  for (const auto& [queries, keys] : {std::array{70, 131}, {100, 64}, {9, 3}}) {
    const Tensors in = {input({queries, 16}), input({keys, 16}), input({24, 16, 3})};
    EXPECT_LT(error_of(function(in), body, in), 2e-5) << queries << " " << keys;
  }
}

TEST(TensorCores, AreNotAskedOfOlderGpus) {
  const Tensor x = ones({64, 64}, i8).eval();
  EXPECT_THAT(dump({matmul(x, x)}, Stage::kernels, "sm_80"), HasSubstr("mma("));
  EXPECT_THAT(dump({matmul(x, x)}, Stage::kernels, "sm_75"), Not(HasSubstr("mma(")));
}

}  // namespace
}  // namespace plait
