// The windows of convolutions and pools, over x[batch, channels, ...].
#pragma once

#include "onnx_import/node.h"

namespace plait::onnx_import {

// Each list has an entry for each spatial axis.
struct Windows {
  Ints kernel;
  Ints strides;
  Ints dilations;
  Extents before;
  Extents after;

  size_t rank() const { return kernel.size(); }
  // From a window's first element to just after its last.
  Extent span(size_t axis) const { return Extent(kernel[axis] - 1) * dilations[axis] + 1; }
  // For plait's pad, with the batch and the channels.
  Padding padding() const;
};

// From strides, dilations and pads. It leaves auto_pad to the caller.
Windows explicit_windows(Node& n, const Tensor& x, Ints kernel);
// The same with auto_pad.
Windows windows_of(Node& n, const Tensor& x, Ints kernel);
// The spatial extents of a convolution's weight, which kernel_shape may repeat.
Ints kernel_of(Node& n, const Tensor& weight);

// These two are an operator's whole work on floats, for those that wrap it in quantization.
Tensor convolved(Node& n, Tensor x, const Tensor& weight, const std::optional<Tensor>& bias = none);
Tensor average_pooled(Node& n, const Tensor& x);

}  // namespace plait::onnx_import
