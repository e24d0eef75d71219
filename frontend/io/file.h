// Reading and replacing files. Every failure is a FileError that names the file.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <initializer_list>
#include <span>
#include <string>

#include "frontend/errors.h"

namespace plait::detail {

// A call that concerns one file.
struct FileCall {
  Call call;
  std::filesystem::path path;

  template <class... Parts>
  [[noreturn]] void fail(const Parts&... parts) const {
    call.fail<FileError>(path.string(), ": ", parts...);
  }
  [[noreturn]] void fail_with_errno(const char* action) const;
};

class FileDescriptor {
 public:
  explicit FileDescriptor(int descriptor) : descriptor_(descriptor) {}
  FileDescriptor(const FileDescriptor&) = delete;
  FileDescriptor& operator=(const FileDescriptor&) = delete;
  ~FileDescriptor() { close(); }

  int get() const { return descriptor_; }
  // False if the system reports a write that failed late.
  bool close();

 private:
  int descriptor_;
};

// A regular file, read from front to back.
class InputFile {
 public:
  explicit InputFile(const FileCall& file);

  // Throws unless the file has this many bytes left, so that a header's size is checked before allocating.
  void require(uint64_t size, const char* what) const;
  void read(void* destination, size_t size, const char* what);
  std::string read_string(size_t size, const char* what);

 private:
  const FileCall& file_;
  FileDescriptor descriptor_;
  uint64_t remaining_ = 0;
};

// Writes a new file beside the path and renames it, so that a failure leaves the old file as it was.
void replace_file(const FileCall& file, std::initializer_list<std::span<const std::byte>> pieces);

}  // namespace plait::detail
