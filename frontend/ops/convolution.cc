// The public convolutions: their checks, their padding and their bias.
#include <algorithm>
#include <array>

#include <plait/convolution.h>

#include "frontend/ops/contraction.h"
#include "frontend/ops/convolution_products.h"
#include "frontend/ops/view_builder.h"
#include "frontend/ops/windows.h"

namespace plait {
namespace {

using detail::Call, detail::ConvGeometry, detail::describe, detail::ExtentList, detail::same, detail::Term,
    detail::window_option, detail::Windows;

// What both kinds of convolution do before and after their products.
class ConvolutionCall {
 public:
  ConvolutionCall(std::string_view op, int rank, Arg x, const Tensor& weight, int64_t groups,
                  const std::optional<Tensor>& bias, bool is_transposed)
      : call_{op, x.caller()}, x_(x.tensor()), weight_(weight), bias_(bias), rank_(rank), types_(call_, x_) {
    types_.add(weight);
    if (bias) types_.add(*bias);
    check_ranks(is_transposed);
    check_channels(groups, is_transposed);
  }

  const Call& call() const { return call_; }
  Term x() const { return types_.working(x_); }
  Term weight() const { return types_.working(weight_); }
  Shape window() const { return detail::words_of(detail::shape_of(weight_)).subspan(2); }

  // Along that spatial axis.
  Extent length(int axis) const { return x_.extent(axis - rank_); }
  Extent option(const char* name, const Shape& list, int axis, int64_t least) const {
    return window_option(call_, name, list, axis, rank_, least);
  }
  // With no padding yet.
  ConvGeometry::Axis steps(const Shape& stride, const Shape& dilation, int axis) const {
    return {.stride = option("stride", stride, axis, 1).value(call_.caller),
            .dilation = option("dilation", dilation, axis, 1).value(call_.caller),
            .padding = 0};
  }
  // From a window's first tap to its last.
  Extent span(int axis, int64_t dilation) const {
    return call_.add(call_.multiply(option("window", window(), axis, 1) - 1, dilation), 1);
  }

  Tensor finish(const Term& result) const {
    if (!bias_) return types_.finish(result);
    return types_.finish(result + spread(types_.working(*bias_), {x_.ndim() - rank_ - 1}, result.shape()));
  }

 private:
  void check_ranks(bool is_transposed) const {
    const char* const spatial = std::array{"length", "height, width", "depth, height, width"}[rank_ - 1];
    if (x_.ndim() != rank_ + 1 && x_.ndim() != rank_ + 2)
      call_.fail<ShapeError>("the input must be [batch, in, ", spatial, "], or lack the batch, and is ",
                             describe(x_));
    if (weight_.ndim() != rank_ + 2)
      call_.fail<ShapeError>("the weight must be [", is_transposed ? "in, out" : "out, in", " / groups, ",
                             spatial, "], and is ", describe(weight_));
  }

  void check_channels(int64_t groups, bool is_transposed) const {
    if (groups < 1 || (groups > 1 && weight_.extent(0).value(call_.caller) % groups != 0))
      call_.fail<ShapeError>("the weight ", describe(weight_), " does not divide into ", groups, " groups");
    Extent outs = weight_.extent(0);
    Extent ins = call_.multiply(weight_.extent(1), groups);
    if (is_transposed) std::swap(ins, outs);
    const Extent channels = x_.extent(-rank_ - 1);
    if (!call_.agree(channels, ins)) {
      call_.fail<ShapeError>(describe(x_), " has ", describe(channels), " channels, and the weight ",
                             describe(weight_), groups > 1 ? absl::StrCat(" in ", groups, " groups") : "",
                             " takes ", describe(ins));
    }
    if (bias_ && (bias_->ndim() != 1 || !call_.agree(bias_->extent(0), outs)))
      call_.fail<ShapeError>("the bias ", describe(*bias_), " does not suit the weight ", describe(weight_));
  }

  Call call_;
  const Tensor& x_;
  const Tensor& weight_;
  const std::optional<Tensor>& bias_;
  int rank_;
  detail::ContractionTypes types_;
};

// A geometry holds only numbers. Returns the part of the padding that is left to the caller.
Extent take_padding(ConvGeometry::Axis& axis, Extent padding) {
  axis.padding = padding.is_number() ? padding.value() : 0;
  return padding - axis.padding;
}

Tensor convolution(std::string_view op, int rank, Arg x, const Tensor& weight, const ConvOptions& options) {
  const ConvolutionCall conv(op, rank, x, weight, options.groups, options.bias, /*is_transposed=*/false);
  const Call& call = conv.call();
  ConvGeometry geometry{.axes = {}, .groups = options.groups};
  ExtentList counts;
  ExtentList named_padding;
  if (options.padding.is_same) {
    for (int k = 0; k < rank; ++k) {
      ConvGeometry::Axis& axis = geometry.axes.emplace_back(conv.steps(options.stride, options.dilation, k));
      counts.push_back((conv.length(k) - 1) / axis.stride + 1);
      const Extent reach = call.add((counts[k] - 1) * axis.stride, conv.span(k, axis.dilation));
      named_padding.push_back(take_padding(axis, detail::max(reach - conv.length(k), 0) / 2));
    }
  } else {
    const Windows windows(call, x.tensor(), rank,
                          {conv.window(), options.stride, options.padding.amounts, options.dilation});
    for (const Windows::Axis& axis : windows.axes()) {
      geometry.axes.push_back({.stride = axis.stride, .dilation = axis.dilation, .padding = 0});
      counts.push_back(axis.count);
      named_padding.push_back(take_padding(geometry.axes.back(), axis.padding));
    }
  }
  const Term image = padded_to_reach(conv.x(), named_padding, ExtentList(rank, 0));
  return conv.finish(convolve(image, conv.weight(), geometry, counts));
}

// Along one axis of a transposed convolution: the part of all that its windows reach which is the result.
struct Crop {
  Extent start;
  Extent length;
};

Crop crop_along(const ConvolutionCall& conv, const ConvTransposeOptions& options, int k,
                const ConvGeometry::Axis& axis) {
  const Call& call = conv.call();
  const Extent span = conv.span(k, axis.dilation);
  const Extent extra = conv.option("output_padding", options.output_padding, k, 0);
  if (options.padding.is_same) {
    call.require<ShapeError>(-extra,
                             [] { return "the padding 'same' leaves no room for an output_padding"; });
    return {detail::max(span - axis.stride, 0) / 2, call.multiply(conv.length(k), axis.stride)};
  }
  call.require<ShapeError>(std::max(axis.stride, axis.dilation) - 1 - extra, [&] {
    return absl::StrCat("the output_padding ", describe(options.output_padding),
                        " must be less than the stride ", describe(options.stride), " or the dilation ",
                        describe(options.dilation));
  });
  call.require<ShapeError>(conv.length(k) - 1, [&] {
    return absl::StrCat("the input ", describe(conv.x().shape()), " has an empty spatial axis");
  });
  const Extent padding = conv.option("padding", options.padding.amounts, k, 0);
  const Extent whole = call.add(call.multiply(conv.length(k) - 1, axis.stride), call.add(span, extra));
  const Extent length = whole - call.multiply(padding, 2);
  call.require<ShapeError>(length - 1, [&] {
    return absl::StrCat("the padding ", describe(options.padding.amounts), " leaves nothing of an axis of ",
                        describe(whole), " elements");
  });
  return {padding, length};
}

Tensor transposed_convolution(std::string_view op, int rank, Arg x, const Tensor& weight,
                              const ConvTransposeOptions& options) {
  const ConvolutionCall conv(op, rank, x, weight, options.groups, options.bias, /*is_transposed=*/true);
  ConvGeometry geometry{.axes = {}, .groups = options.groups};
  ExtentList lengths;
  ExtentList named_padding;
  for (int k = 0; k < rank; ++k) {
    ConvGeometry::Axis& axis = geometry.axes.emplace_back(conv.steps(options.stride, options.dilation, k));
    const Crop crop = crop_along(conv, options, k, axis);
    named_padding.push_back(take_padding(axis, crop.start));
    lengths.push_back(named_padding[k] + crop.length);
  }
  Term image = convolve_transposed(conv.x(), conv.weight(), geometry, lengths);
  for (int k = 0; k < rank; ++k) {
    if (same(named_padding[k], 0)) continue;
    image = {conv.call(), narrow_view(conv.call(), image.tensor(), x.tensor().ndim() - rank + k,
                                      named_padding[k], lengths[k] - named_padding[k])};
  }
  return conv.finish(image);
}

}  // namespace

Tensor conv1d(Arg x, const Tensor& weight, const ConvOptions& options) {
  return convolution("conv1d", 1, x, weight, options);
}

Tensor conv2d(Arg x, const Tensor& weight, const ConvOptions& options) {
  return convolution("conv2d", 2, x, weight, options);
}

Tensor conv3d(Arg x, const Tensor& weight, const ConvOptions& options) {
  return convolution("conv3d", 3, x, weight, options);
}

Tensor conv_transpose1d(Arg x, const Tensor& weight, const ConvTransposeOptions& options) {
  return transposed_convolution("conv_transpose1d", 1, x, weight, options);
}

Tensor conv_transpose2d(Arg x, const Tensor& weight, const ConvTransposeOptions& options) {
  return transposed_convolution("conv_transpose2d", 2, x, weight, options);
}

Tensor conv_transpose3d(Arg x, const Tensor& weight, const ConvTransposeOptions& options) {
  return transposed_convolution("conv_transpose3d", 3, x, weight, options);
}

}  // namespace plait
