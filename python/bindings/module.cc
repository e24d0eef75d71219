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
  } catch (const detail::Interrupted&) {
    if (PyErr_CheckSignals() == 0) PyErr_SetNone(PyExc_KeyboardInterrupt);
  } catch (const ShapeError& error) {
    raise(PyExc_ValueError, error);
  } catch (const DTypeError& error) {
    raise(PyExc_TypeError, error);
  } catch (const IndexError& error) {
    raise(PyExc_IndexError, error);
  } catch (const LinAlgError& error) {
    const nb::object own = nb::module_::import_("plait._linalg_error").attr("make_error")();
    raise(own.type().ptr(), error);
  } catch (const FileError& error) {
    raise(PyExc_OSError, error);
  } catch (const MemoryError& error) {
    raise(PyExc_MemoryError, error);
  } catch (const Error& error) {
    raise(PyExc_RuntimeError, error);
  }
}

// The wheels of NVIDIA and of OpenBLAS may be among this interpreter's packages. The rest of sys.path is left
// out, since it holds the script's folder or the current directory.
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
  enable_interrupts();
  name_package_folders();

  bind_types(module);
  TensorClass tensor(module, "Tensor", nb::is_final(), nb::is_weak_referenceable(),
                     "An array whose elements are computed when they are read. Make one with asarray, zeros, "
                     "rand or another function.");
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
  bind_linalg(module);
  bind_statistics(module);
  bind_networks(module);
  bind_convolution(module);
  bind_pooling(module);
  bind_resampling(module);
  bind_attention(module);
  bind_quantization(module);
  bind_random(module);
  bind_fft(module);
  bind_files(module);
  bind_engine(module);
  bind_profiler(module);
  bind_functions(module);
  bind_sizes(module);
  bind_control_flow(module);
  bind_gradients(module);
  bind_training(module);
  complete_functions(module);
}
