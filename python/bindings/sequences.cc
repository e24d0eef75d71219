// Tensors from Python numbers and nested sequences.
#include <algorithm>
#include <cmath>
#include <ranges>
#include <set>
#include <span>
#include <utility>

#include "python/bindings/bindings.h"
#include "python/bindings/default_floats.h"

namespace plait::python {
namespace {

constexpr size_t kMaxRank = 32;
// Each element takes tens of bytes on its way, so more than this should come as an array.
constexpr size_t kMaxElements = size_t{1} << 28;

// A sequence's items, if it has at most `limit`. It is asked for no more than it says it has.
nb::tuple items_of(nb::handle sequence, size_t limit) {
  const Py_ssize_t length = PySequence_Size(sequence.ptr());
  if (length < 0 && PyErr_ExceptionMatches(PyExc_OverflowError) == 0) throw nb::python_error();
  if (take_error() || std::cmp_greater(length, limit)) {
    throw nb::value_error(
        nb::str("the sequences are too long: they may hold at most {} elements. Use an array, or arange")
            .format(kMaxElements)
            .c_str());
  }
  if (is_too_long(sequence, length))
    throw nb::value_error("a sequence is too long: it has more items than its len()");
  return nb::tuple(sequence);
}

bool is_plain_number(nb::handle object) {
  // NumPy's float64 is a float too, and has a dtype to keep.
  return (PyLong_Check(object.ptr()) || PyFloat_Check(object.ptr()) || PyComplex_Check(object.ptr())) &&
         PyObject_CheckBuffer(object.ptr()) == 0;
}

bool is_array(nb::handle object) {
  return PyObject_CheckBuffer(object.ptr()) != 0 || nb::hasattr(object, "__dlpack__");
}

// `value` is what Python has just made of the number, or of a part of it.
template <class T>
T rounded(double value, nb::handle number) {
  if (value == -1 && PyErr_Occurred() != nullptr) throw nb::python_error();
  if (std::isinf(static_cast<T>(value)) && std::isfinite(value))
    throw nb::type_error(
        nb::str("the number {} would be infinite in f32: work in f64").format(number).c_str());
  return static_cast<T>(value);
}

template <class T>
T converted(nb::handle number) {
  if constexpr (std::is_same_v<T, bool>) {
    return static_cast<bool>(nb::bool_(number));
  } else if constexpr (detail::ComplexNumber<T>) {
    const Py_complex value = PyComplex_AsCComplex(number.ptr());
    return {rounded<typename T::value_type>(value.real, number),
            rounded<typename T::value_type>(value.imag, number)};
  } else if constexpr (std::is_floating_point_v<T>) {
    return rounded<T>(PyFloat_AsDouble(number.ptr()), number);
  } else {
    T value = 0;
    if (nb::try_cast(nb::int_(number), value)) return value;
    throw std::overflow_error(nb::str("{} does not fit in the dtype").format(number).c_str());
  }
}

// The leaves in row-major order, and the sequences around them.
class Leaves {
 public:
  explicit Leaves(nb::handle object) { collect(object, 0, kMaxElements); }

  bool has_floats() const { return !dtypes_.empty() && *dtypes_.rbegin() >= f16; }
  bool has_complex() const { return !dtypes_.empty() && has_complex_elements(*dtypes_.rbegin()); }

  DType common_dtype() const {
    if (dtypes_.empty()) return default_float();
    // Floats go first: beside one, no two integers need a dtype that holds both.
    DType common = boolean;
    for (const DType dtype : dtypes_ | std::views::reverse) common = promote_types(common, dtype, caller_);
    return common;
  }

  // In f32 or c64, which is of the default float unless a leaf has asked for a float's dtype.
  Tensor floats() const {
    if (has_arrays_) return stacked([&](nb::handle leaf) { return float_leaf(leaf); });
    if (has_typed_floats_ || default_float() != f32) return tensor(has_complex() ? c64 : f32);
    if (!has_complex()) return detail::from_plain_floats(values<double>(), extents_, caller_);
    const std::vector<std::complex<double>> numbers = values<std::complex<double>>();
    const Tensor pairs =
        detail::from_plain_floats({reinterpret_cast<const double*>(numbers.data()), 2 * numbers.size()},
                                  {std::ssize(numbers), 2}, caller_);
    const auto part = [&](int which) {
      return Operand(pairs.narrow(1, which, 1, caller_).reshape(extents_, caller_), caller_);
    };
    return make_complex(part(0), part(1));
  }

  // With no dtype asked for.
  Tensor tensor() const {
    const DType dtype = common_dtype();
    if (dtype == f32 || dtype == c64) return floats();
    if (!has_arrays_) return tensor(dtype);
    // Stacking refuses a default float that it cannot compute in f64, where a cast would only widen it.
    return stacked([&](nb::handle leaf) {
      const Tensor* given = tensor_in(leaf);
      return given != nullptr && (given->dtype() == f32 || given->dtype() == c64) ? *given
                                                                                  : as_tensor(leaf, dtype);
    });
  }

  Tensor tensor(DType dtype) const {
    if (has_arrays_) return stacked([&](nb::handle leaf) { return as_tensor(leaf, dtype); });
    if (has_complex() && dtype != boolean && !has_complex_elements(dtype))
      return tensor(c128).astype(dtype, caller_);  // which refuses
    switch (dtype) {
      case c64:
        return packed<std::complex<float>>(dtype);
      case c128:
        return packed<std::complex<double>>(dtype);
      case boolean:
        return packed<bool>(dtype);
      case u8:
        return packed<uint8_t>(dtype);
      case i8:
        return packed<int8_t>(dtype);
      case u16:
        return packed<uint16_t>(dtype);
      case i16:
        return packed<int16_t>(dtype);
      case u32:
        return packed<uint32_t>(dtype);
      case i32:
        return packed<int32_t>(dtype);
      case u64:
        return packed<uint64_t>(dtype);
      case i64:
        return packed<int64_t>(dtype);
      case f32:
        return packed<float>(dtype);
      default:
        return packed<double>(f64).astype(dtype, caller_);
    }
  }

 private:
  static constexpr int64_t kLeaf = -1;

  // The object's share of the limit on elements is `room`.
  void collect(nb::handle object, size_t depth, size_t room) {
    const bool is_list = PyList_Check(object.ptr()) || PyTuple_Check(object.ptr());
    if (!is_list && is_plain_number(object)) return add_leaf(object, depth, plain_dtype(object));
    if (!is_list && is_array(object)) return add_array(object, depth);
    if (PySequence_Check(object.ptr()) == 0 || PyUnicode_Check(object.ptr()))
      throw nb::type_error(nb::str("cannot make a tensor from a {}").format(nb::inst_name(object)).c_str());
    if (depth == kMaxRank) throw nb::value_error("the sequences are nested more than 32 deep");
    const nb::tuple items = items_of(object, room);
    if (depth == extents_.size() && leaves_.empty()) extents_.push_back(std::ssize(items));
    is_ragged_ |= depth >= extents_.size() || extents_[depth] != std::ssize(items);
    lengths_.push_back(std::ssize(items));
    for (const nb::handle item : items) collect(item, depth + 1, room / items.size());
  }

  static DType plain_dtype(nb::handle number) {
    if (PyComplex_Check(number.ptr())) return default_float() == f32 ? c64 : c128;
    return PyBool_Check(number.ptr()) ? boolean : PyFloat_Check(number.ptr()) ? default_float() : i64;
  }

  // Stacking promotes an array.
  static Tensor float_leaf(nb::handle leaf) {
    return Array::in(leaf) != nullptr ? as_tensor(leaf) : Leaves(leaf).floats();
  }

  void add_array(nb::handle object, size_t depth) {
    const Tensor array = as_tensor(object);
    // A foreign scalar is packed with the numbers.
    const bool is_scalar =
        array.ndim() == 0 && tensor_in(object) == nullptr && PyNumber_Check(object.ptr()) != 0;
    has_arrays_ |= !is_scalar;
    has_typed_floats_ |= array.dtype() >= f16;
    add_leaf(is_scalar ? nb::borrow(object) : nb::cast(array), depth, array.dtype());
  }

  void add_leaf(nb::handle leaf, size_t depth, DType dtype) {
    is_ragged_ |= depth != extents_.size();
    lengths_.push_back(kLeaf);
    leaves_.push_back(nb::borrow(leaf));
    dtypes_.insert(dtype);
  }

  template <class T>
  std::vector<detail::Stored<T>> values() const {
    if (is_ragged_) throw nb::value_error("the nested sequences differ in length or depth");
    std::vector<detail::Stored<T>> all;
    all.reserve(leaves_.size());
    const DefaultFloats modes;
    for (const nb::object& leaf : leaves_) all.push_back(converted<T>(leaf));
    return all;
  }

  // from_bytes aligns them, without which JAX would not share the memory.
  template <class T>
  Tensor packed(DType dtype) const {
    const auto all = values<T>();
    return from_bytes(std::as_bytes(std::span(all)), extents_, dtype, caller_);
  }

  using Convert = std::function<Tensor(nb::handle)>;
  Tensor stacked(const Convert& convert) const {
    auto length = lengths_.begin();
    auto leaf = leaves_.begin();
    return stacked(convert, length, leaf);
  }

  Tensor stacked(const Convert& convert, std::vector<int64_t>::const_iterator& length,
                 std::vector<nb::object>::const_iterator& leaf) const {
    const int64_t count = *length++;
    if (count == kLeaf) return convert(*leaf++);
    Tensors parts;
    while (std::ssize(parts) < count) parts.push_back(stacked(convert, length, leaf));
    return count == 0 ? convert(nb::tuple()) : stack(parts, 0, caller_);
  }

  Caller caller_ = here();
  std::vector<int64_t> extents_;  // of the first sequence at each depth
  std::vector<int64_t> lengths_;  // of every sequence and leaf, each before its items
  std::vector<nb::object> leaves_;
  std::set<DType> dtypes_;
  bool has_arrays_ = false;
  bool has_typed_floats_ = false;
  bool is_ragged_ = false;
};

}  // namespace

Tensor import_sequence(nb::handle object, std::optional<DType> dtype) {
  const Leaves leaves(object);
  return dtype ? leaves.tensor(*dtype) : leaves.tensor();
}

Tensor import_sequence_for(nb::handle object, DType dtype) {
  const Leaves leaves(object);
  const bool is_single = dtype == f32 || dtype == c64;
  if (is_single && !leaves.has_floats()) return leaves.floats();
  return leaves.has_floats() && (dtype < f16 || is_single) ? leaves.tensor() : leaves.tensor(dtype);
}

}  // namespace plait::python
