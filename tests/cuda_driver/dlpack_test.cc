// The order of streams around an exchange. The fake driver runs queued work only when something waits for it.
#include <gmock/gmock.h>
#include <plait/plait.h>

#include "frontend/io/formats/dlpack_abi.h"
#include "tests/fake_cuda/control.h"
#include "tests/support/gpu.h"

namespace plait {
namespace {

using fake_cuda::queued_on, fake_cuda::take_calls;
using testing::Contains, testing::ElementsAre, testing::IsEmpty;

class CudaDLPack : public GpuTest {
 protected:
  Tensor pending() const { return tensor({1.F, 2.F}).to(gpu) + 1; }
};

TEST_F(CudaDLPack, AnExportMakesTheReadersStreamWaitAndNotTheHost) {
  void* reader = fake_cuda::create_stream();
  DLManagedTensorVersioned* exported = to_dlpack(pending(), {.stream = reader});
  EXPECT_EQ(reinterpret_cast<dlpack::Versioned*>(exported)->tensor.device_type, dlpack::DeviceType::cuda);
  EXPECT_GT(queued_on(0), 0);
  EXPECT_EQ(queued_on(0, reader), 1);
  take_calls();
  discard_dlpack(exported);
  EXPECT_THAT(take_calls(), ElementsAre("cuCtxSynchronize", "cuMemFreeAsync"));
  EXPECT_EQ(queued_on(0, reader), 0);
}

TEST_F(CudaDLPack, OneStreamNeedsNoOrderingUnderEitherOfItsNames) {
  const Tensor x = pending().eval();
  take_calls();
  discard_dlpack(to_dlpack(x, {.stream = nullptr, .copy = false}));
  discard_dlpack(to_dlpack(x, {.stream = reinterpret_cast<void*>(1), .copy = false}));
  EXPECT_THAT(take_calls(), IsEmpty());
}

TEST_F(CudaDLPack, AnImportWaitsForTheWritersStream) {
  void* writer = fake_cuda::create_stream();
  const Tensor x = tensor({1.F, 2.F}).to(gpu);
  set_cuda_stream(gpu, writer);
  DLManagedTensorVersioned* exported = to_dlpack(x + 1);
  set_cuda_stream(gpu, nullptr);
  const size_t queued = queued_on(0);
  const Tensor y = from_dlpack(exported, {.stream = writer, .copy = false});
  EXPECT_EQ(queued_on(0), queued + 1);
  EXPECT_EQ(y.device(), gpu);
  EXPECT_THAT((y * 2).to_vector<float>(), ElementsAre(4, 6));
}

TEST_F(CudaDLPack, AnImportIsReleasedOnlyAfterItsReadersHaveRun) {
  const Tensor y = from_dlpack(to_legacy_dlpack(pending()), {.copy = false}) * 2;
  take_calls();
  y.eval();
  EXPECT_THAT(take_calls(), Contains("cuStreamSynchronize"));
  EXPECT_THAT(y.to_vector<float>(), ElementsAre(4, 6));
}

TEST_F(CudaDLPack, ACopyHasRunBeforeItsSourceIsReleased) {
  DLManagedTensorVersioned* exported = to_dlpack(pending());
  take_calls();
  const Tensor y = from_dlpack(exported);
  EXPECT_THAT(take_calls(), Contains("cuStreamSynchronize"));
  EXPECT_THAT(y.to_vector<float>(), ElementsAre(2, 3));
}

TEST_F(CudaDLPack, AnImportThatNamesTheWrongDeviceIsRefusedAndReleased) {
  synchronize(gpu);
  const size_t before = fake_cuda::live_bytes();
  DLManagedTensorVersioned* exported = to_dlpack(pending());
  reinterpret_cast<dlpack::Versioned*>(exported)->tensor.device_id = 1;
  EXPECT_THAT([&] { from_dlpack(exported); },
              testing::ThrowsMessage<DeviceError>(testing::HasSubstr("memory on cuda:0, not on cuda:1")));
  synchronize(gpu);
  EXPECT_EQ(fake_cuda::live_bytes(), before);
}

TEST_F(CudaDLPack, AnExportReportsABadIndex) {
  EXPECT_THROW(to_dlpack(take(pending(), tensor({2}).to(gpu))), IndexError);
}

TEST_F(CudaDLPack, AWriteAtABadIndexLeavesTheLastGoodValue) {
  Tensor x = pending();
  x.set(tensor({2}).to(gpu), 0);
  x += 1;
  EXPECT_THROW(x.eval().to_bytes(), IndexError);
  EXPECT_THAT(last_good(x).to_vector<float>(), ElementsAre(2, 3));
}

}  // namespace
}  // namespace plait
