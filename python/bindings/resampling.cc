// Resizing, and sampling at the points of a grid.
#include <nanobind/stl/variant.h>

#include <algorithm>
#include <variant>

#include "python/bindings/bindings.h"

namespace plait::python {
namespace {

using GivenSize = std::optional<PerAxis<std::variant<int64_t, Shape>>>;
using GivenFactors = std::optional<PerAxis<std::variant<double, std::vector<double>>>>;

Tensor resized(Arg x, const GivenSize& size, const GivenFactors& factors, const std::string& mode,
               bool align_corners, bool antialias) {
  using enum Interpolation;
  if (!size && !factors) throw nb::type_error("interpolate(): give a size or a scale_factor");
  const auto spatial_axes = static_cast<size_t>(std::max(x.tensor().ndim() - 2, 1));
  Shape lengths;
  if (size) {
    const auto* one = std::get_if<int64_t>(&size->value);
    lengths = one != nullptr ? Shape(std::vector(spatial_axes, *one)) : std::get<Shape>(size->value);
  }
  InterpolateOptions options{align_corners, antialias};
  if (factors) {
    const auto* one = std::get_if<double>(&factors->value);
    options.scale_factor = one != nullptr ? std::vector(size ? lengths.size() : spatial_axes, *one)
                                          : std::get<std::vector<double>>(factors->value);
  }
  return interpolate(x, lengths,
                     choice<Interpolation>("mode", mode,
                                           {{"nearest", nearest},
                                            {"nearest-exact", nearest_exact},
                                            {"nearest_exact", nearest_exact},
                                            {"linear", linear},
                                            {"bilinear", bilinear},
                                            {"trilinear", trilinear},
                                            {"cubic", cubic},
                                            {"bicubic", bicubic},
                                            {"lanczos", lanczos},
                                            {"area", area}}),
                     options);
}

Tensor sampled(Arg x, const Tensor& grid, const std::string& mode, const std::string& padding_mode,
               bool align_corners) {
  using enum Interpolation;
  return grid_sample(x, grid,
                     {choice<Interpolation>("mode", mode,
                                            {{"nearest", nearest},
                                             {"linear", linear},
                                             {"bilinear", bilinear},
                                             {"trilinear", trilinear},
                                             {"cubic", cubic},
                                             {"bicubic", bicubic}}),
                      choice<GridPadding>("padding_mode", padding_mode,
                                          {{"zeros", GridPadding::zeros},
                                           {"border", GridPadding::border},
                                           {"reflection", GridPadding::reflection}}),
                      align_corners});
}

}  // namespace

void bind_resampling(nb::module_& module) {
  module
      .def(
          "interpolate", resized, "x"_a, "size"_a = nb::none(), "scale_factor"_a = nb::none(), nb::kw_only(),
          "mode"_a = "nearest", "align_corners"_a = false, "antialias"_a = false,
          "Resamples the last axes to the lengths in `size`, or by scale_factor, as PyTorch does. One number "
          "serves every axis after the first two. The modes are 'nearest', 'nearest-exact', 'linear' or "
          "'bilinear' or 'trilinear', 'cubic' or 'bicubic', 'lanczos' and 'area'. antialias widens the "
          "filter when shrinking, as Pillow does.")
      .def("grid_sample", sampled, "x"_a, "grid"_a, "mode"_a = "bilinear", "padding_mode"_a = "zeros",
           "align_corners"_a = false,
           "x[batch, channels, ...] at the points of grid[batch, ..., coordinates], which run from -1 to 1. "
           "The "
           "first coordinate is along the last axis. The mode is 'nearest', 'bilinear' or 'bicubic', and "
           "padding_mode is 'zeros', 'border' or 'reflection'.")
      .def("affine_grid", &affine_grid, "theta"_a, "size"_a, "align_corners"_a = false,
           "The grid with which grid_sample gives a result of `size`. theta[batch, 2, 3] maps each point (x, "
           "y, 1) "
           "of the result to one of the source, and theta[batch, 3, 4] does so for volumes.");
}

}  // namespace plait::python
