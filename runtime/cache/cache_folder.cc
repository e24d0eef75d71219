#include "runtime/cache/cache_folder.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>

#include <absl/cleanup/cleanup.h>

namespace plait::runtime {
namespace {

// O_NONBLOCK keeps `open` from blocking if a FIFO has been put where a file should be.
constexpr int kSafeFlags = O_CLOEXEC | O_NOFOLLOW | O_NOCTTY | O_NONBLOCK;

// Returns the file if it has this type and only this user can write it. It checks the open descriptor and not
// the path, which could be pointed at another file between the check and the use.
Descriptor if_private(Descriptor file, mode_t type) {
  struct stat status{};
  const bool is_private = file && fstat(file.number(), &status) == 0 && (status.st_mode & S_IFMT) == type &&
                          status.st_uid == geteuid() && (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
  return is_private ? std::move(file) : Descriptor();
}

}  // namespace

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

uint64_t Descriptor::size() const {
  struct stat status{};
  return fstat(number_, &status) == 0 ? status.st_size : 0;
}

std::optional<std::string> Descriptor::read_all() const {
  std::string bytes(size(), '\0');
  if (TEMP_FAILURE_RETRY(pread(number_, bytes.data(), bytes.size(), 0)) != std::ssize(bytes)) return {};
  return bytes;
}

bool Descriptor::append(std::string_view bytes) const {
  // A write past this limit would end the process with a signal.
  rlimit limit{};
  if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || size() + bytes.size() > limit.rlim_cur) return false;
  return TEMP_FAILURE_RETRY(write(number_, bytes.data(), bytes.size())) == std::ssize(bytes);
}

std::optional<CacheFolder> CacheFolder::open(const std::string& path) {
  // Strip trailing slashes, which would make `open` follow a symbolic link in spite of O_NOFOLLOW.
  const std::string name = path.substr(0, path.find_last_not_of('/') + 1);
  Descriptor folder =
      if_private(Descriptor(::open(name.c_str(), O_RDONLY | O_DIRECTORY | kSafeFlags)), S_IFDIR);
  if (!folder) return {};
  return CacheFolder(std::move(folder));
}

std::optional<CacheFolder> CacheFolder::create(const std::string& path) {
  if (auto folder = open(path)) return folder;
  for (size_t end = 0; end != std::string::npos;) {
    end = path.find('/', end + 1);
    mkdir(path.substr(0, end).c_str(), S_IRWXU);
  }
  return open(path);
}

Descriptor CacheFolder::open_file(const std::string& name, int flags) const {
  return if_private(Descriptor(openat(folder_.number(), name.c_str(), flags | kSafeFlags, S_IRUSR | S_IWUSR)),
                    S_IFREG);
}

bool CacheFolder::rename(const std::string& from, const std::string& to) const {
  return renameat(folder_.number(), from.c_str(), folder_.number(), to.c_str()) == 0;
}

bool CacheFolder::remove(const std::string& name) const {
  return unlinkat(folder_.number(), name.c_str(), 0) == 0;
}

std::vector<CacheFolder::File> CacheFolder::list() const {
  const int number = openat(folder_.number(), ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  DIR* stream = fdopendir(number);
  if (stream == nullptr) {
    const Descriptor unused(number);
    return {};
  }
  const absl::Cleanup closing = [&] { closedir(stream); };
  std::vector<File> files;
  while (const dirent* entry = readdir(stream)) {
    struct stat status{};
    if (fstatat(number, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0 || S_ISDIR(status.st_mode))
      continue;
    files.push_back({entry->d_name,
                     static_cast<uint64_t>(status.st_size),
                     {status.st_mtim.tv_sec, status.st_mtim.tv_nsec}});
  }
  return files;
}

}  // namespace plait::runtime
