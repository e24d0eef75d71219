// Machines that lack something. Each is met by a fresh process, as plait looks only once.
#include <dlfcn.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <functional>
#include <iostream>

#include <gmock/gmock.h>
#include <plait/plait.h>

#include "runtime/cuda/devices.h"
#include "tests/fake_cuda/control.h"
#include "tests/support/gpu.h"

namespace plait {
namespace {

using fake_cuda::machine;
using testing::ExitedWithCode;

// Prints what a program finds once `arrange` has run.
[[noreturn]] void probe(const std::function<void()>& arrange) {
  arrange();
  std::cerr << (cuda_available() ? "available. " : "unavailable. ");
  try {
    const int last = (arange(4, i32, cuda_device()) + 3)[3].item<int>();
    std::cerr << "got " << last << ", " << counters().kernels_compiled << " compiled";
  } catch (const DeviceError& error) {
    std::cerr << error.what();
  }
  std::_Exit(0);
}

void expect_on(const std::function<void()>& arrange,
               const char* report) {  // NOLINT(*-complexity): the macro's
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(probe(arrange), ExitedWithCode(0), report);
}

TEST(Machines, WithOnlyTheToolkitsStub) {
  expect_on([] { fake_cuda::fail_next("cuDriverGetVersion", 34); },
            "unavailable.*the NVIDIA driver is missing");
}

TEST(Machines, WithAnOldDriver) {
  expect_on([] { machine().driver_version = 11080; }, "unavailable.*for CUDA 11.8, and plait needs 12.0");
}

TEST(Machines, WithNoDevice) {
  expect_on([] { machine().architectures = {}; }, "unavailable.*cuda:0 is not available.*finds no device");
}

TEST(Machines, WithNoNvrtc) {
  expect_on([] { setenv("PLAIT_NVRTC", "/nowhere/libnvrtc.so.13", 1); },
            "unavailable.*NVRTC 12 or 13 is missing");
}

// A dump finds out whether there is an NVRTC without starting the driver.
class MachinesWithNvrtc : public testing::Test {
 protected:
  void SetUp() override {
    try {
      dump({ones({2}) * 2}, Stage::ptx);
    } catch (const DeviceError& error) {
      excuse_from_cuda(error.what());
    }
  }
};

TEST_F(MachinesWithNvrtc, WithADeviceThatIsTooOld) {
  expect_on([] { machine().architectures = {35}; }, "^unavailable.*sm_35 is too old for NVRTC");
}

TEST_F(MachinesWithNvrtc, CountDevicesUpToOneThatIsTooOld) {
  const auto count = [] {
    machine().architectures = {90, 35, 80};
    std::cerr << cuda_device_count() << " and " << ones({2}).to(cuda_device(2)).device() << ", ";
  };
  expect_on(count, "^1 and cuda:2, available. got 6");
}

// The real NVRTC 13 is found first, and then the fake under the name of NVRTC 12.
TEST(Machines, WithADeviceThatOnlyAnOlderNvrtcServes) {
  const char* given = std::getenv("PLAIT_TEST_NVRTC");
  const std::string real = given != nullptr && *given != '\0' ? given : "libnvrtc.so.13";
  const char* fake = std::getenv("PLAIT_NVRTC");
  if (fake == nullptr || !real.ends_with(".13") || dlopen(real.c_str(), RTLD_LAZY) == nullptr ||
      dlopen("libnvrtc.so.12", RTLD_LAZY) != nullptr)
    GTEST_SKIP() << "it needs NVRTC 13, and no NVRTC 12";
  const auto install_both = [&] {
    const std::filesystem::path home = testing::TempDir() + "plait_toolkit_" + std::to_string(getpid());
    std::filesystem::create_directories(home / "lib64");
    std::filesystem::create_symlink(fake, home / "lib64/libnvrtc.so.12");
    setenv("CUDA_HOME", home.c_str(), 1);
    unsetenv("PLAIT_NVRTC");
    machine().architectures = {70};
    machine().nvrtc_poses_as_12 = true;
    std::cerr << cuda_device_count() << " device, NVRTC " << runtime::nvrtc_for(90).major() << " and "
              << runtime::nvrtc_for(70).major() << ", ";
    std::filesystem::remove_all(home);
  };
  expect_on(install_both, "^1 device, NVRTC 13 and 12, available. got 6, 1 compiled");
}

TEST_F(MachinesWithNvrtc, DescribeTheirOwnMultiprocessors) {
  const auto describe = [] {
    machine().attributes = {{16, 114}, {39, 1536}, {81, 100 << 10}, {82, 1 << 15}, {106, 24}};
    const ir::Target& target = runtime::cuda_backend(0).target();
    const auto [threads, blocks, registers, shared_bytes] = target.multiprocessor;
    std::cerr << target.multiprocessors << " of " << threads << " " << blocks << " " << registers << " "
              << shared_bytes << std::endl;
    std::_Exit(0);
  };
  expect_on(describe, "^114 of 1536 24 32768 102400");
}

TEST_F(MachinesWithNvrtc, WithNoMemoryPools) {
  expect_on([] { machine().has_memory_pools = false; }, "^unavailable.*no stream-ordered memory pools");
}

TEST_F(MachinesWithNvrtc, ThatAreExitingRefuseToCompile) {
  const auto use_late = [] {
    std::atexit([] { probe([] {}); });
    (ones({9}, f32, cuda_device()) * 2).eval();
    std::exit(1);
  };
  expect_on(use_late, "this late in the exit");
}

[[noreturn]] void multiply(bool cublas_lt_starts) {
  if (!cublas_lt_starts) fake_cuda::fail_next("cublasLtCreate", 1);
  try {
    const Tensor x = ones({64, 64}).to(cuda_device());
    explain({matmul(x, x)});
    std::cerr << "planned. ";
    matmul(x, x).eval();
    const float last = matmul(x, x).to_vector<float>().back();
    std::cerr << "got " << last << " in " << counters().library_calls << " calls";
  } catch (const DeviceError& error) {
    std::cerr << error.what();
  }
  std::_Exit(0);
}

TEST_F(MachinesWithNvrtc, WithNoUsableCublasLtMultiplyInKernels) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(multiply(false), ExitedWithCode(0),
              "^planned. plait: cuBLASLt does not start[^\n]*PLAIT_CUBLASLT=0[^\n]*\ngot 64 in 0 calls");
  setenv("PLAIT_CUBLASLT", "0", 1);
  EXPECT_EXIT(multiply(true), ExitedWithCode(0), "^planned. got 64 in 0 calls");
  setenv("PLAIT_CUBLASLT", "/nowhere/libcublasLt.so.13", 1);
  EXPECT_EXIT(multiply(true), ExitedWithCode(0), "PLAIT_CUBLASLT names no cuBLASLt .*/nowhere/");
  unsetenv("PLAIT_CUBLASLT");
}

TEST_F(MachinesWithNvrtc, SayOnlyOnceThatTheyLackCublasLt) {
  const auto start_on_both = [] {
    for (const int index : {0, 1}) {
      fake_cuda::fail_next("cublasLtCreate", 1);
      std::cerr << (runtime::cuda_backend(index).load_routine(ir::MatrixProduct()) ? "found. " : "none. ");
    }
    std::_Exit(0);
  };
  expect_on(start_on_both, "^plait: cuBLASLt[^\n]*\nnone. none. $");
}

// It exits as a program does, with the function in a static variable.
[[noreturn]] void call_repeatedly(const std::string& missing_function) {
  machine().missing_function = missing_function;
  static const Function f =
      trace([](const Tensors& in) { return Tensors{cumsum(cumsum(cumsum(in[0], 0), 0), 0)}; },
            {{i64, {2}, cuda_device()}});
  const Tensor x = ones({2}, i64).to(cuda_device());
  for (int call = 0; call < 3; ++call) std::cerr << f({x})[0].to_vector<int>().back() << " ";
  std::cerr << "in " << counters().graphs_launched << " graphs";
  std::exit(0);
}

TEST_F(MachinesWithNvrtc, WithNoGraphsLaunchEachKernel) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(call_repeatedly(""), ExitedWithCode(0), "^4 4 4 in 2 graphs");
  EXPECT_EXIT(call_repeatedly("cuGraphExecKernelNodeSetParams"), ExitedWithCode(0), "^4 4 4 in 0 graphs");
  setenv("PLAIT_CUDA_GRAPHS", "0", 1);
  EXPECT_EXIT(call_repeatedly(""), ExitedWithCode(0), "^4 4 4 in 0 graphs");
  unsetenv("PLAIT_CUDA_GRAPHS");
}

// The fake driver would refuse a cubin.
TEST_F(MachinesWithNvrtc, WithADeviceNewerThanNvrtcGetPtx) {
  expect_on([] { machine().architectures = {200}; }, "^available. got 6, 1 compiled");
}

TEST_F(MachinesWithNvrtc, WithALaterDeviceOfAKnownGeneration) {
  expect_on([] { machine().architectures = {79}; }, "^available. got 6, 1 compiled");
}

}  // namespace
}  // namespace plait
