// Pools. ONNX's padding may be uneven, or wider than plait's, and is then applied beforehand.
#include <algorithm>

#include "onnx_import/operators.h"
#include "onnx_import/operators/windows.h"

namespace plait::onnx_import {
namespace {

class Pool {
 public:
  Pool(Node& n, const Tensor& x)
      : windows_(windows_of(n, x, n.sizes("kernel_shape", n.integers("kernel_shape").size(), 1))) {
    // With auto_pad, ceil_mode changes no extent.
    const bool rounds_up = n.flag("ceil_mode") && n.text("auto_pad", "NOTSET") == "NOTSET";
    for (size_t axis = 0; axis < windows_.rank(); ++axis) {
      const Extent before = windows_.before[axis];
      const Extent length = before + x.extent(axis + 2) + windows_.after[axis];
      const int64_t stride = windows_.strides[axis];
      // A last window that would start in the padding is left out.
      const Extent last = min_extent((length - windows_.span(axis) + (stride - 1)) / stride,
                                     (before + x.extent(axis + 2) - 1) / stride);
      overhang_.push_back(rounds_up ? max_extent(last * stride + windows_.span(axis) - length, 0) : 0);
      is_plain_ = is_plain_ && is_same(before, windows_.after[axis]) && before.is_number() &&
                  2 * before.value() <= windows_.kernel[axis];
    }
    options_ = {.stride = windows_.strides, .dilation = windows_.dilations};
    if (!is_plain_) return;
    options_.padding = windows_.before;
    options_.ceil_mode = rounds_up;
  }

  Tensor maxima(const Tensor& x) const {
    return by_rank(max_pool1d, max_pool2d, max_pool3d)(padded(x, lowest_like(x), lowest_like(x)),
                                                       windows_.kernel, options_);
  }

  // Of each maximum, along each spatial axis.
  Tensors positions(const Tensor& x) const {
    const Tensor all = padded(x, lowest_like(x), lowest_like(x));
    Tensor rest = by_rank(max_pool1d_with_indices, max_pool2d_with_indices, max_pool3d_with_indices)(
                      all, windows_.kernel, options_)
                      .second;
    Tensors found(windows_.rank());
    for (size_t axis = windows_.rank(); axis-- > 0; rest = floor_divide(rest, all.extent(axis + 2)))
      found[axis] = clip(rest % all.extent(axis + 2) - (is_plain_ ? 0 : windows_.before[axis]), 0,
                         x.extent(axis + 2) - 1);
    return found;
  }

  Tensor sums(const Tensor& x, int padding = 0) const {
    PoolOptions options = options_;
    options.divisor_override = 1;
    return averages(padded(x, full({}, padding, x.dtype(), x.device()), zeros({}, x.dtype(), x.device())),
                    options);
  }

  Tensor means(const Tensor& x, bool counts_padding) const {
    PoolOptions options = options_;
    options.count_include_pad = counts_padding;
    for (size_t axis = 0; counts_padding && axis < windows_.rank(); ++axis) {
      if (windows_.dilations[axis] > 1 && !is_same(overhang_[axis], 0))
        refuse("ONNX and ONNX Runtime disagree on count_include_pad with both dilations and ceil_mode");
    }
    if (is_plain_) return averages(x, options);
    Extents plane = extents_of(x);
    plane[0] = plane[1] = 1;
    return sums(x) / sums(ones(plane, x.dtype(), x.device()), counts_padding ? 1 : 0);
  }

 private:
  template <class Op>
  Op by_rank(Op one, Op two, Op three) const {
    return windows_.rank() == 1 ? one : windows_.rank() == 2 ? two : three;
  }

  Tensor averages(const Tensor& x, const PoolOptions& options) const {
    return by_rank(avg_pool1d, avg_pool2d, avg_pool3d)(x, windows_.kernel, options);
  }

  // `beyond` is for the part of a last window that runs past the padding.
  Tensor padded(const Tensor& x, const Tensor& fill, const Tensor& beyond) const {
    if (is_plain_) return x;
    Padding more(2, {0, 0});
    for (const Extent amount : overhang_) more.emplace_back(0, amount);
    return pad(pad(x, windows_.padding(), fill), more, beyond);
  }

  Windows windows_;
  Extents overhang_;
  bool is_plain_ = true;
  PoolOptions options_;
};

// An index counts through the whole tensor.
Outputs max_pooled(Node& n) {
  const Tensor& x = n[0];
  const Pool pool(n, x);
  const bool is_column_major = n.flag("storage_order");
  if (!n.wants(1)) return pool.maxima(x);
  const Tensors positions = pool.positions(x);
  Tensor index = positions_along(x, 0) * x.extent(1) + positions_along(x, 1);
  for (size_t k = 0; k < positions.size(); ++k) {
    const size_t axis = is_column_major ? positions.size() - 1 - k : k;
    index = index * x.extent(axis + 2) + positions[axis];
  }
  return {pool.maxima(x), index};
}

Tensor unpooled(Node& n) {
  const Tensor& x = n[0];
  const Windows windows =
      explicit_windows(n, x, n.sizes("kernel_shape", n.integers("kernel_shape").size(), 1));
  Extents shape = extents_of(x);
  for (size_t axis = 0; axis < windows.rank(); ++axis)
    shape[axis + 2] = (shape[axis + 2] - 1) * windows.strides[axis] + windows.kernel[axis] -
                      windows.before[axis] - windows.after[axis];
  if (n.has(2)) shape = as_extents(n[2]);
  const Extent count = product(extents_of(x));
  Tensor result = zeros({product(shape)}, x.dtype(), x.device());
  result.set(reshaped(n[1], {count}), x.reshape({count}));
  return result.reshape(shape);
}

Tensor norm_pooled(Node& n, bool is_global) {
  const auto p = static_cast<double>(n.size("p", 2));
  const Tensor x = abs(widened(n[0]));
  const Tensor powers = p == 1 ? x : p == 2 ? square(x) : pow(x, p);
  const Tensor sums = is_global ? powers.sum(axes_from(x, 2), keepdims) : Pool(n, x).sums(powers);
  return (p == 1 ? sums : p == 2 ? sqrt(sums) : pow(sums, 1 / p)).astype(n[0].dtype());
}

}  // namespace

Tensor average_pooled(Node& n, const Tensor& x) {
  return Pool(n, x).means(widened(x), n.flag("count_include_pad")).astype(x.dtype());
}

Operators pooling_operators() {
  return {
      {"AveragePool", "auto_pad ceil_mode count_include_pad dilations kernel_shape pads strides",
       [](Node& n) { return average_pooled(n, n[0]); }},
      {"GlobalAveragePool", "", [](Node& n) { return n[0].mean(axes_from(n[0], 2), keepdims); }},
      {"GlobalLpPool", "p", [](Node& n) { return norm_pooled(n, true); }, 2},
      {"GlobalMaxPool", "", [](Node& n) { return n[0].max(axes_from(n[0], 2), keepdims); }},
      {"LpPool", "auto_pad ceil_mode dilations kernel_shape p pads strides",
       [](Node& n) { return norm_pooled(n, false); }, 2},
      {"MaxPool", "auto_pad ceil_mode dilations kernel_shape pads storage_order strides", max_pooled},
      {"MaxUnpool", "kernel_shape pads strides", unpooled},
  };
}

}  // namespace plait::onnx_import
