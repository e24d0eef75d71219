// A library to preload, which watches the calls that change a folder or sync it. Its environment variables:
//   FILE_CALLS_LOG      is a file to which each call adds a line
//   FILE_CALLS_KILL_AT  N kills the process just before the Nth call
//   FILE_CALLS_PLAIN    acts as a file system that has neither unnamed files nor hard links
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>

#define REAL(name) reinterpret_cast<decltype(&::name)>(dlsym(RTLD_NEXT, #name))

namespace {

void note(const char* call) {
  static int count = 0;
  if (const char* at = std::getenv("FILE_CALLS_KILL_AT"); at != nullptr && ++count == std::atoi(at))
    std::raise(SIGKILL);
  if (const char* path = std::getenv("FILE_CALLS_LOG")) {
    std::FILE* log = std::fopen(path, "a");
    std::fprintf(log, "%s\n", call);
    std::fclose(log);
  }
}

bool is_unsupported() {
  errno = EOPNOTSUPP;
  return std::getenv("FILE_CALLS_PLAIN") != nullptr;
}

}  // namespace

extern "C" {

int open(const char* path, int flags, ...) {
  const bool is_unnamed = (flags & O_TMPFILE) == O_TMPFILE;
  va_list rest;
  va_start(rest, flags);
  const mode_t mode = is_unnamed || (flags & O_CREAT) != 0 ? va_arg(rest, mode_t) : 0;
  va_end(rest);
  return is_unnamed && is_unsupported() ? -1 : REAL(open)(path, flags, mode);
}

int fsync(int descriptor) {
  struct stat status{};
  fstat(descriptor, &status);
  note(S_ISDIR(status.st_mode) ? "sync_folder" : "sync_file");
  return REAL(fsync)(descriptor);
}

int link(const char* from, const char* to) noexcept {
  note("link");
  return is_unsupported() ? -1 : REAL(link)(from, to);
}

int linkat(int from_folder, const char* from, int to_folder, const char* to, int flags) noexcept {
  note("link");
  return REAL(linkat)(from_folder, from, to_folder, to, flags);
}

int rename(const char* from, const char* to) noexcept {
  note("rename");
  return REAL(rename)(from, to);
}

int unlink(const char* path) noexcept {
  note("unlink");
  return REAL(unlink)(path);
}

}  // extern "C"
