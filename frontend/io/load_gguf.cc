#include <memory>
#include <set>
#include <type_traits>

#include <plait/creation.h>
#include <plait/gguf.h>

#include "frontend/io/arrays.h"
#include "frontend/io/file.h"
#include "frontend/io/formats/gguf_header.h"
#include "frontend/io/gguf_blocks.h"

namespace plait {
namespace {

using detail::GgufEntry;

class GgufFile {
 public:
  GgufFile(const detail::FileCall& file, Device device)
      : call_(file.call), device_(device), input_(file.path), header_(read_gguf_header(input_)) {
    call_.check_device(device);
  }

  // Null for `names` means all.
  NamedTensors load(const std::vector<std::string>* names, Loading loading) {
    NamedTensors tensors;
    for (const GgufEntry* entry : readable_entries(names))
      detail::concerning("tensor", entry->name, [&] { tensors.emplace(entry->name, load(*entry, loading)); });
    return tensors;
  }

 private:
  // In the order of the data, in which a disk reads fastest.
  std::set<const GgufEntry*> readable_entries(const std::vector<std::string>* names) const {
    std::map<std::string, const GgufEntry*> by_name;
    std::set<std::string> readable;
    for (const GgufEntry& entry : header_.entries) {
      by_name.emplace(entry.name, &entry);
      if (entry.foreign_type.empty()) readable.insert(entry.name);
    }
    std::set<const GgufEntry*> chosen;
    for (const auto& [name, entry] : detail::select(std::move(by_name), names, "tensor")) {
      if (!entry->foreign_type.empty()) {
        detail::refuse("the tensor ", detail::quoted_name(name), ": ", entry->foreign_type,
                       detail::offer_readable(readable));
      }
      chosen.insert(entry);
    }
    return chosen;
  }

  Tensor load(const GgufEntry& entry, Loading loading) {
    if (entry.format == detail::BlockFormat::plain || entry.begin == entry.end)
      return stored(entry, entry.type, loading);
    const detail::ArrayType bytes{ir::DType::u8, {static_cast<int64_t>(entry.end - entry.begin)}};
    return unpack_blocks(call_, entry, stored(entry, bytes, loading).storage(call_.caller));
  }

  // The entry's bytes as that type, at the start of a storage on the device.
  Tensor stored(const GgufEntry& entry, const detail::ArrayType& type, Loading loading) {
    const bool maps = loading == Loading::map && entry.begin != entry.end &&
                      entry.begin % ir::byte_size(entry.type.dtype) == 0;
    const Tensor on_host =
        maps ? from_storage(mapped(entry), detail::from_ir(type.dtype), type.shape, none, 0, call_.caller)
             : read_array(call_, type,
                          [&](std::span<std::byte> bytes) { input_.read_at(entry.begin, bytes); });
    return on_host.to(device_, call_.caller);
  }

  Storage mapped(const GgufEntry& entry) {
    if (mapping_ == nullptr) mapping_ = input_.map();
    return Storage::borrow(
        mapping_.get() + entry.begin, entry.end - entry.begin,
        [mapping = mapping_]() mutable { mapping.reset(); }, cpu, call_.caller);
  }

  detail::Call call_;
  Device device_;
  detail::InputFile input_;
  detail::GgufHeader header_;
  std::shared_ptr<const std::byte> mapping_;
};

GgufValue to_public(detail::GgufDatum datum) {
  const auto convert = []<class T>(T& value) -> GgufValue {
    if constexpr (std::is_same_v<T, std::vector<detail::GgufDatum>>) {
      std::vector<GgufValue> elements;
      elements.reserve(value.size());
      for (detail::GgufDatum& element : value) elements.push_back(to_public(std::move(element)));
      return {std::move(elements)};
    } else {
      return {std::move(value)};
    }
  };
  return std::visit(convert, datum.value);
}

}  // namespace

NamedTensors load_gguf(const std::filesystem::path& path, Loading loading, Device device, Caller caller) {
  const detail::FileCall file{{"load_gguf", caller}, path};
  return file.translating([&] { return GgufFile(file, device).load(nullptr, loading); });
}

NamedTensors load_gguf(const std::filesystem::path& path, const std::vector<std::string>& names,
                       Loading loading, Device device, Caller caller) {
  const detail::FileCall file{{"load_gguf", caller}, path};
  return file.translating([&] { return GgufFile(file, device).load(&names, loading); });
}

GgufMetadata load_gguf_metadata(const std::filesystem::path& path, Caller caller) {
  const detail::FileCall file{{"load_gguf_metadata", caller}, path};
  return file.translating([&] {
    detail::InputFile input(path);
    detail::GgufHeader header = read_gguf_header(input);
    GgufMetadata metadata;
    for (auto& [key, datum] : header.metadata) metadata.emplace(key, to_public(std::move(datum)));
    return metadata;
  });
}

}  // namespace plait
