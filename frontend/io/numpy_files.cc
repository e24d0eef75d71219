// A .npy file holds one array, and a .npz file is a zip archive of such files.
#include <list>
#include <set>
#include <span>

#include <plait/files.h>

#include "frontend/io/arrays.h"
#include "frontend/io/file.h"
#include "frontend/io/formats/npy_header.h"
#include "frontend/io/formats/zip_archive.h"
#include "frontend/io/new_file.h"

namespace plait {
namespace {

using detail::FileCall, detail::PackedElements, detail::quoted_name, detail::refuse;

constexpr std::string_view kExtension = ".npy";

// A member named NAME.npy is meant as an array, even if it is damaged, unless macOS added it to keep another
// file's attributes. Any other member is an array only if it starts like one.
bool is_array(const detail::ZipReader& archive, const std::string& name, uint64_t member) {
  const std::string path = "/" + name;
  const bool is_from_macos =
      path.find("/__MACOSX/") != std::string::npos || path.compare(path.rfind('/'), 3, "/._") == 0;
  if (name.ends_with(kExtension) && !is_from_macos) return true;
  try {
    return has_npy_signature(*archive.open(member));
  } catch (const detail::Refusal&) {
    return false;
  }
}

// The archive's members, by the names of their arrays.
using Arrays = std::map<std::string, uint64_t>;

Arrays list_arrays(const detail::ZipReader& archive) {
  Arrays arrays;
  for (const auto& [file_name, member] : archive.members()) {
    if (!is_array(archive, file_name, member)) continue;
    std::string name = file_name;
    if (name.ends_with(kExtension)) name.resize(name.size() - kExtension.size());
    if (!arrays.emplace(name, member).second) refuse("it has the array ", quoted_name(name), " twice");
  }
  if (!arrays.empty() || archive.members().empty()) return arrays;
  for (const auto& [name, member] : archive.members()) {
    if (name == "data.pkl" || name.ends_with("/data.pkl")) detail::refuse_pytorch_checkpoint();
  }
  refuse("it has no arrays, but only other members, such as ", quoted_name(archive.members().begin()->first));
}

std::set<std::string> readable_arrays(const detail::ZipReader& archive, const Arrays& arrays) {
  std::set<std::string> readable;
  for (const auto& [name, member] : arrays) {
    try {
      archive.read(member, detail::read_npy_header);
    } catch (const detail::Refusal&) {
      continue;
    }
    readable.insert(name);
  }
  return readable;
}

// Null for `names` means all.
NamedTensors load_arrays(const FileCall& file, const std::vector<std::string>* names) {
  return file.translating([&] {
    detail::InputFile input(file.path);
    const detail::ZipReader archive(input.descriptor(), input);
    const Arrays arrays = list_arrays(archive);
    NamedTensors tensors;
    for (const auto& array : detail::select(arrays, names, "array")) {
      try {
        archive.read(array.second, [&](detail::Source& member) {
          tensors.emplace(array.first, read_npy(file.call, member));
        });
      } catch (const detail::Refusal& refusal) {
        refuse("the array ", quoted_name(array.first), ": ", refusal.what(),
               detail::offer_readable(readable_arrays(archive, arrays)));
      }
    }
    return tensors;
  });
}

}  // namespace

Tensor load_npy(const std::filesystem::path& path, Caller caller) {
  const FileCall file{{"load_npy", caller}, path};
  return file.translating([&] {
    detail::InputFile input(path);
    return read_npy(file.call, input);
  });
}

void save_npy(const std::filesystem::path& path, const Tensor& x, Caller caller) {
  const FileCall file{{"save_npy", caller}, path};
  detail::Replacement replacement(file);
  write_npy(file.call, x, replacement);
  replacement.commit();
}

NamedTensors load_npz(const std::filesystem::path& path, Caller caller) {
  return load_arrays({{"load_npz", caller}, path}, nullptr);
}

NamedTensors load_npz(const std::filesystem::path& path, const std::vector<std::string>& names,
                      Caller caller) {
  return load_arrays({{"load_npz", caller}, path}, &names);
}

void save_npz(const std::filesystem::path& path, const NamedTensors& tensors, Compression compression,
              Caller caller) {
  const FileCall file{{"save_npz", caller}, path};
  if (tensors.empty()) return replace_file(file, {std::as_bytes(std::span(detail::kEmptyZip))});

  detail::Replacement replacement(file);
  // In lists, since the members point into them.
  std::list<std::string> headers;
  std::list<PackedElements> elements;
  std::vector<detail::ZipMember> members;
  for (const auto& [name, x] : tensors) {
    const std::string& header = headers.emplace_back(encode_npy_header(type_to_save(file.call, name, x)));
    members.push_back({name + std::string(kExtension),
                       {std::as_bytes(std::span(header)), elements.emplace_back(file.call, x).bytes()}});
  }
  file.translating(
      [&] { write_zip(replacement.descriptor(), members, compression == Compression::deflated); });
  replacement.commit();
}

}  // namespace plait
