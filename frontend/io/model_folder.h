// The names that a model's files have in its folder, by Hugging Face's convention.
#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "frontend/io/file.h"

namespace plait::detail {

inline constexpr std::string_view kIndexSuffix = ".index.json";

// "model", for model.safetensors.index.json.
std::string model_name(std::string_view index_name);

// MODEL-00001-of-00003.safetensors. Each further spelling, as in MODEL-00001-of-00003.1.safetensors, is for
// when the earlier ones are taken.
std::string shard_name(const std::string& model, size_t number, size_t count, int spelling);

// The MODEL of a name in any such spelling, or nothing for another name.
std::optional<std::string> model_of_shard(std::string_view name);

// Without folders, and without the ._NAME that macOS puts beside a file on a disk of another system.
std::set<std::string> list_files(const FileCall& folder);

// The names in the index's own folder that it depends on. None if it cannot be read as an index.
std::set<std::string> shards_of(const std::filesystem::path& index);

// The file or the index that stands for the folder.
std::filesystem::path find_model(const FileCall& folder);

}  // namespace plait::detail
