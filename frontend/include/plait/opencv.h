// Conversions to and from OpenCV's cv::Mat. <plait/plait.h> leaves this header out, and only a program that
// includes it needs OpenCV.
//
// As in OpenCV's Python module, an image is [rows, columns], or [rows, columns, channels] if it has several
// channels. Their order, such as BGR, is left as it is.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>
#include <opencv2/core.hpp>
#include <utility>
#include <vector>

#include <plait/creation.h>
#include <plait/other_arrays.h>
#include <plait/tensor.h>

namespace plait {

namespace detail {

inline constexpr std::array<std::pair<int, DType>, 8> kOpenCvDepths = {{{CV_8U, u8},
                                                                        {CV_8S, i8},
                                                                        {CV_16U, u16},
                                                                        {CV_16S, i16},
                                                                        {CV_32S, i32},
                                                                        {CV_16F, f16},
                                                                        {CV_32F, f32},
                                                                        {CV_64F, f64}}};

struct MatLayout {
  MatLayout(const cv::Mat& mat, bool has_channel_axis, Caller caller) {
    const auto* depth = std::ranges::find(kOpenCvDepths, mat.depth(), &std::pair<int, DType>::first);
    if (depth == kOpenCvDepths.end())
      throw_error<DTypeError>("cv::Mat", caller, "plait has no dtype for OpenCV's depth ", mat.depth());
    dtype = depth->second;
    if (mat.dims == 0) shape = strides = {0, 0};  // a Mat that was never given a size
    for (int axis = 0; axis < mat.dims; ++axis) {
      shape.push_back(mat.size[axis]);
      strides.push_back(static_cast<int64_t>(mat.step1(axis)));
    }
    if (!has_channel_axis) return;
    shape.push_back(mat.channels());
    strides.push_back(1);
  }

  DType dtype;
  std::vector<int64_t> shape;
  std::vector<int64_t> strides;
};

}  // namespace detail

// A view of an image or of a region of one, with no copy. It shares ownership of the pixels if the Mat does.
// Keep them unchanged until the results that read them are computed, and the view is gone.
[[nodiscard]] inline Tensor borrow(const cv::Mat& mat, Caller caller = Caller::current()) {
  const detail::MatLayout layout(mat, mat.channels() > 1, caller);
  return borrow(
      mat.data, layout.dtype, layout.shape, layout.strides, [owner = mat]() mutable { owner.release(); },
      caller);
}

// A row-major copy.
[[nodiscard]] inline Tensor from_opencv(const cv::Mat& mat, Caller caller = Caller::current()) {
  return copy({borrow(mat, caller), caller});
}

// Computes x straight into the pixels of an image or a region, as in copy_to(x, image(rect)). That has the
// shape and dtype of x: it is never reallocated.
inline void copy_to(const Tensor& x, const cv::Mat& mat, Caller caller = Caller::current()) {
  const detail::MatLayout layout(mat, mat.channels() > 1 || x.ndim() == mat.dims + 1, caller);
  detail::check_destination("copy_to", x, layout.shape, caller);
  x.copy_to(mat.data, layout.dtype, layout.strides, caller);
}

// An expression such as mat.t() has no pixels of its own.
void copy_to(const Tensor& x, const cv::MatExpr& expression) = delete;

// A new image, from a tensor of rank 2 or 3 in a dtype that OpenCV has.
[[nodiscard]] inline cv::Mat to_opencv(const Tensor& x, Caller caller = Caller::current()) {
  detail::check_constant("to_opencv", x, caller);
  const auto* depth = std::ranges::find(detail::kOpenCvDepths, x.dtype(), &std::pair<int, DType>::second);
  if (depth == detail::kOpenCvDepths.end())
    detail::throw_error<DTypeError>("to_opencv", caller, "OpenCV has no depth for ", x.dtype(),
                                    ": use astype");
  const int64_t channels = x.ndim() == 3 ? x.size(2, caller) : 1;
  if (x.ndim() < 2 || x.ndim() > 3 || channels < 1 || channels > CV_CN_MAX ||
      std::max(x.size(0, caller), x.size(1, caller)) > std::numeric_limits<int>::max()) {
    detail::throw_error<ShapeError>("to_opencv", caller,
                                    "an image is [rows, columns] or [rows, columns, channels], with 1 to ",
                                    CV_CN_MAX, " channels, and not ", x.shape());
  }
  cv::Mat mat(static_cast<int>(x.size(0)), static_cast<int>(x.size(1)),
              CV_MAKETYPE(depth->first, static_cast<int>(channels)));
  copy_to(x, mat, caller);
  return mat;
}

}  // namespace plait
