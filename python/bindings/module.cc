#include "python/bindings/bindings.h"

namespace plait::python {
namespace {

void translate_errors(const std::exception_ptr& thrown, void* /*payload*/) {
  // A message may quote a file's name or contents, which need not be UTF-8.
  const auto raise = [](PyObject* type, const Error& error) {
    const std::string_view text = error.what();
    const nb::object message = nb::steal(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "replace"));
    if (message.is_valid()) PyErr_SetObject(type, message.ptr());
  };
  try {
    std::rethrow_exception(thrown);
  } catch (const ShapeError& error) {
    raise(PyExc_ValueError, error);
  } catch (const DTypeError& error) {
    raise(PyExc_TypeError, error);
  } catch (const IndexError& error) {
    raise(PyExc_IndexError, error);
  } catch (const FileError& error) {
    raise(PyExc_OSError, error);
  } catch (const MemoryError& error) {
    raise(PyExc_MemoryError, error);
  } catch (const Error& error) {
    raise(PyExc_RuntimeError, error);
  }
}

// Gives nanobind's functions what inspect.signature, copy and pickle need. Their type is this module's alone,
// since it has its own NB_DOMAIN.
void complete_functions(nb::module_& module) {
  const nb::object getter = nb::cpp_function([](nb::handle function) {
    return nb::module_::import_("plait._signatures").attr("signature_of")(function);
  });
  PyTypeObject* type = Py_TYPE(nb::object(module.attr("sum")).ptr());
  nb::borrow(type->tp_dict)["__signature__"] = nb::handle(&PyProperty_Type)(getter);
  nb::borrow(type->tp_dict)["__reduce__"] = nb::cpp_function(
      [](nb::handle function) { return nb::str(function.attr("__qualname__")); }, nb::is_method());
  PyType_Modified(type);
}

// NVIDIA's wheels may be among this interpreter's packages. The rest of sys.path is left out, since it holds
// the script's folder or the current directory.
void name_package_folders() {
  const nb::object encode = nb::module_::import_("os").attr("fsencode");
  for (const nb::handle entry : nb::module_::import_("sys").attr("path")) {
    if (!nb::isinstance<nb::str>(entry)) continue;
    const nb::bytes encoded(encode(entry));
    const std::string_view folder = encoded.c_str();
    if (folder.ends_with("/site-packages") || folder.ends_with("/dist-packages"))
      plait::detail::add_python_packages(encoded.c_str());
  }
}

}  // namespace
}  // namespace plait::python

NB_MODULE(_core, module) {  // NOLINT(readability-identifier-naming)
  using namespace plait::python;
  // Tensors that a daemon thread or another library holds at exit are no leak.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate_errors);
  WithoutGil::make_exit_wait();
  name_package_folders();

  bind_types(module);
  TensorClass tensor(module, "Tensor", nb::is_final(), nb::is_weak_referenceable(),
                     "A lazy array. Ops record it, and reading it computes it.");
  bind_properties(tensor);
  bind_operators(tensor);
  bind_indexing(module, tensor);
  bind_dlpack(module, tensor);
  bind_creation(module);
  bind_elementwise(module);
  bind_views(module, tensor);
  bind_manipulation(module, tensor);
  bind_reductions(module, tensor);
  bind_ordering(module);
  bind_networks(module);
  bind_random(module);
  bind_files(module);
  bind_engine(module);
  bind_functions(module);
  complete_functions(module);
}
