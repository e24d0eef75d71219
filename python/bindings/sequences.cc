// Tensors from Python numbers and nested sequences.
#include <algorithm>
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
  return (PyLong_Check(object.ptr()) || PyFloat_Check(object.ptr())) &&
         PyObject_CheckBuffer(object.ptr()) == 0;
}

bool is_array(nb::handle object) {
  return PyObject_CheckBuffer(object.ptr()) != 0 || nb::hasattr(object, "__dlpack__");
}

template <class T>
T converted(nb::handle number) {
  if constexpr (std::is_same_v<T, bool>) {
    return static_cast<bool>(nb::bool_(number));
  } else if constexpr (std::is_floating_point_v<T>) {
    const double value = PyFloat_AsDouble(number.ptr());
    if (value == -1 && PyErr_Occurred() != nullptr) throw nb::python_error();
    return static_cast<T>(value);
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

  DType common_dtype() const {
    if (dtypes_.empty()) return f32;
    // Floats go first: beside one, no two integers need a dtype that holds both.
    DType common = boolean;
    for (const DType dtype : dtypes_ | std::views::reverse) common = promote_types(common, dtype, caller_);
    return common;
  }

  Tensor tensor(DType dtype) const {
    if (has_arrays_) {
      auto length = lengths_.begin();
      auto leaf = leaves_.begin();
      return stacked(dtype, length, leaf);
    }
    if (is_ragged_) throw nb::value_error("the nested sequences differ in length or depth");
    switch (dtype) {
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
    return PyBool_Check(number.ptr()) ? boolean : PyFloat_Check(number.ptr()) ? f32 : i64;
  }

  void add_array(nb::handle object, size_t depth) {
    const Tensor array = as_tensor(object);
    // A foreign scalar is packed with the numbers.
    const bool is_scalar =
        array.ndim() == 0 && tensor_in(object) == nullptr && PyNumber_Check(object.ptr()) != 0;
    has_arrays_ |= !is_scalar;
    add_leaf(is_scalar ? nb::borrow(object) : nb::cast(array), depth, array.dtype());
  }

  void add_leaf(nb::handle leaf, size_t depth, DType dtype) {
    is_ragged_ |= depth != extents_.size();
    lengths_.push_back(kLeaf);
    leaves_.push_back(nb::borrow(leaf));
    dtypes_.insert(dtype);
  }

  // from_bytes aligns them, without which JAX would not share the memory.
  template <class T>
  Tensor packed(DType dtype) const {
    std::vector<std::conditional_t<std::is_same_v<T, bool>, uint8_t, T>> values;
    values.reserve(leaves_.size());
    const DefaultFloats modes;
    for (const nb::object& leaf : leaves_) values.push_back(converted<T>(leaf));
    return from_bytes(std::as_bytes(std::span(values)), extents_, dtype, caller_);
  }

  Tensor stacked(DType dtype, std::vector<int64_t>::const_iterator& length,
                 std::vector<nb::object>::const_iterator& leaf) const {
    const int64_t count = *length++;
    if (count == kLeaf) return as_tensor(*leaf++, dtype);
    Tensors parts;
    while (std::ssize(parts) < count) parts.push_back(stacked(dtype, length, leaf));
    return count == 0 ? zeros({0}, dtype, cpu, caller_) : stack(parts, 0, caller_);
  }

  Caller caller_ = here();
  std::vector<int64_t> extents_;  // of the first sequence at each depth
  std::vector<int64_t> lengths_;  // of every sequence and leaf, each before its items
  std::vector<nb::object> leaves_;
  std::set<DType> dtypes_;
  bool has_arrays_ = false;
  bool is_ragged_ = false;
};

}  // namespace

Tensor import_sequence(nb::handle object, std::optional<DType> dtype) {
  const Leaves leaves(object);
  return leaves.tensor(dtype ? *dtype : leaves.common_dtype());
}

Tensor import_sequence_for(nb::handle object, DType dtype) {
  const Leaves leaves(object);
  return leaves.tensor(leaves.has_floats() && dtype < f16 ? leaves.common_dtype() : dtype);
}

}  // namespace plait::python
