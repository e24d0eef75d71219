#include "runtime/memory/small_blocks.h"

#include <array>
#include <atomic>
#include <cstdlib>
#include <mutex>
#include <set>

#include "runtime/fork.h"
#include "runtime/memory/free_list.h"
#include "runtime/per_thread.h"

namespace plait::runtime::small_blocks {
namespace {

constexpr size_t kBytesPerClass = 2 * kMaxBytes;

class ThreadCache;

struct Registry {
  ForkSafeMutex mutex;
  std::set<ThreadCache*> all;
};

// One thread's free blocks. Nobody waits for its lock: if it is busy, its owner falls back to malloc, and
// other threads skip it. Waiting could hang a child that was forked while the lock was held.
class ThreadCache {
 public:
  ThreadCache() {
    const std::scoped_lock lock(registry_.mutex);
    registry_.all.insert(this);
  }
  ~ThreadCache() {
    const std::scoped_lock lock(registry_.mutex);
    registry_.all.erase(this);
    clear();
  }

  bool try_lock() { return !is_busy_.test_and_set(std::memory_order_acquire); }
  void unlock() { is_busy_.clear(std::memory_order_release); }

  void* take(SizeClass size) {
    const std::unique_lock lock(*this, std::try_to_lock);
    if (!lock || lists_[size.index].empty()) return nullptr;
    bytes_ -= size.bytes;
    return lists_[size.index].pop();
  }

  bool keep(void* block, SizeClass size) {
    const std::unique_lock lock(*this, std::try_to_lock);
    if (!lock || lists_[size.index].size() * size.bytes >= kBytesPerClass) return false;
    bytes_ += size.bytes;
    lists_[size.index].push(block);
    return true;
  }

  void clear() {
    const std::unique_lock lock(*this, std::try_to_lock);
    if (!lock) return;
    for (FreeList& list : lists_) {
      while (!list.empty()) std::free(list.pop());
    }
    bytes_ = 0;
  }

  size_t bytes() {
    const std::unique_lock lock(*this, std::try_to_lock);
    return lock ? bytes_ : 0;
  }

 private:
  Registry& registry_ = immortal<Registry>();
  std::atomic_flag is_busy_;
  size_t bytes_ = 0;
  std::array<FreeList, size_class(kMaxBytes).index + 1> lists_;
};

}  // namespace

std::byte* take(SizeClass size) {
  void* block = PerThread<ThreadCache>::get().take(size);
  return static_cast<std::byte*>(block != nullptr ? block : std::aligned_alloc(kLine, size.bytes));
}

void give(std::byte* block, SizeClass size) noexcept {
  ThreadCache* cache = PerThread<ThreadCache>::find();
  if (cache == nullptr || !cache->keep(block, size)) std::free(block);
}

size_t kept_bytes() {
  auto& registry = immortal<Registry>();
  const std::scoped_lock lock(registry.mutex);
  size_t bytes = 0;
  for (ThreadCache* cache : registry.all) bytes += cache->bytes();
  return bytes;
}

void release() {
  auto& registry = immortal<Registry>();
  const std::scoped_lock lock(registry.mutex);
  for (ThreadCache* cache : registry.all) cache->clear();
}

}  // namespace plait::runtime::small_blocks
