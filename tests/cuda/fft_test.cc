// Fourier transforms, at shapes that reach each way of running them.
#include <plait/plait.h>

#include "tests/support/gpu.h"
#include "tests/support/matchers.h"
#include "tests/support/random_tensor.h"

namespace plait {
namespace {

using testing::AllOf;
using CudaFft = GpuTest;

TEST_F(CudaFft, RunsInSharedMemory) {
  const Tensor frames = random_tensor({13, 400}, f32, 1).to(gpu),
               window = random_tensor({400}, f32, 2).to(gpu);
  const Tensor power = square(abs(fft::rfft(frames * window)));
  EXPECT_THAT(power, AllOf(RunsInKernels(1), MatchesInterpreter()));
  // Adjacent threads take adjacent lines.
  const Tensor columns = random_tensor({31, 70}, f64, 3).to(gpu);
  EXPECT_THAT(fft::irfft(make_complex(columns, 1 - columns), none, 0),
              AllOf(RunsInKernels(1), MatchesInterpreter()));
  const Tensor longest = random_tensor({4096}, f32, 4).to(gpu);
  EXPECT_THAT(fft::ifft(longest), AllOf(RunsInKernels(1), MatchesInterpreter()));
}

TEST_F(CudaFft, DecomposesOtherLengths) {
  EXPECT_THAT(fft::fft(random_tensor({4096}, f64, 5).to(gpu)), AllOf(RunsInKernels(2), MatchesInterpreter()));
  EXPECT_THAT(fft::rfft(random_tensor({1031}, f64, 6).to(gpu)), MatchesInterpreter());
}

TEST_F(CudaFft, ConvolvesForALargePrimeFactor) {
  const Tensor x = random_tensor({11, 74}, f32, 7).to(gpu);
  EXPECT_THAT(fft::rfft(x), AllOf(RunsInKernels(1), MatchesInterpreter()));
  EXPECT_THAT(fft::ifft(x, 101, 0), AllOf(RunsInKernels(1), MatchesInterpreter()));
}

}  // namespace
}  // namespace plait
