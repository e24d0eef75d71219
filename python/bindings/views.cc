// The functions that give views, as NumPy's do. Indexing gives them too.
#include "python/bindings/bindings.h"

namespace plait::python {
namespace {

// kOp(x, arguments...), as a view.
template <auto kOp, class... Arguments>
ArrayObject viewed(Array& x, const Arguments&... arguments) {
  return x.view(make_step(
      [arguments..., caller = here()](const Tensor& base) { return kOp({base, caller}, arguments...); }));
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

ArrayObject broadcast(Array& x, const Shape& shape) {
  return x.view(
      make_step([shape, caller = here()](const Tensor& base) { return base.broadcast_to(shape, caller); }),
      Array::Access::read_only);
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
  const Tensors results = broadcast_tensors(tensors_in(arrays), here());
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
                                  : x.adopt(std::move(part), make_step(take)));
  }
  return nb::tuple(parts);
}

}  // namespace

void bind_views(nb::module_& module, TensorClass& tensor) {
  tensor.def_prop_ro("T", transposed_matrix)
      .def_prop_ro("mT", viewed<t>)
      .def("reshape", [](Array& x, const nb::args& extents) {
        return x.reshaped(as_shape(extents.size() == 1 ? extents[0] : nb::handle(extents)), true, here());
      });
  module.def("reshape", reshaped, "x"_a, "shape"_a, nb::kw_only(), "copy"_a = nb::none())
      .def("broadcast_to", broadcast, "x"_a, "shape"_a)
      .def("broadcast_shapes", common_shape, "shapes"_a)
      .def("broadcast_arrays", broadcast_together, "arrays"_a)
      .def("expand_dims", with_new_axes, "x"_a, "axis"_a)
      .def("squeeze", viewed<squeeze, Axes>, "x"_a, "axis"_a)
      .def("permute_dims", viewed<permute, Axes>, "x"_a, "axes"_a)
      .def("moveaxis", viewed<moveaxis, Axes, Axes>, "x"_a, "source"_a, "destination"_a)
      .def("matrix_transpose", viewed<t>, "x"_a)
      .def(
          "flip",
          [](Array& x, const std::optional<Axes>& axes) {
            return viewed<flip>(x, axes_or_all(x.value(), axes));
          },
          "x"_a, nb::kw_only(), "axis"_a = nb::none())
      .def("unstack", unstacked, "x"_a, nb::kw_only(), "axis"_a = 0);
}

}  // namespace plait::python
