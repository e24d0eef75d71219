// A model's files: those of a folder, or those of one commit of a model on huggingface.co, which are fetched
// once and kept. docs/examples.md lists the variables of the environment.
//
//   OWNER/NAME/snapshots/COMMIT/FILE         a file of that commit
//   OWNER/NAME/snapshots/COMMIT/FILE.absent  says that the commit has no such file
//   OWNER/NAME/refs/REVISION                 the commit to use when the server cannot be asked
//   OWNER/NAME/FILE                          a file of an unknown commit, as plait 0.2 kept them
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "examples/models/support/hub.h"

namespace models {

class ModelFiles {
 public:
  // The revision is a branch, a tag or a whole commit hash. The default is main.
  ModelFiles(const std::string& folder_or_name, const std::optional<std::string>& revision);

  // Each gives the file's path. An optional one may not exist.
  std::filesystem::path get(const std::string& file) const;
  std::filesystem::path get_optional(const std::string& file) const;
  // Gives the folder, which then has model.safetensors, or an index and its shards. Call it last: from then
  // on this commit is the one to use without a network.
  std::filesystem::path get_weights() const;

 private:
  void choose_commit(const std::string& revision);
  void remember_commit() const;
  // Whether the model has the file.
  bool fetch(const std::string& file, bool is_optional) const;
  bool link_earlier_copy(const std::string& file, const RemoteFile& remote) const;

  std::string name_;            // empty for a folder
  std::string commit_;          // empty if nothing is to be fetched
  std::filesystem::path home_;  // of all the model's commits
  std::filesystem::path ref_;   // empty unless the server has just resolved a branch or a tag
  std::filesystem::path folder_;
};

}  // namespace models
