#include "python/bindings/lengths.h"

#include <utility>

#include "python/bindings/casters.h"

namespace plait::python {

bool is_too_long(nb::handle object, size_t limit, int depth) noexcept {
  PyObject* const raw = object.ptr();
  const bool knows_its_length = PyTuple_CheckExact(raw) || PyList_CheckExact(raw);
  if (knows_its_length && depth == 1) return std::cmp_greater(Py_SIZE(raw), limit);
  if (PySequence_Check(raw) == 0 || PyUnicode_Check(raw)) return false;
  const Py_ssize_t length = PySequence_Size(raw);
  if (!take_error() && std::cmp_greater(length, limit)) return true;

  // It may have no length, or give more items than it says. An error here comes again when it is converted.
  const nb::object iterator = nb::steal(PyObject_GetIter(raw));
  for (size_t count = 0; iterator.is_valid(); ++count) {
    const nb::object item = nb::steal(PyIter_Next(iterator.ptr()));
    if (!item.is_valid()) break;
    if (count == limit || (depth > 1 && is_too_long(item, limit, depth - 1))) return true;
  }
  take_error();
  return false;
}

void refuse_length(size_t limit) {
  throw nb::value_error(
      nb::str("a sequence is too long: this argument takes at most {} items").format(limit).c_str());
}

}  // namespace plait::python
