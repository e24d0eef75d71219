// Tensors from and to the buffer protocol.
#include <algorithm>
#include <bit>
#include <memory>
#include <string_view>

#include <plait/other_arrays.h>

#include "python/bindings/bindings.h"

namespace plait::python {
namespace {

// The last tensor may go on any thread, and after the interpreter has.
std::shared_ptr<Py_buffer> view_of(nb::handle object, int flags) {
  auto view = std::make_unique<Py_buffer>();
  if (PyObject_GetBuffer(object.ptr(), view.get(), flags) != 0) throw nb::python_error();
  return {view.release(), [](Py_buffer* last) {
            const std::unique_ptr<Py_buffer> owner(last);
            if (!nb::is_alive()) return;
            if (const nb::gil_scoped_acquire gil; gil.is_valid()) PyBuffer_Release(last);
          }};
}

struct Format {
  DType dtype;
  bool is_swapped;
};

Format format_of(const Py_buffer& view) {
  const std::string_view format = view.format != nullptr ? view.format : "B";
  const std::string_view code = format.substr(std::min(format.find_first_not_of("@=<>!"), format.size()));
  const bool is_big = format.starts_with('>') || format.starts_with('!');
  const bool is_swapped = std::endian::native == std::endian::little ? is_big : format.starts_with('<');
  const auto is_one_of = [&](std::string_view codes) {
    return code.size() == 1 && codes.find(code) != std::string_view::npos;
  };
  const auto size = static_cast<size_t>(view.itemsize);
  if ((code == "Zf" && size == 8) || (code == "Zd" && size == 16))
    return {size == 8 ? c64 : c128, is_swapped};
  if (std::has_single_bit(size) && size <= 8) {
    const int width = std::countr_zero(size);
    if (is_one_of("bhilqn")) return {std::array{i8, i16, i32, i64}[width], is_swapped};
    if (is_one_of("BHILQN")) return {std::array{u8, u16, u32, u64}[width], is_swapped};
    if (is_one_of("efd") && width > 0) return {std::array{f16, f32, f64}[width - 1], is_swapped};
    if (is_one_of("?") && width == 0) return {boolean, false};
  }
  throw nb::type_error(
      ("no dtype holds the elements of a buffer of format '" + std::string(format) + "'").c_str());
}

Shape shape_of(const Py_buffer& view) { return std::span(view.shape, view.ndim); }

// None, unless each is a whole number of elements.
std::optional<Strides> strides_of(const Py_buffer& view) {
  std::vector<int64_t> strides(view.ndim);
  int64_t dense = view.itemsize;
  for (int axis = view.ndim - 1; axis >= 0; dense *= view.shape[axis--]) {
    const int64_t bytes = view.strides != nullptr ? view.strides[axis] : dense;
    if (bytes % view.itemsize != 0) return none;
    strides[axis] = bytes / view.itemsize;
  }
  return strides;
}

Tensor copy_of(const Py_buffer& view, Format format) {
  std::vector<std::byte> bytes(view.len);
  if (view.len > 0 && PyBuffer_ToContiguous(bytes.data(), &view, view.len, 'C') != 0)
    throw nb::python_error();
  const Py_ssize_t size = view.itemsize / (has_complex_elements(format.dtype) ? 2 : 1);
  for (auto number = bytes.begin(); format.is_swapped && number != bytes.end(); number += size)
    std::reverse(number, number + size);
  return from_bytes(bytes, shape_of(view), format.dtype, here());
}

}  // namespace

Tensor import_buffer(nb::handle object, bool copy) {
  std::shared_ptr<Py_buffer> view = view_of(object, PyBUF_RECORDS_RO);
  // NumPy's dates give their bytes.
  if (view->ndim != 0 && nb::getattr(object, "ndim", nb::none()).equal(nb::int_(0)))
    throw nb::type_error(nb::str("no dtype holds a {}").format(nb::inst_name(object)).c_str());
  const Format format = format_of(*view);
  if (copy || view->len == 0) return copy_of(*view, format);
  if (format.is_swapped) throw nb::value_error("swapping the order of bytes takes a copy, and copy is False");

  const std::optional<Strides> strides = strides_of(*view);
  if (!strides)
    throw nb::value_error("a stride that is not a whole number of elements takes a copy, and copy is False");
  return borrow(
      view->buf, format.dtype, shape_of(*view), *strides, [view]() mutable { view.reset(); }, here());
}

void copy_to_buffer(Tensor x, nb::handle destination) {
  require_constant(x, "the destination");
  if (PyObject_CheckBuffer(destination.ptr()) == 0) {
    throw nb::type_error(nb::str("destination must be a NumPy array or another writable buffer, not a {}")
                             .format(nb::inst_name(destination))
                             .c_str());
  }
  const std::shared_ptr<Py_buffer> view = view_of(destination, PyBUF_RECORDS);
  const Format format = format_of(*view);
  const std::optional<Strides> strides = strides_of(*view);
  if (format.is_swapped || !strides)
    throw nb::value_error("destination needs the native order of bytes, and strides of whole elements");
  unlocked([&](Caller caller) {
    detail::check_destination("copy_to", x, shape_of(*view), caller);
    x.copy_to(view->buf, format.dtype, *strides, caller);
  });
}

}  // namespace plait::python
