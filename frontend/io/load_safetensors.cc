#include "frontend/io/load_safetensors.h"

#include <memory>
#include <set>
#include <system_error>

#include <plait/creation.h>

#include "frontend/io/arrays.h"
#include "frontend/io/formats/safetensors_header.h"
#include "frontend/io/formats/shard_index.h"
#include "frontend/io/model_folder.h"

namespace plait {
namespace {

namespace fs = std::filesystem;
using detail::Call, detail::FileCall, detail::InputFile, detail::LoadedModel, detail::SafetensorsEntry;
using Names = std::vector<std::string>;

// The files of a model, each with the names of the tensors that are taken from it. None means all.
using Shards = std::map<fs::path, std::optional<Names>>;

class SafetensorsFile {
 public:
  explicit SafetensorsFile(const FileCall& file)
      : call_(file.call), input_(file.path), header_(read_safetensors_header(input_)) {}

  const Metadata& metadata() const { return header_.metadata; }

  // In the order of the data, in which a disk reads fastest.
  std::vector<const SafetensorsEntry*> entries(const std::optional<Names>& names) const {
    std::map<std::string, const SafetensorsEntry*> by_name;
    for (const SafetensorsEntry& entry : header_.entries) by_name.emplace(entry.name, &entry);
    std::set<const SafetensorsEntry*> chosen;
    for (const auto& [name, entry] : detail::select(std::move(by_name), names ? &*names : nullptr, "tensor"))
      chosen.insert(entry);
    return {chosen.begin(), chosen.end()};
  }

  Tensor load(const SafetensorsEntry& entry, Loading loading) {
    const uint64_t offset = input_.position() + entry.begin;
    const ir::DType dtype = entry.type.dtype;
    // Booleans are always read, because their bytes may need mending.
    if (loading == Loading::read || offset % ir::byte_size(dtype) != 0 || dtype == ir::DType::boolean ||
        entry.begin == entry.end)
      return read_array(call_, entry.type,
                        [&](std::span<std::byte> bytes) { input_.read_at(offset, bytes); });
    if (mapping_ == nullptr) mapping_ = input_.map();
    Storage storage = Storage::borrow(
        mapping_.get() + offset, entry.end - entry.begin, [mapping = mapping_]() mutable { mapping.reset(); },
        cpu, call_.caller);
    return from_storage(std::move(storage), detail::from_ir(dtype), entry.type.shape, none, 0, call_.caller);
  }

 private:
  Call call_;
  InputFile input_;
  detail::SafetensorsHeader header_;
  std::shared_ptr<const std::byte> mapping_;
};

Shards group_by_shard(const fs::path& folder, const detail::ShardIndex& index) {
  Shards shards;
  for (const auto& [name, shard] : index)
    shards.try_emplace(folder / shard, Names()).first->second->push_back(name);
  return shards;
}

// Calls `read` with the shards that hold the named tensors, and with all shards. A save replaces an index
// before it touches a shard, so what is read belongs together if the index is still there afterwards.
template <class Read>
auto read_one_version(FileCall file, const Names* names, Read read) {
  std::error_code ignored;  // opening the file reports it
  if (fs::is_directory(file.path, ignored)) file.path = find_model(file);
  if (file.path.extension() != ".json")
    return read(Shards{{file.path, names ? std::optional(*names) : none}}, Shards{{file.path, none}});

  constexpr int kMostAttempts = 100;
  for (int attempt = 0; attempt < kMostAttempts; ++attempt) {
    InputFile input = file.translating([&] { return InputFile(file.path); });
    try {
      const detail::ShardIndex all = file.translating([&] { return read_shard_index(input); });
      const detail::ShardIndex wanted =
          file.translating([&] { return detail::select(all, names, "tensor"); });
      const fs::path folder = file.path.parent_path();
      auto result = read(group_by_shard(folder, wanted), group_by_shard(folder, all));
      if (input.is_at(file.path)) return result;
    } catch (const FileError&) {
      if (input.is_at(file.path)) throw;
    }
  }
  file.fail("it was saved again during each of ", kMostAttempts, " attempts to read it");
}

std::set<std::string> readable_tensors(const Call& call, const Shards& shards) {
  std::set<std::string> readable;
  for (const auto& [path, names] : shards) {
    try {
      const SafetensorsFile file({call, path});
      for (const SafetensorsEntry* entry : file.entries(names)) {
        if (entry->foreign_dtype.empty()) readable.insert(entry->name);
      }
    } catch (const detail::Refusal&) {
      continue;  // a shard that is missing or damaged has none
    }
  }
  return readable;
}

}  // namespace

LoadedModel detail::load_model(const FileCall& model, const Names* names, Loading loading) {
  return read_one_version(model, names, [&](const Shards& wanted, const Shards& all) {
    LoadedModel loaded;
    for (const auto& shard : wanted) {
      const FileCall call{model.call, shard.first};
      call.translating([&] {
        SafetensorsFile file(call);
        const std::vector<const SafetensorsEntry*> entries = file.entries(shard.second);
        for (const SafetensorsEntry* entry : entries) {
          if (entry->foreign_dtype.empty()) continue;
          refuse("the tensor ", quoted_name(entry->name), ": ", entry->foreign_dtype,
                 offer_readable(readable_tensors(model.call, all)));
        }
        for (const SafetensorsEntry* entry : entries)
          concerning("tensor", entry->name,
                     [&] { loaded.tensors.emplace(entry->name, file.load(*entry, loading)); });
        loaded.metadata.insert(file.metadata().begin(), file.metadata().end());
      });
    }
    return loaded;
  });
}

NamedTensors load_safetensors(const fs::path& path, Loading loading, Caller caller) {
  return detail::load_model({{"load_safetensors", caller}, path}, nullptr, loading).tensors;
}

NamedTensors load_safetensors(const fs::path& path, const Names& names, Loading loading, Caller caller) {
  return detail::load_model({{"load_safetensors", caller}, path}, &names, loading).tensors;
}

Metadata load_safetensors_metadata(const fs::path& path, Caller caller) {
  const Call call{"load_safetensors_metadata", caller};
  return read_one_version({call, path}, nullptr, [&](const Shards& /*wanted*/, const Shards& all) {
    Metadata metadata;
    for (const auto& shard : all) {
      const FileCall file{call, shard.first};
      metadata.merge(file.translating([&] { return SafetensorsFile(file).metadata(); }));
    }
    return metadata;
  });
}

}  // namespace plait
