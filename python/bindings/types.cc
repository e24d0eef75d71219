// DType, Device and Extent.
#include <nanobind/stl/string_view.h>

#include <charconv>
#include <sstream>

#include "python/bindings/bindings.h"

namespace plait::python {
namespace {

template <class T>
std::string printed(const T& value) {
  std::ostringstream text;
  text << value;
  return std::move(text).str();
}

Device parse_device(std::string_view name) {
  if (name == "cpu") return cpu;
  if (name == "cuda") return {Device::Kind::cuda, 0};
  if (constexpr std::string_view kPrefix = "cuda:"; name.starts_with(kPrefix)) {
    int index = 0;
    const char* end = name.data() + name.size();
    const auto [last, error] = std::from_chars(name.data() + kPrefix.size(), end, index);
    if (error == std::errc() && last == end && index >= 0) return {Device::Kind::cuda, index};
  }
  throw std::invalid_argument("'" + std::string(name) + "' is no device: expected 'cpu', 'cuda' or 'cuda:N'");
}

// Throws if the answer depends on what a name stands for.
bool are_equal(Extent a, Extent b) { return operator==({a, here()}, b); }

void bind_dtype(nb::module_& module) {
  const auto name = [](nb::handle dtype) { return nb::str(dtype.attr("name")); };
  nb::enum_<DType>(module, "DType",
                   "The type of a tensor's elements. Wherever one is expected, NumPy's dtype, its name, or "
                   "bool, int, float or complex serves too, and compares equal to it.")
      .value("bool", boolean)
      .value("uint8", u8)
      .value("int8", i8)
      .value("uint16", u16)
      .value("int16", i16)
      .value("uint32", u32)
      .value("int32", i32)
      .value("uint64", u64)
      .value("int64", i64)
      .value("float16", f16)
      .value("bfloat16", bf16)
      .value("float32", f32)
      .value("float64", f64)
      .value("complex64", c64)
      .value("complex128", c128)
      .value("float8_e4m3fn", f8e4m3)
      .value("float8_e5m2", f8e5m2)
      .def(
          "__eq__",
          [](nb::handle self, nb::handle other) -> nb::object {
            const std::optional<DType> dtype = dtype_in(other);
            return dtype ? nb::cast(dtype == dtype_in(self)) : nb::not_implemented();
          },
          nb::arg().none(), nb::sig("def __eq__(self, other: object, /) -> bool"))
      .def_prop_ro(
          "__numpy_dtype__",
          [name](nb::handle self) { return nb::module_::import_("numpy").attr("dtype")(name(self)); })
      .def("__str__", name)
      .def("__repr__", [name](nb::handle dtype) { return nb::str("plait.{}").format(name(dtype)); });
  for (const nb::handle member : nb::object(module.attr("DType")))
    dtype_objects.at(nb::cast<size_t>(member.attr("value"))) = member.inc_ref().ptr();
  module.def("_promote_types", [](DType a, DType b) { return promote_types(a, b, here()); });
}

void bind_device(nb::module_& module) {
  nb::class_<Device>(module, "Device", "Where a tensor's elements are: 'cpu', 'cuda' or 'cuda:N'.")
      .def(
          "__init__",
          [](nb::handle_t<Device> self,
             std::string_view name) {  // Device's own caster takes only finished objects
            *nb::inst_ptr<Device>(self) = parse_device(name);
            nb::inst_mark_ready(self);
          },
          "name"_a)
      .def("__eq__",
           [](Device a, nb::handle b) { return nb::isinstance<Device>(b) && a == nb::cast<Device>(b); })
      .def("__hash__", [](Device device) { return device == cpu ? 0 : device.index + 1; })
      .def("__str__", printed<Device>)
      .def("__repr__", [](Device device) { return "plait.Device('" + printed(device) + "')"; })
      .def("__reduce__",
           [](Device device) { return nb::make_tuple(nb::type<Device>(), nb::make_tuple(printed(device))); });
  nb::implicitly_convertible<std::string_view, Device>();
}

void bind_extent(nb::module_& module) {
  nb::class_<NamedExtent>(module, "Extent",
                          "Inside trace, a size that is known only by its name, such as the length of an "
                          "axis. It takes +, -, *, // and %.")
      .def(
          "__init__", [](NamedExtent* self, const std::string& name) { new (self) NamedExtent{name}; },
          "name"_a)
      .def(
          "__add__", [](Extent a, Extent b) { return a + b; }, nb::is_operator())
      .def(
          "__radd__", [](Extent a, Extent b) { return b + a; }, nb::is_operator())
      .def(
          "__sub__", [](Extent a, Extent b) { return a - b; }, nb::is_operator())
      .def(
          "__rsub__", [](Extent a, Extent b) { return b - a; }, nb::is_operator())
      .def(
          "__mul__", [](Extent a, Extent b) { return a * b; }, nb::is_operator())
      .def(
          "__rmul__", [](Extent a, Extent b) { return b * a; }, nb::is_operator())
      .def(
          "__floordiv__", [](Extent a, Extent b) { return a / b; }, nb::is_operator())
      .def(
          "__rfloordiv__", [](Extent a, Extent b) { return b / a; }, nb::is_operator())
      .def(
          "__mod__", [](Extent a, Extent b) { return a - a / b * b; }, nb::is_operator())
      .def(
          "__rmod__", [](Extent a, Extent b) { return b - b / a * a; }, nb::is_operator())
      .def("__neg__", [](Extent a) { return -a; })
      .def("__eq__",
           [](Extent a, nb::handle other) {
             const std::optional<Extent> b = extent_in(other);
             return b && are_equal(a, *b);
           })
      .def("__hash__", [](Extent a) { return nb::hash(nb::cast(printed(a))); })
      .def("__bool__", [](Extent a) { return !are_equal(a, 0); })
      .def("__int__", [](Extent a) { return a.value(here()); })
      .def("__repr__", printed<Extent>);
}

}  // namespace

void bind_types(nb::module_& module) {
  bind_dtype(module);
  bind_device(module);
  bind_extent(module);
}

}  // namespace plait::python
