// Fourier transforms, with real operands and results.
#include <algorithm>
#include <array>

#include <absl/strings/substitute.h>
#include <plait/plait.h>

#include "tests/random/operation.h"

namespace plait::fuzz {
namespace {

using absl::Substitute;

struct Transformer {
  const char* name;
  Tensor (*function)(Arg, std::optional<Extent>, Axis, fft::Norm);
  bool takes_complex;
};

constexpr auto kTransformers = std::to_array<Transformer>({
    {"fft", fft::fft, true},
    {"ifft", fft::ifft, true},
    {"rfft", fft::rfft, false},
    {"irfft", fft::irfft, true},
});

Value made_real(Call& call, const Tensor& z, const std::string& code) {
  Value result;
  if (!ir::is_complex(static_cast<ir::DType>(z.dtype()))) {
    result = {z, code};
  } else if (call.random.one_in(3)) {
    result = {stack({real(z), imag(z)}, -1), Substitute("stack({real($0), imag($0)}, -1)", code)};
  } else if (call.random.one_in(2)) {
    result = {square(real(z)) + square(imag(z)), Substitute("square(real($0)) + square(imag($0))", code)};
  } else {
    result = {imag(z), Substitute("imag($0)", code)};
  }
  result.depends_on_order = true;
  return result;
}

// The length is the same in every run, and an axis with another extent is cut or padded.
Value transformed_along(Call& call, int axis, int64_t length) {
  const Transformer& transformer = call.random.pick(kTransformers);
  const int norm = call.random.below(3);
  Value x{call.tensor(), call.name()};
  if (transformer.takes_complex && is_float(x.tensor) && !call.random.one_in(3))
    x = {make_complex(x.tensor, 1 - x.tensor), Substitute("make_complex($0, 1 - $0)", x.code)};
  return made_real(
      call, transformer.function(x.tensor, length, axis, static_cast<fft::Norm>(norm)),
      Substitute("fft::$0($1, $2, $3, fft::Norm($4))", transformer.name, x.code, length, axis, norm));
}

Value transformed(Call& call) {
  const int axis = call.any_axis();
  return transformed_along(call, axis, call.random.pick({1, 2, 3, 4, 5, 8, 12, 16, 17, 24, 32, 37, 64}));
}

Value transformed_whole(Call& call) {
  require(call.rank() > 0 && call.count() > 0);
  const Extents shape = call.shape();
  const auto longest = std::ranges::max_element(shape);
  return transformed_along(call, static_cast<int>(longest - shape.begin()), *longest);
}

Value spectrogram(Call& call) {
  require(call.rank() > 0 && call.shape().back() > 0);
  const int64_t n_fft = call.random.pick({4, 10, 32, 50});
  const int64_t hop = call.random.between(n_fft / 2, n_fft);
  const int padding = call.random.below(4);
  const Tensor window = arange(n_fft, f32, call.device) + 1;
  return made_real(
      call,
      fft::stft(call.tensor(), n_fft,
                {.hop_length = hop, .window = window, .pad_mode = static_cast<fft::FramePadding>(padding)}),
      Substitute("fft::stft($0, $1, {.hop_length = $2, .window = arange($1, f32) + 1, .pad_mode = "
                 "fft::FramePadding($3)})",
                 call.name(), n_fft, hop, padding));
}

}  // namespace

std::span<const Operation> transforms() {
  static const std::vector<Operation> table = {
      {"transform", Arity::one, 4, transformed},
      {"transform the longest axis", Arity::one, 1, transformed_whole},
      {"spectrogram", Arity::one, 1, spectrogram},
  };
  return table;
}

}  // namespace plait::fuzz
