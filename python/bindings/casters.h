// How Python values become the parameter types of ops, and back. Every binding includes this.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/complex.h>
#include <nanobind/stl/detail/nb_list.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>

#include <algorithm>
#include <array>
#include <optional>
#include <vector>

#include <plait/plait.h>

#include "python/bindings/array.h"
#include "python/bindings/gil.h"
#include "python/bindings/lengths.h"

namespace plait::python {

using namespace nb::literals;

// Python's Extent. One that is a number is an int there.
struct NamedExtent {
  Extent extent;
};

// The members of Python's DType, by their values.
inline std::array<PyObject*, static_cast<size_t>(f8e5m2) + 1> dtype_objects;

inline bool has_complex_elements(DType dtype) { return dtype == c64 || dtype == c128; }

// Whether a Python error was set. It is then cleared.
bool take_error() noexcept;

// Each gives nothing if the object is of another kind, and leaves no Python error set.
const Tensor* tensor_in(nb::handle object) noexcept;
std::optional<int64_t> integer_in(nb::handle object) noexcept;
std::optional<Operand> number_in(nb::handle object) noexcept;  // or a named extent
std::optional<Operand> operand_in(nb::handle object) noexcept;
std::optional<Extent> extent_in(nb::handle object) noexcept;
std::optional<Shape> shape_in(nb::handle object) noexcept;
std::optional<DType> dtype_in(nb::handle object) noexcept;
std::optional<Axis> axis_in(nb::handle object) noexcept;
std::optional<Axes> axes_in(nb::handle object) noexcept;

inline std::optional<Arg> arg_in(nb::handle object) noexcept {
  const Tensor* tensor = tensor_in(object);
  return tensor != nullptr ? std::optional(Arg(*tensor, here())) : std::nullopt;
}

// It raises TypeError if the object is no shape, and ValueError if it is far too long.
Shape as_shape(nb::handle object);

// Of an iterable. It raises TypeError for anything else among them, and names the parameter if it has one.
Tensors tensors_in(nb::handle objects, const char* parameter = nullptr);

nb::object to_python(Extent extent);
nb::object to_python(const Shape& shape);

// Before its elements leave plait: raises RuntimeError if a gradient is being taken of it.
void require_constant(const Tensor& x, const char* receiver);

using TensorTuple = nb::typed<nb::tuple, Array, nb::ellipsis>;
TensorTuple to_tuple(const Tensors& tensors);

// None stands for all of them.
Axes axes_or_all(const Tensor& x, const std::optional<Axes>& axes);

// The tensor's elements in a row.
inline Tensor flattened(Arg x) { return reshape(x, {-1}); }

// A caster for a type that has no default value.
template <class T, std::optional<T> (*kConvert)(nb::handle) noexcept>
struct Caster {
  using Value = T;
  template <class>
  using Cast = T&;
  static constexpr auto Name = nb::detail::const_name("object");

  bool from_python(nb::handle object, uint32_t /*flags*/, nb::detail::cleanup_list* /*cleanup*/) noexcept {
    value = kConvert(object);
    return value.has_value();
  }
  static nb::handle from_cpp(const T& value, nb::rv_policy, nb::detail::cleanup_list* /*cleanup*/) {
    return to_python(value).release();
  }
  template <class>
  static constexpr bool can_cast() {
    return true;
  }
  explicit operator T&() { return *value; }

  std::optional<T> value;
};

template <class T, size_t kLimit, int kDepth = 1>
using VectorCaster = LengthChecked<nb::detail::list_caster<std::vector<T>, T>, kLimit, kDepth>;
template <class T, size_t kLimit>
using OptionalSequenceCaster = LengthChecked<nb::detail::optional_caster<std::optional<T>>, kLimit>;

}  // namespace plait::python

// The names go into signatures and stubs.
namespace nanobind::detail {

// A function gets the value, and never the handle that a write rebinds.
template <>
struct type_caster<plait::Tensor> {
  using Value = plait::Tensor;
  template <class>
  using Cast = const plait::Tensor&;
  static constexpr auto Name = const_name<plait::python::Array>();

  bool from_python(handle object, uint32_t /*flags*/, cleanup_list* /*cleanup*/) noexcept {
    value = plait::python::tensor_in(object);
    return value != nullptr;
  }
  static handle from_cpp(plait::Tensor tensor, rv_policy, cleanup_list* /*cleanup*/) {
    return plait::python::Array::make(std::move(tensor)).release();
  }
  template <class>
  static constexpr bool can_cast() {
    return true;
  }
  explicit operator const plait::Tensor&() const { return *value; }

  const plait::Tensor* value = nullptr;
};

// A tensor would convert, and lose its gradient in silence.
template <>
struct type_caster<double> {
  NB_TYPE_CASTER(double, const_name("float"))
  bool from_python(handle object, uint32_t /*flags*/, cleanup_list* /*cleanup*/) noexcept {
    if (plait::python::Array::in(object) != nullptr || PyComplex_Check(object.ptr())) return false;
    value = PyFloat_AsDouble(object.ptr());
    return !plait::python::take_error();
  }
  static handle from_cpp(double number, rv_policy, cleanup_list* /*cleanup*/) noexcept {
    return PyFloat_FromDouble(number);
  }
};

template <>
struct type_caster<plait::Device> : type_caster_base<plait::Device> {
  static constexpr auto Name = io_name("plait._core.Device | str", "plait._core.Device");
};

// nanobind's own would take an integer for the member that has that value.
template <>
struct type_caster<plait::DType> : plait::python::Caster<plait::DType, plait::python::dtype_in> {
  static constexpr auto Name = io_name("plait._dtypes.DTypeLike", "plait._core.DType");
  static handle from_cpp(plait::DType dtype, rv_policy, cleanup_list* /*cleanup*/) noexcept {
    return handle(plait::python::dtype_objects[static_cast<size_t>(dtype)]).inc_ref();
  }
};

template <>
struct type_caster<plait::Arg> : plait::python::Caster<plait::Arg, plait::python::arg_in> {
  static constexpr auto Name = const_name<plait::python::Array>();
};

// It lends the tensor: a copy of an Operand would take a handle.
template <>
struct type_caster<plait::Operand> {
  using Value = plait::Operand;
  template <class>
  using Cast = plait::Operand;

  bool from_python(handle object, uint32_t /*flags*/, cleanup_list* /*cleanup*/) noexcept {
    tensor = plait::python::tensor_in(object);
    if (tensor == nullptr && PyFloat_CheckExact(object.ptr())) {
      number.emplace(PyFloat_AS_DOUBLE(object.ptr()), plait::python::here());  // the commonest, with no copy
    } else if (tensor == nullptr) {
      number = plait::python::number_in(object);
    }
    return tensor != nullptr || number.has_value();
  }
  static handle from_cpp(const plait::Operand&, rv_policy, cleanup_list*) = delete;
  template <class>
  static constexpr bool can_cast() {
    return true;
  }
  explicit operator plait::Operand() const {
    return tensor != nullptr ? plait::Operand(*tensor, plait::python::here()) : number->lend();
  }

  const plait::Tensor* tensor = nullptr;
  std::optional<plait::Operand> number;
  static constexpr auto Name = const_name<plait::python::Array>() + const_name(" | complex | ") +
                               const_name<plait::python::NamedExtent>();
};

template <>
struct type_caster<plait::Extent> : plait::python::Caster<plait::Extent, plait::python::extent_in> {
  static constexpr auto Name = const_name("int | ") + const_name<plait::python::NamedExtent>();
};

template <>
struct type_caster<plait::Axis> : plait::python::Caster<plait::Axis, plait::python::axis_in> {
  static constexpr auto Name = const_name("int");
};

template <>
struct type_caster<plait::Shape>
    : plait::python::LengthChecked<plait::python::Caster<plait::Shape, plait::python::shape_in>,
                                   plait::python::kMaxAxisItems> {
  static constexpr auto Name =
      io_name("int | plait._core.Extent | collections.abc.Sequence[int | str | plait._core.Extent]",
              "tuple[int, ...]");
};

template <>
struct type_caster<plait::Axes>
    : plait::python::LengthChecked<plait::python::Caster<plait::Axes, plait::python::axes_in>,
                                   plait::python::kMaxAxisItems> {
  static constexpr auto Name = const_name("int | collections.abc.Sequence[int]");
};

// These take the place of nanobind/stl/vector.h, whose caster copies a sequence of any length.
template <class T>
struct type_caster<std::vector<T>> : plait::python::VectorCaster<T, plait::python::kMaxListItems> {};

template <>
struct type_caster<plait::Padding>
    : plait::python::VectorCaster<plait::Padding::value_type, plait::python::kMaxAxisItems, 2> {};

// The outermost caster must check the length, or the error would only say that the types do not fit.
template <class T>
struct type_caster<std::optional<std::vector<T>>>
    : plait::python::OptionalSequenceCaster<std::vector<T>, plait::python::kMaxListItems> {};

template <>
struct type_caster<std::optional<plait::Shape>>
    : plait::python::OptionalSequenceCaster<plait::Shape, plait::python::kMaxAxisItems> {};

template <>
struct type_caster<std::optional<plait::Axes>>
    : plait::python::OptionalSequenceCaster<plait::Axes, plait::python::kMaxAxisItems> {};

template <class A, class B>
struct type_caster<std::optional<std::pair<A, B>>>
    : plait::python::OptionalSequenceCaster<std::pair<A, B>, plait::python::kMaxAxisItems> {};

}  // namespace nanobind::detail
