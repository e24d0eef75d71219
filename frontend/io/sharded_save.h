// Replaces a sharded model as a whole.
//
// A reader starts from the index, so replacing that is the one step that switches versions, and no shard that
// the index names is ever touched. If the old shards hold the usual names, the new ones take spare names
// first. They get the usual ones as hard links once the old shards are gone, and a second index says so.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <list>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "frontend/io/new_file.h"

namespace plait::detail {

class ShardedSave {
 public:
  // Throws if the index or a shard of the old version is read-only.
  ShardedSave(FileCall index, size_t shard_count);
  ShardedSave(const ShardedSave&) = delete;
  ShardedSave& operator=(const ShardedSave&) = delete;
  // Without a commit, removes the new shards.
  ~ShardedSave();

  // The file for the next shard, which is to hold these tensors. It lasts until the next call.
  NewFile& add_shard(const std::vector<std::string>& tensors);
  // After the last shard. `total_bytes` are those of all tensors.
  void commit(uint64_t total_bytes);

 private:
  struct Survey {
    std::set<std::string> current;  // that the index names
    std::set<std::string> foreign;  // that other indexes in the folder name
    std::set<std::string> stale;    // the old version's shards, and those that killed saves left
  };

  Survey survey_folder() const;
  std::string name_of(size_t shard, int spelling) const;
  FileCall file_named(const std::string& name) const;
  bool uses_any(const std::set<std::string>& names, int spelling) const;
  void claim_names();
  void name_written_shards();
  void write_index(NewFile& output, int spelling, uint64_t total_bytes) const;
  bool link_usual_names() const;
  void remove_shards(size_t count, int spelling) const;

  FileCall index_;
  std::filesystem::path target_;  // the index, after any link
  std::filesystem::path folder_;
  std::string model_;
  size_t shard_count_;
  Survey survey_;

  std::map<std::string, size_t> shard_of_tensor_;
  std::list<NewFile> unnamed_;
  size_t named_ = 0;
  bool is_committed_ = false;

  std::optional<FileDescriptor> lock_;  // on the folder, from when the new shards' names are chosen
  int spelling_ = 0;
};

}  // namespace plait::detail
