#include "codegen/cuda/toolkit.h"

#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>

#include "codegen/python_packages.h"

namespace plait::codegen {
namespace {

// Whether the loader would answer the name with a library that the program or its user has chosen.
bool is_loaded_or_in_library_path(const std::string& name) {
  if (void* loaded = dlopen(name.c_str(), RTLD_LAZY | RTLD_NOLOAD)) {
    dlclose(loaded);
    return true;
  }
  const char* path = secure_getenv("LD_LIBRARY_PATH");
  for (const auto folder : absl::StrSplit(path == nullptr ? "" : path, ':', absl::SkipEmpty())) {
    if (access(absl::StrCat(folder, "/", name).c_str(), F_OK) == 0) return true;
  }
  return false;
}

}  // namespace

std::vector<std::string> toolkit_files(const std::string& library, int newest_major,
                                       const std::string& beside) {
  const std::vector<std::string> wheels = nvidia_wheel_folders();
  std::vector<std::string> files;
  for (int major = std::min(newest_major, kNewestToolkit); major >= kOldestToolkit; --major) {
    const std::string name = absl::StrCat("lib", library, ".so.", major);
    if (const size_t slash = beside.rfind('/'); slash != std::string::npos)
      files.push_back(beside.substr(0, slash + 1) + name);
    // Wheels go before the system's copy, because PyTorch, if it is imported later, is handed whichever
    // library of this name is loaded, and may work only with its own.
    if (!is_loaded_or_in_library_path(name)) {
      for (const std::string& folder : wheels) {
        const std::string file = absl::StrCat(folder, "/", name);
        if (access(file.c_str(), F_OK) == 0) files.push_back(file);
      }
    }
    files.push_back(name);
    if (const char* home = secure_getenv("CUDA_HOME")) files.push_back(absl::StrCat(home, "/lib64/", name));
    files.push_back("/usr/local/cuda/lib64/" + name);
  }
  return files;
}

}  // namespace plait::codegen
