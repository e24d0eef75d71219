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

}  // namespace

void bind_files(nb::module_& module) {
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
