#include "codegen/python_packages.h"

#include <glob.h>
#include <unistd.h>

#include <cstdlib>
#include <mutex>
#include <string_view>
#include <utility>

#include <absl/cleanup/cleanup.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

namespace plait::codegen {
namespace {

struct AddedFolders {
  std::mutex mutex;
  std::vector<std::string> folders;
};

// It is never destroyed, since a static destructor may be the first to ask for a GPU.
AddedFolders& added_folders() {
  static auto* const added = new AddedFolders;
  return *added;
}

// The absolute paths in a variable that holds one path, or several with colons between them.
std::vector<std::string> absolute_paths_in(const char* variable) {
  const char* value = secure_getenv(variable);
  if (value == nullptr) return {};
  return absl::StrSplit(value, ':', [](absl::string_view path) { return !path.empty() && path[0] == '/'; });
}

// Appends the paths below `folder` that match a shell pattern. The folder's own name is taken literally.
void append_matches(std::vector<std::string>& paths, const std::string& folder, const char* pattern) {
  const std::string literal =
      absl::StrReplaceAll(folder, {{"\\", "\\\\"}, {"*", "\\*"}, {"?", "\\?"}, {"[", "\\["}, {"{", "\\{"}});
  glob_t matches{};
  const absl::Cleanup release = [&] { globfree(&matches); };
  if (glob(absl::StrCat(literal, pattern).c_str(), GLOB_BRACE, nullptr, &matches) == 0)
    paths.insert(paths.end(), matches.gl_pathv, matches.gl_pathv + matches.gl_pathc);
}

// The folders that hold the chosen Python's bin/ and lib/.
std::vector<std::string> python_prefixes() {
  std::vector<std::string> prefixes = absolute_paths_in("VIRTUAL_ENV");
  for (const std::string& prefix : absolute_paths_in("CONDA_PREFIX")) prefixes.push_back(prefix);

  // An environment's python3 is a link to the system's, so it is not followed.
  constexpr std::string_view kBin = "/bin";
  for (std::string& folder : absolute_paths_in("PATH")) {
    if (access((folder + "/python3").c_str(), X_OK) != 0) continue;
    folder.erase(folder.find_last_not_of('/') + 1);
    if (folder.ends_with(kBin)) prefixes.push_back(folder.substr(0, folder.size() - kBin.size()));
    break;
  }

  // `pip install --user` writes here.
  if (secure_getenv("PYTHONNOUSERSITE") == nullptr) {
    for (const std::string& home : absolute_paths_in("HOME")) prefixes.push_back(home + "/.local");
  }
  return prefixes;
}

}  // namespace

void add_python_packages(std::string folder) {
  if (!folder.starts_with('/')) return;
  const std::scoped_lock lock(added_folders().mutex);
  added_folders().folders.push_back(std::move(folder));
}

std::vector<std::string> find_in_python_packages(const char* pattern) {
  std::vector<std::string> packages;
  {
    const std::scoped_lock lock(added_folders().mutex);
    packages = added_folders().folders;
  }
  for (const std::string& folder : absolute_paths_in("PYTHONPATH")) packages.push_back(folder);
  // The system's pip installs below /usr/local, and Debian calls the folder dist-packages.
  for (const std::string& prefix : python_prefixes())
    append_matches(packages, prefix, "{/local,}/{lib,lib64}/python3*/{site,dist}-packages");

  std::vector<std::string> paths;
  for (const std::string& folder : packages) append_matches(paths, folder, pattern);
  return paths;
}

}  // namespace plait::codegen
