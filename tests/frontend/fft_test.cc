// The kernels of Fourier transforms, on every kind of CPU. tests/python/fft_test.py has the functions'
// options.
#include <plait/plait.h>

#include "tests/support/machines.h"
#include "tests/support/matchers.h"
#include "tests/support/random_tensor.h"

namespace plait {
namespace {

using testing::AllOf, testing::HasSubstr;

auto is_one_kernel() { return AllOf(RunsInKernels(1), MatchesInterpreter()); }

Tensor complex_noise(const Shape& shape, DType part) {
  return make_complex(random_tensor(shape, part, 1), random_tensor(shape, part, 2)).eval();
}

TEST(Fft, ReadsAndWritesInEveryDirection) {
  for (const Vectors vectors : kAllVectors) {
    const OnMachine scope({vectors});
    const Tensor rows = complex_noise({19, 150}, f32), columns = random_tensor({42, 35}, f64);
    EXPECT_THAT(fft::fft(rows), is_one_kernel());
    EXPECT_THAT(fft::irfft(rows, 24, 0), is_one_kernel());
    const Tensor transposed = fft::rfft(columns.t());
    EXPECT_THAT(explain(transposed), HasSubstr("read across them"));
    EXPECT_THAT(transposed, is_one_kernel());
  }
}

TEST(Fft, TakesAlongWhatFollowsIt) {
  const Tensor x = random_tensor({20, 24}, f32), weights = random_tensor({20, 1}, f32, 1);
  const Tensor reversed = real(fft::fft(x)).flip(1).narrow(1, 3, 9) * weights;
  EXPECT_THAT(reversed, is_one_kernel());
  Tensor z = fft::fft(x);
  const Tensor mirrored = imag(z) - real(z).flip(1);
  z = Tensor();
  EXPECT_THAT(mirrored, is_one_kernel());
  // The kernel that repeats a spectrum does not compute it again for each copy.
  const Tensor repeated = imag(fft::rfft(x[0])) * weights;
  EXPECT_THAT(repeated, AllOf(RunsInKernels(2), MatchesInterpreter()));
}

TEST(Fft, StoresASpectrumThatTheProgramKeeps) {
  const Tensor z = fft::rfft(random_tensor({20, 24}, f32));
  abs(z).eval();
  EXPECT_THAT(explain(z), testing::Not(HasSubstr("fourier")));
}

TEST(Fft, StreamsLargeResults) {
  const OnMachine scope({.vectors = Vectors::avx512, .has_tiny_cache = true});
  const Tensor z = complex_noise({64, 128}, f32);
  EXPECT_THAT(dump(fft::fft(z), Stage::kernels), HasSubstr("stream x"));
  EXPECT_THAT((Tensors{fft::fft(z), fft::ifft(z, none, 0), fft::irfft(z, 64)}), MatchesInterpreter());
}

TEST(Fft, SharesAPlanAmongBatchSizes) {
  const auto plans_for = [](int64_t lines) {
    const Tensor x = random_tensor({lines, 40}, f32);
    const Counters before = counters();
    const Tensor z = fft::rfft(x);
    EXPECT_THAT(z, is_one_kernel());
    return (counters() - before).plans_built;
  };
  plans_for(50);
  plans_for(51);
  EXPECT_EQ(plans_for(77), 0);
}

TEST(Fft, IsReadFromAGraphFile) {
  const auto file = [](const std::string& statement) {
    return "plait 2\n%x: f32[3, 8] = input\n" + statement + "\noutput %y\n";
  };
  const Tensor x = random_tensor({3, 8}, f32);
  const Tensor pairs = Function::parse(file("%y: f32[3, 5, 2] = fourier from_real %x axis 1 length 8"))(x)[0];
  EXPECT_TRUE(equal(make_complex(pairs[{ellipsis, 0}], pairs[{ellipsis, 1}]), fft::rfft(x)));
  for (const auto& [statement, complaint] : std::vector<std::pair<std::string, std::string>>{
           {"%y: f32[3, 5, 2] = fourier from_real %x axis 1 length 9", "extent must suit its length"},
           {"%y: f32[3, 8, 2] = fourier from_real %x axis 1 length 8", "that of its operand's transform"},
           {"%y: f32[3, 5, 2] = fourier from_real %x axis 2 length 8", "its axis must be"},
           {"%y: f32[3, 8] = fourier forward %x axis 0 length 3", "a last axis of 2"},
           {"%y: f64[3, 5, 2] = fourier from_real %x axis 1 length 8", "both be f32"},
           {"%y: f32[3, 1, 2] = fourier from_real %x axis 1 length 0", "from 1 to 2^30"},
           {"%y: f32[3, 8] = fourier sideways %x axis 1 length 8", "a kind of transform"}}) {
    EXPECT_THAT([text = file(statement)] { Function::parse(text); },
                testing::ThrowsMessage<Error>(HasSubstr(complaint)));
  }
}

}  // namespace
}  // namespace plait
