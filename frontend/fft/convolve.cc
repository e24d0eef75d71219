// Convolution as a product of spectra.
#include <algorithm>
#include <bit>
#include <vector>

#include <plait/views.h>

#include "frontend/fft/transforms.h"
#include "frontend/ops/promotion.h"
#include "frontend/ops/view_builder.h"

namespace plait::fft {
namespace {

using detail::Call, detail::describe, detail::same, detail::Term, detail::TransformAxis;
using Direction = ir::Fourier::Kind;

// A block of overlap-save is about this many times the filter's length, and no shorter than the least.
constexpr int64_t kBlockToFilter = 4;
constexpr int64_t kLeastBlock = 256;
// With fewer blocks than this, one long transform does as well.
constexpr int64_t kLeastBlocks = 8;

// The least even length from this one on that has no prime factor above 5.
int64_t fast_length(int64_t least) {
  int64_t best = INT64_MAX;
  for (int64_t fives = 2; fives < 5 * least + 2; fives *= 5) {
    for (int64_t length = fives; length < 3 * least + 2; length *= 3)
      best = std::min(best,
                      length * static_cast<int64_t>(std::bit_ceil<uint64_t>((least + length - 1) / length)));
  }
  return best;
}

Term circular_convolution(const Term& a, const Term& b, std::span<const TransformAxis> axes) {
  const bool is_real = !detail::is_complex(a.dtype());
  const Direction there = is_real ? Direction::from_real : Direction::forward;
  const Term filter = transformed(b, there, axes, Norm::backward);
  return transformed(transformed(a, there, axes, Norm::backward) * filter,
                     is_real ? Direction::to_real : Direction::backward, axes, Norm::backward);
}

int64_t block_for(const Call& call, Extent taps) {
  return static_cast<int64_t>(
      std::bit_ceil<uint64_t>(std::max(kBlockToFilter * transform_length(call, taps), kLeastBlock)));
}

bool suits_overlap_save(const Term& signal, const Term& filter, int axis) {
  const Extent samples = signal.shape().extent(axis);
  const Extent taps = filter.shape().extent(axis);
  return taps.is_number() &&
         (!samples.is_number() || (taps.value() < samples.value() &&
                                   samples.value() >= kLeastBlocks * block_for(signal.call(), taps)));
}

// The blocks overlap by one less than the filter's length. So many results of each have wrapped around, and
// the others follow on from those of the block before. The result may go on past the end of the convolution.
Term overlap_save(const Term& signal, const Term& filter, int axis) {
  const Call& call = signal.call();
  const int64_t overlap = filter.shape()[axis] - 1;
  const int64_t block = block_for(call, overlap + 1);
  const int64_t step = block - overlap;
  const Extent samples = signal.shape().extent(axis);
  const Extent blocks = (samples + overlap + (step - 1)) / step;

  const Term padded = zero_padded(signal, axis, overlap, block + overlap);
  detail::ViewBuilder view(call, padded.tensor());
  view.keep(0, axis);
  view.map_axis(axis, blocks, step);
  view.map_axis(axis, block);
  view.keep(axis + 1, signal.tensor().ndim());
  const TransformAxis along{axis + 1, transform_length(call, block)};
  const Term wrapped = circular_convolution({call, view.finish()},
                                            {call, insert_axis(call, filter.tensor(), axis)}, {&along, 1});
  return {call, flatten({narrow_view(call, wrapped.tensor(), axis + 1, overlap, step), call.caller}, axis,
                        axis + 1)};
}

// Along each axis it has at least the extent of the full convolution.
Term convolved(const Term& a, const Term& b, ir::VariableSet axes) {
  if (axes.empty()) return a * b;
  if (axes.size() == 1 && suits_overlap_save(a, b, axes.first())) return overlap_save(a, b, axes.first());
  if (axes.size() == 1 && suits_overlap_save(b, a, axes.first())) return overlap_save(b, a, axes.first());
  std::vector<TransformAxis> along;
  for (const int axis : axes) {
    const Extent full = a.call().add(a.shape().extent(axis), b.shape().extent(axis)) - 1;
    if (!full.is_number()) {
      a.call().fail<ShapeError>(
          "an extent may be named only in one operand of a convolution along one axis: got ",
          describe(a.tensor()), " and ", describe(b.tensor()));
    }
    along.push_back({axis, transform_length(a.call(), fast_length(transform_length(a.call(), full)))});
  }
  return circular_convolution(a, b, along);
}

// Returns the axes that are convolved. Along an axis of extent 1, a convolution is a broadcast.
ir::VariableSet check_shapes(const Call& call, const Tensor& a, const Tensor& b, ConvolutionMode mode,
                             const Axes& listed) {
  const auto both = [&] { return absl::StrCat(describe(a), " and ", describe(b)); };
  if (a.ndim() != b.ndim()) call.fail<ShapeError>(both(), " differ in rank");
  ir::VariableSet axes = listed.size() == 0 ? ir::VariableSet::below(a.ndim()) : call.axes(a, listed);
  bool is_a_longer = false;
  bool is_b_longer = false;
  for (int axis = 0; axis < a.ndim(); ++axis) {
    const Extent of_a = a.shape().extent(axis), of_b = b.shape().extent(axis);
    if (axes.contains(axis)) {
      call.require<ShapeError>(detail::min(of_a, of_b) - 1, [&] {
        return absl::StrCat("one of ", both(), " is empty along axis ", axis);
      });
    }
    if (same(of_a, 1) || same(of_b, 1)) {
      axes.erase(axis);
    } else if (!axes.contains(axis)) {
      if (!call.agree(of_a, of_b)) call.fail<ShapeError>(both(), " do not broadcast along axis ", axis);
    } else if (detail::are_numbers(of_a, of_b)) {
      is_a_longer |= of_a.value() > of_b.value();
      is_b_longer |= of_b.value() > of_a.value();
    }
  }
  if (mode == ConvolutionMode::valid && is_a_longer && is_b_longer)
    call.fail<ShapeError>("no part is valid, since neither of ", both(), " covers the other");
  return axes;
}

}  // namespace

Tensor fftconvolve(Arg a, const Tensor& b, ConvolutionMode mode, const Axes& axes) {
  const Call call{"fftconvolve", a.caller()};
  call.check_same_device(call.defined(a.tensor()), call.defined(b));
  const ir::VariableSet along = check_shapes(call, a.tensor(), b, mode, axes);
  const DType dtype = detail::inexact_dtype(promote(call, a.tensor().dtype(), b.dtype()));
  Tensor result =
      convolved({call, promoted(call, a.tensor(), dtype)}, {call, promoted(call, b, dtype)}, along).tensor();

  for (int axis = 0; axis < b.ndim(); ++axis) {
    const Extent of_a = a.tensor().shape().extent(axis), of_b = b.shape().extent(axis);
    const Extent full = along.contains(axis) ? of_a + of_b - 1 : result.shape().extent(axis);
    if (mode == ConvolutionMode::same) {
      if (!same(full, 0)) result = narrow_view(call, result, axis, (full - of_a) / 2, of_a);
    } else if (along.contains(axis)) {
      const Extent margin = mode == ConvolutionMode::valid ? detail::min(of_a, of_b) - 1 : 0;
      result = narrow_view(call, result, axis, margin, full - 2 * margin);
    }
  }
  return result;
}

}  // namespace plait::fft
