#include <algorithm>
#include <functional>

#include <plait/files.h>

#include "frontend/io/arrays.h"
#include "frontend/io/formats/safetensors_header.h"
#include "frontend/io/model_folder.h"
#include "frontend/io/new_file.h"
#include "frontend/io/sharded_save.h"

namespace plait {
namespace {

using detail::FileCall, detail::SafetensorsEntry;
using Entries = std::vector<SafetensorsEntry>;

constexpr size_t kDefaultShardBytes = 5'000'000'000;

// Gives each entry its place. The format allows no padding, so a tensor is aligned only if all before it are
// multiples of its alignment: ordering them by that aligns every element, and whole cache lines where it can.
void lay_out(Entries& entries) {
  constexpr uint64_t kCacheLine = 64;
  std::ranges::stable_sort(entries, std::greater(), [](const SafetensorsEntry& entry) {
    const uint64_t bits = entry.type.byte_count() | kCacheLine;
    return bits & -bits;
  });
  uint64_t end = 0;
  for (SafetensorsEntry& entry : entries) {
    entry.begin = end;
    if (__builtin_add_overflow(end, entry.type.byte_count(), &end) || end > INT64_MAX)
      detail::refuse("its size does not fit in 63 bits");
    entry.end = end;
  }
}

// One tensor at a time is brought to the host.
void write_shard(detail::NewFile& output, const FileCall& file, Entries entries, const NamedTensors& tensors,
                 const Metadata& metadata) {
  const std::string header = file.translating([&] {
    lay_out(entries);
    return detail::encode_safetensors_header({entries, metadata});
  });
  output.write(std::as_bytes(std::span(header)));
  for (const SafetensorsEntry& entry : entries)
    output.write(detail::PackedElements(file.call, tensors.at(entry.name)).bytes());
}

std::vector<Entries> divide(const Entries& entries, size_t most_bytes) {
  std::vector<Entries> shards;
  uint64_t filled = 0;
  for (const SafetensorsEntry& entry : entries) {
    const uint64_t size = entry.type.byte_count();
    if (shards.empty() || filled + size > most_bytes) {
      shards.emplace_back();
      filled = 0;
    }
    shards.back().push_back(entry);
    filled += size;
  }
  return shards;
}

void save_sharded(const FileCall& index, const std::vector<Entries>& shards, const NamedTensors& tensors,
                  const Metadata& metadata) {
  detail::ShardedSave save(index, shards.size());
  uint64_t total_bytes = 0;
  for (const Entries& shard : shards) {
    std::vector<std::string> names;
    for (const SafetensorsEntry& entry : shard) {
      names.push_back(entry.name);
      total_bytes += entry.type.byte_count();
    }
    write_shard(save.add_shard(names), index, shard, tensors, metadata);
  }
  save.commit(total_bytes);
}

}  // namespace

void save_safetensors(const std::filesystem::path& path, const NamedTensors& tensors,
                      const SafetensorsOptions& options, Caller caller) {
  const FileCall file{{"save_safetensors", caller}, path};
  Entries entries;
  for (const auto& [name, x] : tensors) entries.push_back({name, type_to_save(file.call, name, x)});

  if (path.filename().string().ends_with(detail::kIndexSuffix)) {
    const size_t most_bytes = options.max_shard_bytes.value_or(kDefaultShardBytes);
    return save_sharded(file, divide(entries, most_bytes), tensors, options.metadata);
  }
  // Loading takes any .json for an index.
  if (options.max_shard_bytes || path.extension() == ".json")
    file.fail("to save shards, give the path of their index, such as model.safetensors.index.json");
  detail::Replacement output(file);
  write_shard(output, file, std::move(entries), tensors, options.metadata);
  output.commit();
}

}  // namespace plait
