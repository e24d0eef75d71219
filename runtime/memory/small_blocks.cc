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

class Shelf;

struct Shelves {
  ForkSafeMutex mutex;
  std::set<Shelf*> all;
};

// One thread's blocks. Nobody waits for a shelf that is busy: its owner turns to malloc, and others pass it
// by, as they must in a child that was forked at that moment.
class Shelf {
 public:
  Shelf() {
    const std::scoped_lock lock(shelves_.mutex);
    shelves_.all.insert(this);
  }
  ~Shelf() {
    const std::scoped_lock lock(shelves_.mutex);
    shelves_.all.erase(this);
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
  Shelves& shelves_ = immortal<Shelves>();
  std::atomic_flag is_busy_;
  size_t bytes_ = 0;
  std::array<FreeList, size_class(kMaxBytes).index + 1> lists_;
};

}  // namespace

std::byte* take(SizeClass size) {
  void* block = PerThread<Shelf>::get().take(size);
  return static_cast<std::byte*>(block != nullptr ? block : std::aligned_alloc(kLine, size.bytes));
}

void give(std::byte* block, SizeClass size) noexcept {
  Shelf* shelf = PerThread<Shelf>::find();
  if (shelf == nullptr || !shelf->keep(block, size)) std::free(block);
}

size_t kept_bytes() {
  auto& shelves = immortal<Shelves>();
  const std::scoped_lock lock(shelves.mutex);
  size_t bytes = 0;
  for (Shelf* shelf : shelves.all) bytes += shelf->bytes();
  return bytes;
}

void release() {
  auto& shelves = immortal<Shelves>();
  const std::scoped_lock lock(shelves.mutex);
  for (Shelf* shelf : shelves.all) shelf->clear();
}

}  // namespace plait::runtime::small_blocks
