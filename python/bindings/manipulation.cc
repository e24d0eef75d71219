// Casts, joining and padding.
#include <nanobind/stl/pair.h>
#include <nanobind/stl/variant.h>

#include <variant>

#include "python/bindings/bindings.h"

namespace plait::python {
namespace {

Tensor cast_copy(const Tensor& x, DType dtype) {
  const Tensor cast = x.astype(dtype, here());
  return dtype == x.dtype() ? independent_copy(cast) : cast;
}

nb::object cast_to(nb::handle_t<Array> x, DType dtype, bool copy, std::optional<Device> device) {
  const Tensor& given = *tensor_in(x);
  if (!copy && dtype == given.dtype() && device.value_or(given.device()) == given.device())
    return nb::borrow(x);
  return nb::cast(moved_to(cast_copy(given, dtype), device));
}

Tensor joined(const Tensors& arrays, std::optional<Axis> axis) {
  if (axis) return concat(arrays, *axis, here());
  Tensors rows;
  for (const Tensor& array : arrays) rows.push_back(flattened({array, here()}));
  return concat(rows, 0, here());
}

Tensor repeated(Arg x, const std::variant<Tensor, int64_t, NamedExtent>& repeats, std::optional<Axis> axis) {
  const Tensor source = axis ? x.tensor() : flattened(x);
  const Axis along = axis.value_or(0);
  if (const auto* counts = std::get_if<Tensor>(&repeats))
    return unlocked([&](Caller caller) { return repeat({source, caller}, *counts, along); });
  return repeat({source, x.caller()},
                repeats.index() == 1 ? Extent(std::get<1>(repeats)) : std::get<2>(repeats).extent, along);
}

Tensor rolled(Arg x, const PerAxis<std::variant<int64_t, std::vector<int64_t>>>& shift,
              const std::optional<Axes>& axes) {
  const auto* one = std::get_if<int64_t>(&shift.value);
  if (axes) return roll(x, one != nullptr ? std::vector{*one} : std::get<1>(shift.value), *axes);
  if (one == nullptr) throw nb::value_error("several shifts need as many axes");
  return roll(x, *one);
}

using Amounts = std::pair<Extent, Extent>;
using PadWidth = std::variant<int64_t, NamedExtent, Amounts, Padding>;

// As in NumPy, one amount serves both sides, and one pair all axes.
Padding padding_for(int rank, const PadWidth& given) {
  if (const auto* each = std::get_if<Padding>(&given))
    return each->size() == 1 ? Padding(rank, each->front()) : *each;
  if (const auto* pair = std::get_if<Amounts>(&given)) return Padding(rank, *pair);
  const Extent amount = given.index() == 0 ? Extent(std::get<0>(given)) : std::get<1>(given).extent;
  return Padding(rank, {amount, amount});
}

Tensor padded(Arg x, const PerAxis<PadWidth>& given, const std::string& name,
              const std::optional<Operand>& value) {
  using enum PadMode;
  const Padding padding = padding_for(x.tensor().ndim(), given.value);
  const auto mode = choice<std::optional<PadMode>>(
      "mode", name,
      {{"constant", none}, {"edge", edge}, {"reflect", reflect}, {"symmetric", symmetric}, {"wrap", wrap}});
  if (mode && value) throw nb::value_error("pad(): value is for the mode 'constant' alone");
  return mode ? pad(x, padding, *mode) : pad(x, padding, value ? value->lend() : Operand(0, x.caller()));
}

}  // namespace

void bind_manipulation(nb::module_& module, TensorClass& tensor) {
  const auto any_axis = "axis"_a = nb::none();
  tensor
      .def(
          "astype",
          [](nb::handle_t<Array> x, DType dtype, bool copy) -> ArrayObject {
            return cast_to(x, dtype, copy, none);
          },
          "dtype"_a, nb::kw_only(), "copy"_a = true,
          "The elements in another dtype. With copy=False, a tensor that has it already is returned itself.")
      .def(
          "copy", independent_copy,
          "A tensor with the same elements, which no write to this one or to memory that it borrows reaches.")
      .def(
          "flatten",
          [](const Tensor& x, Axis first, Axis last) {
            return independent_copy(x.ndim() == 0 ? flattened({x, here()}) : x.flatten(first, last, here()));
          },
          "start_axis"_a = 0, "end_axis"_a = -1,
          "A copy in which these axes, and those between them, are one. By default it is a vector.");
  module
      .def("copy", independent_copy, "x"_a,
           "A tensor with the same elements, which no write to x or to memory that it borrows reaches.")
      .def("astype", cast_to, "x"_a, "dtype"_a, nb::kw_only(), "copy"_a = true, "device"_a = nb::none(),
           nb::sig("def astype(x: Tensor, dtype: plait._dtypes.DTypeLike, *, copy: bool = True, device: "
                   "Device | str | None = None)"
                   " -> Tensor"),
           "The elements in another dtype. With copy=False, a tensor that is already as asked is returned "
           "itself.")
      .def("concat", joined, "arrays"_a, "axis"_a.none() = 0,
           "Joins tensors along an existing axis. With axis=None they are flattened first.")
      .def(
          "stack", [](const Tensors& arrays, Axis axis) { return stack(arrays, axis, here()); }, "arrays"_a,
          "axis"_a = 0, "Joins tensors of one shape along a new axis.")
      .def("repeat", repeated, "x"_a, "repeats"_a, any_axis,
           "Each element several times in a row. With no axis, x is flattened first. A tensor of counts is "
           "computed now, unless it is traced.")
      .def("roll", rolled, "x"_a, "shift"_a, any_axis,
           "Moves elements to higher positions, wrapping round at the end. With no axis, in row-major order.")
      .def("tile", &tile, "x"_a, "repetitions"_a, "The whole of x, repetitions[i] times along axis i.")
      .def("pad", padded, "x"_a, "padding"_a, "mode"_a = "constant", nb::kw_only(), "value"_a = nb::none(),
           "x with a border. The padding is one amount, one (before, after) for all axes, or such a pair for "
           "each. The modes are NumPy's 'constant', which fills with value or 0, 'edge', 'reflect', "
           "'symmetric' "
           "and 'wrap'.");
}

}  // namespace plait::python
