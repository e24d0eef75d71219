// The runtime's calls of the driver, their order, and what follows when one fails.
#include <sys/wait.h>
#include <unistd.h>

#include <array>

#include <gmock/gmock.h>
#include <plait/plait.h>

#include "runtime/cache/kernel_cache.h"
#include "runtime/cache/plan_cache.h"
#include "tests/fake_cuda/control.h"
#include "tests/support/gpu.h"

namespace plait {
namespace {

using fake_cuda::fail_next, fake_cuda::queued_on, fake_cuda::take_calls;
using testing::AllOf, testing::Contains, testing::ElementsAre, testing::HasSubstr, testing::IsEmpty,
    testing::ThrowsMessage;

class DriverCalls : public GpuTest {
 protected:
  void SetUp() override {
    GpuTest::SetUp();
    if (IsSkipped() || HasFailure()) return;
    x = tensor({1.F, 2.F, 3.F}).to(gpu);
    (x + 1).eval();
    release_memory();
    take_calls();
  }
  void TearDown() override { EXPECT_EQ(fake_cuda::pushed_contexts(), 0); }

  Tensor x;
};

TEST_F(DriverCalls, RecordingMakesNone) {
  const Tensor y = softmax(x * 2 + ones({3}, f32, gpu));
  EXPECT_THAT(take_calls(), IsEmpty());
}

TEST_F(DriverCalls, EvaluationQueuesAndReadingWaits) {
  const Tensor y = (x + 5).eval();
  EXPECT_THAT(take_calls(), ElementsAre("cuMemAllocFromPoolAsync", "cuLaunchKernel"));
  EXPECT_EQ(queued_on(0), 1);
  EXPECT_THAT(y.to_vector<float>(), ElementsAre(6, 7, 8));
  EXPECT_THAT(take_calls(), ElementsAre("cuMemcpyDtoHAsync", "cuStreamSynchronize"));
}

TEST_F(DriverCalls, OnlyAReadWaitsForChecksOfIndices) {
  const Tensor order = tensor({2, 0, 1}).to(gpu);
  Tensor y = x;
  take_calls();
  for (int step = 0; step < 30; ++step) y = take(y, order).eval();
  EXPECT_THAT(take_calls(), Contains("cuStreamSynchronize").Times(0));
  EXPECT_THAT(y.to_vector<float>(), ElementsAre(1, 2, 3));
  take_calls();
  y.to_vector<float>();
  EXPECT_THAT(take_calls(), ElementsAre("cuMemcpyDtoHAsync", "cuStreamSynchronize"));
}

TEST_F(DriverCalls, OpenChecksOfIndicesAreBounded) {
  const Tensor order = tensor({2, 0, 1}).to(gpu);
  Tensor y = take(x, order + 1).eval();
  const size_t before = fake_cuda::live_bytes();
  for (int step = 0; step < 1200; ++step) y = take(y, order).eval();
  synchronize(gpu);
  EXPECT_LE(fake_cuda::live_bytes() - before, 512 * sizeof(int64_t));
  EXPECT_THAT([&] { y.to_bytes(); }, ThrowsMessage<IndexError>(HasSubstr("the index 3 ")));
}

TEST_F(DriverCalls, MemoryIsFreedInTheOrderOfTheStream) {
  const size_t before = fake_cuda::live_bytes();
  {
    Tensor y = x;
    for (int step = 0; step < 3; ++step) y = (y + 1).eval();
    EXPECT_THAT(take_calls(), Contains("cuStreamSynchronize").Times(0));
    EXPECT_THAT(y.to_vector<float>(), ElementsAre(4, 5, 6));
  }
  synchronize(gpu);
  EXPECT_EQ(fake_cuda::live_bytes(), before);
}

TEST_F(DriverCalls, AnUploadHasReadItsSourceWhenItReturns) {
  std::array source = {4.F, 5.F};
  const Tensor y = from_storage(Storage::borrow(source.data(), sizeof source), f32, {2}).to(gpu);
  source = {0, 0};
  EXPECT_THAT(y.to_vector<float>(), ElementsAre(4, 5));
}

TEST_F(DriverCalls, TheCallersStreamWaitsForEarlierWork) {
  void* stream = fake_cuda::create_stream();
  const Tensor earlier = (x + 1).eval();
  set_cuda_stream(gpu, stream);
  EXPECT_EQ(cuda_stream(gpu), stream);
  const Tensor later = (earlier + 1).eval();
  EXPECT_EQ(queued_on(0), 1);
  EXPECT_EQ(queued_on(0, stream), 2);
  EXPECT_THAT(later.to_vector<float>(), ElementsAre(3, 4, 5));
  set_cuda_stream(gpu, nullptr);

  void* per_thread = reinterpret_cast<void*>(2);
  EXPECT_THAT([&] { set_cuda_stream(gpu, per_thread); }, ThrowsMessage<DeviceError>(HasSubstr("per-thread")));
  EXPECT_THAT([&] { set_cuda_stream(cpu, stream); }, ThrowsMessage<DeviceError>(HasSubstr("no streams")));
  fail_next("cuEventRecord", 400);
  EXPECT_THROW(set_cuda_stream(gpu, stream), DeviceError);
  EXPECT_EQ(cuda_stream(gpu), nullptr);
}

TEST_F(DriverCalls, BorrowedMemoryIsGivenBackAfterItsLastKernel) {
  const std::array contents = {7.F, 8.F, 9.F};
  void* memory = fake_cuda::allocate_with(contents.data(), sizeof contents, 0);
  bool is_released = false;
  const auto release = [&] {
    fake_cuda::free_now(memory);
    is_released = true;
  };
  Tensor y = from_storage(Storage::borrow(memory, sizeof contents, release, gpu), f32, {3}) + 1;
  EXPECT_EQ(y.device(), gpu);
  y.eval();
  EXPECT_TRUE(is_released);
  EXPECT_THAT(y.to_vector<float>(), ElementsAre(8, 9, 10));
}

TEST_F(DriverCalls, OnlyManagedMemoryIsBorrowedFromAnotherDevice) {
  const std::array contents = {7.F, 8.F, 9.F};
  const Device other = cuda_device(1);
  void* own = fake_cuda::allocate_with(contents.data(), sizeof contents, 0);
  EXPECT_THAT([&] { Storage::borrow(own, sizeof contents, {}, other); },
              ThrowsMessage<DeviceError>(HasSubstr("memory on cuda:0, not on cuda:1")));
  fake_cuda::free_now(own);

  void* managed = fake_cuda::allocate_with(contents.data(), sizeof contents, fake_cuda::kManaged);
  const Storage storage =
      Storage::borrow(managed, sizeof contents, [=] { fake_cuda::free_now(managed); }, other);
  EXPECT_THAT(from_storage(storage, f32, {3}).to_vector<float>(), ElementsAre(7, 8, 9));
}

TEST_F(DriverCalls, AddressesReachPast32Bits) {
  constexpr int64_t kFar = (int64_t{5} << 30) + 1;
  void* memory = fake_cuda::allocate_with(nullptr, kFar + 1, 0);
  const Storage storage = Storage::borrow(memory, kFar + 1, [=] { fake_cuda::free_now(memory); }, gpu);
  // Only the end of so large an allocation is filled with garbage.
  EXPECT_THAT((from_storage(storage, u8, {2}, Strides{kFar}) + 1).to_vector<int>(), ElementsAre(1, 0xfc));
}

TEST_F(DriverCalls, EachDeviceHasItsOwnContextAndCode) {
  const Tensor pending = x + 1;
  const Tensor other = pending.to(cuda_device(1));
  EXPECT_THAT(take_calls(), Contains("cuMemcpyPeerAsync"));
  const Tensor result = (other + 1).eval();
  EXPECT_EQ(queued_on(1), 1);
  EXPECT_EQ(result.device(), cuda_device(1));
  EXPECT_THAT(result.to_vector<float>(), ElementsAre(3, 4, 5));
  EXPECT_THAT([&] { return other + x; }, ThrowsMessage<DeviceError>(HasSubstr("cuda:1")));
}

TEST_F(DriverCalls, AFullPoolIsTrimmedBeforeMemoryRunsOut) {
  const size_t limit = std::exchange(fake_cuda::machine().memory_bytes, 12 + 20);
  (x + 1).eval();
  take_calls();
  const Tensor fits = (x + 2).eval();
  EXPECT_THAT(take_calls(), ElementsAre("cuMemAllocFromPoolAsync", "cuStreamSynchronize", "cuMemPoolTrimTo",
                                        "cuMemAllocFromPoolAsync", "cuLaunchKernel"));
  const Tensor too_many = x + 3;
  EXPECT_THAT([&] { too_many.eval(); }, ThrowsMessage<MemoryError>(HasSubstr("12 bytes on the device")));
  fake_cuda::machine().memory_bytes = limit;
  EXPECT_THAT((too_many + fits).to_vector<float>(), ElementsAre(7, 9, 11));
}

TEST_F(DriverCalls, AFailureOfAnyOneThrowsAndLosesNothing) {
  const auto is_reported = ThrowsMessage<DeviceError>(
      AllOf(HasSubstr("calls_test.cc:"), HasSubstr("CUDA_ERROR_ILLEGAL_ADDRESS while")));
  const Tensor y = x * 2 - 1;
  for (const char* function :
       {"cuModuleLoadData", "cuModuleGetFunction", "cuMemAllocFromPoolAsync", "cuLaunchKernel"}) {
    fail_next(function, 700);
    EXPECT_THAT([&] { y.eval(); }, is_reported) << function;
    EXPECT_FALSE(y.is_evaluated()) << function;
  }
  fail_next("cuMemcpyDtoHAsync", 700);
  EXPECT_THAT([&] { y.eval().to_vector<float>(); }, is_reported);
  fail_next("cuMemcpyHtoDAsync", 700);
  EXPECT_THAT([&] { tensor(1).to(gpu); }, is_reported);
  fail_next("cuStreamSynchronize", 700);
  EXPECT_THAT([&] { synchronize(gpu); }, is_reported);
  EXPECT_THAT(y.to_vector<float>(), ElementsAre(1, 3, 5));
}

TEST_F(DriverCalls, FreeingAfterTheDriverHasShutDownIsQuiet) {
  constexpr int kDeinitialized = 4;
  fail_next("cuMemFreeAsync", kDeinitialized);
  x = Tensor();
  EXPECT_THAT(take_calls(), ElementsAre("cuMemFreeAsync"));
}

TEST_F(DriverCalls, AnEvictedKernelFinishesBeforeItIsUnloaded) {
  const size_t plans = runtime::set_plan_cache_limit(0);
  const size_t kernels = runtime::set_kernel_cache_limit(0);
  const Tensor first = (x * x).eval();
  const Tensor second = (first - x).eval();
  const Tensor third = abs(second).eval();
  EXPECT_THAT(take_calls(), Contains("cuModuleUnload"));
  EXPECT_THAT(third.to_vector<float>(), ElementsAre(0, 2, 6));
  runtime::set_plan_cache_limit(plans);
  runtime::set_kernel_cache_limit(kernels);
}

TEST_F(DriverCalls, AForkedChildMakesNone) {
  const auto child = [&] {
    bool is_refused = false;
    try {
      (x + 1).eval();
    } catch (const DeviceError& error) {
      is_refused = std::string(error.what()).find("forked") != std::string::npos;
    }
    x = Tensor();
    return is_refused && !cuda_available() && take_calls().empty();
  };
  const pid_t id = fork();
  if (id == 0) _exit(child() ? 0 : 1);
  int status = -1;
  waitpid(id, &status, 0);
  EXPECT_EQ(status, 0);
}

}  // namespace
}  // namespace plait
