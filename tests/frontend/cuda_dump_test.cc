// The GPU's stages of CPU tensors, which need no device.
#include <gmock/gmock.h>
#include <plait/plait.h>

#include "tests/frontend/expectations.h"
#include "tests/support/gpu.h"

namespace plait {
namespace {

using testing::AllOf, testing::ContainsRegex, testing::HasSubstr, testing::Not;

TEST(CudaDump, SourceNeedsNoCompiler) {
  const Tensor y = softmax(counting({64, 512}));
  EXPECT_THAT(dump({y}, Stage::cuda), AllOf(HasSubstr("extern \"C\" __global__"),
                                            HasSubstr("__shfl_xor_sync"), Not(HasSubstr("#include"))));
  EXPECT_THAT(dump({y}, Stage::kernels, "sm_80"), HasSubstr("lane i"));
  EXPECT_THAT(dump({y}, Stage::kernels), Not(HasSubstr("lane i")));
  EXPECT_FALSE(y.is_evaluated());
  EXPECT_REFUSED(Error, "sm_90 has no stage llvm", dump({y}, Stage::llvm, "sm_90"));
  EXPECT_REFUSED(Error, "'sm_x' is not a GPU architecture", dump({y}, Stage::cuda, "sm_x"));
}

TEST(CudaDump, PtxMovesVectorsAndContractsNothing) {
  const Tensor x = counting({4096});
  const Tensor y = x * x + 1;
  std::string ptx;
  try {
    ptx = dump({y}, Stage::ptx, "sm_80");
  } catch (const DeviceError& error) {
    return excuse_from_cuda(error.what());
  }
  EXPECT_THAT(ptx, AllOf(HasSubstr(".target sm_80"), ContainsRegex("ld\\.global(\\.nc)?\\.v4"),
                         HasSubstr("st.global.v4"), HasSubstr("mul.rn.f32"), Not(HasSubstr("fma."))));
  EXPECT_THAT(dump({softmax(counting({64, 1024}))}, Stage::ptx), Not(HasSubstr(".local")));
  EXPECT_REFUSED(Error, "does not know sm_11", dump({y}, Stage::ptx, "sm_11"));
}

TEST(CudaDevice, IsRefusedWithItsReasonIfThereIsNone) {
  if (cuda_available()) GTEST_SKIP() << "this machine has a GPU";
  EXPECT_EQ(cuda_device_count(), 0);
  EXPECT_THAT(why_no_gpu().value_or(""),
              ContainsRegex("cuda:0 is not available: .*(is missing|finds no device)"));
}

}  // namespace
}  // namespace plait
