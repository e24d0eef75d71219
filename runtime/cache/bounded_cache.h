// An in-memory cache that evicts by the clock (second chance) algorithm: an entry that was used since the
// clock hand last passed it is skipped once. Using an entry only sets a flag, which does not need the lock.
#pragma once

#include <atomic>
#include <cstddef>
#include <list>
#include <memory>
#include <mutex>
#include <unordered_map>
#include <utility>

#include <absl/hash/hash.h>

#include "runtime/fork.h"

namespace plait::runtime {

class CacheEntry {
 public:
  // This writes only if the flag is clear, so that threads which use a hot entry do not contend for its cache
  // line.
  void mark_used() const {
    if (!is_used_.load(std::memory_order_relaxed)) is_used_.store(true, std::memory_order_relaxed);
  }
  bool take_mark() const { return is_used_.exchange(false, std::memory_order_relaxed); }

 private:
  mutable std::atomic<bool> is_used_ = false;
};

// Entry must derive from CacheEntry and have key() and cost(). The key may point into the entry. No entry is
// destroyed while the lock is held, because that may unload code.
template <class Key, class Entry>
class BoundedCache {
 public:
  using EntryRef = std::shared_ptr<const Entry>;

  explicit BoundedCache(size_t limit) : limit_(limit) {}

  EntryRef find(const Key& key) {
    const std::scoped_lock lock(mutex_);
    const auto place = places_.find(key);
    if (place == places_.end()) return nullptr;
    (*place->second)->mark_used();
    return *place->second;
  }

  // Calls `make` under the lock with the key's current entry or null, and caches what it returns. The new
  // entry is kept even if it alone exceeds the limit.
  template <class Make>
  EntryRef update(const Key& key, Make make) {
    Entries dropped;
    Entries added(1);
    const std::scoped_lock lock(mutex_);
    const auto earlier = places_.find(key);
    const EntryRef& entry = added.front() = make(earlier == places_.end() ? nullptr : *earlier->second);
    if (earlier != places_.end()) drop(earlier->second, dropped);
    evict(entry->cost(), dropped);
    places_.emplace(entry->key(), added.begin());
    entries_.splice(entries_.end(), added);
    cost_ += entry->cost();
    return entry;
  }

  // Returns the previous limit.
  size_t set_limit(size_t limit) {
    Entries dropped;
    const std::scoped_lock lock(mutex_);
    std::swap(limit, limit_);
    evict(0, dropped);
    return limit;
  }

 private:
  using Entries = std::list<EntryRef>;

  void drop(typename Entries::iterator place, Entries& dropped) {
    places_.erase((*place)->key());
    cost_ -= (*place)->cost();
    dropped.splice(dropped.end(), entries_, place);
  }

  // Second chances are limited to one full turn of the hand, because other threads may keep marking entries.
  void evict(size_t room, Entries& dropped) {
    size_t reprieves = entries_.size();
    while (!entries_.empty() && cost_ + room > limit_) {
      if (reprieves > 0 && entries_.front()->take_mark()) {
        --reprieves;
        entries_.splice(entries_.end(), entries_, entries_.begin());
      } else {
        drop(entries_.begin(), dropped);
      }
    }
  }

  ForkSafeMutex mutex_;
  Entries entries_;  // the hand is at the front
  // This is not an Abseil map, because those are left invalid if an allocation throws.
  std::unordered_map<Key, typename Entries::iterator, absl::Hash<Key>> places_;
  size_t cost_ = 0;
  size_t limit_;
};

}  // namespace plait::runtime
