#include "frontend/fft/transforms.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include <plait/creation.h>
#include <plait/manipulation.h>

#include "frontend/ops/promotion.h"
#include "frontend/ops/view_builder.h"
#include "ir/float_environment.h"
#include "ir/graph/fourier.h"

namespace plait::detail {
namespace {

using Kind = ir::Fourier::Kind;

// The primitive takes complex numbers as pairs along a last axis.
Term as_pairs(const Term& z) {
  const Call& call = z.call();
  return {call, stack({real(z).tensor(), imag(z).tensor()}, -1, call.caller)};
}

Term from_pairs(const Term& pairs) {
  const auto part = [&](int number) {
    ViewBuilder view(pairs.call(), pairs.tensor());
    view.keep(0, pairs.tensor().ndim() - 1);
    view.start_at(pairs.tensor().ndim() - 1, number);
    return Term(pairs.call(), view.finish());
  };
  return make_complex(part(0), part(1));
}

Term scaled(const Term& x, bool is_forward, std::span<const TransformAxis> axes, fft::Norm norm) {
  if (norm == (is_forward ? fft::Norm::backward : fft::Norm::forward)) return x;
  const ir::DefaultFloatEnvironment environment;
  double count = 1;
  for (const TransformAxis& each : axes) count *= static_cast<double>(each.length);
  return x * (1 / (norm == fft::Norm::ortho ? std::sqrt(count) : count));
}

}  // namespace

int64_t transform_length(const Call& call, Extent length) {
  if (!length.is_number()) {
    call.fail<ShapeError>("the length of a transform must be a number, and is ", describe(length),
                          ": pass one, and the axis is cut or padded to it");
  }
  if (length.value() < 1 || length.value() > ir::kMaxFourierLength)
    call.fail<ShapeError>("the length of a transform must be from 1 to 2^30, and is ", length.value());
  return length.value();
}

Term transform_operand(const Term& x) { return x.cast(inexact_dtype(x.dtype())); }

Term zero_padded(const Term& x, int axis, Extent before, Extent after) {
  if (same(before, 0) && same(after, 0)) return x;
  Padding padding(x.tensor().ndim(), {0, 0});
  padding[axis] = {before, after};
  return {x.call(), pad({x.tensor(), x.call().caller}, padding)};
}

Term with_extent(const Term& x, int axis, Extent extent) {
  const Extent own = x.shape().extent(axis);
  const Extent kept = min(own, extent);
  const Term cut = same(kept, own) ? x : Term(x.call(), narrow_view(x.call(), x.tensor(), axis, 0, kept));
  return zero_padded(cut, axis, 0, extent - kept);
}

Term transformed(const Term& x, Kind kind, std::span<const TransformAxis> axes, fft::Norm norm) {
  const Call& call = x.call();
  if (x.tensor().ndim() >= ir::kMaxFourierRank)
    call.fail<ShapeError>(describe(x.tensor()), " has too many axes: a transform takes fewer than ",
                          ir::kMaxFourierRank);
  if (kind == Kind::from_real && is_complex(x.dtype()))
    call.fail<DTypeError>("it takes a real signal, and got ", describe(x.tensor()));

  const bool is_forward = kind == Kind::forward || kind == Kind::from_real;
  std::vector<ir::Fourier> steps;
  for (const auto [axis, length] : axes)
    steps.push_back({is_forward ? Kind::forward : Kind::backward, axis, length});
  steps.back().kind = kind;
  // The real step takes the signal first, or gives it last.
  if (kind != Kind::to_real) std::ranges::reverse(steps);

  Term value = transform_operand(x);
  for (const ir::Fourier& step : steps) value = with_extent(value, step.axis, operand_side(step).extent);
  if (kind != Kind::from_real) value = as_pairs(value);
  for (const ir::Fourier& step : steps) value = {call, record_fourier(step, value.tensor(), call.caller)};
  value = scaled(value, is_forward, axes, norm);
  return kind == Kind::to_real ? value : from_pairs(value);
}

}  // namespace plait::detail

namespace plait::fft {
namespace {

using detail::Call, detail::describe, detail::Term, detail::TransformAxis;
using Direction = ir::Fourier::Kind;

// The length that a transform has unless it is given one.
Extent natural_length(const Term& x, Direction kind, int axis) {
  const Extent extent = x.shape().extent(axis);
  return kind == Direction::to_real ? x.call().multiply(extent - 1, 2) : extent;
}

Tensor along_one(const Term& x, Direction kind, std::optional<Extent> n, int axis, Norm norm) {
  axis = x.call().axis(x.tensor(), axis);
  const TransformAxis along{axis, transform_length(x.call(), n ? *n : natural_length(x, kind, axis))};
  return transformed(x, kind, {&along, 1}, norm).tensor();
}

Tensor along_several(const Term& x, Direction kind, const Shape& s, const Axes& axes, Norm norm) {
  const Call& call = x.call();
  std::vector<int64_t> listed(axes.begin(), axes.end());
  for (int64_t axis = s.empty() ? -x.tensor().ndim() : -std::ssize(s); axes.size() == 0 && axis < 0; ++axis)
    listed.push_back(axis);
  call.axes(x.tensor(), axes);
  if (listed.empty()) call.fail<ShapeError>(describe(x.tensor()), " has no axis to transform");
  if (!s.empty() && s.size() != listed.size())
    call.fail<ShapeError>("there are ", s.size(), " lengths for ", listed.size(), " axes");

  std::vector<TransformAxis> along;
  for (int k = 0; k < std::ssize(listed); ++k) {
    const int axis = call.axis(x.tensor(), listed[k]);
    Extent length = s.empty() ? -1 : s.extent(k);
    if (detail::same(length, -1))
      length = natural_length(x, s.empty() && k + 1 == std::ssize(listed) ? kind : Direction::forward, axis);
    along.push_back({axis, transform_length(call, length)});
  }
  return transformed(x, kind, along, norm).tensor();
}

Norm reversed(Norm norm) {
  if (norm == Norm::ortho) return norm;
  return norm == Norm::forward ? Norm::backward : Norm::forward;
}

// `wraps` makes the upper half negative.
Tensor frequencies(const Call& call, Extent n, double d, std::optional<DType> dtype, Device device,
                   bool wraps) {
  call.check_device(device);
  if (dtype) call.check_dtype(*dtype);
  if (dtype && !detail::is_float(*dtype))
    call.fail<DTypeError>("frequencies are real floats, and not ", describe(*dtype));
  call.require<ShapeError>(n - 1, [&] { return absl::StrCat("n must be at least 1, and is ", describe(n)); });
  Term cycles = Term::iota(call, wraps ? n : n / 2 + 1, device).cast(f64);
  const Term count = cycles.count(n);
  if (wraps) cycles = where(cycles * 2 < count, cycles, cycles - count);
  const Term exact = cycles / (count * cycles.scalar(d));
  if (dtype) return exact.cast(*dtype).tensor();
  return Term(call, zeros({}, none, device, call.caller)).rounded_alike(exact).tensor();
}

Tensor shifted(const Term& x, const Axes& axes, bool is_inverse) {
  const Call& call = x.call();
  Tensor result = detail::record_copy(x.tensor(), call.caller);
  for (const int axis : axes.size() == 0 ? ir::VariableSet::below(result.ndim()) : call.axes(result, axes)) {
    const Extent extent = x.shape().extent(axis);
    const Extent cut = is_inverse ? extent / 2 : extent - extent / 2;
    const std::array parts = {narrow_view(call, result, axis, cut, extent - cut),
                              narrow_view(call, result, axis, 0, cut)};
    result = detail::record_concat(parts, axis, x.shape(), call.caller);
  }
  return result;
}

}  // namespace

Tensor fft(Arg x, std::optional<Extent> n, Axis axis, Norm norm) {
  return along_one({"fft", x}, Direction::forward, n, axis, norm);
}
Tensor ifft(Arg x, std::optional<Extent> n, Axis axis, Norm norm) {
  return along_one({"ifft", x}, Direction::backward, n, axis, norm);
}
Tensor rfft(Arg x, std::optional<Extent> n, Axis axis, Norm norm) {
  return along_one({"rfft", x}, Direction::from_real, n, axis, norm);
}
Tensor irfft(Arg x, std::optional<Extent> n, Axis axis, Norm norm) {
  return along_one({"irfft", x}, Direction::to_real, n, axis, norm);
}
Tensor hfft(Arg x, std::optional<Extent> n, Axis axis, Norm norm) {
  return along_one(conj(Term("hfft", x)), Direction::to_real, n, axis, reversed(norm));
}
Tensor ihfft(Arg x, std::optional<Extent> n, Axis axis, Norm norm) {
  const Term signal("ihfft", x);
  return conj(Term(signal.call(), along_one(signal, Direction::from_real, n, axis, reversed(norm)))).tensor();
}

Tensor fftn(Arg x, const Shape& s, const Axes& axes, Norm norm) {
  return along_several({"fftn", x}, Direction::forward, s, axes, norm);
}
Tensor fft2(Arg x, const Shape& s, const Axes& axes, Norm norm) {
  return along_several({"fft2", x}, Direction::forward, s, axes, norm);
}
Tensor ifftn(Arg x, const Shape& s, const Axes& axes, Norm norm) {
  return along_several({"ifftn", x}, Direction::backward, s, axes, norm);
}
Tensor ifft2(Arg x, const Shape& s, const Axes& axes, Norm norm) {
  return along_several({"ifft2", x}, Direction::backward, s, axes, norm);
}
Tensor rfftn(Arg x, const Shape& s, const Axes& axes, Norm norm) {
  return along_several({"rfftn", x}, Direction::from_real, s, axes, norm);
}
Tensor rfft2(Arg x, const Shape& s, const Axes& axes, Norm norm) {
  return along_several({"rfft2", x}, Direction::from_real, s, axes, norm);
}
Tensor irfftn(Arg x, const Shape& s, const Axes& axes, Norm norm) {
  return along_several({"irfftn", x}, Direction::to_real, s, axes, norm);
}
Tensor irfft2(Arg x, const Shape& s, const Axes& axes, Norm norm) {
  return along_several({"irfft2", x}, Direction::to_real, s, axes, norm);
}

Tensor fftfreq(Extent n, double d, std::optional<DType> dtype, Device device, Caller caller) {
  return frequencies({"fftfreq", caller}, n, d, dtype, device, /*wraps=*/true);
}
Tensor rfftfreq(Extent n, double d, std::optional<DType> dtype, Device device, Caller caller) {
  return frequencies({"rfftfreq", caller}, n, d, dtype, device, /*wraps=*/false);
}

Tensor fftshift(Arg x, const Axes& axes) { return shifted({"fftshift", x}, axes, /*is_inverse=*/false); }
Tensor ifftshift(Arg x, const Axes& axes) { return shifted({"ifftshift", x}, axes, /*is_inverse=*/true); }

}  // namespace plait::fft
