#include "frontend/io/new_file.h"

#include <fcntl.h>
#include <linux/limits.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <functional>
#include <string>
#include <system_error>
#include <utility>

namespace plait::detail {
namespace {

namespace fs = std::filesystem;

// A file with no name is linked by its entry here.
constexpr const char* kOpenFiles = "/proc/self/fd/";

// The same for every save of one file, so that each can clear away what a killed one left. The host is part
// of it because a network file system may not show one host the locks of another.
std::string hidden_prefix(const fs::path& beside) {
  utsname host{};
  ::uname(&host);
  const size_t hash = std::hash<std::string>()(absl::StrCat(host.nodename, "/", beside.filename().string()));
  return absl::StrCat(".plait-", absl::Hex(hash), "-");
}

fs::path hidden_name(const fs::path& beside, int attempt) {
  return beside.parent_path() / absl::StrCat(hidden_prefix(beside), attempt, ".tmp");
}

// A writer holds this lock for as long as its file has a hidden name.
bool try_lock(int descriptor) { return ::flock(descriptor, LOCK_EX | LOCK_NB) == 0; }

void remove_if_abandoned(const fs::path& name) {
  const FileDescriptor left(::open(name.c_str(), O_WRONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK));
  if (left.get() >= 0 && try_lock(left.get()) && left.is_at(name)) ::unlink(name.c_str());
}

// Sets `name` if the file needs one.
FileDescriptor create_unseen(const FileCall& file, const fs::path& beside, mode_t mode, fs::path& name) {
  if (::access(kOpenFiles, X_OK) == 0) {
    FileDescriptor unnamed(::open(beside.parent_path().c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, mode));
    if (unnamed.get() >= 0) return unnamed;
  }
  for (int attempt = 0;; ++attempt) {
    name = hidden_name(beside, attempt);
    remove_if_abandoned(name);
    FileDescriptor named(::open(name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
    if (named.get() < 0 && errno != EEXIST) file.fail_with_errno("create");
    // Until it is locked, another save may take it for abandoned. Some file systems have no locks.
    if (named.get() >= 0 && (try_lock(named.get()) || errno != EWOULDBLOCK) && named.is_at(name))
      return named;
  }
}

// Any step may fail: only root can give a file away, and some file systems have no permissions.
void copy_permissions(const fs::path& from, int descriptor) {
  struct stat old{};
  if (::stat(from.c_str(), &old) != 0) return;
  mode_t mode = old.st_mode & 0777;
  const bool keeps_group = ::fchown(descriptor, old.st_uid, old.st_gid) == 0 ||
                           ::fchown(descriptor, static_cast<uid_t>(-1), old.st_gid) == 0;
  if (!keeps_group) mode &= ~S_IRWXG | (mode & S_IRWXO) << 3;  // the new group gets no more than everyone

  constexpr const char* kAccessList = "system.posix_acl_access";
  std::string list(XATTR_SIZE_MAX, '\0');
  if (const ssize_t size = ::getxattr(from.c_str(), kAccessList, list.data(), list.size()); size > 0) {
    ::fsetxattr(descriptor, kAccessList, list.data(), size, 0);
  } else {
    ::fremovexattr(descriptor, kAccessList);  // the folder may have passed one on
  }
  ::fchmod(descriptor, mode);
}

// A file system that cannot sync is no failure.
bool sync_descriptor(int descriptor) {
  while (::fsync(descriptor) != 0) {
    if (errno != EINTR) return errno == EINVAL || errno == ENOTSUP || errno == ENOSYS;
  }
  return true;
}

fs::path writable_target(const FileCall& file) {
  require_writable(file);
  return follow_links(file);
}

}  // namespace

NewFile::NewFile(FileCall file, fs::path beside, const fs::path& like)
    : file_(std::move(file)),
      beside_(std::move(beside)),
      descriptor_(
          create_unseen(file_, beside_, ::access(like.c_str(), F_OK) == 0 ? 0600 : 0666, hidden_name_)) {
  copy_permissions(like, descriptor());
}

NewFile::~NewFile() {
  if (!hidden_name_.empty()) ::unlink(hidden_name_.c_str());
}

void NewFile::write(std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor(), bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) file_.fail_with_errno("write");
    if (written > 0) bytes = bytes.subspan(written);
  }
}

void NewFile::finish() {
  if (!is_finished_ && !sync_descriptor(descriptor())) file_.fail_with_errno("write");
  is_finished_ = true;
}

void NewFile::put_at(const fs::path& path) {
  finish();
  if (hidden_name_.empty()) {
    const std::string entry = absl::StrCat(kOpenFiles, descriptor());
    const auto try_link = [&](const fs::path& name) {
      if (::linkat(AT_FDCWD, entry.c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) == 0) return true;
      if (errno != EEXIST) file_.fail_with_errno("create");
      return false;
    };
    if (try_link(path)) return;
    // Only a rename can replace a file, and that takes a name to start from.
    try_lock(descriptor());
    for (int attempt = 0; hidden_name_.empty(); ++attempt) {
      fs::path name = hidden_name(beside_, attempt);
      remove_if_abandoned(name);
      if (try_link(name)) hidden_name_ = std::move(name);
    }
  }
  if (std::rename(hidden_name_.c_str(), path.c_str()) != 0) file_.fail_with_errno("replace");
  hidden_name_.clear();
  ::flock(descriptor(), LOCK_UN);
}

void remove_abandoned_files(const fs::path& beside) {
  const std::string prefix = hidden_prefix(beside);
  std::error_code error;
  for (fs::directory_iterator entry(beside.parent_path(), error), end; !error && entry != end;
       entry.increment(error)) {
    if (entry->path().filename().string().starts_with(prefix)) remove_if_abandoned(entry->path());
  }
}

void sync_folder(const FileCall& file, const fs::path& folder) {
  // A folder that may be written but not read cannot be opened, and so cannot be synced.
  const FileDescriptor opened(::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (opened.get() < 0 ? errno != EACCES : !sync_descriptor(opened.get())) file.fail_with_errno("sync");
}

void require_writable(const FileCall& file) {
  struct stat old{};
  if (::stat(file.path.c_str(), &old) != 0) {
    if (errno != ENOENT) file.fail_with_errno("reach");
    return;
  }
  if (!S_ISREG(old.st_mode)) file.fail("it is not a regular file");
  // Root may write anything, but a file that nobody has leave to write is meant to stay.
  if ((old.st_mode & (S_IWUSR | S_IWGRP | S_IWOTH)) == 0 ||
      (::faccessat(AT_FDCWD, file.path.c_str(), W_OK, AT_EACCESS) != 0 && errno == EACCES))
    file.fail("it is read-only");
}

fs::path follow_links(const FileCall& file) {
  constexpr int kMostLinks = 40;  // as for Linux
  std::error_code error;
  fs::path target = fs::absolute(file.path, error);
  if (error) file.fail("cannot reach it: ", error.message());
  for (int links = 0; links <= kMostLinks; ++links) {
    const fs::path next = fs::read_symlink(target, error);
    if (error) return target;
    target = target.parent_path() / next;
  }
  file.fail("cannot reach it: its links form a loop");
}

Replacement::Replacement(const FileCall& file) : Replacement(file, writable_target(file)) {}

Replacement::Replacement(const FileCall& file, const fs::path& target)
    : NewFile(file, target, target), file_(file), target_(target) {}

void Replacement::commit() {
  put_at(target_);
  sync_folder(file_, target_.parent_path());
}

void replace_file(const FileCall& file, std::initializer_list<std::span<const std::byte>> pieces) {
  Replacement replacement(file);
  for (const std::span<const std::byte> piece : pieces) replacement.write(piece);
  replacement.commit();
}

}  // namespace plait::detail
