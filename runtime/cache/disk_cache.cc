// The folder holds:
//
//   KEY.kernel       a checksum of the key and the code, and then the code. Its mtime is its last use.
//   KEY.NONCE.part   an entry that is being written
//   plait.usage      a byte for each block that entries take
//
// The size of plait.usage counts the blocks in use, so a process adds to the count by appending, which needs
// no lock. The count may be too high. When it passes the limit, a scan of the folder corrects it.
#include "runtime/cache/disk_cache.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <ctime>
#include <vector>

#include <absl/strings/escaping.h>
#include <absl/strings/str_cat.h>

#include "runtime/cache/cache_folder.h"
#include "runtime/fork.h"

namespace plait::runtime {
namespace {

using codegen::Digest;

constexpr uint64_t kBlockBytes = 4096;
constexpr uint64_t kMaxEntryBytes = uint64_t{64} << 20;
constexpr int64_t kSecondsUntilAbandoned = 3600;
constexpr const char* kEntrySuffix = ".kernel";
constexpr const char* kPartSuffix = ".part";
constexpr const char* kUsageName = "plait.usage";

uint64_t blocks_of(uint64_t bytes) { return std::max<uint64_t>(1, (bytes + kBlockBytes - 1) / kBlockBytes); }

std::string stem(const Digest& key) { return absl::BytesToHexString({key.data(), key.size()}); }

bool is_own(std::string_view name, std::string_view suffix) {
  return name.find_first_not_of("0123456789abcdef") == 2 * sizeof(Digest) && name.ends_with(suffix);
}

std::string checksum(const Digest& key, std::string_view code) {
  const Digest sum = codegen::digest({{key.data(), key.size()}, code});
  return {sum.data(), sum.size()};
}

// Removes abandoned parts, and the least recently used entries. Returns the blocks that remain.
uint64_t evict(const CacheFolder& folder, uint64_t max_blocks) {
  std::vector<CacheFolder::File> entries;
  uint64_t blocks = 0;
  for (CacheFolder::File& file : folder.list()) {
    if (is_own(file.name, kEntrySuffix)) {
      blocks += blocks_of(file.bytes);
      entries.push_back(std::move(file));
    } else if (is_own(file.name, kPartSuffix)) {
      const bool is_abandoned = file.modified.first < std::time(nullptr) - kSecondsUntilAbandoned;
      if (!is_abandoned || !folder.remove(file.name)) blocks += blocks_of(file.bytes);
    }
  }
  std::ranges::sort(entries, {}, &CacheFolder::File::modified);
  for (const CacheFolder::File& entry : entries) {
    if (blocks <= max_blocks) break;
    if (folder.remove(entry.name)) blocks -= blocks_of(entry.bytes);
  }
  return blocks;
}

Descriptor open_usage(const CacheFolder& folder) {
  constexpr int kFlags = O_WRONLY | O_APPEND | O_CREAT;
  if (Descriptor usage = folder.open_file(kUsageName, kFlags)) return usage;
  folder.remove(kUsageName);
  return folder.open_file(kUsageName, kFlags);
}

// Makes room for this many blocks, and counts them as used.
bool reserve(const CacheFolder& folder, uint64_t blocks, uint64_t max_blocks) {
  const Descriptor usage = open_usage(folder);
  if (!usage) return false;
  const uint64_t used = usage.size();
  // Scan the folder if it is full, or if the usage file is new and so does not count the existing entries. A
  // scan frees a quarter of the limit, so that scans are rare. Skip it if another process is scanning.
  if ((used == 0 || used + blocks > max_blocks) &&
      (flock(usage.number(), LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK)) {
    const uint64_t remaining = evict(folder, max_blocks - std::max(blocks, max_blocks / 4));
    const uint64_t added_meanwhile = std::max(usage.size(), used) - used;
    if (ftruncate(usage.number(), 0) != 0) return false;
    blocks += remaining + added_meanwhile;
  }
  return usage.append(std::string(blocks, '.'));
}

}  // namespace

std::optional<std::string> DiskCache::read(const Digest& key) const {
  if (folder.empty()) return {};
  const NoFork no_fork;  // A forked child would keep the files open.
  const std::optional<CacheFolder> opened = CacheFolder::open(folder);
  if (!opened) return {};
  const Descriptor file = opened->open_file(stem(key) + kEntrySuffix, O_RDONLY);
  if (!file || file.size() > kMaxEntryBytes) return {};
  const std::optional<std::string> entry = file.read_all();
  if (!entry || entry->size() < sizeof(Digest)) return {};
  std::string code = entry->substr(sizeof(Digest));
  if (!entry->starts_with(checksum(key, code))) return {};
  futimens(file.number(), nullptr);
  return code;
}

// No fsync is needed: an entry that a system crash leaves half written fails its checksum.
void DiskCache::write(const Digest& key, std::string_view code) const {
  const uint64_t blocks = blocks_of(sizeof(Digest) + code.size());
  if (folder.empty() || blocks > std::min(max_bytes, kMaxEntryBytes) / kBlockBytes) return;
  const NoFork no_fork;  // A forked child would keep the usage file locked.
  const std::optional<CacheFolder> opened = CacheFolder::create(folder);
  if (!opened || !reserve(*opened, blocks, max_bytes / kBlockBytes)) return;

  const auto now = std::chrono::system_clock::now().time_since_epoch().count();
  const std::string part = absl::StrCat(stem(key), ".", gettid(), "-", now, kPartSuffix);
  const bool is_written =
      opened->open_file(part, O_WRONLY | O_CREAT | O_EXCL).append(checksum(key, code).append(code));
  if (!is_written || !opened->rename(part, stem(key) + kEntrySuffix)) opened->remove(part);
}

std::optional<DiskCache::Contents> DiskCache::contents() const {
  const std::optional<CacheFolder> opened = folder.empty() ? std::nullopt : CacheFolder::open(folder);
  if (!opened) return {};
  Contents found;
  for (const CacheFolder::File& file : opened->list()) {
    if (!is_own(file.name, kEntrySuffix)) continue;
    ++found.kernels;
    found.bytes += file.bytes;
  }
  return found;
}

void DiskCache::clear() const {
  const std::optional<CacheFolder> opened = folder.empty() ? std::nullopt : CacheFolder::open(folder);
  if (!opened) return;
  evict(*opened, 0);
  opened->remove(kUsageName);
}

}  // namespace plait::runtime
