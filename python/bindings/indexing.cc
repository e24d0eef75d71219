#include <algorithm>

#include "python/bindings/bindings.h"

namespace plait::python {
namespace {

struct Indices {
  std::vector<Index> entries;
  Tensors masks;  // which may have to be computed now
  bool has_ellipsis = false;
  bool has_arrays = false;  // so that the result is a copy
  // Integer tensors of rank 0. They stand for NumPy's scalars, such as its argmax gives, which take a view.
  bool has_scalars = false;
};

// Python clamps a bound of any size.
Extent clamped(nb::handle bound) {
  constexpr int64_t kFar = int64_t{1} << 62;
  if (!PyLong_CheckExact(bound.ptr()) && nb::isinstance<NamedExtent>(bound))
    return nb::inst_ptr<NamedExtent>(bound)->extent;
  if (const Tensor* tensor = PyLong_CheckExact(bound.ptr()) ? nullptr : tensor_in(bound);
      tensor != nullptr && tensor->is_traced())
    return as_extent({*tensor, here()});
  const int64_t number = PyNumber_AsSsize_t(bound.ptr(), nullptr);
  if (number == -1 && PyErr_Occurred() != nullptr) throw nb::python_error();
  return std::clamp(number, -kFar, kFar);
}

// Filled in place: copying an optional that was just built stalls the processor.
Slice slice_in(const PySliceObject& given, Caller caller) {
  Slice slice;
  if (given.step != Py_None) slice.step = clamped(given.step).value(caller);
  if (slice.step == 0) throw nb::value_error("a slice's step cannot be 0");
  if (given.start != Py_None) slice.start = clamped(given.start);
  if (given.stop != Py_None) slice.stop = clamped(given.stop);
  return slice;
}

// An array of one element may convert to an integer, and is an array all the same.
std::optional<Extent> position_in(nb::handle entry) {
  PyObject* const raw = entry.ptr();
  if (PyLong_CheckExact(raw)) return extent_in(entry);
  return PyBool_Check(raw) || PyUnicode_Check(raw) || nb::hasattr(entry, "__dlpack__") ? none
                                                                                       : extent_in(entry);
}

Tensor positions_in(nb::handle entry) {
  if (const Tensor* tensor = tensor_in(entry)) return *tensor;
  const bool is_list = PyList_Check(entry.ptr()) || PyTuple_Check(entry.ptr());
  if (!is_list && !PyBool_Check(entry.ptr()) && !nb::hasattr(entry, "dtype")) {
    throw nb::index_error(
        nb::str("{!r} is no index: expected an integer of 64 bits, a slice, None, ..., or an array")
            .format(entry)
            .c_str());
  }
  return as_tensor(entry, is_list && nb::len(entry) == 0 ? std::optional(i64) : none);
}

void append(Indices& indices, Array& x, nb::handle entry, Caller caller) {
  std::vector<Index>& entries = indices.entries;
  if (entry.is_none()) {
    entries.emplace_back(newaxis, caller);
  } else if (entry.is(Py_Ellipsis)) {
    entries.emplace_back(ellipsis, caller);
    indices.has_ellipsis = true;
  } else if (PySlice_Check(entry.ptr())) {
    entries.emplace_back(slice_in(*reinterpret_cast<PySliceObject*>(entry.ptr()), caller), caller);
  } else if (const std::optional<Extent> position = position_in(entry)) {
    entries.emplace_back(*position, caller);
  } else {
    const Tensor positions = positions_in(entry);
    if (positions.dtype() >= f16)
      throw nb::index_error("an array that is an index must hold integers or booleans");
    if (positions.dtype() == boolean) indices.masks.push_back(positions);
    const bool is_own = tensor_in(entry) != nullptr;
    (is_own && positions.ndim() == 0 && positions.dtype() != boolean ? indices.has_scalars
                                                                     : indices.has_arrays) = true;
    entries.emplace_back(is_own ? positions : moved_to(positions, x.value().device()), caller);
  }
}

Indices indices_in(Array& x, nb::handle key) {
  const Caller caller = here();
  Indices indices;
  if (!PyTuple_Check(key.ptr())) {
    append(indices, x, key, caller);
    return indices;
  }
  for (const nb::handle entry : nb::borrow<nb::tuple>(key)) append(indices, x, entry, caller);
  return indices;
}

ArrayObject get_item(Array& x, nb::handle key) {
  Indices indices = indices_in(x, key);
  if (!indices.masks.empty())
    return Array::make(unlocked([&, own = x.value()](Caller) { return own[indices.entries]; }));
  Tensor result = x.value()[indices.entries];
  if (indices.has_arrays) return Array::make(std::move(result));
  if (result.ndim() == 0 && !indices.has_ellipsis)
    return Array::make_element(detail::snapshot({result, here()}));
  if (indices.has_scalars) return x.view_at(std::move(indices.entries), std::move(result));
  return x.adopt(
      std::move(result),
      make_view_step([entries = std::move(indices.entries)](const Tensor& base) { return base[entries]; }));
}

Tensor values_for(DType dtype, nb::handle given) {
  const bool is_list = PyList_Check(given.ptr()) || PyTuple_Check(given.ptr()) || PyRange_Check(given.ptr());
  return is_list ? import_sequence_for(given, dtype) : as_tensor(given);
}

// The update itself holds the GIL, or it could undo another thread's.
void set_item(Array& x, nb::handle key, nb::handle given) {
  const Indices indices = indices_in(x, key);
  Array* const source = Array::in(given);
  // Python ends x[i] += y by assigning the view that it has just updated.
  if (source != nullptr && !indices.has_arrays && !indices.has_scalars &&
      x.has_view(indices.entries, *source))
    return;
  if (const std::optional<Operand> number = source == nullptr ? number_in(given) : none)
    return x.set(indices.entries, *number);
  const Device device = x.value().device();
  const Tensor values =
      source != nullptr ? source->value() : moved_to(values_for(x.value().dtype(), given), device);
  if (values.ndim() > 0 && !indices.masks.empty())
    unlocked([&](Caller caller) { eval(indices.masks, caller); });
  x.set(indices.entries, {values, here()});
}

}  // namespace

void bind_indexing(nb::module_& module, TensorClass& tensor) {
  tensor
      .def("__getitem__", get_item, nb::arg().none(),
           nb::sig("def __getitem__(self, key: object, /) -> Tensor"))
      .def("__setitem__", set_item, nb::arg().none(), nb::arg(),
           nb::sig("def __setitem__(self, key: object, value: object, /) -> None"));
  module
      .def(
          "take",
          [](Arg x, const Tensor& indices, std::optional<Axis> axis) {
            return axis ? take(x, indices, *axis) : take({flattened(x), x.caller()}, indices);
          },
          "x"_a, "indices"_a, "axis"_a = nb::none(),
          "The slices of x at the indices along an axis. With no axis, x is flattened first.")
      .def("take_along_axis", &take_along_axis, "x"_a, "indices"_a, "axis"_a = -1,
           "For each position of indices, which has the rank of x, the element of x that it names along the "
           "axis.")
      .def("scatter_add", &scatter_add, "x"_a, "indices"_a, "values"_a, nb::kw_only(), "axis"_a = 0,
           "x, with each value added to the element that take would read for it.")
      .def("scatter_max", &scatter_max, "x"_a, "indices"_a, "values"_a, nb::kw_only(), "axis"_a = 0,
           "As scatter_add, but each element becomes the largest of itself and its values. NaN wins.")
      .def("scatter_min", &scatter_min, "x"_a, "indices"_a, "values"_a, nb::kw_only(), "axis"_a = 0,
           "As scatter_add, but each element becomes the smallest of itself and its values. NaN wins.")
      .def(
          "last_good",
          [](Tensor x) { return unlocked([&](Caller caller) { return last_good({x, caller}); }); }, "x"_a,
          "The value of x before the first of its updates that came from a bad index.")
      .def("one_hot", &one_hot, "indices"_a, "classes"_a, nb::kw_only(), "dtype"_a = i64,
           "A new last axis, which holds 1 at each index and 0 elsewhere.")
      .def(
          "nonzero",
          [](Tensor x) { return to_tuple(unlocked([&](Caller caller) { return nonzero({x, caller}); })); },
          "x"_a,
          "For each axis, the positions of the elements that are not zero. It computes x now, unless that is "
          "traced.");
}

}  // namespace plait::python
