#include "frontend/io/model_folder.h"

#include <system_error>
#include <vector>

#include <absl/strings/ascii.h>

#include "frontend/io/formats/shard_index.h"

namespace plait::detail {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kModelSuffix = ".safetensors";

// These two take what they match off the end of the text.
bool strip_suffix(std::string_view& text, std::string_view suffix) {
  if (!text.ends_with(suffix)) return false;
  text.remove_suffix(suffix.size());
  return true;
}

bool strip_number(std::string_view& text, std::string_view before, size_t least_digits) {
  std::string_view rest = text;
  while (!rest.empty() && absl::ascii_isdigit(rest.back())) rest.remove_suffix(1);
  if (text.size() - rest.size() < least_digits || !strip_suffix(rest, before)) return false;
  text = rest;
  return true;
}

std::vector<std::string> ending_in(const std::set<std::string>& names, std::string_view suffix) {
  std::vector<std::string> found;
  for (const std::string& name : names) {
    if (name.ends_with(suffix)) found.push_back(name);
  }
  return found;
}

}  // namespace

std::string model_name(std::string_view index_name) {
  strip_suffix(index_name, kIndexSuffix);
  strip_suffix(index_name, kModelSuffix);
  return std::string(index_name);
}

std::string shard_name(const std::string& model, size_t number, size_t count, int spelling) {
  return absl::StrCat(model, "-", absl::Dec(number, absl::kZeroPad5), "-of-",
                      absl::Dec(count, absl::kZeroPad5), spelling == 0 ? "" : absl::StrCat(".", spelling),
                      std::string(kModelSuffix));
}

std::optional<std::string> model_of_shard(std::string_view name) {
  constexpr size_t kDigits = 5;
  if (!strip_suffix(name, kModelSuffix)) return std::nullopt;
  strip_number(name, ".", 1);
  if (!strip_number(name, "-of-", kDigits) || !strip_number(name, "-", kDigits)) return std::nullopt;
  return std::string(name);
}

std::set<std::string> list_files(const FileCall& folder) {
  std::error_code error, ignored;
  std::set<std::string> names;
  for (fs::directory_iterator entry(folder.path, error), end; !error && entry != end;
       entry.increment(error)) {
    std::string name = entry->path().filename();
    if (!name.starts_with("._") && !entry->is_directory(ignored)) names.insert(std::move(name));
  }
  if (error) folder.fail("cannot list it: ", error.message());
  return names;
}

std::set<std::string> shards_of(const fs::path& index) {
  std::set<std::string> paths;
  try {
    InputFile input(index);
    for (const auto& [tensor, shard] : read_shard_index(input)) paths.insert(shard);
  } catch (const Refusal&) {
    return {};
  }
  std::set<std::string> names;
  for (const std::string& path : paths) {
    // A shard that is a link also depends on the file that it leads to.
    std::error_code ignored;
    const fs::path shard = index.parent_path() / path;
    for (const fs::path& each : {shard, fs::canonical(shard, ignored)}) {
      if (fs::equivalent(each.parent_path(), index.parent_path(), ignored)) names.insert(each.filename());
    }
  }
  return names;
}

fs::path find_model(const FileCall& folder) {
  const std::string usual_file = "model.safetensors", usual_index = "model.safetensors.index.json";
  const std::set<std::string> names = list_files(folder);
  const auto refuse_both = [&](const std::string& first, const std::string& second) {
    folder.fail("it has both ", first, " and ", second, ": give the path of one");
  };
  const std::vector<std::string> files = ending_in(names, kModelSuffix);

  if (const auto indexes = ending_in(names, ".safetensors.index.json"); !indexes.empty()) {
    const bool is_usual = names.contains(usual_index);
    if (!is_usual && indexes.size() > 1) refuse_both(indexes[0], indexes[1]);
    const std::string& index = is_usual ? usual_index : indexes[0];
    const std::set<std::string> shards = shards_of(folder.path / index);
    for (const std::string& file : files) {
      // Published models often have other files, such as an adapter, beside the usual index.
      const bool is_rival = is_usual ? file == usual_file : !model_of_shard(file);
      if (is_rival && !shards.contains(file)) refuse_both(file, index);
    }
    return folder.path / index;
  }

  if (names.contains(usual_file)) return folder.path / usual_file;
  for (const std::string& file : files) {
    if (model_of_shard(file)) folder.fail("it has the shard ", file, ", but no index");
  }
  if (files.size() > 1) refuse_both(files[0], files[1]);
  if (!files.empty()) return folder.path / files[0];
  for (const char* suffix : {".bin", ".pt", ".pth", ".ckpt"}) {
    if (const auto found = ending_in(names, suffix); !found.empty())
      folder.fail("it has no safetensors file, and ", found[0],
                  " is likely a pickle, which plait does not read");
  }
  folder.fail("it has no safetensors file");
}

}  // namespace plait::detail
