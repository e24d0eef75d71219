// GGUF, the format of llama.cpp's models: tensors, which may be quantized, and typed metadata.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <variant>
#include <vector>

#include <plait/files.h>

#pragma GCC visibility push(default)
namespace plait {

// Every tensor of the file, or only the named ones: the others may then be of types that cannot be read.
// Shapes are row-major, which is the reverse of the order in the file. Floats and integers keep their dtypes.
// Q4_0, Q4_1, Q5_0, Q5_1, Q8_0, Q4_K, Q5_K and Q6_K give a pending f32 expression of the packed bytes, which
// stays packed in products and in take. Only eval or `to` of the tensor itself expands it, so to have it
// packed on a GPU, name that device here.
[[nodiscard]] NamedTensors load_gguf(const std::filesystem::path& path, Loading loading = Loading::read,
                                     Device device = cpu, Caller = Caller::current());
[[nodiscard]] NamedTensors load_gguf(const std::filesystem::path& path, const std::vector<std::string>& names,
                                     Loading loading = Loading::read, Device device = cpu,
                                     Caller = Caller::current());

// Numbers are widened. An integer is a uint64_t only if an int64_t cannot hold it.
struct GgufValue {
  std::variant<bool, int64_t, uint64_t, double, std::string, std::vector<GgufValue>> value;
};
using GgufMetadata = std::map<std::string, GgufValue>;
GgufMetadata load_gguf_metadata(const std::filesystem::path& path, Caller = Caller::current());

}  // namespace plait
#pragma GCC visibility pop
