// Views, casts, joining and padding.
#include <nanobind/stl/pair.h>
#include <nanobind/stl/variant.h>

#include <variant>

#include "python/bindings/bindings.h"

namespace plait::python {
namespace {

Tensor reshaped(Arg x, const Shape& shape, std::optional<bool> copy) {
  const Tensor result = copy == false ? view(x, shape) : reshape(x, shape);
  return copy == true ? as_tensor(nb::cast(result), none, none, true) : result;
}

nb::object cast_to(nb::handle_t<Tensor> x, DType dtype, bool copy, std::optional<Device> device) {
  const Tensor& given = *tensor_in(x);
  if (!copy && dtype == given.dtype() && device.value_or(given.device()) == given.device())
    return nb::borrow(x);
  return nb::cast(moved_to(dtype == given.dtype() ? lazy_copy(given) : given.astype(dtype, here()), device));
}

Tensor transposed_matrix(Arg x) {
  if (x.tensor().ndim() != 2) throw nb::value_error("T is for matrices: use mT or permute_dims");
  return t(x);
}

Tensor with_new_axes(Arg x, const Axes& axes) {
  const int64_t rank = x.tensor().ndim() + std::ssize(axes);
  // The standard asks for this exception here alone.
  for (const int64_t axis : axes) {
    if (axis < -rank || axis >= rank)
      throw nb::index_error(
          nb::str("axis {} is out of range for a result of rank {}").format(axis, rank).c_str());
  }
  return expand_dims(x, axes);
}

Tensor joined(const Tensors& arrays, std::optional<int> axis) {
  if (axis) return concat(arrays, *axis, here());
  Tensors rows;
  for (const Tensor& array : arrays) rows.push_back(flattened({array, here()}));
  return concat(rows, 0, here());
}

Tensor rolled(Arg x, const PerAxis<std::variant<int64_t, std::vector<int64_t>>>& shift,
              const std::optional<Axes>& axes) {
  const auto* one = std::get_if<int64_t>(&shift.value);
  if (axes) return roll(x, one != nullptr ? std::vector{*one} : std::get<1>(shift.value), *axes);
  if (one == nullptr) throw nb::value_error("several shifts need as many axes");
  return roll(x, *one);
}

Tensor padded(Arg x, const Padding& padding, const std::string& mode, Operand value) {
  if (mode == "constant") return pad(x, padding, value);
  if (mode == "edge") return pad(x, padding, PadMode::edge);
  if (mode == "reflect") return pad(x, padding, PadMode::reflect);
  if (mode == "wrap") return pad(x, padding, PadMode::wrap);
  throw nb::value_error("mode is 'constant', 'edge', 'reflect' or 'wrap'");
}

Shape common_shape(const nb::args& shapes) {
  Shape common;
  for (const nb::handle given : shapes) common = broadcast_shapes(common, as_shape(given), here());
  return common;
}

}  // namespace

void bind_manipulation(nb::module_& module, TensorClass& tensor) {
  const auto any_axis = "axis"_a = nb::none();
  tensor.def_prop_ro("T", transposed_matrix)
      .def_prop_ro("mT", &t)
      .def("reshape",
           [](Arg x, const nb::args& extents) {
             return reshape(x, as_shape(extents.size() == 1 ? extents[0] : nb::handle(extents)));
           })
      .def("astype", &astype, "dtype"_a);
  module.def("reshape", reshaped, "x"_a, "shape"_a, nb::kw_only(), "copy"_a = nb::none())
      .def("astype", cast_to, "x"_a, "dtype"_a, nb::kw_only(), "copy"_a = true, "device"_a = nb::none(),
           nb::sig(
               "def astype(x: Tensor, dtype: DType, *, copy: bool = True, device: Device | str | None = None)"
               " -> Tensor"))
      .def("broadcast_to", &broadcast_to, "x"_a, "shape"_a)
      .def("broadcast_shapes", common_shape, "shapes"_a)
      .def(
          "broadcast_arrays",
          [](const nb::args& arrays) { return to_tuple(broadcast_tensors(tensors_in(arrays), here())); },
          "arrays"_a)
      .def("expand_dims", with_new_axes, "x"_a, "axis"_a)
      .def("squeeze", &squeeze, "x"_a, "axis"_a)
      .def("permute_dims", &permute, "x"_a, "axes"_a)
      .def("moveaxis", &moveaxis, "x"_a, "source"_a, "destination"_a)
      .def("matrix_transpose", &t, "x"_a)
      .def(
          "flip",
          [](Arg x, const std::optional<Axes>& axes) { return flip(x, axes_or_all(x.tensor(), axes)); },
          "x"_a, nb::kw_only(), any_axis)
      .def("concat", joined, "arrays"_a, nb::kw_only(), "axis"_a.none() = 0)
      .def(
          "stack", [](const Tensors& arrays, int axis) { return stack(arrays, axis, here()); }, "arrays"_a,
          nb::kw_only(), "axis"_a = 0)
      .def(
          "unstack", [](Arg x, int axis) { return to_tuple(unstack(x, axis)); }, "x"_a, nb::kw_only(),
          "axis"_a = 0)
      .def(
          "repeat",
          [](Arg x, Tensor counts, std::optional<int> axis) {
            const Tensor source = axis ? x.tensor() : flattened(x);
            return unlocked(
                [&](Caller caller) { return repeat({source, caller}, counts, axis.value_or(0)); });
          },
          "x"_a, "repeats"_a, nb::kw_only(), any_axis)
      .def(
          "repeat",
          [](Arg x, Extent count, std::optional<int> axis) {
            return axis ? repeat(x, count, *axis) : repeat(x, count);
          },
          "x"_a, "repeats"_a, nb::kw_only(), any_axis)
      .def("roll", rolled, "x"_a, "shift"_a, nb::kw_only(), any_axis)
      .def("tile", &tile, "x"_a, "repetitions"_a)
      .def("pad", padded, "x"_a, "padding"_a, nb::kw_only(), "mode"_a = "constant", "value"_a = 0,
           "With (before, after) for every axis. The modes are 'constant', 'edge', 'reflect' and 'wrap'.");
}

}  // namespace plait::python
