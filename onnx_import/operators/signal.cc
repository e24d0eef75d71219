// Fourier transforms and windows. A complex number is a last axis of 2 here.
#include <numbers>

#include "onnx_import/operators.h"

namespace plait::onnx_import {
namespace {

Tensor from_parts(const Tensor& x) {
  const Tensors parts = unstack(conform(widened(x), -1, std::min<int64_t>(x.size(-1), 2)), -1);
  return parts.size() == 1 ? parts[0] : make_complex(parts.at(0), parts.at(1));
}

Tensor as_parts(const Tensor& z, DType dtype) { return stack({real(z), imag(z)}, -1).astype(dtype); }

Extent length_in(const Tensor& x) { return as_extents(scalar(x)).front(); }

Tensor transformed(Node& n) {
  const int64_t given = n.has(2) ? constant_ints(scalar(n[2]), "the axis").front()
                                 : n.integer("axis", n.version() < 20 ? 1 : -2);
  const int axis = axis_of(n[0], given);
  const Tensor x = from_parts(n[0]);
  const std::optional<Extent> length = n.has(1) ? std::optional(length_in(n[1])) : none;
  const bool is_inverse = n.flag("inverse");
  const bool is_half = n.flag("onesided");
  if (is_inverse && is_half) return fft::irfft(x, length, axis).unsqueeze(-1).astype(n[0].dtype());
  return as_parts((is_inverse ? fft::ifft
                   : is_half  ? fft::rfft
                              : fft::fft)(x, length, axis, {}),
                  n[0].dtype());
}

Tensor short_time_transformed(Node& n) {
  const Tensor signal = n[0].ndim() == 2 ? widened(n[0]) : from_parts(n[0]);
  const int64_t length = (n.has(3) ? length_in(n[3]) : n.has(2) ? n[2].extent(0) : signal.extent(1)).value();
  Tensor frames = signal.unfold(1, length, length_in(n[1]).value());
  if (n.has(2)) frames = frames * conform(widened(n[2]), 0, length);
  return as_parts(n.flag("onesided", true) ? fft::rfft(frames) : fft::fft(frames), n[0].dtype());
}

// A sum of cosines with alternating signs.
Tensor window(Node& n, std::initializer_list<double> weights) {
  const Extent length = length_in(n[0]);
  const Tensor angles = arange(length, f64, n.device()) * (2 * std::numbers::pi) /
                        (n.flag("periodic", true) ? length : length - 1);
  Tensor total = zeros_like(angles);
  int order = 0;
  for (const double weight : weights) {
    total = total + (order % 2 == 0 ? weight : -weight) * cos(order * angles);
    ++order;
  }
  return total.astype(element_type(n.integer("output_datatype", 1)).dtype);
}

Tensor hamming(Node& n) {
  return n.version() < 29 ? window(n, {25.0 / 46, 21.0 / 46})
                          : window(n, {n.real("alpha", 0.54), n.real("beta", 0.46)});
}

}  // namespace

Operators signal_operators() {
  return {
      {"BlackmanWindow", "output_datatype periodic", [](Node& n) { return window(n, {0.42, 0.5, 0.08}); }},
      {"DFT", "axis inverse onesided", transformed},
      {"HammingWindow", "alpha beta output_datatype periodic", hamming},
      {"HannWindow", "output_datatype periodic", [](Node& n) { return window(n, {0.5, 0.5}); }},
      {"STFT", "onesided", short_time_transformed},
  };
}

}  // namespace plait::onnx_import
