#include "python/bindings/casters.h"

#include <numeric>
#include <utility>

#include "python/bindings/default_floats.h"

namespace plait::python {
namespace {

std::optional<Operand> integer_operand(PyObject* integer) {
  int overflow = 0;
  const int64_t number = PyLong_AsLongLongAndOverflow(integer, &overflow);
  if (overflow == 0) return Operand(number, here());
  if (const uint64_t large = PyLong_AsUnsignedLongLong(integer); !take_error()) return Operand(large, here());
  const double huge = PyLong_AsDouble(integer);
  return take_error() ? std::nullopt : std::optional(detail::huge_integer(huge, here()));
}

// NumPy's scalars count as plain numbers. An array does not, even one of rank 0.
std::optional<Operand> foreign_number(nb::handle object) {
  const bool is_scalar = PyNumber_Check(object.ptr()) != 0 && !nb::hasattr(object, "__len__");
  if (!is_scalar || !nb::hasattr(object, "item")) return std::nullopt;
  const DefaultFloats modes;
  const nb::object plain = nb::steal(PyObject_CallMethod(object.ptr(), "item", nullptr));
  if (take_error() ||
      (!PyLong_Check(plain.ptr()) && !PyFloat_Check(plain.ptr()) && !PyComplex_Check(plain.ptr())))
    return std::nullopt;
  return number_in(plain);
}

// The items of a tuple, a list or a range, or else the object alone. Its length has been checked.
template <class T>
std::optional<std::vector<T>> items_in(nb::handle object, std::optional<T> (*convert)(nb::handle) noexcept) {
  const bool is_list =
      PyTuple_Check(object.ptr()) || PyList_Check(object.ptr()) || PyRange_Check(object.ptr());
  const nb::object all = is_list ? nb::steal(PySequence_Tuple(object.ptr())) : nb::make_tuple(object);
  if (take_error()) return std::nullopt;
  std::vector<T> items;
  items.reserve(nb::len(all));
  for (const nb::handle item : nb::borrow<nb::tuple>(all)) {
    const std::optional<T> converted = convert(item);
    if (!converted) return std::nullopt;
    items.push_back(*converted);
  }
  return items;
}

}  // namespace

bool take_error() noexcept {
  if (PyErr_Occurred() == nullptr) return false;
  PyErr_Clear();
  return true;
}

const Tensor* tensor_in(nb::handle object) noexcept {
  Array* const array = Array::in(object);
  if (array == nullptr) return nullptr;
  try {
    return &array->value();
  } catch (const std::exception&) {
    return &array->own_value();  // a view that cannot be taken again holds nothing, which every op refuses
  }
}

std::optional<int64_t> integer_in(nb::handle object) noexcept {
  if (PyIndex_Check(object.ptr()) == 0) return std::nullopt;
  const int64_t number = PyNumber_AsSsize_t(object.ptr(), PyExc_OverflowError);
  return take_error() ? std::nullopt : std::optional(number);
}

std::optional<Operand> operand_in(nb::handle object) noexcept {
  const Tensor* tensor = tensor_in(object);
  return tensor != nullptr ? Operand(*tensor, here()) : number_in(object);
}

std::optional<Operand> number_in(nb::handle object) noexcept {
  PyObject* const raw = object.ptr();
  if (PyFloat_Check(raw)) return Operand(PyFloat_AS_DOUBLE(raw), here());
  if (PyBool_Check(raw)) return Operand(raw == Py_True, here());
  if (PyLong_Check(raw)) return integer_operand(raw);
  if (PyComplex_Check(raw))
    return Operand(std::complex(PyComplex_RealAsDouble(raw), PyComplex_ImagAsDouble(raw)), here());
  if (nb::isinstance<NamedExtent>(object)) return Operand(nb::inst_ptr<NamedExtent>(object)->extent, here());
  return foreign_number(object);
}

std::optional<Extent> extent_in(nb::handle object) noexcept {
  try {
    if (const std::optional<int64_t> number = integer_in(object)) return Extent(*number);
    if (nb::isinstance<NamedExtent>(object)) return nb::inst_ptr<NamedExtent>(object)->extent;
    if (nb::isinstance<nb::str>(object)) return Extent(nb::cast<std::string>(object));
  } catch (const std::exception&) {
    return std::nullopt;  // a number out of range, or a name that is no identifier
  }
  return std::nullopt;
}

std::optional<Shape> shape_in(nb::handle object) noexcept {
  if (PyUnicode_Check(object.ptr())) return std::nullopt;  // padding="same" names no size
  const std::optional<std::vector<Extent>> extents = items_in(object, extent_in);
  return extents ? std::optional(Shape(std::span<const Extent>(*extents))) : std::nullopt;
}

std::optional<DType> dtype_in(nb::handle object) noexcept {
  const auto member = [](nb::handle given) {
    const auto* found = std::ranges::find(dtype_objects, given.ptr());
    return found != dtype_objects.end() ? std::optional(static_cast<DType>(found - dtype_objects.begin()))
                                        : none;
  };
  if (const std::optional<DType> own = member(object)) return own;
  try {
    return member(nb::module_::import_("plait._dtypes").attr("dtype_named")(object));
  } catch (const std::exception&) {
    return std::nullopt;
  }
}

std::optional<Axis> axis_in(nb::handle object) noexcept {
  if (PyBool_Check(object.ptr())) return std::nullopt;  // which was meant for another parameter
  const std::optional<int64_t> axis = integer_in(object);
  return axis && std::in_range<int>(*axis) ? std::optional<Axis>(*axis) : std::nullopt;
}

std::optional<Axes> axes_in(nb::handle object) noexcept {
  if (const std::optional<Axis> axis = axis_in(object)) return Axes(*axis);
  const std::optional<std::vector<Axis>> axes = items_in(object, axis_in);
  return axes ? std::optional(Axes(std::vector<int>(axes->begin(), axes->end()))) : std::nullopt;
}

Shape as_shape(nb::handle object) {
  if (is_too_long(object, kMaxAxisItems)) refuse_length(kMaxAxisItems);
  std::optional<Shape> shape = shape_in(object);
  if (!shape) throw nb::type_error("a shape must be a sequence of integers");
  return *std::move(shape);
}

Tensors tensors_in(nb::handle objects, const char* parameter) {
  Tensors tensors;
  for (const nb::handle object : objects) {
    const Tensor* tensor = tensor_in(object);
    if (tensor == nullptr) {
      const nb::str what = parameter != nullptr ? nb::str("{}[{}] must be").format(parameter, tensors.size())
                                                : nb::str("expected");
      throw nb::type_error(nb::str("{} a tensor, not a {}").format(what, nb::inst_name(object)).c_str());
    }
    if (tensors.size() == kMaxListItems) refuse_length(kMaxListItems);
    tensors.push_back(*tensor);
  }
  return tensors;
}

nb::object to_python(Extent extent) {
  return extent.is_number() ? nb::cast(extent.value()) : nb::cast(NamedExtent{extent});
}

nb::object to_python(const Shape& shape) {
  nb::list extents;
  for (std::ptrdiff_t axis = 0; axis < std::ssize(shape); ++axis)
    extents.append(to_python(shape.extent(axis)));
  return nb::tuple(extents);
}

void require_constant(const Tensor& x, const char* receiver) {
  if (!x.is_differentiated()) return;
  throw std::runtime_error(
      std::string("a gradient is being taken of this tensor, and would be lost in ") + receiver +
      ". Use plait's ops; or, if it is meant as a constant, stop_gradient(x) or x.item()");
}

TensorTuple to_tuple(const Tensors& tensors) { return nb::tuple(nb::cast(tensors)); }

Axes axes_or_all(const Tensor& x, const std::optional<Axes>& axes) {
  if (axes) return *axes;
  std::vector<int> all(x.ndim());
  std::iota(all.begin(), all.end(), 0);
  return all;
}

}  // namespace plait::python
