#include "frontend/io/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <system_error>
#include <utility>

namespace plait::detail {
namespace {

namespace fs = std::filesystem;

void write_all(const FileCall& file, int descriptor, std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) file.fail_with_errno("write");
    if (written > 0) bytes = bytes.subspan(written);
  }
}

// Sets `name` to that of the new file.
int create_temporary(const FileCall& file, const fs::path& folder, fs::path& name) {
  static std::atomic<uint64_t> next{0};
  while (true) {
    name = folder / absl::StrCat(".plait-", ::getpid(), "-", next++, ".tmp");
    const int descriptor = ::open(name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (descriptor >= 0) return descriptor;
    if (errno != EEXIST) file.fail_with_errno("create");
  }
}

}  // namespace

void FileCall::fail_with_errno(const char* action) const {
  const int code = errno;
  fail("cannot ", action, " it: ", std::generic_category().message(code));
}

bool FileDescriptor::close() { return descriptor_ < 0 || ::close(std::exchange(descriptor_, -1)) == 0; }

// Without O_NONBLOCK, opening a pipe would wait for a writer. It means nothing to a regular file.
InputFile::InputFile(const FileCall& file)
    : file_(file), descriptor_(::open(file.path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  struct stat status{};
  if (descriptor_.get() < 0 || ::fstat(descriptor_.get(), &status) != 0) file.fail_with_errno("open");
  if (!S_ISREG(status.st_mode)) file.fail("it is not a regular file");
  remaining_ = status.st_size;
}

void InputFile::require(uint64_t size, const char* what) const {
  if (size > remaining_)
    file_.fail("it is truncated: ", what, " takes ", size, " bytes, and ", remaining_, " are left");
}

void InputFile::read(void* destination, size_t size, const char* what) {
  require(size, what);
  remaining_ -= size;
  std::span rest(static_cast<std::byte*>(destination), size);
  while (!rest.empty()) {
    const ssize_t count = ::read(descriptor_.get(), rest.data(), rest.size());
    if (count == 0) file_.fail("it shrank while it was being read");
    if (count < 0 && errno != EINTR) file_.fail_with_errno("read");
    if (count > 0) rest = rest.subspan(count);
  }
}

std::string InputFile::read_string(size_t size, const char* what) {
  require(size, what);
  std::string text(size, '\0');
  read(text.data(), size, what);
  return text;
}

void replace_file(const FileCall& file, std::initializer_list<std::span<const std::byte>> pieces) {
  // A symbolic link is followed, and an existing file passes on its permissions, as if it were overwritten.
  std::error_code error;
  const fs::path target = fs::weakly_canonical(file.path, error);
  if (error) file.fail("cannot reach it: ", error.message());
  struct stat old{};
  const bool exists = ::stat(target.c_str(), &old) == 0;
  if (exists && !S_ISREG(old.st_mode)) file.fail("it is not a regular file");

  fs::path temporary;
  FileDescriptor descriptor(create_temporary(file, target.parent_path(), temporary));
  try {
    // Some file systems have no permissions, so this may fail.
    if (exists) ::fchmod(descriptor.get(), old.st_mode & 0777);
    for (const std::span<const std::byte> piece : pieces) write_all(file, descriptor.get(), piece);
    if (!descriptor.close()) file.fail_with_errno("write");
    if (std::rename(temporary.c_str(), target.c_str()) != 0) file.fail_with_errno("replace");
  } catch (...) {
    ::unlink(temporary.c_str());
    throw;
  }
}

}  // namespace plait::detail
