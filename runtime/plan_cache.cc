#include "runtime/plan_cache.h"

#include <algorithm>
#include <array>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include <absl/container/flat_hash_map.h>
#include <absl/hash/hash.h>

#include "ir/check.h"
#include "runtime/fork.h"
#include "runtime/per_thread.h"
#include "runtime/slot_pattern.h"

namespace plait::runtime {
namespace {

constexpr size_t kPlansPerFamily = 32;
constexpr size_t kRecentFamilies = 256;

struct Key {
  std::string_view structure;
  const Backend* backend;
  bool fuse;
  bool check;

  bool operator==(const Key&) const = default;
  template <class Hash>
  friend Hash AbslHashValue(Hash hash, const Key& key) {
    return Hash::combine(std::move(hash), key.structure, key.backend, 2 * int{key.fuse} + int{key.check});
  }
};

Key key_of(const Signature& signature, const Settings& settings) {
  const std::string_view bytes(reinterpret_cast<const char*>(signature.structure.data()),
                               signature.structure.size_bytes());
  return {bytes, settings.cpu, settings.fuse, settings.check};
}

struct Variant {
  SlotPattern pattern;
  Executable executable;
};

// The plans of one key. It is immutable: adding a plan makes a new family, and threads may go on using the
// old.
class Family {
 public:
  Family(const Key& key, const Family* earlier, std::shared_ptr<const Variant> variant)
      : structure_(key.structure), key_(key) {
    key_.structure = structure_;
    if (earlier != nullptr) variants_ = earlier->variants_;
    // The first stays, as it alone is specialised for all of its extents.
    if (variants_.size() == kPlansPerFamily) variants_.erase(variants_.begin() + 1);
    variants_.push_back(std::move(variant));
  }
  Family(const Family&) = delete;
  Family& operator=(const Family&) = delete;

  const Key& key() const { return key_; }
  const SlotPattern& latest_pattern() const { return variants_.back()->pattern; }

  // The oldest that serves: so the same extents keep their plan, and their sums keep their order.
  const Executable* find(std::span<const int64_t> slots, std::vector<int64_t>& sizes) const {
    for (const auto& variant : variants_) {
      if (variant->pattern.match(slots, sizes) && variant->executable.serves(sizes)) {
        return &variant->executable;
      }
    }
    return nullptr;
  }

 private:
  std::string structure_;
  Key key_;
  std::vector<std::shared_ptr<const Variant>> variants_;
};

using FamilyRef = std::shared_ptr<const Family>;

class SharedCache {
 public:
  static SharedCache& instance() {
    static auto* const cache = new SharedCache;
    return *cache;
  }

  FamilyRef find(const Key& key) {
    const std::scoped_lock lock(mutex_);
    const auto entry = families_.find(key);
    return entry == families_.end() ? nullptr : entry->second;
  }

  FamilyRef add(const Key& key, std::shared_ptr<const Variant> variant) {
    FamilyRef earlier;  // may hold the last reference to code, which is not to be unloaded under the lock
    const std::scoped_lock lock(mutex_);
    if (auto entry = families_.extract(key)) earlier = std::move(entry.mapped());
    auto family = std::make_shared<const Family>(key, earlier.get(), std::move(variant));
    families_.emplace(family->key(), family);
    return family;
  }

 private:
  ForkSafeMutex mutex_;
  absl::flat_hash_map<Key, FamilyRef> families_;  // a key points into its family
};

struct RecentFamilies {
  std::array<FamilyRef, kRecentFamilies> by_hash;
};

std::shared_ptr<const Variant> build_variant(const Family* family, std::span<const int64_t> slots,
                                             const Settings& settings, GraphBuilder build) {
  SlotPattern pattern = family == nullptr ? SlotPattern(slots) : family->latest_pattern().widened(slots);
  std::vector<int64_t> sizes;
  pattern.match(slots, sizes);
  ir::Graph graph = build(pattern.expressions());
  graph.size_count = static_cast<int>(sizes.size());
  return std::make_shared<const Variant>(
      Variant{std::move(pattern), Executable(std::move(graph), sizes, settings)});
}

}  // namespace

const Executable& find_executable(const Signature& signature, const Settings& settings, GraphBuilder build,
                                  std::vector<int64_t>& sizes) {
  const Key key = key_of(signature, settings);
  FamilyRef& family = PerThread<RecentFamilies>::get().by_hash[absl::Hash<Key>()(key) % kRecentFamilies];
  const auto find = [&] { return family == nullptr ? nullptr : family->find(signature.slots, sizes); };

  if (family != nullptr && family->key() == key) {
    if (const Executable* executable = find()) return *executable;
  }
  family = SharedCache::instance().find(key);
  if (const Executable* executable = find()) return *executable;

  family = SharedCache::instance().add(key, build_variant(family.get(), signature.slots, settings, build));
  const Executable* executable = find();
  ir::check(executable != nullptr, "a plan serves the sizes that it was built for");
  return *executable;
}

}  // namespace plait::runtime
