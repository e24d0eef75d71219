// Tensors on a device, as a user sees them.
#include <unistd.h>

#include <filesystem>
#include <sstream>
#include <thread>

#include <gmock/gmock.h>
#include <plait/plait.h>

#include "tests/support/gpu.h"
#include "tests/support/random_tensor.h"

namespace plait {
namespace {

using testing::AllOf, testing::ElementsAre, testing::HasSubstr, testing::ThrowsMessage;
using CudaTensors = GpuTest;

TEST_F(CudaTensors, GoThereAndBack) {
  const Tensor x = random_tensor({5, 7}, i16).t();
  const Tensor there = x.to(gpu);
  EXPECT_EQ(there.device(), gpu);
  EXPECT_EQ(there.storage().device(), gpu);
  EXPECT_TRUE(there.is_contiguous());
  EXPECT_TRUE(there.to(gpu).shares_storage_with(there));
  EXPECT_TRUE(equal(there.to(cpu), x));
  EXPECT_TRUE(equal(there.t().to(cpu), x.t()));
  EXPECT_TRUE(equal((there + 1).to(cpu), x + 1));
  EXPECT_EQ(zeros({0, 3}).to(gpu).storage().device(), gpu);
  EXPECT_EQ((zeros({0, 3}, f32, gpu) + 1).to(cpu).shape(), Shape({0, 3}));
}

TEST_F(CudaTensors, APlainLoopRunsByItsSteps) {
  const auto run = [](Device device, int count) {
    const Tensor x = arange(400 * 3, i32).reshape({400, 3}).to(device).eval();
    Tensor out = zeros_like(x), state = x[0];
    for (int step = 0; step < count; ++step) {
      state = take(state, (state + step) % 3, 0) + x[step];
      out.set(step, state.flip(0));
    }
    return out.eval();
  };
  EXPECT_TRUE(equal(run(gpu, 300).to(cpu), run(cpu, 300)));
  const Counters before = counters();
  const Tensor longer = run(gpu, 387);
  EXPECT_EQ((counters() - before).kernels_compiled, 0);
  EXPECT_TRUE(equal(longer.to(cpu), run(cpu, 387)));
}

TEST_F(CudaTensors, AreReadPrintedAndSavedAsOthersAre) {
  const Tensor x = tensor({{1, 2}, {3, 4}}).to(gpu);
  EXPECT_EQ((x[{1, 0}].item<int>()), 3);
  EXPECT_THAT(x.t().to_vector<double>(), ElementsAre(1, 3, 2, 4));
  std::ostringstream here, there;
  here << x.to(cpu);
  there << x;
  EXPECT_EQ(there.str(), here.str());
  const std::string file = testing::TempDir() + "plait-cuda-" + std::to_string(getpid()) + ".npy";
  save_npy(file, x.t());
  EXPECT_TRUE(equal(load_npy(file), x.to(cpu).t()));
  std::filesystem::remove(file);
  EXPECT_THAT([&] { x.data<int>(); }, ThrowsMessage<DeviceError>(HasSubstr("i32[2, 2] is on cuda:0")));
}

TEST_F(CudaTensors, DoNotMixWithOthers) {
  const Tensor here = ones({2});
  Tensor there = ones({2}, f32, gpu);
  const auto is_refused =
      ThrowsMessage<DeviceError>(AllOf(HasSubstr("tensors_test.cc:"), HasSubstr("cpu"), HasSubstr("cuda:0")));
  EXPECT_THAT([&] { return here + there; }, is_refused);
  EXPECT_THAT([&] { return where(here > 0, there, 1); }, is_refused);
  EXPECT_THAT([&] { return concat({here, there}); }, is_refused);
  EXPECT_THAT([&] { return equal(here, there); }, is_refused);
  EXPECT_THAT([&] { return allclose(here, there); }, is_refused);
  EXPECT_THAT([&] { return layer_norm(there, here); }, is_refused);
  EXPECT_THAT([&] { there.set(0, here[0]); }, is_refused);
  EXPECT_THAT([&] { return dump({here, there}); }, is_refused);
  EXPECT_THAT([&] { return cuda_device(cuda_device_count()); },
              ThrowsMessage<DeviceError>(HasSubstr("this machine has")));
}

TEST_F(CudaTensors, BorrowOnlyDeviceMemory) {
  const Storage owned = tensor({5, 6}).to(gpu).storage();
  EXPECT_THAT(from_storage(Storage::borrow(owned.data(), 8, {}, gpu), i32, {2}).to_vector<int>(),
              ElementsAre(5, 6));
  const int on_host = 0;
  EXPECT_THAT([&] { Storage::borrow(&on_host, 4, {}, gpu); },
              ThrowsMessage<DeviceError>(HasSubstr("not of memory that CUDA")));
}

TEST_F(CudaTensors, AreEvaluatedBesideOthers) {
  const Tensors all = {arange(3, f32, gpu) + 1, arange(3) * 2, arange(3, f32, gpu) - 1};
  eval(all);
  for (const Tensor& each : all) EXPECT_TRUE(each.is_evaluated());
  EXPECT_THAT(all[1].to_vector<int>(), ElementsAre(0, 2, 4));
  EXPECT_THAT(all[2].to_vector<int>(), ElementsAre(-1, 0, 1));
}

TEST_F(CudaTensors, ComeFromEveryKindOfFormula) {
  const auto formulas = [](Device device) {
    const Tensor x = arange(0.5, 4, 1, f32, device);
    return Tensors{x,
                   eye(3, i32, device),
                   linspace(0, 1, 5, f32, device),
                   tril(ones({3, 3}, f32, device)),
                   meshgrid({x, x})[1],
                   pad(x, {{2, 1}}, PadMode::reflect),
                   roll(x, 1, 0),
                   full_like(x, 3)};
  };
  const Tensors expected = formulas(cpu), actual = formulas(gpu);
  eval(actual);
  for (size_t i = 0; i < expected.size(); ++i) {
    EXPECT_EQ(actual[i].device(), gpu) << i;
    EXPECT_TRUE(equal(actual[i].to(cpu), expected[i])) << i;
  }
}

TEST_F(CudaTensors, OutliveRunningOutOfMemory) {
  const Tensor x = tensor({1.F, 2.F}).to(gpu);
  EXPECT_THAT([&] { (x.expand({int64_t{1} << 40, 2}) + 1).eval(); },
              ThrowsMessage<MemoryError>(HasSubstr("on the device")));
  EXPECT_THAT((x + 1).to_vector<float>(), ElementsAre(2, 3));
}

TEST_F(CudaTensors, AreSharedByThreads) {
  const Tensor shared = arange(100, f32, gpu) * 2;
  std::vector<std::jthread> threads;
  for (int number = 0; number < 4; ++number) {
    threads.emplace_back([=] {
      for (int step = 0; step < 20; ++step)
        EXPECT_EQ((shared + number * step)[7].item<int>(), 14 + number * step);
    });
  }
}

}  // namespace
}  // namespace plait
