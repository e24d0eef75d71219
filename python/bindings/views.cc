// The functions that give views, as NumPy's do. Indexing gives them too.
#include <nanobind/stl/variant.h>

#include <numeric>
#include <variant>

#include "python/bindings/bindings.h"

namespace plait::python {
namespace {

constexpr Array::Access kWritable = Array::Access::write, kReadOnly = Array::Access::read_only;

// kOp(x, arguments...), as a view.
template <auto kOp, Array::Access kAccess = kWritable, class... Arguments>
ArrayObject viewed(Array& x, const Arguments&... arguments) {
  return x.view(make_view_step([arguments..., caller = here()](const Tensor& base) {
                  return kOp({base, caller}, arguments...);
                }),
                kAccess);
}

ArrayObject reshaped(Array& x, const Shape& shape, std::optional<bool> copy) {
  if (copy != true) return x.reshaped(shape, copy != false, here());
  return Array::make(unlocked(
      [result = x.value().reshape(shape, here())](Caller caller) { return plait::copy({result, caller}); }));
}

ArrayObject transposed_matrix(Array& x) {
  if (x.value().ndim() != 2) throw nb::value_error("T is for matrices: use mT or permute_dims");
  return viewed<t>(x);
}

ArrayObject with_new_axes(Array& x, const Axes& axes) {
  const int64_t rank = x.value().ndim() + std::ssize(axes);
  // The standard asks for this exception here alone.
  for (const int64_t axis : axes) {
    if (axis < -rank || axis >= rank)
      throw nb::index_error(
          nb::str("axis {} is out of range for a result of rank {}").format(axis, rank).c_str());
  }
  return viewed<expand_dims>(x, axes);
}

ArrayObject real_part(nb::handle_t<Array> z) {
  Array& x = *Array::in(z);
  return has_complex_elements(x.value().dtype()) ? viewed<real>(x) : ArrayObject(nb::borrow(z));
}

// A write to a real tensor's `imag` would be lost. The function gives zeros that stand alone.
template <ArrayObject (*kMakeZeros)(Tensor)>
ArrayObject imaginary_part(Array& z) {
  return has_complex_elements(z.value().dtype()) ? viewed<imag>(z) : kMakeZeros(imag({z.value(), here()}));
}

void assign_imaginary_part(Array& z, nb::handle value) {
  imaginary_part<Array::make_read_only>(z)[nb::ellipsis()] = value;
}

ArrayObject broadcast(Array& x, const Shape& shape) { return viewed<broadcast_to, kReadOnly>(x, shape); }

ArrayObject squeezed(Array& x, const std::optional<Axes>& axes) {
  if (axes) return viewed<static_cast<Tensor (*)(Arg, const Axes&)>(squeeze)>(x, *axes);
  return viewed<static_cast<Tensor (*)(Arg)>(squeeze)>(x);
}

ArrayObject permuted(Array& x, const std::optional<Axes>& axes) {
  if (axes) return viewed<permute>(x, *axes);
  std::vector<int> reversed(x.value().ndim());
  std::iota(reversed.rbegin(), reversed.rend(), 0);
  return viewed<permute>(x, Axes(reversed));
}

// NumPy's method lists all the axes, where PyTorch's and C++'s name two to swap.
ArrayObject transposed(Array& x, const nb::args& given) {
  if (given.size() == 0 || (given.size() == 1 && given[0].is_none())) return permuted(x, none);
  const nb::handle listed = given.size() == 1 ? given[0] : nb::handle(given);
  if (is_too_long(listed, kMaxAxisItems)) refuse_length(kMaxAxisItems);
  const std::optional<Axes> axes = axes_in(listed);
  if (!axes) throw nb::type_error("transpose(): axes must be integers");
  if (given.size() == 2 && (x.value().ndim() != 2 || *axes->begin() == 0 || *axes->begin() == -2)) {
    throw nb::value_error(
        "transpose takes the new order of all the axes, as in NumPy, and does not swap the two that it is "
        "given: "
        "for that use swapaxes");
  }
  return permuted(x, axes);
}

// As in NumPy: into equal parts, or at positions, which are the bounds of slices.
TensorTuple parts_of(Array& x, const std::variant<int64_t, std::vector<int64_t>>& where, Axis axis) {
  nb::list parts;
  if (const auto* count = std::get_if<int64_t>(&where)) {
    Extent start = 0;
    for (const Tensor& part : split({x.value(), here()}, *count, axis)) {
      parts.append(viewed<narrow>(x, axis, start, part.extent(axis)));
      start = start + part.extent(axis);
    }
    return nb::tuple(parts);
  }
  std::optional<Extent> start;
  for (const int64_t position : std::get<1>(where))
    parts.append(
        viewed<slice>(x, axis, std::exchange(start, position), std::optional<Extent>(position), int64_t{1}));
  parts.append(viewed<slice>(x, axis, start, std::optional<Extent>(), int64_t{1}));
  return nb::tuple(parts);
}

bool stretches(const Shape& from, const Shape& to) {
  const auto is_one = [](Extent extent) { return extent.is_number() && extent.value() == 1; };
  if (from.size() != to.size()) return true;
  for (std::ptrdiff_t axis = 0; axis < std::ssize(from); ++axis) {
    if (is_one(from.extent(axis)) && !is_one(to.extent(axis))) return true;
  }
  return false;
}

// As in NumPy, one that has the shape already stays writable.
TensorTuple broadcast_together(const nb::args& arrays) {
  const Tensors results = broadcast_tensors(tensors_in(arrays, "arrays"), here());
  nb::list views;
  for (size_t position = 0; position < results.size(); ++position) {
    Array& x = *Array::in(arrays[position]);
    const Shape shape = results[position].shape();
    views.append(stretches(x.value().shape(), shape) ? broadcast(x, shape) : nb::borrow(arrays[position]));
  }
  return nb::tuple(views);
}

Shape common_shape(const nb::args& shapes) {
  Shape common;
  for (const nb::handle given : shapes) common = broadcast_shapes(common, as_shape(given), here());
  return common;
}

TensorTuple unstacked(Array& x, int axis) {
  const Caller caller = here();
  nb::list parts;
  for (Tensor& part : unstack({x.value(), caller}, axis)) {
    const auto take = [axis, caller, position = parts.size()](const Tensor& base) {
      return base.narrow(axis, position, 1, caller).squeeze(axis, caller);
    };
    parts.append(part.ndim() == 0 ? Array::make_element(detail::snapshot({part, caller}))
                                  : x.adopt(std::move(part), make_view_step(take)));
  }
  return nb::tuple(parts);
}

}  // namespace

void bind_views(nb::module_& module, TensorClass& tensor) {
  const auto def_both = [&](const char* name, auto function, const auto&... rest) {
    module.def(name, function, "x"_a, rest...);
    tensor.def(name, function, rest...);
  };
  def_both("squeeze", squeezed, "axis"_a = nb::none(),
           "A view without the given axes of length 1, or without all of those.");
  def_both("swapaxes", viewed<transpose, kWritable, Axis, Axis>, "axis1"_a, "axis2"_a,
           "A view in which two axes have changed places.");
  def_both("narrow", viewed<narrow, kWritable, Axis, Extent, Extent>, "axis"_a, "start"_a, "length"_a,
           "A view of `length` elements from `start` along an axis. Unlike a slice's, they must all exist.");
  def_both("unfold", viewed<unfold, kReadOnly, Axis, int64_t, int64_t>, "axis"_a, "size"_a, "step"_a = 1,
           "A read-only view of sliding windows of `size` elements, `step` apart. The axis then counts them, "
           "and a new last axis runs along each.");
  def_both("diagonal", viewed<diagonal, kReadOnly, int64_t, Axis, Axis>, "offset"_a = 0, "axis1"_a = 0,
           "axis2"_a = 1,
           "A read-only view in which two axes give way to a last one, along their diagonal. A positive "
           "offset lies above the main one.");
  tensor.def_prop_ro("T", transposed_matrix, "The transpose of a matrix, as a view.")
      .def_prop_rw(
          "real", real_part,
          [](nb::handle_t<Array> z, nb::handle value) { real_part(z)[nb::ellipsis()] = value; },
          "The real part, as a view.")
      .def_prop_rw("imag", imaginary_part<Array::make_read_only>, assign_imaginary_part,
                   "The imaginary part, as a view. That of a real tensor is zeros.")
      .def("conj", &conj, "The complex conjugate.")
      .def_prop_ro("mT", viewed<t>, "A view with the last two axes swapped.")
      .def("transpose", transposed, "axes"_a,
           "A view with the axes in this order, or reversed, as in NumPy. To swap two, use swapaxes.")
      .def(
          "reshape",
          [](Array& x, const nb::args& extents) {
            return x.reshaped(as_shape(extents.size() == 1 ? extents[0] : nb::handle(extents)), true, here());
          },
          "shape"_a,
          "The same elements in another shape, of which one length may be -1. It is a view where NumPy's "
          "is.");
  module
      .def(
          "reshape", reshaped, "x"_a, "shape"_a, nb::kw_only(), "copy"_a = nb::none(),
          "The same elements in another shape, of which one length may be -1. It is a view where NumPy's is.")
      .def("real", real_part, nb::sig("def real(x: Tensor, /) -> Tensor"),
           "The real part, as a view. That of a real tensor is x itself.")
      .def("imag", imaginary_part<Array::make>, nb::sig("def imag(x: Tensor, /) -> Tensor"),
           "The imaginary part, as a view. That of a real tensor is zeros.")
      .def("broadcast_to", broadcast, "x"_a, "shape"_a,
           "A read-only view that repeats x along new leading axes and axes of length 1.")
      .def("broadcast_shapes", common_shape, "shapes"_a, "The shape that all of these broadcast to.")
      .def("broadcast_arrays", broadcast_together, "arrays"_a,
           "Each tensor in the shape that they all broadcast to.")
      .def("expand_dims", with_new_axes, "x"_a, "axis"_a,
           "A view with axes of length 1 at these places in the result.")
      .def("permute_dims", viewed<permute, kWritable, Axes>, "x"_a, "axes"_a,
           "A view whose axis i is axis axes[i] of x.")
      .def("transpose", permuted, "x"_a, "axes"_a = nb::none(),
           "permute_dims, which with no axes reverses them.")
      .def("moveaxis", viewed<moveaxis, kWritable, Axes, Axes>, "x"_a, "source"_a, "destination"_a,
           "A view in which these axes have moved, and the others keep their order.")
      .def("matrix_transpose", viewed<t>, "x"_a, "A view with the last two axes swapped.")
      .def(
          "flip",
          [](Array& x, const std::optional<Axes>& axes) {
            return viewed<flip>(x, axes_or_all(x.value(), axes));
          },
          "x"_a, "axis"_a = nb::none(), "A view that runs backwards along the given axes, or along all.")
      .def("unstack", unstacked, "x"_a, nb::kw_only(), "axis"_a = 0,
           "A view for each position along an axis, without that axis.")
      .def("split", parts_of, "x"_a, "indices_or_sections"_a, "axis"_a = 0,
           "Views of x along an axis: that many equal parts or, as in NumPy, the parts between the listed "
           "positions.");
}

}  // namespace plait::python
