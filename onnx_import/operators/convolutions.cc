// Convolutions and their adjoints.
#include <algorithm>

#include "onnx_import/operators.h"
#include "onnx_import/operators/activations.h"
#include "onnx_import/operators/windows.h"

namespace plait::onnx_import {
namespace {

Tensor fused_convolution(Node& n) {
  Tensor result = convolved(n, n[0], n[1], n.optional(2));
  if (n.has(3)) result = result + stretch(n[3], extents_of(result));
  const std::vector<double> parameters = n.reals("activation_params");
  const std::string name = n.text("activation", "");
  if (name == "Clip") return clip(result, parameters.at(0), parameters.at(1));
  std::span<const double> alphas(parameters);
  std::span<const double> betas = alphas.subspan(std::min<size_t>(alphas.size(), 1));
  return name.empty() ? result : activation_called(name, alphas, betas)(result);
}

// The padding of a transposed convolution crops its result, and may be negative where the shape is given.
Tensor transposed_convolution(Node& n) {
  const Tensor x = conform(n[0], 1, n[1].extent(0));
  Windows windows = explicit_windows(n, x, kernel_of(n, n[1]));
  const size_t rank = windows.rank();
  const Ints extra = n.sizes("output_padding", rank, 0, 0);
  const std::string_view rule = n.choice("auto_pad", {"NOTSET", "", "VALID", "SAME_UPPER", "SAME_LOWER"});
  const Ints given = n.integers("output_shape");
  if (!given.empty() && given.size() != rank && given.size() != rank + 2)
    refuse("output_shape has the wrong length");
  Extents shared, lengths;
  for (size_t axis = 0; axis < rank; ++axis) {
    const Extent length = x.extent(axis + 2);
    const Extent whole = (length - 1) * windows.strides[axis] + windows.span(axis) + extra[axis];
    if (!given.empty() || rule.starts_with("SAME")) {
      const Extent wanted =
          given.empty() ? length * windows.strides[axis] : given[given.size() - rank + axis];
      const Extent total = max_extent(whole - wanted, 0);
      windows.before[axis] = rule == "SAME_UPPER" ? total / 2 : total - total / 2;
      windows.after[axis] = whole - wanted - windows.before[axis];
    }
    lengths.push_back(whole - windows.before[axis] - windows.after[axis]);
    windows.after[axis] = windows.after[axis] - extra[axis];
    const Extent least = max_extent(min_extent(windows.before[axis], windows.after[axis]), 0);
    shared.push_back(least.is_number() ? least : 0);
  }
  const ConvTransposeOptions options{.stride = windows.strides,
                                     .padding = Shape(shared),
                                     .dilation = windows.dilations,
                                     .groups = n.size("group", 1)};
  Tensor result = (rank == 1   ? conv_transpose1d
                   : rank == 2 ? conv_transpose2d
                               : conv_transpose3d)(x, n[1], options);
  for (size_t axis = 0; axis < rank; ++axis) {
    if (is_same(windows.before[axis], shared[axis]) && is_same(windows.after[axis], shared[axis])) continue;
    Padding padding(rank + 2, {0, 0});
    padding[axis + 2].second = max_extent(-windows.after[axis], 0);
    result = pad(result, padding).narrow(axis + 2, windows.before[axis] - shared[axis], lengths[axis]);
  }
  return n.has(2) ? result + along(n[2], result, 1) : result;
}

// Adds each column's block into the image, at the positions that unfolding it would read.
Tensor columns_to_image(Node& n) {
  require_rank(n[0], 3, "the input");
  const Extents image = as_extents(n[1]);
  const Ints block = constant_ints(n[2], "block_shape");
  const size_t rank = image.size();
  if (block.size() != rank || rank > 8)
    refuse("image_shape and block_shape must have one length, of up to 8");
  const Ints strides = n.sizes("strides", rank, 1);
  const Ints dilations = n.sizes("dilations", rank, 1);
  const Ints pads = n.sizes("pads", 2 * rank, 0, 0);
  Extents padded;
  for (size_t axis = 0; axis < rank; ++axis) padded.push_back(image[axis] + pads[axis] + pads[rank + axis]);
  Tensor places = arange(product(padded), i64, n.device()).reshape(padded);
  for (size_t axis = 0; axis < rank; ++axis) {
    const Extent span = (Extent(block[axis]) - 1) * dilations[axis] + 1;
    places = places.unfold(axis, span.value(), strides[axis]).slice(-1, none, none, dilations[axis]);
  }
  const Extent taps = product(Extents(block.begin(), block.end()));
  places = places.reshape({-1, taps}).t();
  Extents shape = {n[0].extent(0), n[0].extent(1) / taps};
  const Tensor values = reshaped(n[0], {shape[0], shape[1], taps, places.extent(1)});
  const Tensor sums = scatter_add(zeros({shape[0], shape[1], product(padded)}, values.dtype(), n.device()),
                                  places, values, 2);
  shape.insert(shape.end(), padded.begin(), padded.end());
  Tensor result = sums.reshape(shape);
  for (size_t axis = 0; axis < rank; ++axis) result = result.narrow(axis + 2, pads[axis], image[axis]);
  return result;
}

Outputs causal_convolution(Node& n) {
  require_rank(n[0], 3, "the input");
  require_rank(n[1], 3, "the weight");
  const Tensor x = conform(n[0], 1, n[1].extent(0));
  const int64_t dilation = n.size("dilation", 1);
  const Extent history = (n[1].extent(2) - 1) * dilation;
  const Tensor past = n.has(3) ? conform(n[3], 2, history)
                               : zeros({x.extent(0), x.extent(1), history}, x.dtype(), n.device());
  const Tensor all = joined({past, x}, 2);
  const std::optional<Tensor> bias = n.has(2) ? std::optional(widened(n[2])) : none;
  const Tensor sums =
      is_same(x.extent(2), 0)
          ? x
          : conv1d(widened(all), widened(n[1]), {.dilation = dilation, .groups = x.size(1), .bias = bias});
  const bool is_plain = n.choice("activation", {"none", "silu", "swish"}) == "none";
  return {(is_plain ? sums : silu(sums)).astype(x.dtype()), all.narrow(2, x.extent(2), history)};
}

}  // namespace

Tensor convolved(Node& n, Tensor x, const Tensor& weight, const std::optional<Tensor>& bias) {
  Windows windows = windows_of(n, x, kernel_of(n, weight));
  const int64_t groups = n.size("group", 1);
  x = conform(x, 1, weight.extent(1) * groups);
  if (!std::ranges::equal(windows.before, windows.after, is_same)) {
    x = pad(x, windows.padding());
    windows.before.assign(windows.rank(), 0);
  }
  const ConvOptions options{windows.strides, Shape(windows.before), windows.dilations, groups, bias};
  return (windows.rank() == 1 ? conv1d : windows.rank() == 2 ? conv2d : conv3d)(x, weight, options);
}

Operators convolution_operators() {
  return {
      {"CausalConvWithState", "activation dilation", causal_convolution},
      {"Col2Im", "dilations pads strides", columns_to_image},
      {"Conv", "auto_pad dilations group kernel_shape pads strides",
       [](Node& n) { return convolved(n, n[0], n[1], n.optional(2)); }},
      {"ConvTranspose", "auto_pad dilations group kernel_shape output_padding output_shape pads strides",
       transposed_convolution},
      {"com.microsoft.FusedConv",
       "activation activation_params auto_pad dilations group kernel_shape pads strides", fused_convolution},
  };
}

}  // namespace plait::onnx_import
