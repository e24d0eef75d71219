// plait cache: the kernels that are kept on disk.
#include <filesystem>
#include <iostream>
#include <system_error>

#include "runtime/settings.h"
#include "tools/plait/command.h"

namespace plait::command {
namespace {

using runtime::DiskCache;

DiskCache::Contents contents_of(const DiskCache& cache) {
  if (const std::optional<DiskCache::Contents> contents = cache.contents()) return *contents;
  std::error_code error;
  if (std::filesystem::symlink_status(cache.folder, error).type() == std::filesystem::file_type::not_found)
    return {};
  throw std::runtime_error(cache.folder +
                           " is not used: it must be a folder of your own, that no other user can write");
}

void cache(const Arguments& arguments) {
  arguments.expect_operands_up_to(1);
  const bool clears = !arguments.operands().empty();
  if (clears && arguments.operands().front() != "clear")
    throw UsageError("expected 'clear' or nothing, not '" + arguments.operands().front() + "'");
  const DiskCache& cache = runtime::settings().disk_cache;
  if (cache.folder.empty()) {
    const std::string reason = "the disk cache is off: PLAIT_CACHE is 0, or there is no home folder";
    if (clears) throw std::runtime_error(reason);
    std::cout << reason << "\n";
    return;
  }
  if (clears) cache.clear();
  const DiskCache::Contents contents = contents_of(cache);
  std::cout << "folder: " << cache.folder << "\nkernels: " << contents.kernels
            << "\nbytes: " << contents.bytes << "\nlimit: " << cache.max_bytes << "\n";
  if (clears && contents.kernels > 0)
    throw std::runtime_error("some kernels could not be removed, or were added meanwhile");
}

}  // namespace

Command cache_command() {
  return {"cache",
          "[clear]",
          "Show the disk cache of compiled kernels, or clear it",
          "It prints the folder, the number of kernels, their bytes and the limit. 'clear' first removes\n"
          "the kernels, and no other file. PLAIT_CACHE_DIR and PLAIT_CACHE_MB set the folder and the limit.",
          {},
          cache};
}

}  // namespace plait::command
