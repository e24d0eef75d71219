// Resampling images and volumes, as PyTorch does: to another size, or at the points of a grid.
#pragma once

#include <cstdint>
#include <vector>

#include <plait/tensor.h>

#pragma GCC visibility push(default)
namespace plait {

// `linear` and `cubic` serve any number of axes, and the names with bi- or tri- are the same for two or
// three. `nearest` takes the element under the start of each new one, and `nearest_exact` that under its
// center. `area` is an adaptive average pool. `lanczos` has three lobes, and needs `antialias`.
enum class Interpolation : uint8_t {
  nearest,
  linear,
  bilinear,
  trilinear,
  cubic,
  bicubic,
  lanczos,
  nearest_exact,
  area
};

struct InterpolateOptions {
  // Lines up the centers of the first and the last elements, rather than their outer edges.
  bool align_corners = false;
  // Widens the filter when shrinking, so that every element counts. The filters are then Pillow's.
  bool antialias = false;
  // One for each axis. The new elements lie 1 / factor apart. If `size` is empty, it is the old extents times
  // these, rounded down.
  std::vector<double> scale_factor = {};
};

// Resamples the last axes of x to the extents in `size`. It keeps the dtype: an integer result is rounded to
// the nearest, and saturates.
[[nodiscard]] Tensor interpolate(Arg x, const Shape& size, Interpolation mode = Interpolation::nearest,
                                 bool align_corners = false);
[[nodiscard]] Tensor interpolate(Arg x, const Shape& size, Interpolation mode,
                                 const InterpolateOptions& options);

// What lies outside an image: zeros, its nearest element, or its mirror image.
enum class GridPadding : uint8_t { zeros, border, reflection };

struct GridSampleOptions {
  // Nearest, linear or cubic. As in PyTorch, `bilinear` and `bicubic` serve volumes too.
  Interpolation mode = Interpolation::bilinear;
  GridPadding padding_mode = GridPadding::zeros;
  // Whether -1 and 1 are the centers of the first and the last elements, rather than their outer edges.
  bool align_corners = false;
};

// x[batch, channels, height, width] at the points of grid[batch, rows, columns, 2], which gives
// [batch, channels, rows, columns]. Likewise with one or three spatial axes. A point's coordinates run from
// -1 to 1, and the first is along the last axis of x. The result has the dtype of x.
[[nodiscard]] Tensor grid_sample(Arg x, const Tensor& grid, const GridSampleOptions& options = {});

// The grid for a result of `size`, such as [batch, channels, rows, columns], in which theta[batch, 2, 3] maps
// each point (x, y, 1) of the result to one of the source. Likewise with one or three spatial axes.
[[nodiscard]] Tensor affine_grid(Arg theta, const Shape& size, bool align_corners = false);

}  // namespace plait
#pragma GCC visibility pop
