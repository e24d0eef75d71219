// The two products that read the image's windows. The third is in convolution_transposed.cc.
#include "frontend/ops/convolution_products.h"

#include <algorithm>
#include <cmath>

#include "frontend/ops/contraction.h"
#include "frontend/ops/view_builder.h"

namespace plait::detail {
namespace {

Term padded_for_windows(const Term& image, const ConvGeometry& geometry, const ExtentList& counts,
                        const ExtentList& sizes) {
  const Call& call = image.call();
  ExtentList before;
  ExtentList lengths;
  for (int k = 0; k < geometry.rank(); ++k) {
    const ConvGeometry::Axis& axis = geometry.axes[k];
    before.push_back(axis.padding);
    lengths.push_back(call.add(call.multiply(counts[k] - 1, axis.stride),
                               call.add(call.multiply(sizes[k] - 1, axis.dilation), 1)));
  }
  return padded_to_reach(image, before, lengths);
}

// Divides an axis of the response among several products, whose results are then added up.
struct DepthChunks {
  int axis = 0;
  int64_t count = 1;
};

double typical_elements(const Shape& shape) {
  constexpr double kNamedExtent = 8;
  double elements = 1;
  for (const Extent extent : extents_of(shape))
    elements *= extent.is_number() ? static_cast<double>(extent.value()) : kNamedExtent;
  return elements;
}

// The weight has few elements, and each is a long sum, so chunks give more cores a share of the work. Their
// results may also lie in any order. With the weight's own, a product's vectors would run along the taps, and
// it would transpose every window to get them. With `out` last, it transposes only the response.
DepthChunks choose_chunks(const Term& image, const Term& response, const ConvGeometry& geometry,
                          const Shape& weight) {
  constexpr double kMaxChunks = 16;
  constexpr double kMinDepth = 256;
  constexpr double kMinOuts = 9;  // Fewer would leave most of a vector empty.
  const int channel = geometry.channel_axis(response);
  const double outs = typical_elements({weight.extent(0)});
  const double taps = typical_elements(words_of(weight).subspan(2));
  if (taps == 1 || outs < kMinOuts * static_cast<double>(geometry.groups)) return {};
  // The partial results take at most half as much memory as the operands.
  const double room = (typical_elements(image.shape()) + typical_elements(response.shape())) / 2;
  const auto most = static_cast<int64_t>(std::min(
      {kMaxChunks, room / typical_elements(weight), typical_elements(response.shape()) / outs / kMinDepth}));
  for (int axis = 0; axis <= channel + 1; ++axis) {
    const Extent extent = response.shape().extent(axis);
    for (int64_t count = most; count > 1 && axis != channel && extent.is_number(); --count) {
      if (extent.value() % count == 0) return {axis, count};
    }
  }
  return {};
}

}  // namespace

Term padded_to_reach(const Term& x, std::span<const Extent> before, std::span<const Extent> lengths) {
  const Call& call = x.call();
  ExtentList starts(x.shape().size(), 0);
  ExtentList extents = extents_of(x.shape());
  for (size_t k = 0, axis = extents.size() - before.size(); k < before.size(); ++k, ++axis) {
    starts[axis] = before[k];
    extents[axis] = max(call.add(extents[axis], before[k]), lengths[k]);
  }
  const Shape shape(extents);
  if (same(shape, x.shape())) return x;
  call.check_shape(shape, x.dtype());
  return {call, record_pad(x.tensor(), Shape(starts), shape, x.constant(0).tensor(), call.caller)};
}

// Over [batch, group, out in the group, count..., in in the group, size...].
Term convolve(const Term& image, const Term& weight, const ConvGeometry& geometry, const ExtentList& counts) {
  const Call& call = image.call();
  const int rank = geometry.rank();
  const int channel = geometry.channel_axis(image);
  const int64_t groups = geometry.groups;
  const Extent outs = weight.shape().extent(0) / groups;
  const Extent ins = weight.shape().extent(1);
  const ExtentList sizes = geometry.spatial_extents(weight);

  const Term padded = padded_for_windows(image, geometry, counts, sizes);
  ViewBuilder windows(call, padded.tensor());
  windows.keep(0, channel);
  if (groups > 1) windows.map_axis(channel, groups, ins.value(call.caller));
  windows.broadcast(outs);
  for (int k = 0; k < rank; ++k) windows.map_axis(channel + 1 + k, counts[k], geometry.axes[k].stride);
  windows.map_axis(channel, ins);
  for (int k = 0; k < rank; ++k) windows.map_axis(channel + 1 + k, sizes[k], geometry.axes[k].dilation);

  ViewBuilder filters(call, weight.tensor());
  if (channel > 0) filters.broadcast(image.shape().extent(0));
  if (groups > 1) filters.map_axis(0, groups, outs.value(call.caller));
  filters.map_axis(0, outs);
  for (const Extent count : counts) filters.broadcast(count);
  filters.keep(1, rank + 2);

  Term response = contract(ir::Combiner::dot, {call, filters.finish()}, {call, windows.finish()}, rank + 1);
  if (groups > 1) {
    ExtentList merged = extents_of(response.shape());
    merged.erase(merged.begin() + channel);
    merged[channel] = weight.shape().extent(0);
    response = Term(call, record_reshape(response.tensor(), Shape(merged), call.caller)).copy();
  }
  note_convolution(image, weight, response, geometry);
  return response;
}

// Over [group, out in the group, in in the group, size..., batch, count...]. With chunks, those come first,
// and `out` comes after the sizes.
Term correlate(const Term& image, const Term& response, const ConvGeometry& geometry,
               const ExtentList& sizes) {
  const Call& call = image.call();
  const int rank = geometry.rank();
  const int channel = geometry.channel_axis(image);
  const int64_t groups = geometry.groups;
  const Extent outs = response.shape().extent(channel) / groups;
  const Extent ins = image.shape().extent(channel) / groups;
  ExtentList extents = {response.shape().extent(channel), ins};
  extents.insert(extents.end(), sizes.begin(), sizes.end());
  const Shape shape(extents);
  if (same(call.check_shape(shape, image.dtype()), 0)) return image.constant(0, shape);

  const Term padded = padded_for_windows(image, geometry, geometry.spatial_extents(response), sizes);
  ViewBuilder windows(call, padded.tensor());
  ViewBuilder factors(call, response.tensor());
  const auto add_positions = [&](int axis, Extent extent, int64_t step) {
    windows.map_axis(axis, extent, axis > channel ? step * geometry.axes[axis - channel - 1].stride : step);
    factors.map_axis(axis, extent, step);
  };
  const auto add_outs = [&] {
    windows.broadcast(outs);
    factors.map_axis(channel, outs);
  };

  const DepthChunks chunks = choose_chunks(image, response, geometry, shape);
  const bool has_chunks = chunks.count > 1;
  ExtentList depth = extents_of(response.shape());
  if (has_chunks) {
    depth[chunks.axis] = depth[chunks.axis] / chunks.count;
    add_positions(chunks.axis, chunks.count, depth[chunks.axis].value());
  }
  windows.map_axis(channel, groups, groups > 1 ? ins.value(call.caller) : 1);
  factors.map_axis(channel, groups, groups > 1 ? outs.value(call.caller) : 1);
  if (!has_chunks) add_outs();
  windows.map_axis(channel, ins);
  factors.broadcast(ins);
  for (int k = 0; k < rank; ++k) {
    windows.map_axis(channel + 1 + k, sizes[k], geometry.axes[k].dilation);
    factors.broadcast(sizes[k]);
  }
  if (has_chunks) add_outs();
  for (int axis = 0; axis < std::ssize(depth); ++axis) {
    if (axis != channel) add_positions(axis, depth[axis], 1);
  }

  Term sums = contract(ir::Combiner::dot, {call, factors.finish()}, {call, windows.finish()}, channel + rank);
  if (has_chunks) {
    const Term total = sums.reduce(ir::Combiner::sum, ir::VariableSet::of(0), KeepDims::no);
    ViewBuilder ordered(call, total.tensor());
    ordered.keep(0);
    ordered.keep(rank + 2);
    ordered.keep(1, rank + 2);
    sums = {call, ordered.finish()};
  }
  return Term(call, record_reshape(sums.tensor(), shape, call.caller)).copy();
}

}  // namespace plait::detail
