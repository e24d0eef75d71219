#include "runtime/cpu/perf_map.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <absl/strings/str_cat.h>

#include "runtime/cache/cache_folder.h"

namespace plait::runtime {

void add_to_perf_map(const void* code, size_t bytes, const std::string& name) {
  // Anyone can guess the path, and may have put something there.
  const std::string path = absl::StrCat("/tmp/perf-", getpid(), ".map");
  const Descriptor file(
      open(path.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600));
  struct stat status{};
  if (!file || fstat(file.number(), &status) != 0 || !S_ISREG(status.st_mode) || status.st_uid != geteuid() ||
      status.st_nlink != 1)
    return;
  file.append(
      absl::StrCat(absl::Hex(reinterpret_cast<uintptr_t>(code)), " ", absl::Hex(bytes), " ", name, "\n"));
}

}  // namespace plait::runtime
