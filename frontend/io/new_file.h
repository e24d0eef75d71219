// Writing files so that an error, a kill or a power cut leaves the old contents or the new, and nothing else.
#pragma once

#include <cstddef>
#include <filesystem>
#include <initializer_list>
#include <span>

#include "frontend/io/file.h"

namespace plait::detail {

// A file that nobody sees until it is whole. It has no name before `put_at`, so it vanishes with the process.
// Where the file system cannot do that it has a hidden name, which the next NewFile beside that path frees.
class NewFile {
 public:
  // It is in the folder of `beside`, and has the permissions and owner of `like`, if that exists.
  NewFile(FileCall file, std::filesystem::path beside, const std::filesystem::path& like);
  NewFile(const NewFile&) = delete;
  NewFile& operator=(const NewFile&) = delete;
  ~NewFile();

  int descriptor() const { return descriptor_.get(); }
  void write(std::span<const std::byte> bytes);
  // Ends the writing, and waits until the disk has it all. put_at does so too.
  void finish();
  // Gives it a name in its folder, in place of whatever has it. sync_folder makes that last.
  void put_at(const std::filesystem::path& path);

 private:
  FileCall file_;
  std::filesystem::path beside_;
  std::filesystem::path hidden_name_;  // while it has one
  FileDescriptor descriptor_;
  bool is_finished_ = false;
};

// Frees all the hidden names that killed processes left beside the path. It lists the folder.
void remove_abandoned_files(const std::filesystem::path& beside);

// Waits until the disk has the folder's names.
void sync_folder(const FileCall& file, const std::filesystem::path& folder);

// Throws if something is at the path that is no regular file, or is read-only.
void require_writable(const FileCall& file);

// The absolute path that writing to the file would reach, after any links. It need not exist.
std::filesystem::path follow_links(const FileCall& file);

// The next contents of a writable file. Without a commit, the old file stays as it was.
class Replacement : public NewFile {
 public:
  explicit Replacement(const FileCall& file);
  void commit();

 private:
  Replacement(const FileCall& file, const std::filesystem::path& target);

  FileCall file_;
  std::filesystem::path target_;
};

void replace_file(const FileCall& file, std::initializer_list<std::span<const std::byte>> pieces);

}  // namespace plait::detail
