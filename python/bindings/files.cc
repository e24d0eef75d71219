#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>

#include <cerrno>
#include <filesystem>

#include "python/bindings/bindings.h"

namespace plait::python {
namespace {

using Path = std::filesystem::path;
using Names = std::optional<std::vector<std::string>>;

// Python programs tell a missing file from a bad one by the exception's type.
template <class Load>
auto loaded(const Path& path, Load load) {
  if (std::error_code error; !std::filesystem::exists(path, error) && !error) {
    errno = ENOENT;
    PyErr_SetFromErrnoWithFilename(PyExc_OSError, path.c_str());
    throw nb::python_error();
  }
  return unlocked(load);
}

// A vocabulary may hold bytes that are not UTF-8. They come as in os.fsdecode.
nb::object text_to_python(const std::string& text) {
  PyObject* decoded = PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "surrogateescape");
  if (decoded == nullptr) throw nb::python_error();
  return nb::steal(decoded);
}

nb::object value_to_python(const GgufValue& datum) {
  const auto convert = []<class T>(const T& value) -> nb::object {
    if constexpr (std::is_same_v<T, std::vector<GgufValue>>) {
      nb::list elements;
      for (const GgufValue& element : value) elements.append(value_to_python(element));
      return elements;
    } else if constexpr (std::is_same_v<T, std::string>) {
      return text_to_python(value);
    } else {
      return nb::cast(value);
    }
  };
  return std::visit(convert, datum.value);
}

void bind_gguf(nb::module_& module) {
  module
      .def(
          "load_gguf",
          [](const Path& path, const Names& names, bool maps, std::optional<Device> given) {
            const Device device = given.value_or(cpu);
            const Loading loading = maps ? Loading::map : Loading::read;
            const NamedTensors tensors = loaded(path, [&](Caller at) {
              return names ? load_gguf(path, *names, loading, device, at)
                           : load_gguf(path, loading, device, at);
            });
            nb::typed<nb::dict, nb::str, Tensor> named;
            for (const auto& [name, tensor] : tensors) named[text_to_python(name)] = tensor;
            return named;
          },
          "path"_a, "names"_a = nb::none(), nb::kw_only(), "map"_a = false, "device"_a = nb::none(),
          "Reads the tensors of a GGUF file, or only the named ones. A quantized one is a float32 expression "
          "that stays packed in products and in take. With map=True, maps the file instead.")
      .def(
          "load_gguf_metadata",
          [](const Path& path) {
            const GgufMetadata metadata =
                loaded(path, [&](Caller at) { return load_gguf_metadata(path, at); });
            nb::typed<nb::dict, nb::str, nb::any> values;
            for (const auto& [key, value] : metadata) values[text_to_python(key)] = value_to_python(value);
            return values;
          },
          "path"_a, "The metadata of a GGUF file: numbers, booleans, strings, and lists of these.");
}

}  // namespace

void bind_files(nb::module_& module) {
  bind_gguf(module);
  module
      .def(
          "load_npy",
          [](const Path& path) { return loaded(path, [&](Caller at) { return load_npy(path, at); }); },
          "path"_a, "Reads a .npy file.")
      .def(
          "save_npy", [](const Path& path, Tensor x) { unlocked([&](Caller at) { save_npy(path, x, at); }); },
          "path"_a, "x"_a, "Writes a .npy file. An existing file is replaced whole, or not at all.")
      .def(
          "load_npz",
          [](const Path& path, const Names& names) {
            return loaded(path,
                          [&](Caller at) { return names ? load_npz(path, *names, at) : load_npz(path, at); });
          },
          "path"_a, "names"_a = nb::none(), "Reads every array of a .npz file, or only the named ones.")
      .def(
          "save_npz",
          [](const Path& path, const NamedTensors& tensors, bool deflates) {
            unlocked([&](Caller at) {
              save_npz(path, tensors, deflates ? Compression::deflated : Compression::stored, at);
            });
          },
          "path"_a, "tensors"_a, nb::kw_only(), "compressed"_a = false,
          "Writes a dict of tensors as a .npz file.")
      .def(
          "load_safetensors",
          [](const Path& path, const Names& names, bool maps) {
            const Loading loading = maps ? Loading::map : Loading::read;
            return loaded(path, [&](Caller at) {
              return names ? load_safetensors(path, *names, loading, at)
                           : load_safetensors(path, loading, at);
            });
          },
          "path"_a, "names"_a = nb::none(), nb::kw_only(), "map"_a = false,
          "Reads a file, a sharded model's index, or a model's folder. With map=True, maps the files "
          "instead.")
      .def(
          "load_safetensors_metadata",
          [](const Path& path) {
            return loaded(path, [&](Caller at) { return load_safetensors_metadata(path, at); });
          },
          "path"_a, "The strings in the header of a safetensors file.")
      .def(
          "save_safetensors",
          [](const Path& path, const NamedTensors& tensors, const std::optional<Metadata>& metadata,
             std::optional<size_t> max_shard_bytes) {
            unlocked([&](Caller at) {
              save_safetensors(path, tensors, {metadata.value_or(Metadata()), max_shard_bytes}, at);
            });
          },
          "path"_a, "tensors"_a, nb::kw_only(), "metadata"_a = nb::none(), "max_shard_bytes"_a = nb::none(),
          "Writes a dict of tensors. A path that ends in .index.json gives that index, and shards beside "
          "it.");
}

}  // namespace plait::python
