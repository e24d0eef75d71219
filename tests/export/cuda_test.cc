// Functions that are exported for CUDA, loaded into this process and called on a device, real or fake.
#include <dlfcn.h>

#include <algorithm>
#include <cstdlib>

#include <gmock/gmock.h>

#include "runtime/cuda/devices.h"
#include "runtime/cuda/driver.h"
#include "tests/export/c_programs.h"
#include "tests/export/gpu_library.h"
#include "tests/export/samples.h"
#include "tests/support/gpu.h"
#include "tests/support/random_tensor.h"

namespace plait::export_test {
namespace {

using testing::HasSubstr;

constexpr int kBadPointer = 2, kWrongTarget = 4, kNoDriver = 5, kBadIndex = 6, kNoWeights = 10,
              kTruncated = 13, kInvalidContext = 201;

class CudaExport : public CPrograms {
 protected:
  void SetUp() override {
    CPrograms::SetUp();
    if (const std::optional<std::string> reason = why_no_gpu()) excuse_from_cuda(*reason);
  }

  // `function` is on the GPU.
  static void expect_bits_of(const Function& function, const Library& library, const Sizes& sizes,
                             const std::map<int, int>& aliases = {}) {
    SCOPED_TRACE(testing::PrintToString(sizes));
    Tensors arrays;
    for (const Tensor& argument : random_arguments(function, sizes)) arrays.push_back(argument.to(kGpu));
    const Tensors expected = function(arrays, sizes);
    Tensors outputs;
    for (int output = 0; output < std::ssize(expected); ++output) {
      outputs.push_back(aliases.contains(output)
                            ? arrays[aliases.at(output)]
                            : scribbled(expected[output].shape(), expected[output].dtype()));
    }
    arrays.insert(arrays.end(), outputs.begin(), outputs.end());
    Library::Words values;
    for (const std::string& name : function.size_names()) values.push_back(sizes.at(name));
    const CurrentContext context;
    ASSERT_EQ(library.call(arrays, values), 0);
    expect_same_bits(outputs, expected);
  }

  static Function doubling(Device device) {
    return trace([](const Tensors& in) { return Tensors{in[0] * 2}; }, {{f32, {40}, device}});
  }
};

class CudaExportOf : public CudaExport, public testing::WithParamInterface<Sample> {};
INSTANTIATE_TEST_SUITE_P(, CudaExportOf, testing::ValuesIn(samples()), testing::PrintToStringParamName());

TEST_P(CudaExportOf, GivesTheBitsOfItsFunction) {
  const Sample& sample = GetParam();
  const Function function = sample.make(kGpu);
  function.export_to(root(), sample.name);
  expect_workspace_never_shrinks(function, sample.name);
  const Library library(root(), sample.name);
  // The last is the largest, which the fake device would take seconds for.
  const bool is_real = std::getenv("PLAIT_TEST_REAL_GPU") != nullptr;
  for (size_t index = 0; index < std::max<size_t>(3, sample.sizes.size() - (is_real ? 0 : 1)); ++index)
    expect_bits_of(function, library, sample.sizes[index]);
  if (sample.name != "append") return;
  expect_bits_of(function, library, sample.sizes[2], {{1, 1}});
  expect_bits_of(function, library, sample.sizes[2], {{0, 0}, {1, 1}});
}

// Both keep counters in the workspace, which holds anything when a call starts.
TEST_F(CudaExport, ClearsWhatScansAndScattersCountIn) {
  const auto body = [](const Tensors& in) {
    Tensor last = zeros({10}, i32, kGpu);
    last.set(in[0], arange(9001, i32, kGpu));
    return Tensors{cumsum(in[0], 0), last};
  };
  const Function function = trace(body, {{i32, {9001}, kGpu}});
  function.export_to(root(), "counted");
  expect_bits_of(function, Library(root(), "counted"), {});
}

TEST_F(CudaExport, SkipsTheGapsBetweenRows) {
  trace([](const Tensor& x) { return x * 2 - x.max(-1, keepdims); }, {{f32, {"rows", 64}}})
      .export_to(root(), "pitched", {.target = "sm_80", .row_pitch = {"in0", "out0"}});
  const Library library(root(), "pitched");
  const CurrentContext context;
  for (const uint64_t pitch : {67, 80}) {
    const Tensor x = random_tensor({33, pitch}).to(kGpu), y = scribbled({33, pitch}, f32);
    ASSERT_EQ(library.call({x, y}, {33, 4 * pitch, 4 * pitch}), 0);
    const Tensor used = x.to(cpu).narrow(1, 0, 64);
    EXPECT_TRUE(equal(y.to(cpu), pad(used * 2 - used.max(-1, keepdims), {{0, 0}, {0, pitch - 64}}, 1)));
  }
}

TEST_F(CudaExport, LeavesABadIndexForItsCheckToReport) {
  trace([](const Tensors& in) { return Tensors{in[0][in[1]]}; }, {{f32, {4}, kGpu}, {i32, {1}, kGpu}})
      .export_to(root(), "pick");
  EXPECT_THAT(text_of("pick.h"), HasSubstr("int pick_check_indices("));
  const Library library(root(), "pick");
  const Tensor x = scribbled({4}, f32), y = scribbled({1}, f32);
  const CurrentContext context;
  EXPECT_EQ(library.call_and_check({x, tensor({4}).to(kGpu), y}), std::pair(0, kBadIndex));
  EXPECT_EQ(library.call_and_check({x, tensor({-4}).to(kGpu), y}), std::pair(0, 0));
}

TEST_F(CudaExport, TakesTheWeightsFileOfACpuExport) {
  // Far more than a library could hold, of which the calls read two elements.
  const Tensor table = arange(5 << 20, i32).eval(), first = tensor({3, 4}).astype(i32).eval();
  const std::map<std::string, Function> functions = {
      {"look_up", trace([&](const Tensor& at) { return table[at]; }, {{i32, {2}}})},
      {"add", trace([&](const Tensor& x) { return x + first; }, {{i32, {2}}})}};
  EXPECT_THAT([&] { export_functions(functions, root(), "tables", {.target = "sm_80"}); },
              testing::ThrowsMessage<Error>(HasSubstr("ask for a weights file")));
  export_functions(functions, root() / "cpu", "other", {.shared_library = false, .weights_file = true});
  export_functions(functions, root(), "tables", {.target = "sm_80", .weights_file = true});
  const Library look_up(root(), "tables", "_look_up"), add(root(), "tables", "_add");
  const auto open = [&](const std::filesystem::path& path) {
    return static_cast<int>(
        add.invoke("tables_open_weights", {reinterpret_cast<uintptr_t>(path.c_str()), 1}));
  };
  const std::filesystem::path file = root() / "cpu/other.weights.safetensors";
  put("cut", text_of(file).substr(0, 1000));
  const Tensor at = tensor({7, 5'000'000}).astype(i32).to(kGpu), y = scribbled({2}, i32),
               z = scribbled({2}, i32);
  EXPECT_EQ(open(file), -kInvalidContext);

  const CurrentContext context;
  EXPECT_EQ(add.call({at, y}, {}), kNoWeights);
  ASSERT_EQ(open(file), 0);
  EXPECT_EQ(open(root() / "cut"), kTruncated);
  EXPECT_EQ(look_up.call_and_check({at, y}), std::pair(0, 0));
  ASSERT_EQ(open(file), 0);
  // Closing must wait for this kernel, which is still queued.
  EXPECT_EQ(add.call({at, z}, {}), 0);
  EXPECT_EQ(static_cast<int>(add.invoke("tables_close_weights", {})), 0);
  EXPECT_EQ(add.call({at, y}, {}), kNoWeights);
  EXPECT_THAT(y.to_vector<int>(), testing::ElementsAre(7, 5'000'000));
  EXPECT_THAT(z.to_vector<int>(), testing::ElementsAre(10, 5'000'004));
}

// The library and the kernel that stands in for it round differently, so equal bits show that both took the
// same.
TEST_F(CudaExport, SendsLargeProductsToCublasLt) {
  const Tensor weight = random_tensor({72, 64}, f32, 1).to(kGpu), bias = random_tensor({72}, f32, 2).to(kGpu);
  const Function layer = trace([&](const Tensors& in) { return Tensors{relu(linear(in[0], weight, bias))}; },
                               {{f32, {"rows", 64}, kGpu}});
  layer.export_to(root(), "layer");
  EXPECT_THAT(text_of("layer.h"), HasSubstr("cuBLASLt"));
  EXPECT_THAT(shell("ldd ./liblayer.so").output, testing::Not(HasSubstr("cublas")));
  const Library library(root(), "layer");
  const Counters before = counters();
  for (const int rows : {0, 3, 301}) expect_bits_of(layer, library, {{"rows", rows}});
  EXPECT_GT((counters() - before).library_calls, 0);
}

TEST_F(CudaExport, MultipliesInAKernelWithoutCublasLt) {
  trace([](const Tensors& in) { return Tensors{matmul(in[0], in[0])}; }, {{f32, {64, 64}, kGpu}})
      .export_to(root(), "squared");
  build(R"(
#include <dlfcn.h>
#include "squared.h"
typedef uintptr_t W;
static void call(const char* name, W a, W b, W c, W d) {
  union { void* data; int (*code)(W, W, W, W, W); } look_up, found;
  look_up.data = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuGetProcAddress_v2");
  CHECK(look_up.code((W)name, (W)&found.data, 12000, 1, 0) == 0 && found.code(a, b, c, d, 0) == 0);
}
int main(void) {
  static float host[64 * 64];
  const int properties[22] = {1, 0, 1, 0};
  W context, pool;
  float* x;
  for (int i = 0; i < 64 * 64; ++i) host[i] = 2;
  call("cuInit", 0, 0, 0, 0);
  call("cuDevicePrimaryCtxRetain", (W)&context, 0, 0, 0);
  call("cuCtxPushCurrent", context, 0, 0, 0);
  call("cuMemPoolCreate", (W)&pool, (W)properties, 0, 0);
  call("cuMemAllocFromPoolAsync", (W)&x, 2 * sizeof host + squared_workspace_bytes(), pool, 0);
  call("cuMemcpyHtoDAsync", (W)x, (W)host, sizeof host, 0);
  CHECK(squared(x, x + 64 * 64, x + 2 * 64 * 64, NULL) == 0);
  call("cuMemcpyDtoHAsync", (W)host, (W)(x + 64 * 64), sizeof host, 0);
  call("cuStreamSynchronize", 0, 0, 0, 0);
  return printf("%g %g", host[0], host[64 * 64 - 1]) < 0;
})",
        "libsquared.a -ldl -Wl,--no-as-needed -lm");  // for the fake device's arithmetic
  put("no_library/libcublasLt.so.13", "");
  put("no_library/libcublasLt.so.12", "");
  EXPECT_EQ(shell("LD_LIBRARY_PATH=no_library:$LD_LIBRARY_PATH ./program").output, "256 256");
}

// Unless the device is of that very generation, it takes the PTX.
TEST_F(CudaExport, OfACpuFunctionRunsOnLaterDevices) {
  doubling(cpu).export_to(root(), "older", {.target = "sm_75"});
  expect_bits_of(doubling(kGpu), Library(root(), "older"), {});
}

TEST_F(CudaExport, WritesEachFormOfTheCodeAndLinksWithoutTheDriver) {
  doubling(cpu).export_to(root(), "twice", {.target = "sm_90, sm_80"});
  EXPECT_EQ(shell("LC_ALL=C ls *twice* | xargs").output,
            "libtwice.a libtwice.so twice.cu twice.h twice.ptx twice.sm_80.cubin twice.sm_90.cubin\n");
  EXPECT_THAT(text_of("twice.ptx"), HasSubstr("twice_kernel_0"));
  EXPECT_THAT(shell("ldd ./libtwice.so").output, testing::Not(HasSubstr("libcuda")));
  build(R"(
#include "twice.h"
int main(void) { return printf("%d", twice((float*)1024, (float*)2048, NULL, NULL)) < 0; })",
        "libtwice.a -ldl");
  put("no_driver/libcuda.so.1", "");
  EXPECT_EQ(shell("LD_LIBRARY_PATH=no_driver ./program").output, std::to_string(kNoDriver));
}

// A device from sm_80 on must not get the plans of one without tensor cores, and so other bits than the
// JIT's.
TEST_F(CudaExport, HasPlansOfTheirOwnForTensorCores) {
  const auto body = [](const Tensors& in) { return Tensors{matmul(in[0], in[1])}; };
  const Function product = trace(body, {{bf16, {32, 64}, kGpu}, {bf16, {64, 32}, kGpu}});
  const std::string own = runtime::cuda_backend(0).target().processor;
  if (!runtime::cuda_backend(0).target().has_tensor_cores) GTEST_SKIP() << "the device has no tensor cores";
  product.export_to(root(), "both", {.target = "sm_75," + own});
  EXPECT_EQ(shell("LC_ALL=C ls both.* | grep -v cubin | xargs").output,
            "both.cu both.h both.ptx both.sm_75.cu both.sm_75.ptx\n");
  product.export_to(root() / "alone", "both", {.target = own, .shared_library = false});
  EXPECT_EQ(text_of("both.cu"), text_of("alone/both.cu"));
  EXPECT_THAT(text_of("both.h"), testing::Not(HasSubstr("both_set_target")));
  expect_bits_of(product, Library(root(), "both"), {});

  // Unless the device is as new as NVRTC, it now takes the PTX of the second set.
  const int newest = runtime::nvrtc_for(999).build_for_device(999).architecture;
  doubling(cpu).export_to(root(), "apart", {.target = "sm_75,sm_" + std::to_string(newest)});
  expect_bits_of(doubling(kGpu), Library(root(), "apart"), {});
}

TEST_F(CudaExport, AsksForMoreSharedMemoryThanAKernelUsuallyHas) {
  if (!runtime::cuda_backend(0).target().has_tensor_cores) GTEST_SKIP() << "the device has no tensor cores";
  const Spec heads{bf16, {2, 70, 128}, kGpu};
  const Function attend =
      trace([](const Tensors& in) { return Tensors{attention(in[0], in[1], in[2])}; }, {heads, heads, heads});
  attend.export_to(root(), "attend");
  EXPECT_THAT(text_of("attend.cu"), HasSubstr("52224 bytes of shared memory"));
  // The second call of the Function is a graph.
  for (int call = 0; call < 2; ++call) expect_bits_of(attend, Library(root(), "attend"), {});
}

TEST_F(CudaExport, ReplacesOnlyItsOwnSourceFile) {
  const auto export_again = [&] { doubling(cpu).export_to(root(), "twice", {.target = "sm_80"}); };
  export_again();
  export_again();
  put("twice.cu", "__global__ void mine() {}");
  EXPECT_THROW(export_again(), FileError);
  EXPECT_EQ(text_of("twice.cu"), "__global__ void mine() {}");
}

TEST_F(CudaExport, RefusesWhatTheDeviceCannotRun) {
  doubling(kGpu).export_to(root(), "twice");
  const Library library(root(), "twice");
  const Tensor x = scribbled({44}, f32), y = scribbled({40}, f32);
  EXPECT_EQ(library.call({x, y}, {}), -kInvalidContext);
  const CurrentContext context;
  EXPECT_EQ(library.call({x[Slice(1)], y}, {}), kBadPointer);
  EXPECT_EQ(library.call({x[Slice(4)], y}, {}), 0);

  const int own = codegen::architecture_number(runtime::cuda_backend(0).target().processor);
  const int newest = runtime::nvrtc_for(999).build_for_device(999).architecture;
  if (own >= newest) return;
  doubling(cpu).export_to(root(), "newer", {.target = "sm_" + std::to_string(newest)});
  EXPECT_EQ(Library(root(), "newer").call({x, y}, {}), kWrongTarget);
}

}  // namespace
}  // namespace plait::export_test
