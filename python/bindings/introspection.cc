// What nanobind's functions lack: signatures for the inspect module, pickling, and errors that name the wrong
// argument. Their types are this module's alone, since it has its own NB_DOMAIN.
#include <algorithm>
#include <array>
#include <utility>

#include "python/bindings/bindings.h"

namespace plait::python {
namespace {

void add_to_type_of(nb::handle function, const char* name, nb::handle attribute) {
  PyTypeObject* type = Py_TYPE(function.ptr());
  nb::borrow(type->tp_dict)[name] = attribute;
  PyType_Modified(type);
}

// If the pending TypeError is nanobind's list of signatures, puts a plainer one in its place.
void reword_error(nb::handle function, PyObject* const* arguments, size_t count, nb::handle names) noexcept
    try {
  nb::python_error error;
  const nb::str refusal = nb::str("{}(): incompatible function arguments.").format(function.attr("__name__"));
  if (!nb::cast<bool>(nb::str(error.value()).attr("startswith")(refusal))) return error.restore();
  nb::list positional;
  nb::dict keywords;
  for (size_t position = 0; position < count; ++position) positional.append(nb::handle(*arguments++));
  for (const nb::handle name : names.is_valid() ? nb::borrow<nb::tuple>(names) : nb::tuple())
    keywords[name] = nb::handle(*arguments++);
  const nb::object complaint =
      nb::module_::import_("plait._arguments").attr("complaint")(function, positional, keywords);
  PyErr_SetObject(PyExc_TypeError, complaint.ptr());
} catch (nb::python_error& failure) {
  failure.restore();
} catch (const std::exception&) {
  PyErr_NoMemory();
}

// nanobind has no hook for arguments that fit no overload, and a last overload that takes anything would put
// every call on its slowest path. So each function's vectorcall (PEP 590) is wrapped. nanobind has only a few
// different ones, and each gets a wrapper of its own.
constexpr size_t kMostDispatchers = 8;
std::array<vectorcallfunc, kMostDispatchers> dispatchers;

// nanobind keeps a flag of its own beside Python's in the high bits of the count.
template <size_t kNumber>
PyObject* dispatch(PyObject* function, PyObject* const* arguments, size_t count_and_flags,
                   PyObject* names) noexcept {
  PyObject* const result = dispatchers[kNumber](function, arguments, count_and_flags, names);
  if (result == nullptr && PyErr_ExceptionMatches(PyExc_TypeError) != 0) [[unlikely]]
    reword_error(function, arguments, static_cast<uint32_t>(count_and_flags), names);
  return result;
}

constexpr auto kWrappers = []<size_t... kNumbers>(std::index_sequence<kNumbers...>) {
  return std::array<vectorcallfunc, kMostDispatchers>{dispatch<kNumbers>...};
}(std::make_index_sequence<kMostDispatchers>());

void wrap_dispatcher(nb::handle function) {
  auto& own = *reinterpret_cast<vectorcallfunc*>(reinterpret_cast<char*>(function.ptr()) +
                                                 Py_TYPE(function.ptr())->tp_vectorcall_offset);
  auto* const known =
      std::ranges::find_if(dispatchers, [&](vectorcallfunc each) { return each == own || each == nullptr; });
  const size_t number = known - dispatchers.begin();
  dispatchers.at(number) = own;
  own = kWrappers.at(number);
}

// `owner` is the module, or one of its classes.
void wrap_functions_of(nb::handle owner) {
  for (const nb::handle member : nb::list(owner.attr("__dict__").attr("values")())) {
    if (PyType_Check(member.ptr()) && PyModule_Check(owner.ptr())) wrap_functions_of(member);
    // Only operators have a second overload, and they refuse by returning NotImplemented.
    if (nb::len(nb::getattr(member, "__nb_signature__", nb::tuple())) == 1) wrap_dispatcher(member);
  }
}

}  // namespace

void complete_functions(nb::module_& module) {
  const nb::object function = module.attr("sum"), method = module.attr("Tensor").attr("sum");
  const nb::object signature = nb::handle(&PyProperty_Type)(nb::cpp_function(
      [](nb::handle self) { return nb::module_::import_("plait._signatures").attr("signature_of")(self); }));
  add_to_type_of(function, "__signature__", signature);
  add_to_type_of(method, "__signature__", signature);
  add_to_type_of(
      function, "__reduce__",
      nb::cpp_function([](nb::handle self) { return nb::str(self.attr("__qualname__")); }, nb::is_method()));
  wrap_functions_of(module);
}

}  // namespace plait::python
