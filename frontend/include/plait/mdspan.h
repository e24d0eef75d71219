// Conversions to and from mdspan: C++23's std::mdspan, or its reference implementation for earlier standards.
// This header includes neither, and <plait/plait.h> leaves it out. Any strided layout serves.
#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <span>
#include <tuple>
#include <type_traits>
#include <utility>

#include <plait/creation.h>
#include <plait/other_arrays.h>
#include <plait/tensor.h>

namespace plait {

namespace detail {

// Its elements lie in memory as they are: an accessor that scales or converts them would be bypassed.
template <class Span>
concept Mdspan = Element<typename Span::value_type> && Span::is_always_strided() &&
                 std::same_as<typename Span::data_handle_type, typename Span::element_type*> &&
                 std::same_as<typename Span::reference, typename Span::element_type&>;

template <Mdspan Span>
struct MdspanLayout {
  explicit MdspanLayout(const Span& span) : first(span.data_handle()) {
    if constexpr (Span::rank() > 0) {
      for (size_t axis = 0; axis < Span::rank(); ++axis) {
        shape[axis] = static_cast<int64_t>(span.extent(axis));
        strides[axis] = static_cast<int64_t>(span.stride(axis));
      }
    }
    if (!span.empty())
      first += std::apply(span.mapping(), std::array<typename Span::index_type, Span::rank()>{});
  }

  typename Span::element_type* first;
  std::array<int64_t, Span::rank()> shape{};
  std::array<int64_t, Span::rank()> strides{};
};

}  // namespace detail

// A view of the elements, with no copy. Keep them alive and unchanged until the results that read them are
// computed, and the view is gone.
template <detail::Mdspan Span>
[[nodiscard]] Tensor borrow(const Span& span, Caller caller = Caller::current()) {
  const detail::MdspanLayout layout(span);
  return borrow(layout.first, detail::dtype_of<typename Span::value_type>(), layout.shape, layout.strides, {},
                caller);
}

// A row-major copy.
template <detail::Mdspan Span>
[[nodiscard]] Tensor from_mdspan(const Span& span, Caller caller = Caller::current()) {
  return copy({borrow(span, caller), caller});
}

// Computes x straight into the elements, which have its shape and dtype.
template <detail::Mdspan Span>
void copy_to(const Tensor& x, const Span& span, Caller caller = Caller::current()) {
  const detail::MdspanLayout layout(span);
  detail::check_destination("copy_to", x, layout.shape, caller);
  x.copy_to(layout.first, layout.strides, caller);
}

// Computes and stores x, and gives a view of its memory, which lasts until that handle is rebound or
// destroyed. `Span` has const elements of its dtype. It throws unless `Span` can have its shape and strides,
// which layout_stride can if they are all positive.
template <detail::Mdspan Span>
  requires std::is_const_v<typename Span::element_type>
[[nodiscard]] Span to_mdspan(const Tensor& x, Caller caller = Caller::current()) {
  detail::check_constant("to_mdspan", x, caller);
  using Mapping = typename Span::mapping_type;
  using Indices = std::array<typename Span::index_type, Span::rank()>;
  const auto require = [&](bool holds) {
    if (holds) return;
    detail::throw_error<ShapeError>("to_mdspan", caller, "this type of mdspan cannot have the shape ",
                                    x.shape(), " with the strides ", x.strides(caller));
  };
  require(std::cmp_equal(x.ndim(), Span::rank()) &&
          std::in_range<typename Span::index_type>(x.numel(caller)));
  Indices extents{};
  Indices strides{};
  for (size_t axis = 0; axis < extents.size(); ++axis) {
    const int64_t extent = x.size(axis, caller);
    const int64_t stride = extent > 1 && x.numel() > 0 ? x.strides(caller)[axis] : 1;
    const size_t fixed = Span::static_extent(axis);
    require(stride > 0 && std::in_range<typename Span::index_type>(stride * extent) &&
            (fixed == std::dynamic_extent || std::cmp_equal(fixed, extent)));
    extents[axis] = static_cast<typename Span::index_type>(extent);
    strides[axis] = static_cast<typename Span::index_type>(stride);
  }
  const auto* first = static_cast<typename Span::data_handle_type>(
      detail::first_element("to_mdspan", x, detail::dtype_of<typename Span::value_type>(), caller));
  const typename Span::extents_type shape(extents);
  if constexpr (std::constructible_from<Mapping, typename Span::extents_type, Indices>) {
    return {first, Mapping(shape, strides)};
  } else {
    const Span span(first, Mapping(shape));
    const detail::MdspanLayout layout(span);
    for (size_t axis = 0; axis < extents.size(); ++axis)
      require(span.empty() || extents[axis] == 1 || std::cmp_equal(layout.strides[axis], strides[axis]));
    return span;
  }
}
// The memory of a temporary would be gone.
template <class Span>
void to_mdspan(const Tensor&& x) = delete;

}  // namespace plait
