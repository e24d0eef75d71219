// Products, convolutions and attention on a device: each way to run them against the interpreter, and what it
// costs.
#include <array>
#include <cstdlib>
#include <functional>
#include <limits>

#include <plait/plait.h>

#include "runtime/settings.h"
#include "tests/support/gpu.h"
#include "tests/support/matchers.h"
#include "tests/support/random_tensor.h"

namespace plait {
namespace {

using testing::AllOf, testing::ContainsRegex, testing::HasSubstr, testing::Not;

constexpr const char* kByLibrary = "by cuBLASLt";
constexpr const char* kInTiles = "a product in tiles";

Counters cost_of(const std::function<void()>& work) {
  const Counters before = counters();
  work();
  return counters() - before;
}

class CudaContractions : public GpuTest {
 protected:
  Tensor input(const Shape& shape, DType dtype = f32, const MemoryLayout& layout = {}) {
    return with_layout_on(gpu, random_tensor(shape, dtype, ++seed_, Elements::ordinary, layout));
  }

  // Of the launches, `calls` go to cuBLASLt, unless the run is to test the kernels that stand in for it.
  static void expect_right(const Tensor& y, const char* schedule, int launches, int calls = 0) {
    const std::string account = explain({y});
    SCOPED_TRACE(account);
    EXPECT_THAT(account, HasSubstr(schedule));
    const Counters cost =
        cost_of([&] { EXPECT_THAT(y, AllOf(RunsInKernels(launches), MatchesInterpreter())); });
    EXPECT_EQ(cost.library_calls, has_library() ? calls : 0);
  }
  static bool has_library() { return runtime::settings().cublas_lt != "0"; }

 private:
  uint64_t seed_ = 0;
};

using CudaLibrary = CudaContractions;

TEST_F(CudaLibrary, UsesTf32OnlyInFastMath) {
  const Tensor a = full({64, 64}, 1 + 0x1p-14, f32, gpu).eval(), b = ones({64, 64}, f32, gpu).eval();
  const auto corner = [&] { return matmul(a, b).eval()[{0, 0}].item<double>(); };
  constexpr double kExact = 64 + 0x1p-8;
  EXPECT_EQ(corner(), kExact);

  const runtime::ScopedSettings fast({.fast_math = true});
  EXPECT_THAT(dump({matmul(a, b)}, Stage::plan), HasSubstr("_tf32"));
  EXPECT_THAT(dump({matmul(a.astype(f64).eval(), b.astype(f64).eval())}, Stage::plan),
              Not(HasSubstr("tf32")));
  // A real library may choose not to.
  EXPECT_THAT(corner(), testing::AnyOf(64, kExact));
  expect_right(matmul(a, b), kByLibrary, 1, 1);
}

TEST_F(CudaLibrary, ReadsEachLayoutAsItLies) {
  expect_right(matmul(input({67, 61}), input({61, 70})), kByLibrary, 1, 1);
  expect_right(linear(input({67, 61}), input({70, 61})), "f32 by transposed f32", 1, 1);
  expect_right(matmul(input({61, 67}).t(), input({61, 70})), "transposed f32 by f32", 1, 1);
  expect_right(einsum("ik,kj->ji", {input({67, 61}), input({61, 70})}), "transposed f32 by transposed f32", 1,
               1);
  // Offsets and strides that keep no alignment.
  expect_right(matmul(input({70, 80})[Slice(3)].narrow(1, 1, 64), input({64, 99}).narrow(1, 2, 66)),
               kByLibrary, 1, 1);
}

TEST_F(CudaLibrary, TakesBatches) {
  expect_right(matmul(input({3, 40, 50}), input({3, 50, 45})), kByLibrary, 1, 1);
  expect_right(matmul(input({40, 50}), input({3, 50, 45})), kByLibrary, 1, 1);
  expect_right(matmul(input({3, 50, 50}).narrow(1, 0, 40), input({50, 45})), kByLibrary, 1, 1);
  expect_right(einsum("qhd,khd->hqk", {input({40, 3, 50}), input({45, 3, 50})}), kByLibrary, 1, 1);
  expect_right(conv2d(input({2, 48, 8, 9}), input({40, 48, 1, 1})), kByLibrary, 1, 1);
}

TEST_F(CudaLibrary, SumsHalvesInF32WithNoCopy) {
  expect_right(linear(input({64, 64}, f16), input({72, 64}, f16)), "f16 by transposed f16 to f16", 1, 1);
  expect_right(matmul(input({64, 64}, bf16), input({64, 72}, bf16)), "bf16 by bf16 to bf16", 1, 1);
  expect_right(linear(input({64, 64}, f16), input({67, 64}, f16), input({67}, f16)), "f16 plus a bias to f16",
               1, 1);
  expect_right(matmul(input({64, 64}, f64), input({64, 72}, f64)), "f64 by f64 to f64", 1, 1);
}

TEST_F(CudaLibrary, LeavesProducersAndConsumersToKernels) {
  expect_right(gelu(linear(input({64, 64}), input({72, 64}), input({72}))) + input({64, 72}), kByLibrary, 2,
               1);
  expect_right(matmul(-input({64, 61}), input({61, 72})), "takes only plain matrices", 2, 1);
  expect_right(matmul(input({64, 64}).flip(0), input({72, 64}, bf16).t()) * 2, kByLibrary, 4, 1);
  expect_right(matmul(input({64, 64}, f32, {.misalignment = 2}), input({64, 72})), kByLibrary, 2, 1);
}

TEST_F(CudaLibrary, LeavesLookUpsAndTheirChecksToAKernel) {
  const Tensor rows = (arange(64, i32, gpu) % 7).eval(), weight = input({64, 72});
  expect_right(matmul(input({7, 64})[rows], weight), kByLibrary, 2, 1);
  EXPECT_THROW(matmul(input({6, 64})[rows], weight).to_vector<float>(), IndexError);
}

TEST_F(CudaLibrary, ShowsInProfilesAndPages) {
  const Tensor y = matmul(-input({64, 61}), input({61, 72})) * 2;
  EXPECT_THAT(dump({y}, Stage::html), HasSubstr(kByLibrary));
  EXPECT_THAT(dump({y}, Stage::dot), HasSubstr("launch 2"));
  const Profiler profiler;
  y.eval();
  EXPECT_THAT(profiler.kernels(),
              testing::Contains(testing::Field(&KernelProfile::name, "plait_matmul_nn_f32_f32")));
}

TEST_F(CudaLibrary, WritesIntoPartOfAResult) {
  const Tensor weight = input({64, 64});
  Tensor x = input({140, 64});
  x.set({Slice(70)}, matmul(x[Slice(none, 70)], weight));
  EXPECT_THAT(x, MatchesInterpreter());
  x.set({Slice(3, 73)}, matmul(input({70, 64}), weight));
  expect_right(x, kByLibrary, 1, 1);
}

// The workspace is the only other memory.
TEST_F(CudaLibrary, NeedsNoTemporaryForABias) {
  const Tensor x = input({64, 64}), weight = input({72, 64});
  const Tensor plain = linear(x, weight), biased = linear(x, weight, input({72}));
  EXPECT_THAT(explain({plain}), HasSubstr("34.8 kB read, 18.4 kB written"));
  EXPECT_THAT(dump({plain}, Stage::plan), HasSubstr("reads b0 b1 writes b2, or else launch k0"));
  EXPECT_EQ(cost_of([&] { biased.eval(); }).bytes_allocated, cost_of([&] { plain.eval(); }).bytes_allocated);
}

TEST_F(CudaLibrary, CompilesOneKernelForEveryShape) {
  matmul(input({64, 64}), input({64, 71})).eval();
  const Tensor y = matmul(input({5, 90, 33}), input({5, 33, 101}));
  EXPECT_EQ(cost_of([&] { y.eval(); }).kernels_compiled, 0);
}

using CudaTiles = CudaContractions;

TEST_F(CudaTiles, FuseProducersAndConsumers) {
  const Tensor x = input({37, 50}), weight = input({45, 50}, i8);
  expect_right(relu(linear(abs(x), weight * input({45, 1}), input({45}))) + input({37, 45}), kInTiles, 1);
  // Beyond the depth, neither 1 / 0 nor exp(0) may go into a sum.
  expect_right(matmul(1 / input({20, 35}), exp(input({35, 24}))), kInTiles, 1);
}

TEST_F(CudaTiles, ALoadThatSuitsTheResultsVectorsMayNotSuitAnOperands) {
  const Tensor scales = input({3, 1, 34}).narrow(2, 0, 32);
  expect_right(matmul(input({3, 32, 32}), input({3, 32, 32}) * scales) + scales, kInTiles, 1);
}

TEST_F(CudaTiles, LookUpRowsAndDrawRandomNumbers) {
  const Tensor rows = (arange(21, i32, gpu) % 7).eval();
  expect_right(matmul(input({7, 36})[rows], input({36, 40})) * rand({21, 40}, f32, gpu), kInTiles, 1);
  const Tensor beyond = matmul(input({6, 36})[rows], input({36, 40}));
  EXPECT_THROW(beyond.to_vector<float>(), IndexError);
}

TEST_F(CudaTiles, TakeEachLayoutAndDtype) {
  const Tensor y = matmul(input({2, 40, 36}, bf16), input({2, 36, 44}, f16));
  EXPECT_THAT(dump({y}, Stage::cuda),
              AllOf(HasSubstr(", &m0["), HasSubstr(", &m1["), HasSubstr("store_vector(&m2[")));
  expect_right(y, kInTiles, 1);
  expect_right(matmul(input({33, 21}, f64).t(), input({19, 33}, f64).t()), kInTiles, 1);
  expect_right(matmul(input({70, 65}, i16), input({65, 67}, i8)), kInTiles, 1);
  expect_right(matmul(input({30, 40}, i64).flip(1), input({40, 9}, i64)), kInTiles, 1);
}

TEST_F(CudaTiles, ServeFewRowsThatWouldNotRepayACopy) {
  expect_right(linear(input({12, 200}), input({170, 200}, bf16)), "tiles of 16 x", 1);
}

TEST_F(CudaTiles, GrowWithTheProduct) {
  const auto few = [](const Shape& shape) { return random_tensor(shape, i32, shape[0], Elements::few); };
  const Tensor a = few({2049, 5}), b = few({5, 1925});
  const Tensor y = matmul(a.to(gpu), b.to(gpu));
  EXPECT_THAT(explain({y}), HasSubstr("tiles of 128 x 128 x 16 in shared memory, and of 8 x 8"));
  EXPECT_TRUE((y.to(cpu) == matmul(a, b)).all().item<bool>());
}

TEST_F(CudaTiles, ShareOutALongDepth) {
  expect_right(matmul(input({9, 4200}, i32), input({4200, 10}, i32)), kInTiles, 2);
}

TEST_F(CudaTiles, ConvolveWithNoCopyOfTheWindows) {
  const Tensor y =
      relu(conv2d(input({2, 8, 9, 9}), input({64, 8, 3, 3}), {.padding = {1}, .bias = input({64})}));
  EXPECT_THAT(dump({y}, Stage::plan), Not(HasSubstr("temporary")));
  expect_right(y, kInTiles, 1);
  expect_right(conv2d(input({2, 6, 13, 16}), input({20, 3, 3, 2}),
                      {.stride = {2}, .padding = {2, 0}, .dilation = {2, 1}, .groups = 2}),
               kInTiles, 1);
  expect_right(conv1d(input({3, 4, 40}, f16), input({10, 4, 5}, bf16)), kInTiles, 1);
  // A product for each phase, and a kernel that interleaves them.
  expect_right(conv_transpose1d(input({2, 12, 40}), input({12, 20, 4}), {.stride = 2, .padding = 1}),
               kInTiles, 3);
}

using CudaVectors = CudaContractions;

TEST_F(CudaVectors, ReadTheMatrixOnceInWideLoadsWithNoCopy) {
  const Tensor x = input({256});
  for (const Tensor& y :
       {linear(x, input({100, 256}, bf16)), linear(x, input({100, 256}, i8) * input({100, 1})),
        matmul(x, input({256, 128}, bf16)), linear(input({3, 256}), input({100, 256}))}) {
    EXPECT_THAT(dump({y}, Stage::cuda), Not(ContainsRegex("= m[01]\\[[^;]*i0")));
    expect_right(y, "reduction", 1);
  }
}

TEST_F(CudaVectors, ShareOutTheRowsOfANarrowMatrix) {
  expect_right(matmul(input({768}), input({768, 256})), "; 24 blocks", 2);
}

using CudaAttention = CudaContractions;
constexpr const char* kForMany = "attention in tiles";
constexpr const char* kForFew = "attention for one query";

TEST_F(CudaAttention, NeverStoresTheScores) {
  const Tensor y = attention(input({2, 70, 8}), input({2, 140, 8}), input({2, 140, 8}), {.causal = true});
  EXPECT_THAT(dump({y}, Stage::plan), Not(HasSubstr("temporary")));
  expect_right(y, kForMany, 1);
}

TEST_F(CudaAttention, TakesAnyHeadSizeAndDtype) {
  expect_right(attention(input({9, 37}), input({20, 37}), input({20, 131})), kForMany, 1);
  expect_right(attention(input({4, 10, 16}, bf16), input({2, 10, 16}, bf16), input({2, 10, 16}, bf16),
                         {.causal = true}),
               kForMany, 1);
  expect_right(attention(input({40, 6}, f64), input({6, 66}, f64).t(), input({66, 70}, f64)), kForMany, 1);
}

TEST_F(CudaAttention, TakesADepthOfOneAndKeysThatAreAllAlike) {
  expect_right(attention(input({9, 1}), input({20, 1}), input({20, 8})), kForMany, 1);
  expect_right(attention(input({9, 8}), ones({20, 8}, f32, gpu), input({20, 8}), {.causal = true}), kForMany,
               1);
  expect_right(attention(input({1, 8}), ones({20, 8}, f32, gpu), input({20, 8})), kForFew, 1);
}

TEST_F(CudaAttention, GivesZerosForAQueryThatSeesNothing) {
  const Tensor q = input({40, 8}), k = input({6, 8}), v = input({6, 8});
  expect_right(attention(q, k, v, {.causal = true}), kForMany, 1);
  expect_right(attention(q, k, v, {.mask = (input({40, 6}) > 1).eval()}), kForMany, 1);
  expect_right(attention(q, k, v, {.mask = input({6}), .scale = 40}), kForMany, 1);
}

// Were a hidden tile read, its NaNs would spread: 0 times NaN is NaN.
TEST_F(CudaAttention, SkipsTheTilesThatACausalMaskHides) {
  const Tensor v =
      concat({input({128, 8}), full({64, 8}, std::numeric_limits<float>::quiet_NaN(), f32, gpu)}).eval();
  const Tensor y = attention(input({192, 8}), input({192, 8}), v, {.causal = true}).to(cpu);
  EXPECT_FALSE(isnan(y[Slice(none, 128)]).any().item<bool>());
  EXPECT_TRUE(isnan(y[Slice(128)]).all().item<bool>());
}

TEST_F(CudaAttention, CapsScoresAndSkipsTheTilesThatAWindowHides) {
  const Tensor q = input({192, 8}), k = input({192, 8});
  Tensor v = input({192, 8});
  expect_right(attention(q, k, v, {.softcap = 2, .window = 30}), kForMany, 1);
  v.set({0}, std::numeric_limits<float>::quiet_NaN());
  const Tensor y = attention(q, k, v.eval(), {.softcap = 2, .window = 30}).to(cpu);
  EXPECT_TRUE(isnan(y[Slice(none, 30)]).all().item<bool>());
  EXPECT_FALSE(isnan(y[Slice(96)]).any().item<bool>());
  // One launch, since the keys that are left fit in one block.
  expect_right(attention(input({2, 8}), input({5000, 8}), input({5000, 8}), {.causal = true, .window = 100}),
               kForFew, 1);
}

TEST_F(CudaAttention, GradientsOfALongContextStoreNoScores) {
  const auto gradients = [](const Tensors& in) {
    const auto attend = [](const Tensors& x) {
      return Tensors{attention(x[0], x[1], x[2], {.causal = true, .softcap = 2, .window = 70})};
    };
    return vjp(attend, {in[0], in[1], in[2]}, {in[3]}).second;
  };
  const Tensors there = {input({2, 1027, 6}), input({1, 1030, 6}), input({1, 1030, 5}), input({2, 1027, 5})};
  Tensors here;
  for (const Tensor& x : there) here.push_back(x.to(cpu));
  const Tensors found = gradients(there), expected = gradients(here);
  EXPECT_LT(cost_of([&] { eval(found); }).bytes_allocated, 1024 * 1024);
  eval(expected);
  for (size_t k = 0; k < found.size(); ++k)
    EXPECT_TRUE(allclose(found[k].to(cpu), expected[k], 1e-4, 1e-5)) << k;
}

TEST_F(CudaAttention, DecodesAQueryABlock) {
  expect_right(attention(input({4, 1, 64}, bf16), input({2, 50, 64}, bf16), input({2, 50, 64}, bf16)),
               kForFew, 1);
  expect_right(attention(input({2, 3, 7}), input({2, 140, 7}), input({2, 140, 131}), {.causal = true}),
               kForFew, 1);
  expect_right(attention(input({2, 1, 136}), input({2, 300, 136}), input({2, 300, 8}),
                         {.mask = (arange(300, i32, gpu) > 140).eval()}),
               kForFew, 2);
}

TEST_F(CudaAttention, DecodingStopsCompiling) {
  const Tensor q = input({2, 1, 16}), k = input({2, 1100, 16}), v = input({2, 1100, 16});
  const auto attend = [&](Device device, int keys) {
    return attention(q.to(device), k.to(device).narrow(1, 0, keys), v.to(device).narrow(1, 0, keys)).to(cpu);
  };
  for (const int keys : {40, 41, 42}) attend(gpu, keys);
  for (const int keys : {43, 128, 129, 700, 1023, 1099}) {
    Tensor y;
    EXPECT_EQ(cost_of([&] { y = attend(gpu, keys); }).kernels_compiled, 0) << keys;
    EXPECT_LT(abs(y - attend(cpu, keys)).max().item<float>(), 1e-5) << keys;
  }
}

// Each result is compared with the CPU's. Sums of small integers are exact, so theirs must be equal.
class CudaAgainstCpu : public GpuTest {
 protected:
  using Body = std::function<Tensor(const Tensors&)>;

  void expect_close(const Function& function, const Body& body, const std::vector<Shape>& shapes, DType dtype,
                    double tolerance = 0) const {
    Tensors here, there;
    for (const Shape& shape : shapes) {
      here.push_back(
          random_tensor(shape, dtype, here.size(), tolerance == 0 ? Elements::few : Elements::ordinary));
      there.push_back(here.back().to(gpu));
    }
    const Tensor error = abs(function(there)[0].to(cpu).astype(f64) - body(here).astype(f64));
    EXPECT_TRUE((error <= tolerance).all().item<bool>()) << testing::PrintToString(shapes);
  }

  Function traced(const Body& body, const std::vector<Shape>& shapes, DType dtype,
                  const Sizes& typical = {}) const {
    std::vector<Spec> specs;
    for (const Shape& shape : shapes) specs.push_back({dtype, shape, gpu});
    return trace([&](const Tensors& in) { return Tensors{body(in)}; }, specs, typical);
  }

  static Tensor dense(const Tensors& in) { return linear(in[0], in[1]) + 1; }
  static Tensor convolve(const Tensors& in) { return conv2d(in[0], in[1], {.padding = {1}}); }
  static Tensor attend(const Tensors& in) { return attention(in[0], in[1], in[2], {.causal = true}); }
};

TEST_F(CudaAgainstCpu, FunctionsServeEverySize) {
  const Function product = traced(dense, {{"m", "k"}, {"n", "k"}}, f32);
  for (const auto& [m, n, k] : {std::array{0, 3, 4}, {70, 65, 0}, {1, 1, 1}, {130, 70, 33}})
    expect_close(product, dense, {{m, k}, {n, k}}, f32);
  const Function mix = traced(attend, {{"queries", "depth"}, {"keys", "depth"}, {"keys", 8}}, f32);
  for (const auto& [queries, keys, depth] : {std::array{3, 0, 4}, {70, 130, 0}, {1, 200, 5}, {70, 70, 40}})
    expect_close(mix, attend, {{queries, depth}, {keys, depth}, {keys, 8}}, f32, 1e-5);
}

TEST_F(CudaAgainstCpu, AtTheSizesOfRealModels) {
  if (std::getenv("PLAIT_TEST_REAL_GPU") == nullptr) GTEST_SKIP() << "the fake device would take minutes";
  const auto check = [&](const Body& body, const std::vector<Shape>& shapes, DType dtype,
                         double tolerance = 0) {
    expect_close(traced(body, shapes, dtype), body, shapes, dtype, tolerance);
  };
  for (const DType dtype : {f32, f64, f16, bf16, i32}) {
    check(dense, {{512, 768}, {5027, 768}}, dtype);
    check(dense, {{48, 6000}, {40, 6000}}, dtype);
    check(dense, {{1, 768}, {50257, 768}}, dtype);
  }
  check(convolve, {{8, 64, 56, 56}, {64, 64, 3, 3}}, f32);
  check(convolve, {{1, 512, 7, 7}, {512, 512, 3, 3}}, bf16);
  check(attend, {{4, 12, 1000, 64}, {4, 12, 1000, 64}, {4, 12, 1000, 64}}, f32, 1e-4);
  check(convolve, {{8, 64, 56, 56}, {128, 64, 3, 3}}, bf16);
  check(dense, {{2000, 4096}, {3000, 4096}}, i8);
  for (const DType half : {bf16, f16}) {
    for (const int depth : {64, 128})
      check(attend, {{4, 12, 1000, depth}, {4, 12, 1000, depth}, {4, 12, 1000, depth}}, half, 0x1p-5);
  }
  check(attend, {{16, 1, 128}, {8, 4001, 128}, {8, 4001, 128}}, f32, 1e-4);
}

}  // namespace
}  // namespace plait
