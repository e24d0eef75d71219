// Reading files. Every failure is a FileError that names the file.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <new>
#include <span>
#include <string>
#include <utility>

#include "frontend/errors.h"
#include "frontend/io/formats/refusal.h"
#include "frontend/io/formats/source.h"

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

  // Runs `work`, and reports what a parser refuses in it as a failure of this call.
  template <class Work>
  auto translating(Work work) const {
    try {
      return work();
    } catch (const Refusal& refusal) {
      fail(refusal.what());
    } catch (const std::bad_alloc&) {
      call.fail<MemoryError>(path.string(), ": there is no memory for its contents");
    }
  }
};

class FileDescriptor {
 public:
  explicit FileDescriptor(int descriptor) : descriptor_(descriptor) {}
  FileDescriptor(FileDescriptor&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)) {}
  ~FileDescriptor();

  int get() const { return descriptor_; }
  // Whether the path leads to this very file.
  bool is_at(const std::filesystem::path& path) const;

 private:
  int descriptor_;
};

// A regular file. Like a parser, it throws Refusal.
class InputFile : public Source {
 public:
  explicit InputFile(const std::filesystem::path& path);

  int descriptor() const { return descriptor_.get(); }
  bool is_at(const std::filesystem::path& path) const { return descriptor_.is_at(path); }
  uint64_t position() const { return size_ - remaining(); }

  // Leaves the position as it is. Threads share a long read.
  void read_at(uint64_t offset, std::span<std::byte> destination) const;
  // The whole file, read-only, until the last copy of the pointer is gone. The file is not empty.
  std::shared_ptr<const std::byte> map() const;

 private:
  struct Opened {
    FileDescriptor descriptor;
    uint64_t size;
  };
  static Opened open(const std::filesystem::path& path);
  explicit InputFile(Opened opened);

  void fetch(std::span<std::byte> destination) override { read_at(position(), destination); }

  FileDescriptor descriptor_;
  uint64_t size_;
};

}  // namespace plait::detail
