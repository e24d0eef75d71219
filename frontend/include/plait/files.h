// NumPy's .npy and .npz files, and safetensors. Each save writes a new file, syncs it and renames it, so a
// reader or a crash finds the old contents or the new, never a part. A read-only file is not replaced.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <plait/tensor.h>

#pragma GCC visibility push(default)
namespace plait {

using NamedTensors = std::map<std::string, Tensor>;

// Reads format 1.0, 2.0 or 3.0, in either byte order. A file in Fortran order gives a transposed view.
// Two-byte void elements are read as bf16, which has no descriptor of its own.
[[nodiscard]] Tensor load_npy(const std::filesystem::path& path, Caller = Caller::current());
void save_npy(const std::filesystem::path& path, const Tensor& x, Caller = Caller::current());

// Every array of the archive, or only the named ones: the others may then be of kinds that no dtype holds.
// Members that are no arrays are passed over.
[[nodiscard]] NamedTensors load_npz(const std::filesystem::path& path, Caller = Caller::current());
[[nodiscard]] NamedTensors load_npz(const std::filesystem::path& path, const std::vector<std::string>& names,
                                    Caller = Caller::current());

enum class Compression : uint8_t { stored, deflated };
void save_npz(const std::filesystem::path& path, const NamedTensors& tensors,
              Compression compression = Compression::stored, Caller = Caller::current());

// `read` gives tensors in memory of their own. `map` gives tensors that read the file's pages when they are
// used: that file must then not be written in place or shortened while any of them lives.
enum class Loading : uint8_t { read, map };

// The path is a file, a sharded model's NAME.safetensors.index.json, or a model's folder.
[[nodiscard]] NamedTensors load_safetensors(const std::filesystem::path& path,
                                            Loading loading = Loading::read, Caller = Caller::current());
[[nodiscard]] NamedTensors load_safetensors(const std::filesystem::path& path,
                                            const std::vector<std::string>& names,
                                            Loading loading = Loading::read, Caller = Caller::current());

// The header's __metadata__. For a sharded model, that of all the shards; the first to have a key gives it.
using Metadata = std::map<std::string, std::string>;
Metadata load_safetensors_metadata(const std::filesystem::path& path, Caller = Caller::current());

struct SafetensorsOptions {
  Metadata metadata = {};
  // Only for an index, where the default is 5 GB. A larger tensor has a shard to itself.
  std::optional<size_t> max_shard_bytes = none;
};

// A path that ends in .index.json gives that index and, beside it, NAME-00001-of-00003.safetensors and so on.
// They replace an earlier index and its shards as a whole.
void save_safetensors(const std::filesystem::path& path, const NamedTensors& tensors,
                      const SafetensorsOptions& options = {}, Caller = Caller::current());

}  // namespace plait
#pragma GCC visibility pop
