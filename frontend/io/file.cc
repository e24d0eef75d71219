#include "frontend/io/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <system_error>
#include <utility>

#include "runtime/cpu/thread_pool.h"
#include "runtime/settings.h"

namespace plait::detail {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void refuse_with_errno(const char* action, int code = errno) {
  refuse("cannot ", action, " it: ", std::generic_category().message(code));
}

constexpr int kEndOfFile = -1;

// Returns 0, an errno or kEndOfFile.
int read_fully(int descriptor, uint64_t offset, std::span<std::byte> destination) {
  for (size_t done = 0; done < destination.size();) {
    const ssize_t count = ::pread(descriptor, destination.data() + done, destination.size() - done,
                                  static_cast<off_t>(offset + done));
    if (count == 0) return kEndOfFile;
    if (count < 0 && errno != EINTR) return errno;
    if (count > 0) done += count;
  }
  return 0;
}

}  // namespace

void FileCall::fail_with_errno(const char* action) const {
  const int code = errno;
  fail("cannot ", action, " it: ", std::generic_category().message(code));
}

FileDescriptor::~FileDescriptor() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

bool FileDescriptor::is_at(const fs::path& path) const {
  struct stat own{}, named{};
  return ::fstat(descriptor_, &own) == 0 && ::stat(path.c_str(), &named) == 0 && own.st_dev == named.st_dev &&
         own.st_ino == named.st_ino;
}

InputFile::Opened InputFile::open(const fs::path& path) {
  // Without O_NONBLOCK, opening a pipe would wait for a writer. It means nothing to a regular file.
  FileDescriptor descriptor(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status{};
  if (descriptor.get() < 0 || ::fstat(descriptor.get(), &status) != 0) refuse_with_errno("open");
  if (!S_ISREG(status.st_mode)) refuse("it is not a regular file");
  return {std::move(descriptor), static_cast<uint64_t>(status.st_size)};
}

InputFile::InputFile(const fs::path& path) : InputFile(open(path)) {}

InputFile::InputFile(Opened opened)
    : Source(opened.size), descriptor_(std::move(opened.descriptor)), size_(opened.size) {}

void InputFile::read_at(uint64_t offset, std::span<std::byte> destination) const {
  // From the page cache, the time goes to faulting in the destination and to copying, which threads share
  // well.
  constexpr size_t kPieceBytes = size_t{2} << 20;
  std::atomic<int> failure = 0;
  const auto read_pieces = [&](int64_t first, int64_t end, int /*worker*/) {
    const size_t start = first * kPieceBytes;
    const size_t size = std::min(end * kPieceBytes, destination.size()) - start;
    if (const int code = read_fully(descriptor(), offset + start, destination.subspan(start, size)))
      failure = code;
  };
  const auto pieces = static_cast<int64_t>((destination.size() + kPieceBytes - 1) / kPieceBytes);
  if (pieces > 1) {
    runtime::parallel_for(pieces, runtime::thread_count(), read_pieces);
  } else {
    read_pieces(0, pieces, 0);
  }
  if (failure == kEndOfFile) refuse("it shrank while it was being read");
  if (failure != 0) refuse_with_errno("read", failure);
}

std::shared_ptr<const std::byte> InputFile::map() const {
  void* address = ::mmap(nullptr, size_, PROT_READ, MAP_PRIVATE, descriptor(), 0);
  if (address == MAP_FAILED && errno == ENOMEM) throw std::bad_alloc();
  if (address == MAP_FAILED) refuse_with_errno("map");
  return {static_cast<std::byte*>(address), [size = size_](std::byte* first) { ::munmap(first, size); }};
}

}  // namespace plait::detail
