// Filters of 8-bit images. One in colour has its three channels last.
#include <array>

#include "bench/programs/source.h"

namespace plait::bench {
namespace {

Tensor to_bytes(const Tensor& levels) { return clip(levels + 0.5, 0, 255).astype(u8); }

Tensor sum_of_3x3(const Tensor& x) {
  const Tensor down = x[kBefore] + x[kInner] + x[kAfter];
  return down[{kAll, kBefore}] + down[{kAll, kInner}] + down[{kAll, kAfter}];
}

// The corner response, from Sobel's gradients of the luminance.
Tensors harris(const Tensors& in, Loops /*loops*/) {
  const Tensor rgb = in[0].astype(f32) / 255;
  const Tensor luma = 0.299 * rgb[{ellipsis, 0}] + 0.587 * rgb[{ellipsis, 1}] + 0.114 * rgb[{ellipsis, 2}];
  const auto at = [&](const Slice& rows, const Slice& columns) { return luma[{rows, columns}]; };
  const Tensor dy = (at(kAfter, kBefore) + 2 * at(kAfter, kInner) + at(kAfter, kAfter) -
                     at(kBefore, kBefore) - 2 * at(kBefore, kInner) - at(kBefore, kAfter)) /
                    12;
  const Tensor dx = (at(kBefore, kAfter) + 2 * at(kInner, kAfter) + at(kAfter, kAfter) -
                     at(kBefore, kBefore) - 2 * at(kInner, kBefore) - at(kAfter, kBefore)) /
                    12;
  const Tensor xx = sum_of_3x3(dx * dx), yy = sum_of_3x3(dy * dy), xy = sum_of_3x3(dx * dy);
  return {xx * yy - xy * xy - 0.04 * square(xx + yy)};
}

Tensor gaussian_along(const Tensor& x, int axis) {
  constexpr std::array kTaps = {0.036, 0.11, 0.216, 0.276, 0.216, 0.11, 0.036};
  Padding padding(x.ndim(), {0, 0});
  padding[axis] = {kTaps.size() / 2, kTaps.size() / 2};
  const Tensor padded = pad(x, padding, PadMode::edge);
  Tensor total = kTaps[0] * padded.narrow(axis, 0, x.size(axis));
  for (size_t tap = 1; tap < kTaps.size(); ++tap)
    total += kTaps[tap] * padded.narrow(axis, tap, x.size(axis));
  return total;
}

Tensors blur_rgb(const Tensors& in, Loops /*loops*/) {
  return {to_bytes(gaussian_along(gaussian_along(in[0].astype(f32), 0), 1))};
}

// A mean of 5 x 5 pixels, in which one weighs less the further it is from the centre, in place or in level.
Tensors bilateral(const Tensors& in, Loops /*loops*/) {
  constexpr int kRadius = 2;
  const Tensor centre = in[0].astype(f32);
  const Tensor padded = pad(centre, kRadius, PadMode::reflect);
  Tensor weighted = zeros_like(centre), weights = zeros_like(centre);
  for (int dy = -kRadius; dy <= kRadius; ++dy) {
    for (int dx = -kRadius; dx <= kRadius; ++dx) {
      const Tensor pixel =
          padded.narrow(0, kRadius + dy, centre.size(0)).narrow(1, kRadius + dx, centre.size(1));
      const Tensor weight = exp(square(pixel - centre) * (-1.0 / 800) - (dy * dy + dx * dx) / 8.0);
      weighted += weight * pixel;
      weights += weight;
    }
  }
  return {to_bytes(weighted / weights)};
}

// Linear interpolation to a smaller length, by looking up the two nearest lines.
Tensor shrink_along(const Tensor& x, int axis, int64_t length) {
  const double scale = static_cast<double>(x.size(axis)) / static_cast<double>(length);
  const Tensor position = (arange(length, f32) + 0.5) * scale - 0.5;
  const Tensor below = floor(position).astype(i32), above = minimum(below + 1, x.size(axis) - 1);
  const Tensor share =
      (position - floor(position)).reshape(axis == 0 ? Shape{length, 1, 1} : Shape{length, 1});
  return (1 - share) * take(x, below, axis) + share * take(x, above, axis);
}

Tensors resize_rgb(const Tensors& in, Loops /*loops*/) {
  return {to_bytes(shrink_along(shrink_along(in[0].astype(f32), 0, 720), 1, 1280))};
}

}  // namespace

std::vector<Source> image_sources() {
  const Input colour = {{1080, 1920, 3}, u8}, gray = {{1080, 1920}, u8};
  return {
      {"harris", harris, {colour}},
      {"blur_rgb", blur_rgb, {colour}},
      {"bilateral", bilateral, {gray}},
      {"resize_rgb", resize_rgb, {colour}},
  };
}

}  // namespace plait::bench
