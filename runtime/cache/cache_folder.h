// Access to a folder that no other user can write, and to its files. Symbolic links are never followed. File
// system errors are reported by return values, and never by exceptions.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace plait::runtime {

class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  ~Descriptor();

  explicit operator bool() const { return number_ >= 0; }
  int number() const { return number_; }

  // Returns 0 if the file is not open.
  uint64_t size() const;
  std::optional<std::string> read_all() const;
  bool append(std::string_view bytes) const;

 private:
  int number_;
};

class CacheFolder {
 public:
  struct File {
    std::string name;
    uint64_t bytes;
    std::pair<int64_t, int64_t> modified;  // seconds since 1970, and nanoseconds
  };

  // These return nullopt unless the folder belongs to this user and no other can write it. `create` first
  // makes any missing folders of the path.
  static std::optional<CacheFolder> open(const std::string& path);
  static std::optional<CacheFolder> create(const std::string& path);

  // Opens the file only if it is a regular file that no other user can write. `flags` are those of open(2).
  Descriptor open_file(const std::string& name, int flags) const;
  bool rename(const std::string& from, const std::string& to) const;
  bool remove(const std::string& name) const;
  // Lists the files, and leaves out subfolders.
  std::vector<File> list() const;

 private:
  explicit CacheFolder(Descriptor folder) : folder_(std::move(folder)) {}

  Descriptor folder_;
};

}  // namespace plait::runtime
