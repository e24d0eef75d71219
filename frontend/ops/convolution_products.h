// A convolution and its two adjoints, as contractions of views. No window is copied.
//
// All three relate an image[batch, in, length...], a weight[out, in / groups, size...] and a
// response[batch, out, count...], and each computes one of those from the other two. The batch axis may be
// missing. The operands have one dtype, which a contraction works in.
#pragma once

#include <cstdint>
#include <span>

#include <absl/container/inlined_vector.h>

#include "frontend/ops/term.h"

namespace plait::detail {

// Position i of the response and tap k of the weight meet the image at i * stride + k * dilation - padding.
// Outside its length the image is 0, so any lengths and counts go together.
struct ConvGeometry {
  struct Axis {
    int64_t stride;
    int64_t dilation;
    int64_t padding;
  };

  int rank() const { return static_cast<int>(axes.size()); }
  int channel_axis(const Term& x) const { return x.tensor().ndim() - rank() - 1; }
  // Of an image, a weight or a response.
  ExtentList spatial_extents(const Term& x) const {
    return extents_of(Shape(words_of(x.shape()).last(axes.size())));
  }

  absl::InlinedVector<Axis, 3> axes;
  int64_t groups = 1;
};

// The response.
Term convolve(const Term& image, const Term& weight, const ConvGeometry& geometry, const ExtentList& counts);
// The image. Along an axis with a stride, it throws unless the weight's size is a number.
Term convolve_transposed(const Term& response, const Term& weight, const ConvGeometry& geometry,
                         const ExtentList& lengths);
// The weight.
Term correlate(const Term& image, const Term& response, const ConvGeometry& geometry,
               const ExtentList& sizes);

// With `before` zeros in front of each of its last axes, and as many behind as make them at least that long.
Term padded_to_reach(const Term& x, std::span<const Extent> before, std::span<const Extent> lengths);

// The first two above note these, so that each has the other as its gradient.
void note_convolution(const Term& image, const Term& weight, const Term& response,
                      const ConvGeometry& geometry);
void note_transposed_convolution(const Term& response, const Term& weight, const Term& image,
                                 const ConvGeometry& geometry);

}  // namespace plait::detail
