#include "runtime/cache/plan_cache.h"

#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>

#include <absl/hash/hash.h>

#include "ir/check.h"
#include "runtime/cache/bounded_cache.h"
#include "runtime/cache/slot_pattern.h"
#include "runtime/fork.h"
#include "runtime/per_thread.h"

namespace plait::runtime {
namespace {

constexpr size_t kPlansPerFamily = 32;
constexpr size_t kMaxRecentFamilies = 4096;
constexpr size_t kMaxBytes = size_t{64} << 20;
// An estimate of a loaded kernel's memory: its code pages, the linker's records and its launches.
constexpr size_t kBytesPerKernel = size_t{16} << 10;

struct Key {
  std::string_view structure;
  const Backend* backend;
  bool fuse;
  bool fast_math;
  bool check;

  bool operator==(const Key&) const = default;
  template <class Hash>
  friend Hash AbslHashValue(Hash hash, const Key& key) {
    return Hash::combine(std::move(hash), key.structure, key.backend,
                         4 * int{key.fast_math} + 2 * int{key.fuse} + int{key.check});
  }
};

Key key_of(const Signature& signature, const Backend& backend, const Settings& settings) {
  const std::string_view bytes(reinterpret_cast<const char*>(signature.structure.data()),
                               signature.structure.size_bytes());
  return {bytes, &backend, settings.fuse, settings.fast_math, settings.check};
}

struct CachedPlan {
  SlotPattern pattern;
  Executable executable;
  size_t slot_count;

  // This is an estimate. A kernel that several plans share is counted in each.
  size_t bytes() const {
    return sizeof(CachedPlan) + slot_count * sizeof(int64_t) + executable.kernel_count() * kBytesPerKernel;
  }
};

// All the plans for one key, which differ in the sizes that they serve. A family is immutable: adding a plan
// creates a new family, and other threads may go on using the old one.
class Family : public CacheEntry {
 public:
  Family(const Key& key, const Family* earlier, std::shared_ptr<const CachedPlan> plan)
      : structure_(key.structure), key_(key), bytes_(sizeof(Family) + structure_.size()) {
    key_.structure = structure_;
    if (earlier != nullptr) plans_ = earlier->plans_;
    // Evict the second oldest plan. The oldest stays, because it is the most specialized for its extents.
    if (plans_.size() == kPlansPerFamily) plans_.erase(plans_.begin() + 1);
    plans_.push_back(std::move(plan));
    for (const auto& each : plans_) bytes_ += each->bytes();
  }
  Family(const Family&) = delete;
  Family& operator=(const Family&) = delete;

  const Key& key() const { return key_; }
  size_t cost() const { return bytes_; }
  const SlotPattern& latest_pattern() const { return plans_.back()->pattern; }

  // Returns the oldest plan that serves the slots, or null. So the same extents keep getting the same plan,
  // and their sums keep the same order.
  const Executable* find(std::span<const int64_t> slots, std::vector<int64_t>& sizes) const {
    for (const auto& plan : plans_) {
      if (plan->pattern.match(slots, sizes) && plan->executable.serves(sizes)) {
        return &plan->executable;
      }
    }
    return nullptr;
  }

 private:
  std::string structure_;
  Key key_;
  size_t bytes_;
  std::vector<std::shared_ptr<const CachedPlan>> plans_;
};

using FamilyRef = std::shared_ptr<const Family>;

struct SharedCache : BoundedCache<Key, Family> {
  SharedCache() : BoundedCache(kMaxBytes) {}
};

// A thread's own index of the families that it has used. It keeps only the last one alive, so eviction frees
// the others even while the thread is idle.
class RecentFamilies {
 public:
  const Family* find(const Key& key) {
    if (!is_current(key)) {
      const auto known = by_hash_.find(absl::Hash<Key>()(key));
      if (known == by_hash_.end()) return nullptr;
      current_ = known->second.lock();
      if (!is_current(key)) return nullptr;
    }
    current_->mark_used();
    return current_.get();
  }

  const Family* remember(FamilyRef family) {
    if (family == nullptr) return nullptr;
    if (by_hash_.size() == kMaxRecentFamilies) by_hash_.clear();
    by_hash_[absl::Hash<Key>()(family->key())] = family;
    current_ = std::move(family);
    return current_.get();
  }

 private:
  bool is_current(const Key& key) const { return current_ != nullptr && current_->key() == key; }

  FamilyRef current_;
  std::unordered_map<size_t, std::weak_ptr<const Family>> by_hash_;
};

std::shared_ptr<const CachedPlan> build_cached_plan(const Family* family, std::span<const int64_t> slots,
                                                    std::span<const std::vector<int64_t>> other_slots,
                                                    const Backend& backend, const Settings& settings,
                                                    GraphBuilder build) {
  SlotPattern pattern = family == nullptr ? SlotPattern(slots) : family->latest_pattern().widened(slots);
  for (const std::vector<int64_t>& others : other_slots) pattern = pattern.widened(others);
  std::vector<int64_t> sizes;
  pattern.match(slots, sizes);
  ir::Graph graph = build(pattern.expressions());
  graph.size_count = static_cast<int>(sizes.size());
  return std::make_shared<const CachedPlan>(
      CachedPlan{std::move(pattern), Executable(std::move(graph), sizes, backend, settings), slots.size()});
}

}  // namespace

const Executable* find_executable(const Signature& signature, const Backend& backend,
                                  const Settings& settings, std::vector<int64_t>& sizes) {
  const Key key = key_of(signature, backend, settings);
  RecentFamilies& recent = PerThread<RecentFamilies>::get();
  const auto find_in = [&](const Family* family) {
    return family == nullptr ? nullptr : family->find(signature.slots, sizes);
  };
  if (const Executable* executable = find_in(recent.find(key))) return executable;
  return find_in(recent.remember(immortal<SharedCache>().find(key)));
}

const Executable& build_executable(const Signature& signature,
                                   std::span<const std::vector<int64_t>> other_slots, const Backend& backend,
                                   const Settings& settings, GraphBuilder build,
                                   std::vector<int64_t>& sizes) {
  const Key key = key_of(signature, backend, settings);
  auto& shared = immortal<SharedCache>();
  const std::shared_ptr<const CachedPlan> plan =
      build_cached_plan(shared.find(key).get(), signature.slots, other_slots, backend, settings, build);
  const Family* family =
      PerThread<RecentFamilies>::get().remember(shared.update(key, [&](const FamilyRef& earlier) {
        return std::make_shared<const Family>(key, earlier.get(), plan);
      }));
  const Executable* executable = family->find(signature.slots, sizes);
  ir::check(executable != nullptr, "a plan serves the sizes that it was built for");
  return *executable;
}

size_t set_plan_cache_limit(size_t bytes) { return immortal<SharedCache>().set_limit(bytes); }

}  // namespace plait::runtime
