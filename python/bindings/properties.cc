// What a tensor tells of itself, and the ways to read it.
#include <sstream>

#include "python/bindings/bindings.h"

namespace plait::python {
namespace {

// Calls `use` with a value of the C++ type that stands for the dtype in Python.
template <class Use>
nb::object with_python_type(DType dtype, Use use) {
  if (dtype == boolean) return use(bool{});
  if (dtype == u64) return use(uint64_t{});
  if (has_complex_elements(dtype)) return use(std::complex<double>{});
  return dtype >= f16 ? use(double{}) : use(int64_t{});
}

nb::object item(Tensor x) {
  return with_python_type(x.dtype(), [&]<class T>(T) {
    return nb::cast(unlocked([&](Caller caller) { return x.item<T>(caller); }));
  });
}

template <class Iterator>
nb::object nested_lists(std::span<const int64_t> extents, Iterator& next) {
  if (extents.empty()) return nb::cast(static_cast<std::iter_value_t<Iterator>>(*next++));
  nb::list items;
  for (int64_t position = 0; position < extents.front(); ++position)
    items.append(nested_lists(extents.subspan(1), next));
  return items;
}

nb::object to_number(const Tensor& x) {
  require_constant(x, "a Python number");
  return item(x);
}

nb::object to_list(Tensor x) {
  require_constant(x, "a list");
  const Shape shape = x.shape();
  return with_python_type(x.dtype(), [&]<class T>(T) {
    const std::vector<T> elements = unlocked([&](Caller caller) { return x.to_vector<T>(caller); });
    auto next = elements.begin();
    return nested_lists({shape.begin(), shape.end()}, next);
  });
}

std::string to_text(Tensor x) {
  if (x.is_traced()) return "<traced>";
  return unlocked([&](Caller) {
    std::ostringstream text;
    text << x;
    return std::move(text).str();
  });
}

nb::str to_repr(const Tensor& x) {
  const nb::object lines =
      nb::cast(to_text(x)).attr("replace")("\n", "\n       ").attr("replace")("       \n", "\n");
  const nb::str device = x.device() == cpu ? nb::str("") : nb::str(", device='{}'").format(x.device());
  return nb::str("Tensor({}, shape={}, dtype={}{})").format(lines, x.shape(), x.dtype(), device);
}

bool to_bool(const Tensor& x) {
  if (!x.is_traced() && x.numel() != 1)
    throw nb::value_error("only a tensor of one element is true or false: use any() or all()");
  return unlocked([&, held = x](Caller caller) { return held.item<bool>(caller); });
}

nb::int_ to_index(const Tensor& x) {
  if (x.ndim() != 0 || x.dtype() == boolean || x.dtype() >= f16)
    throw nb::type_error("only an integer tensor of rank 0 is an index");
  return nb::int_(item(x));
}

nb::object to_numpy(Tensor x, nb::handle dtype, std::optional<bool> copy) {
  if (x.dtype() == bf16 || x.dtype() == f8e4m3 || x.dtype() == f8e5m2)
    throw nb::type_error(nb::str("NumPy has no {}: convert with astype").format(x.dtype()).c_str());
  if (x.device() != cpu) throw nb::type_error("NumPy cannot read a GPU's memory: use to_device('cpu')");
  require_constant(x, "NumPy");
  return nb::module_::import_("plait._numpy").attr("to_array")(x, dtype, copy);
}

nb::bytes to_bytes(Tensor x) {
  require_constant(x, "bytes");
  const std::vector<std::byte> bytes = unlocked([&](Caller caller) { return x.to_bytes(caller); });
  return nb::bytes(bytes.data(), bytes.size());
}

nb::tuple to_pickle(Tensor x) {
  require_constant(x, "a pickle");
  return nb::make_tuple(
      nb::module_::import_("plait._pickling").attr("restore"),
      nb::make_tuple(to_bytes(x), x.shape(), nb::str(nb::cast(x.dtype())), nb::str(nb::cast(x.device()))));
}

nb::object namespace_of(const Tensor& /*x*/, const std::optional<std::string>& version) {
  for (const char* known : {"2021.12", "2022.12", "2023.12", "2024.12", "2025.12"}) {
    if (version.value_or(known) == known) return nb::module_::import_("plait");
  }
  throw std::invalid_argument("plait does not implement version '" + *version +
                              "' of the array API standard");
}

Extent count_of(const Tensor& x) {
  Extent count = 1;
  for (int axis = 0; axis < x.ndim(); ++axis) count = count * x.extent(axis);
  return count;
}

int64_t length_of(const Tensor& x) {
  if (x.ndim() == 0) throw nb::type_error("a tensor of rank 0 has no length");
  return x.size(0, here());
}

}  // namespace

Tensor moved_to(const Tensor& x, std::optional<Device> device) {
  if (!device || *device == x.device()) return x;
  return unlocked([own = x, device](Caller caller) { return own.to(*device, caller); });
}

void bind_properties(TensorClass& tensor) {
  tensor
      .def_prop_ro(
          "shape", [](const Tensor& x) { return x.shape(); },
          "The length of each axis. Inside trace, one that has a name is an Extent.")
      .def_prop_ro(
          "ndim", [](const Tensor& x) { return x.ndim(); }, "The number of axes.")
      .def_prop_ro("size", count_of, nb::sig("def size(self, /) -> int"), "The number of elements.")
      .def_prop_ro(
          "dtype", [](const Tensor& x) { return x.dtype(); }, "The type of the elements.")
      .def_prop_ro(
          "device", [](const Tensor& x) { return x.device(); }, "Where the elements are.")
      .def_prop_ro(
          "is_evaluated", [](const Tensor& x) { return x.is_evaluated(); },
          "Whether the elements are stored.")
      .def_prop_ro(
          "nbytes", [](const Tensor& x) { return x.nbytes(here()); },
          "The size of the elements in bytes, whether or not they are stored.")
      .def_prop_ro(
          "is_traced", [](const Tensor& x) { return x.is_traced(); },
          "Whether it stands for a value inside trace, and so has no elements.")
      .def_prop_ro(
          "is_differentiated", [](const Tensor& x) { return x.is_differentiated(); },
          "Whether a gradient that is being taken goes through it.")
      .def("__len__", length_of)
      .def("__iter__",
           [](nb::handle_t<Array> self) {
             length_of(*tensor_in(self));
             return nb::steal<nb::typed<nb::iterator, Array>>(PySeqIter_New(self.ptr()));
           })
      .def("__array_namespace__", namespace_of, nb::kw_only(), "api_version"_a = nb::none(),
           nb::sig("def __array_namespace__(self, *, api_version: str | None = None) -> typing.Any"))
      .def(
          "eval",
          [](nb::handle_t<Array> self) {
            unlocked([own = *tensor_in(self)](Caller caller) { own.eval(caller); });
            return self;
          },
          "Computes and stores the elements, and returns this tensor.")
      .def(
          "to_device",
          [](nb::handle_t<Array> self, Device device, nb::handle stream) -> ArrayObject {
            if (!stream.is_none()) throw nb::value_error("to_device takes no stream: see set_cuda_stream");
            const Tensor& x = *tensor_in(self);
            return device == x.device() ? nb::borrow(self) : Array::make(moved_to(x, device));
          },
          "device"_a, nb::kw_only(), "stream"_a = nb::none(),
          "The tensor on that device. One that is elsewhere is computed and copied now.")
      .def("item", item, nb::sig("def item(self, /) -> typing.Any"), "The only element, as a Python number.")
      .def("tolist", to_list, nb::sig("def tolist(self, /) -> typing.Any"), "Nested lists of Python numbers.")
      .def("tobytes", to_bytes, "The elements in row-major order.")
      .def("copy_to", copy_to_buffer, "destination"_a,
           "Computes the elements straight into a NumPy array, or another writable buffer, of this shape and "
           "dtype. It may have any strides.")
      .def("__bool__", to_bool)
      .def("__int__", [](const Tensor& x) { return nb::int_(item(x)); })
      .def("__float__", [](const Tensor& x) { return nb::float_(to_number(x)); })
      .def(
          "__complex__", [](const Tensor& x) { return nb::handle(&PyComplex_Type)(to_number(x)); },
          nb::sig("def __complex__(self, /) -> complex"))
      .def("__index__", to_index)
      .def("__str__", to_text)
      .def("__repr__", to_repr)
      .def("__format__",
           [](const Tensor& x, const std::string& format) {
             return format.empty() ? nb::str(nb::cast(to_text(x)))
                                   : nb::str(item(x).attr("__format__")(format));
           })
      .def("_repr_html_",
           [](nb::handle self) { return nb::module_::import_("plait._notebook").attr("describe")(self); })
      .def("__array__", to_numpy, "dtype"_a = nb::none(), "copy"_a = nb::none(),
           nb::sig("def __array__(self, dtype: typing.Any = None, copy: bool | None = None) -> typing.Any"))
      .def("__copy__", independent_copy)
      .def("__array_function__",
           [](const Tensor& /*x*/, nb::handle function, nb::handle /*types*/, nb::handle args,
              nb::handle kwargs) {
             return nb::module_::import_("plait._numpy").attr("call_with_arrays")(function, args, kwargs);
           })
      .def("__deepcopy__", [](nb::handle x, nb::handle /*memo*/) { return as_tensor(x, none, none, true); })
      .def("__reduce__", to_pickle, nb::sig("def __reduce__(self, /) -> tuple[typing.Any, ...]"));
}

}  // namespace plait::python
