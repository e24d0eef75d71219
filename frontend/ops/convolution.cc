// A convolution is a contraction of the weight with a view of the input's windows. No window is copied.
#include <plait/convolution.h>

#include "frontend/ops/contraction.h"
#include "frontend/ops/windows.h"
#include "frontend/record.h"

namespace plait {
namespace {

using detail::Call, detail::describe, detail::same, detail::Term, detail::ViewBuilder, detail::Windows;

void check_shapes(const Call& call, const Tensor& x, const Tensor& weight, int rank,
                  const ConvOptions& options) {
  const char* const spatial = rank == 1 ? "length" : "height, width";
  if (x.ndim() != rank + 1 && x.ndim() != rank + 2)
    call.fail<ShapeError>("the input must be [batch, in, ", spatial, "], or lack the batch, and is ",
                          describe(x));
  if (weight.ndim() != rank + 2)
    call.fail<ShapeError>("the weight must be [out, in / groups, ", spatial, "], and is ", describe(weight));
  const int64_t groups = options.groups;
  if (groups < 1 || (groups > 1 && weight.extent(0).value(call.caller) % groups != 0))
    call.fail<ShapeError>("the weight ", describe(weight), " does not divide into ", groups, " groups");
  const Extent channels = call.multiply(weight.extent(1), groups);
  if (!call.agree(x.extent(-rank - 1), channels)) {
    call.fail<ShapeError>(describe(x), " has ", describe(x.extent(-rank - 1)), " channels, and the weight ",
                          describe(weight), groups > 1 ? absl::StrCat(" in ", groups, " groups") : "",
                          " takes ", describe(channels));
  }
  if (options.bias && (options.bias->ndim() != 1 || !call.agree(options.bias->extent(0), weight.extent(0))))
    call.fail<ShapeError>("the bias ", describe(*options.bias), " does not suit the weight ",
                          describe(weight));
}

// Over [batch, group, out in the group, windows..., in in the group, inside a window...].
Term convolve(const Term& x, const Term& weight, const Windows& windows, int64_t groups) {
  const Call& call = x.call();
  const int rank = static_cast<int>(windows.axes().size());
  const int channel = x.tensor().ndim() - rank - 1;
  const Extent outs = weight.shape().extent(0) / groups;
  const Extent ins = weight.shape().extent(1);

  ViewBuilder patches(call, x.tensor());
  patches.keep(0, channel);
  if (groups > 1) patches.map_axis(channel, groups, ins.value(call.caller));
  patches.broadcast(outs);
  windows.map_across(patches, x.tensor().ndim());
  patches.map_axis(channel, ins);
  windows.map_inside(patches, x.tensor().ndim());

  ViewBuilder filters(call, weight.tensor());
  if (channel > 0) filters.broadcast(x.shape().extent(0));
  if (groups > 1) filters.map_axis(0, groups, outs.value(call.caller));
  filters.map_axis(0, outs);
  for (const Windows::Axis& axis : windows.axes()) filters.broadcast(axis.count);
  filters.keep(1, rank + 2);

  Term result =
      detail::contract(ir::Combiner::dot, {call, filters.finish()}, {call, patches.finish()}, rank + 1);
  if (groups == 1) return result;
  detail::ExtentList merged = detail::extents_of(result.shape());
  merged.erase(merged.begin() + channel);
  merged[channel] = weight.shape().extent(0);
  return Term(call, detail::record_reshape(result.tensor(), Shape(merged), call.caller)).copy();
}

Tensor convolution(std::string_view op, int rank, Arg input, const Tensor& weight,
                   const ConvOptions& options) {
  const Call call{op, input.caller()};
  const Tensor& x = input.tensor();
  detail::ContractionTypes types(call, x);
  types.add(weight);
  if (options.bias) types.add(*options.bias);
  check_shapes(call, x, weight, rank, options);

  const Shape size(detail::words_of(detail::shape_of(weight)).subspan(2));
  const Windows windows(call, x, rank, {size, options.stride, options.padding, options.dilation});
  const Term image = types.working(x);
  const Term result =
      convolve(windows.padded(image, image.constant(0)), types.working(weight), windows, options.groups);
  if (!options.bias) return types.finish(result);
  return types.finish(result + spread(types.working(*options.bias), {x.ndim() - rank - 1}, result.shape()));
}

}  // namespace

Tensor conv1d(Arg x, const Tensor& weight, const ConvOptions& options) {
  return convolution("conv1d", 1, x, weight, options);
}

Tensor conv2d(Arg x, const Tensor& weight, const ConvOptions& options) {
  return convolution("conv2d", 2, x, weight, options);
}

}  // namespace plait
