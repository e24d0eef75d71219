#include "frontend/io/sharded_save.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <span>
#include <system_error>
#include <utility>

#include "frontend/io/formats/shard_index.h"
#include "frontend/io/model_folder.h"

namespace plait::detail {
namespace {

namespace fs = std::filesystem;

// Each shard that waits for its name keeps a file open.
constexpr size_t kMostUnnamedShards = 64;

}  // namespace

ShardedSave::ShardedSave(FileCall index, size_t shard_count)
    : index_(std::move(index)),
      target_(follow_links(index_)),
      folder_(fs::absolute(index_.path).parent_path()),
      model_(model_name(index_.path.filename().string())),
      shard_count_(shard_count) {
  require_writable(index_);
  // Shards are found beside the path that is given, so the link and its target would each need their own.
  if (std::error_code ignored;
      target_.parent_path() != folder_ && !fs::equivalent(target_.parent_path(), folder_, ignored))
    index_.fail("it is a link into another folder: save to the index there, or remove the link");
  survey_ = survey_folder();
}

ShardedSave::~ShardedSave() {
  if (!is_committed_) remove_shards(named_, spelling_);
  // Closing would not be enough if the process has forked meanwhile.
  if (lock_) ::flock(lock_->get(), LOCK_UN);
}

ShardedSave::Survey ShardedSave::survey_folder() const {
  Survey survey{.current = shards_of(target_)};
  const std::set<std::string> names = list_files({index_.call, folder_});
  for (const std::string& name : names) {
    if (!name.ends_with(kIndexSuffix)) continue;
    std::error_code ignored;
    const bool is_same_index = fs::canonical(folder_ / name, ignored) == fs::canonical(target_, ignored);
    if (!is_same_index) survey.foreign.merge(shards_of(folder_ / name));
  }
  for (const std::string& name : names) {
    // An index may name any file, and one that is not named like a shard may have other uses.
    const std::optional<std::string> model = model_of_shard(name);
    if (!model || survey.foreign.contains(name) || (model != model_ && !survey.current.contains(name)))
      continue;
    require_writable(file_named(name));
    survey.stale.insert(name);
  }
  return survey;
}

std::string ShardedSave::name_of(size_t shard, int spelling) const {
  return shard_name(model_, shard + 1, shard_count_, spelling);
}

FileCall ShardedSave::file_named(const std::string& name) const {
  return {index_.call, index_.path.parent_path() / name};
}

bool ShardedSave::uses_any(const std::set<std::string>& names, int spelling) const {
  for (size_t shard = 0; shard < shard_count_; ++shard) {
    if (names.contains(name_of(shard, spelling))) return true;
  }
  return false;
}

NewFile& ShardedSave::add_shard(const std::vector<std::string>& tensors) {
  if (!unnamed_.empty()) unnamed_.back().finish();
  if (unnamed_.size() == kMostUnnamedShards) name_written_shards();
  const size_t shard = named_ + unnamed_.size();
  for (const std::string& tensor : tensors) shard_of_tensor_.emplace(tensor, shard);

  // A private model stays private, even if its shards' names change.
  const std::string usual = name_of(shard, 0);
  fs::path like = target_;
  if (!survey_.current.empty())
    like = folder_ / (survey_.current.contains(usual) ? usual : *survey_.current.begin());
  return unnamed_.emplace_back(file_named(usual), target_, like);
}

// Saves into one folder take turns from here on, where the file system has locks.
void ShardedSave::claim_names() {
  if (lock_) return;
  lock_.emplace(::open(folder_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  while (::flock(lock_->get(), LOCK_EX) != 0 && errno == EINTR) {
  }
  survey_ = survey_folder();
  while (uses_any(survey_.current, spelling_) || uses_any(survey_.foreign, spelling_) ||
         uses_any(survey_.stale, spelling_))
    ++spelling_;
}

void ShardedSave::name_written_shards() {
  claim_names();
  for (; !unnamed_.empty(); unnamed_.pop_front(), ++named_)
    unnamed_.front().put_at(folder_ / name_of(named_, spelling_));
}

void ShardedSave::write_index(NewFile& output, int spelling, uint64_t total_bytes) const {
  ShardIndex index;
  for (const auto& [tensor, shard] : shard_of_tensor_) index.emplace(tensor, name_of(shard, spelling));
  const std::string text = index_.translating([&] { return encode_shard_index(index, total_bytes); });
  output.write(std::as_bytes(std::span(text)));
  output.finish();
}

// Fails on a file system without hard links. The spare names then stay, and serve as well.
bool ShardedSave::link_usual_names() const {
  for (size_t shard = 0; shard < shard_count_; ++shard) {
    if (::link((folder_ / name_of(shard, spelling_)).c_str(), (folder_ / name_of(shard, 0)).c_str()) != 0) {
      remove_shards(shard, 0);
      return false;
    }
  }
  return true;
}

void ShardedSave::remove_shards(size_t count, int spelling) const {
  for (size_t shard = 0; shard < count; ++shard) ::unlink((folder_ / name_of(shard, spelling)).c_str());
}

void ShardedSave::commit(uint64_t total_bytes) {
  // All writing comes first. So a full disk cannot fail the save halfway, and a kill seldom leaves a file.
  if (!unnamed_.empty()) unnamed_.back().finish();
  claim_names();
  NewFile first(index_, target_, target_);
  write_index(first, spelling_, total_bytes);
  std::optional<NewFile> second;
  if (spelling_ != 0 && !uses_any(survey_.foreign, 0))
    write_index(second.emplace(index_, target_, target_), 0, total_bytes);

  // Each sync keeps a power cut from undoing a step that the next one relies on.
  name_written_shards();
  sync_folder(index_, folder_);
  first.put_at(target_);
  is_committed_ = true;
  sync_folder(index_, folder_);
  for (const std::string& name : survey_.stale) ::unlink((folder_ / name).c_str());

  if (second && link_usual_names()) {
    sync_folder(index_, folder_);
    second->put_at(target_);
    sync_folder(index_, folder_);
    remove_shards(shard_count_, spelling_);
  }
  remove_abandoned_files(target_);
  sync_folder(index_, folder_);
}

}  // namespace plait::detail
