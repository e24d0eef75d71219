// While other code captures a stream into a graph, only exports add to that graph, and nothing spoils it.
#include <dlfcn.h>
#include <unistd.h>

#include <array>
#include <filesystem>
#include <functional>
#include <string>

#include <gmock/gmock.h>
#include <plait/plait.h>

#include "frontend/io/formats/dlpack_abi.h"
#include "runtime/cache/kernel_cache.h"
#include "runtime/cache/plan_cache.h"
#include "runtime/cuda/driver.h"
#include "tests/fake_cuda/control.h"
#include "tests/support/gpu.h"

namespace plait {
namespace {

using fake_cuda::begin_capture, fake_cuda::end_capture, fake_cuda::live_bytes, fake_cuda::take_calls;
using testing::Contains, testing::ElementsAre, testing::HasSubstr, testing::IsEmpty, testing::ThrowsMessage;

class Capture : public GpuTest {
 protected:
  void SetUp() override {
    GpuTest::SetUp();
    if (IsSkipped() || HasFailure()) return;
    x = tensor({1.F, 2.F, 3.F}).to(gpu);
    (x + 1).eval();
    set_cuda_stream(gpu, stream);
    release_memory();
  }
  void TearDown() override {
    if (x.defined()) set_cuda_stream(gpu, nullptr);
    EXPECT_EQ(fake_cuda::capture_mode(), 0);
  }

  static void expect_refusal(const std::function<void()>& action) {
    EXPECT_THAT(action, ThrowsMessage<DeviceError>(HasSubstr("a stream is being captured")));
  }

  void* stream = fake_cuda::create_stream();
  Tensor x;
};

TEST_F(Capture, RefusesWorkAndLosesNothing) {
  const Tensor y = x + 1;
  Tensor state = copy(x);
  state += 1;
  begin_capture(stream);
  expect_refusal([&] { y.eval(); });
  expect_refusal([&] { state.eval(); });
  expect_refusal([&] { x.to_vector<float>(); });
  expect_refusal([&] { tensor(1).to(gpu); });
  expect_refusal([&] { x.to(cuda_device(1)); });
  expect_refusal([&] { synchronize(gpu); });
  expect_refusal([&] { set_cuda_stream(gpu, nullptr); });
  EXPECT_EQ(end_capture(stream), 0);
  EXPECT_EQ(cuda_stream(gpu), stream);
  EXPECT_THAT(y.to_vector<float>(), ElementsAre(2, 3, 4));
  EXPECT_THAT(state.to_vector<float>(), ElementsAre(2, 3, 4));
}

TEST_F(Capture, FreesMemoryOnceItIsOver) {
  const size_t before = live_bytes();
  Tensor y = (x + 1).eval();
  take_calls();
  begin_capture(stream);
  y = Tensor();
  release_memory();
  EXPECT_THAT(take_calls(), IsEmpty());
  EXPECT_EQ(end_capture(stream), 0);
  (x + 1).eval();
  EXPECT_THAT(take_calls(), Contains("cuMemFreeAsync").Times(2));
  synchronize(gpu);
  EXPECT_EQ(live_bytes(), before);
}

// The callback drops a tensor of its own, as that of an imported tensor may.
TEST_F(Capture, GivesBackBorrowedMemoryOnceItIsOverAndItsKernelsHaveRun) {
  const size_t before = live_bytes();
  const std::array contents = {7.F, 8.F, 9.F};
  void* memory = fake_cuda::allocate_with(contents.data(), sizeof contents, 0);
  int releases = 0;
  Tensor borrowed = from_storage(Storage::borrow(
                                     memory, sizeof contents,
                                     [&, kept = copy(x)] {
                                       fake_cuda::free_now(memory);
                                       ++releases;
                                     },
                                     gpu),
                                 f32, {3});
  Tensor y = (borrowed + 1).eval();
  begin_capture(stream);
  borrowed = Tensor();
  EXPECT_EQ(end_capture(stream), 0);
  EXPECT_EQ(releases, 0);
  synchronize(gpu);
  EXPECT_EQ(releases, 1);
  EXPECT_THAT(y.to_vector<float>(), ElementsAre(8, 9, 10));
  y = Tensor();
  synchronize(gpu);
  EXPECT_EQ(live_bytes(), before);
}

TEST_F(Capture, UnloadsKernelsOnceItIsOver) {
  const size_t plans = runtime::set_plan_cache_limit(0);
  const size_t kernels = runtime::set_kernel_cache_limit(0);
  {
    const Function f = trace([](const Tensor& in) { return in * in - in; }, {{f32, {3}, gpu}});
    f({x});
    (x * x * x).eval();  // which evicts the function's kernel from the cache
    take_calls();
    begin_capture(stream);
  }
  EXPECT_THAT(take_calls(), IsEmpty());
  EXPECT_EQ(end_capture(stream), 0);
  synchronize(gpu);
  EXPECT_THAT(take_calls(), Contains("cuModuleUnload"));
  runtime::set_plan_cache_limit(plans);
  runtime::set_kernel_cache_limit(kernels);
}

TEST_F(Capture, OfABlockingStreamRulesOutTheDefaultStream) {
  set_cuda_stream(gpu, nullptr);
  const size_t before = live_bytes();
  Tensor y = (x + 1).eval();
  begin_capture(stream);
  expect_refusal([&] { (x + 1).eval(); });
  y = Tensor();
  EXPECT_EQ(end_capture(stream), 0);
  synchronize(gpu);
  EXPECT_EQ(live_bytes(), before);
}

TEST_F(Capture, OfAnotherStreamStopsOnlyWhatWouldJoinIt) {
  void* other = fake_cuda::create_stream(/*is_blocking=*/false);
  begin_capture(other);
  EXPECT_THAT((x + 1).eval().to_vector<float>(), ElementsAre(2, 3, 4));
  expect_refusal([&] { set_cuda_stream(gpu, other); });
  expect_refusal([&] { to_dlpack(x, {.stream = other, .copy = false}); });
  EXPECT_EQ(end_capture(other), 0);
}

TEST_F(Capture, LetsATensorBeLentOnItsOwnStream) {
  begin_capture(stream);
  discard_dlpack(to_dlpack(x, {.stream = stream, .copy = false}));
  EXPECT_EQ(end_capture(stream), 0);
}

// Even its first call, which loads its code.
TEST_F(Capture, TakesAnExportedFunction) {
  const std::filesystem::path folder = testing::TempDir() + "plait_capture_" + std::to_string(getpid());
  trace([](const Tensor& in) { return in + 1; }, {{f32, {3}, gpu}}).export_to(folder, "increment");
  void* library = dlopen((folder / "libincrement.so").c_str(), RTLD_NOW);
  std::filesystem::remove_all(folder);
  ASSERT_NE(library, nullptr) << dlerror();
  const auto increment =
      reinterpret_cast<int (*)(const void*, const void*, void*, void*)>(dlsym(library, "increment"));
  const Tensor y = copy(x);

  const runtime::cuda::Driver driver = runtime::cuda::load_driver();
  runtime::cuda::ContextHandle context = nullptr;
  driver.cuDevicePrimaryCtxRetain(&context, 0);
  driver.cuCtxPushCurrent(context);
  begin_capture(stream);
  EXPECT_EQ(increment(x.storage().data(), y.storage().data(), nullptr, stream), 0);
  EXPECT_EQ(end_capture(stream), 1);
  driver.cuCtxPopCurrent(&context);
  EXPECT_THAT(y.to_vector<float>(), ElementsAre(2, 3, 4));
}

}  // namespace
}  // namespace plait
