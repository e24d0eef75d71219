// Casts, joining and padding.
#include <nanobind/stl/pair.h>
#include <nanobind/stl/variant.h>

#include <variant>

#include "python/bindings/bindings.h"

namespace plait::python {
namespace {

Tensor cast_copy(const Tensor& x, DType dtype) {
  const Tensor cast = x.astype(dtype, here());
  return dtype == x.dtype() ? lazy_copy(cast) : cast;
}

nb::object cast_to(nb::handle_t<Array> x, DType dtype, bool copy, std::optional<Device> device) {
  const Tensor& given = *tensor_in(x);
  if (!copy && dtype == given.dtype() && device.value_or(given.device()) == given.device())
    return nb::borrow(x);
  return nb::cast(moved_to(cast_copy(given, dtype), device));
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

}  // namespace

void bind_manipulation(nb::module_& module, TensorClass& tensor) {
  const auto any_axis = "axis"_a = nb::none();
  tensor.def("astype", cast_copy, "dtype"_a);
  module
      .def("astype", cast_to, "x"_a, "dtype"_a, nb::kw_only(), "copy"_a = true, "device"_a = nb::none(),
           nb::sig(
               "def astype(x: Tensor, dtype: DType, *, copy: bool = True, device: Device | str | None = None)"
               " -> Tensor"))
      .def("concat", joined, "arrays"_a, nb::kw_only(), "axis"_a.none() = 0)
      .def(
          "stack", [](const Tensors& arrays, int axis) { return stack(arrays, axis, here()); }, "arrays"_a,
          nb::kw_only(), "axis"_a = 0)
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
