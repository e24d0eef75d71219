#include "examples/models/support/model_files.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <iostream>
#include <stdexcept>
#include <vector>

#include "examples/models/networks/json.h"
#include "examples/models/support/checksum.h"

namespace models {
namespace {

namespace fs = std::filesystem;

fs::path cache_folder() {
  if (const std::string chosen = environment("PLAIT_MODELS_DIR"); !chosen.empty()) return chosen;
  const std::string cache = environment("XDG_CACHE_HOME"), home = environment("HOME");
  if (cache.empty() && home.empty()) throw std::runtime_error("there is no HOME: set PLAIT_MODELS_DIR");
  return (cache.empty() ? fs::path(home) / ".cache" : fs::path(cache)) / "plait-models";
}

// It becomes one part of a path and of a URL, and must mean nothing special in either.
bool is_plain(const std::string& word) {
  constexpr const char* kAllowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.";
  return !word.empty() && word.front() != '.' && word.find_first_not_of(kAllowed) == std::string::npos;
}

bool is_model_name(const std::string& name) {
  const size_t slash = name.find('/');
  return is_plain(name.substr(0, slash)) && (slash == std::string::npos || is_plain(name.substr(slash + 1)));
}

// A revision such as refs/pr/1, as one part of a path and of a URL.
std::string escaped(const std::string& revision) {
  const size_t slash = revision.find('/');
  const std::string first = revision.substr(0, slash);
  if (!is_plain(first)) throw std::runtime_error("--revision takes a branch, a tag or a commit");
  return slash == std::string::npos ? first : first + "%2F" + escaped(revision.substr(slash + 1));
}

// Keeps two programs from writing the same part. It ends with its process, however that ends.
class FolderLock {
 public:
  explicit FolderLock(const fs::path& folder) : descriptor_(::open(folder.c_str(), O_RDONLY | O_CLOEXEC)) {
    if (::flock(descriptor_, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) return;
    std::cerr << "Waiting for another download into " << folder.string() << "\n";
    ::flock(descriptor_, LOCK_EX);
  }
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;
  ~FolderLock() { ::close(descriptor_); }

 private:
  int descriptor_;
};

}  // namespace

ModelFiles::ModelFiles(const std::string& folder_or_name, const std::optional<std::string>& revision)
    : folder_(folder_or_name) {
  if (fs::is_directory(folder_)) {
    if (revision) throw std::runtime_error("'" + folder_or_name + "' is a folder, which has no revisions");
    return;
  }
  if (fs::exists(folder_) || !is_model_name(folder_or_name))
    throw std::runtime_error("'" + folder_or_name + "' is neither a folder nor a name such as OWNER/MODEL");
  name_ = folder_or_name;
  home_ = cache_folder() / name_;
  choose_commit(escaped(revision.value_or("main")));
  folder_ = commit_.empty() ? home_ : home_ / "snapshots" / commit_;
}

void ModelFiles::choose_commit(const std::string& revision) {
  if (is_commit(revision)) {
    commit_ = revision;
    return;
  }
  const fs::path ref = home_ / "refs" / revision;
  std::string last;
  std::getline(std::ifstream(ref), last);
  if (!is_commit(last)) last.clear();
  const bool has_fallback = !last.empty() || (revision == "main" && fs::exists(home_ / "config.json"));
  try {
    commit_ = Hub(name_).resolve(revision, has_fallback);
  } catch (const std::runtime_error& error) {
    if (!has_fallback) throw;
    commit_ = last;
    std::cerr << "Using "
              << (last.empty() ? "the files of an unknown commit in " + home_.string() : "commit " + last)
              << ", fetched earlier: " << error.what() << "\n";
    return;
  }
  if (commit_ == last) return;
  std::cerr << name_ << " is at commit " << commit_ << (last.empty() ? "" : ", and was at " + last) << "\n";
  ref_ = ref;
  // Otherwise the fallback stays until this commit's weights have arrived.
  if (!has_fallback) remember_commit();
}

void ModelFiles::remember_commit() const {
  if (ref_.empty()) return;
  fs::create_directories(ref_.parent_path());
  const FolderLock lock(ref_.parent_path());
  const fs::path draft = ref_.parent_path() / ".draft";
  if (!(std::ofstream(draft) << commit_ << std::flush))
    throw std::runtime_error("cannot write " + draft.string());
  fs::rename(draft, ref_);
}

fs::path ModelFiles::get(const std::string& file) const {
  if (!fetch(file, false)) throw std::runtime_error(folder_.string() + " has no " + file);
  return folder_ / file;
}

fs::path ModelFiles::get_optional(const std::string& file) const {
  fetch(file, true);
  return folder_ / file;
}

fs::path ModelFiles::get_weights() const {
  const std::string index = "model.safetensors.index.json";
  if (name_.empty()) return folder_;
  if (!fetch("model.safetensors", true)) {
    if (!fetch(index, true)) throw std::runtime_error(folder_.string() + " has no weights in safetensors");
    Json::read(folder_ / index)["weight_map"].for_each_member(
        [&](const std::string& /*tensor*/, const Json& shard) {
          if (!is_plain(shard.text())) shard.fail("has a shard that is not a plain file name");
          get(shard.text());
        });
  }
  remember_commit();
  return folder_;
}

bool ModelFiles::fetch(const std::string& file, bool is_optional) const {
  const fs::path path = folder_ / file, absent = folder_ / (file + ".absent");
  const auto is_settled = [&] { return fs::exists(path) || (is_optional && fs::exists(absent)); };
  if (name_.empty() || is_settled()) return fs::exists(path);
  if (commit_.empty()) {
    if (is_optional) std::cerr << file << " was never fetched, so it is left out if the model has one\n";
    return false;
  }

  const Hub hub(name_);
  const std::optional<RemoteFile> remote = hub.find(commit_, file);
  if (!remote && !is_optional) throw std::runtime_error(name_ + " has no " + file + " at commit " + commit_);
  fs::create_directories(folder_);
  if (!remote) {
    std::ofstream{absent};
    return false;
  }
  const FolderLock lock(folder_);
  if (!fs::exists(path) && !link_earlier_copy(file, *remote)) hub.download(commit_, file, *remote, path);
  return true;
}

// Most commits change few files. A hard link takes no room, and lets either folder be deleted.
bool ModelFiles::link_earlier_copy(const std::string& file, const RemoteFile& remote) const {
  std::vector<fs::path> folders(fs::directory_iterator(folder_.parent_path()), {});
  folders.push_back(home_);
  return std::ranges::any_of(folders, [&](const fs::path& folder) {
    std::error_code error;
    if (static_cast<int64_t>(fs::file_size(folder / file, error)) != remote.size || error ||
        !has_checksum(folder / file, remote.checksum))
      return false;
    fs::create_hard_link(fs::canonical(folder / file), folder_ / file, error);
    return !error;
  });
}

}  // namespace models
