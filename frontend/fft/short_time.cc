// The short-time Fourier transform and its inverse.
#include <algorithm>

#include <plait/manipulation.h>
#include <plait/views.h>

#include "frontend/fft/transforms.h"
#include "frontend/gradients/view_adjoint.h"
#include "frontend/ops/promotion.h"
#include "frontend/ops/view_builder.h"

namespace plait::fft {
namespace {

using detail::Call, detail::describe, detail::Term, detail::TransformAxis;
using Direction = ir::Fourier::Kind;

// A sum of squared windows counts as 0 up to this fraction of the largest square. It is epsilon to the power
// of 1.5, so the samples that are kept have at least a quarter of their digits.
double least_coverage(DType dtype) { return dtype == f64 ? 0x1p-78 : 0x1p-35; }

int64_t hop_of(const Call& call, int64_t n_fft, std::optional<int64_t> given) {
  const int64_t hop = given.value_or(std::max<int64_t>(n_fft / 4, 1));
  if (hop < 1) call.fail<ShapeError>("hop_length must be at least 1, and is ", hop);
  return hop;
}

// Returns x and a window of n_fft elements, in one precision.
std::pair<Term, std::optional<Term>> with_window(const Term& x, int64_t n_fft,
                                                 const std::optional<Tensor>& given) {
  const Call& call = x.call();
  if (!given) return {transform_operand(x), none};
  call.check_same_device(x.tensor(), call.defined(*given));
  if (detail::is_complex(given->dtype()))
    call.fail<DTypeError>("the window must be real, and is ", describe(*given));
  call.require<ShapeError>(given->ndim() == 1 ? n_fft - given->shape().extent(0) : -1, [&] {
    return absl::StrCat("the window must be a vector of at most ", n_fft, " elements, and is ",
                        describe(*given));
  });
  const DType dtype = detail::inexact_dtype(promote(call, x.dtype(), given->dtype()));
  const Term window(call, promoted(call, *given, detail::part_dtype(dtype)));
  const Extent spare = n_fft - window.shape().extent(0);
  return {Term(call, promoted(call, x.tensor(), dtype)),
          zero_padded(window, 0, spare / 2, spare - spare / 2)};
}

Term times_real(const Term& x, const Term& factor) {
  return detail::is_complex(x.dtype()) ? make_complex(real(x) * factor, imag(x) * factor) : x * factor;
}

Term padded_at_both_ends(const Term& x, int64_t amount, FramePadding mode) {
  const int last = x.tensor().ndim() - 1;
  if (mode == FramePadding::constant) return zero_padded(x, last, amount, amount);
  Padding padding(last + 1, {0, 0});
  padding.back() = {amount, amount};
  const PadMode border = mode == FramePadding::reflect ? PadMode::reflect
                         : mode == FramePadding::edge  ? PadMode::edge
                                                       : PadMode::wrap;
  return {x.call(), pad({x.tensor(), x.call().caller}, padding, border)};
}

// From [..., frames, n] to the sum of the frames, each `hop` later than the one before.
Term overlapped(const Term& frames, int64_t hop) {
  if (!detail::is_complex(frames.dtype())) return overlap_added(frames, hop, 1);
  return make_complex(overlap_added(real(frames), hop, 1), overlap_added(imag(frames), hop, 1));
}

}  // namespace

Tensor stft(Arg x, int64_t n_fft, const StftOptions& options) {
  const Call call{"stft", x.caller()};
  const int last = call.axis(call.defined(x.tensor()), -1);
  const TransformAxis along{last + 1, transform_length(call, n_fft)};
  const int64_t hop = hop_of(call, n_fft, options.hop_length);
  const int64_t margin = options.center ? n_fft / 2 : 0;
  call.require<ShapeError>(x.tensor().shape().extent(last) - std::max<int64_t>(n_fft - 2 * margin, 1), [&] {
    return absl::StrCat(describe(x.tensor()), " is too short for a frame of ", n_fft, " samples");
  });

  auto [signal, window] = with_window({call, x.tensor()}, n_fft, options.window);
  if (margin > 0) signal = padded_at_both_ends(signal, margin, options.pad_mode);
  Term frames(call, unfold({signal.tensor(), call.caller}, last, n_fft, hop));
  if (window) frames = times_real(frames, *window);
  const Term spectra =
      transformed(frames, detail::is_complex(frames.dtype()) ? Direction::forward : Direction::from_real,
                  {&along, 1}, options.normalized ? Norm::ortho : Norm::backward);
  return t({spectra.tensor(), call.caller});
}

Tensor istft(Arg x, int64_t n_fft, const IstftOptions& options) {
  const Call call{"istft", x.caller()};
  const int first = call.axis(call.defined(x.tensor()), -2);
  const TransformAxis along{first + 1, transform_length(call, n_fft)};
  const int64_t hop = hop_of(call, n_fft, options.hop_length);
  if (hop > n_fft) call.fail<ShapeError>("a hop_length of ", hop, " leaves gaps between frames of ", n_fft);
  const int64_t frequencies = options.return_complex ? n_fft : n_fft / 2 + 1;
  call.require_equal<ShapeError>(x.tensor().shape().extent(first), frequencies, [&] {
    return absl::StrCat(describe(x.tensor()), " must have ", frequencies, " frequencies along axis -2");
  });
  const Extent count = x.tensor().shape().extent(-1);
  call.require<ShapeError>(count - 1, [&] { return describe(x.tensor()) + " has no frames"; });
  call.require<ShapeError>(options.length.value_or(0), [] { return std::string("the length is negative"); });

  const auto [spectra, window] = with_window({call, t(x)}, n_fft, options.window);
  Term frames = transformed(spectra, options.return_complex ? Direction::backward : Direction::to_real,
                            {&along, 1}, options.normalized ? Norm::ortho : Norm::backward);
  if (window) frames = times_real(frames, *window);
  const Term squares = window ? *window * *window : real(frames).constant(1, {n_fft});
  const Term coverage = overlapped({call, insert_axis(call, squares.tensor(), 0, count)}, hop);
  const Term is_covered = squares.reduce(ir::Combiner::max, ir::VariableSet::of(0), KeepDims::no) *
                              least_coverage(squares.dtype()) <
                          coverage;
  // The inner choice keeps the gradient finite.
  const Term weights =
      where(is_covered, 1 / where(is_covered, coverage, coverage.constant(1)), coverage.constant(0));
  const Term whole = times_real(overlapped(frames, hop), weights);

  const int64_t margin = options.center ? n_fft / 2 : 0;
  const Extent reached = call.multiply(count - 1, hop) + (n_fft - margin);
  const Term signal(call, narrow_view(call, whole.tensor(), first, margin, reached));
  return with_extent(signal, first, options.length.value_or(reached - margin)).tensor();
}

}  // namespace plait::fft
