#include "runtime/cpu/allocator.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstdint>
#include <cstdlib>
#include <utility>

#include "ir/graph.h"
#include "runtime/errors.h"
#include "runtime/fork.h"
#include "runtime/free_list.h"

namespace plait::runtime {
namespace {

constexpr size_t kLine = ir::kBufferAlignment;
constexpr size_t kMaxSmall = size_t{128} << 10;
constexpr size_t kMaxRequest = size_t{1} << 62;
constexpr size_t kHugePage = size_t{2} << 20;
// Caches and the store buffer tell addresses apart by their bits below this.
constexpr size_t kAliasPeriod = 4096;

// The classes are 1, 2, 3 and 4 lines, and then four to each doubling.
struct SizeClass {
  size_t index;
  size_t bytes;
};

constexpr SizeClass size_class(size_t bytes) {
  const size_t last_line = (std::max<size_t>(bytes, 1) - 1) / kLine;
  const size_t shift = std::bit_width(last_line >> 3);
  const size_t step = last_line >> shift;
  return {4 * shift + step, ((step + 1) << shift) * kLine};
}

size_t round_up(size_t value, size_t unit) { return (value + unit - 1) / unit * unit; }

class SmallBlocks {
 public:
  ~SmallBlocks() {
    for (FreeList& list : lists_) {
      while (!list.empty()) std::free(list.pop());
    }
  }

  void* take(SizeClass size) {
    FreeList& list = lists_[size.index];
    if (list.empty()) return std::aligned_alloc(kLine, size.bytes);
    return list.pop();
  }

  bool keep(void* block, SizeClass size) {
    FreeList& list = lists_[size.index];
    if (list.size() * size.bytes >= kBytesPerClass) return false;
    list.push(block);
    return true;
  }

 private:
  static constexpr size_t kBytesPerClass = 2 * kMaxSmall;
  std::array<FreeList, size_class(kMaxSmall).index + 1> lists_;
};

size_t page_size() {
  static const auto size = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  return size;
}

size_t mapping_size(size_t bytes) { return round_up(bytes + kAliasPeriod, page_size()); }

// Blocks that all began on a page boundary would put a kernel's streams in the same cache sets.
size_t next_stagger() {
  static constinit std::atomic<size_t> count = 0;
  return count.fetch_add(1, std::memory_order_relaxed) * 9 * kLine % kAliasPeriod;
}

std::byte* map_block(size_t bytes) {
  const size_t size = mapping_size(bytes);
  const size_t slack = bytes >= kHugePage ? kHugePage : 0;
  void* mapped = mmap(nullptr, size + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) return nullptr;
  auto* start = static_cast<std::byte*>(mapped);
  if (slack != 0) {
    const size_t skipped = -reinterpret_cast<uintptr_t>(start) % kHugePage;
    if (skipped != 0) munmap(start, skipped);
    start += skipped;
    munmap(start + size, slack - skipped);
    madvise(start, size, MADV_HUGEPAGE);
  }
  return start + next_stagger();
}

void unmap_block(std::byte* block, size_t bytes) {
  munmap(block - reinterpret_cast<uintptr_t>(block) % kAliasPeriod, mapping_size(bytes));
}

// So few blocks are kept that a search of them all costs nothing beside filling one.
class LargeBlocks {
 public:
  static LargeBlocks& instance() {
    static auto* const blocks = new LargeBlocks;
    return *blocks;
  }

  // The newest block is the likeliest to be in a cache still.
  std::byte* take(size_t bytes) {
    const std::scoped_lock lock(mutex_);
    for (size_t position = count_; position-- > 0;) {
      if (blocks_[position].bytes == bytes) return remove(position).data;
    }
    return nullptr;
  }

  void give(std::byte* data, size_t bytes) {
    if (!keep({data, bytes})) unmap_block(data, bytes);
    trim(limit_);
  }

  // Leaves room for one more block, too.
  void trim(size_t limit) {
    std::unique_lock lock(mutex_);
    while (bytes_ > limit || count_ == blocks_.size()) {
      const Block oldest = remove(0);
      lock.unlock();
      unmap_block(oldest.data, oldest.bytes);
      lock.lock();
    }
  }

  size_t set_limit(size_t limit) {
    const size_t previous = limit_.exchange(limit);
    trim(limit);
    return previous;
  }

  size_t bytes() {
    const std::scoped_lock lock(mutex_);
    return bytes_;
  }

 private:
  struct Block {
    std::byte* data;
    size_t bytes;
  };

  static size_t default_limit() {
    const size_t memory = static_cast<size_t>(sysconf(_SC_PHYS_PAGES)) * page_size();
    return std::min(memory / 8, size_t{4} << 30);
  }

  bool keep(Block block) {
    const std::scoped_lock lock(mutex_);
    if (block.bytes > limit_ || count_ == blocks_.size()) return false;
    blocks_[count_++] = block;
    bytes_ += block.bytes;
    return true;
  }

  Block remove(size_t position) {
    const Block block = blocks_[position];
    std::shift_left(blocks_.begin() + position, blocks_.begin() + count_--, 1);
    bytes_ -= block.bytes;
    return block;
  }

  std::atomic<size_t> limit_ = default_limit();
  ForkSafeMutex mutex_;
  std::array<Block, 256> blocks_{};  // oldest first
  size_t count_ = 0;
  size_t bytes_ = 0;
};

std::byte* try_allocate(SizeClass size) {
  if (size.bytes <= kMaxSmall) return static_cast<std::byte*>(PerThread<SmallBlocks>::get().take(size));
  std::byte* block = LargeBlocks::instance().take(size.bytes);
  return block != nullptr ? block : map_block(size.bytes);
}

}  // namespace

std::byte* allocate_block(size_t bytes) {
  if (bytes > kMaxRequest) throw OutOfMemory(bytes);
  if (std::byte* block = try_allocate(size_class(bytes))) return block;
  LargeBlocks::instance().trim(0);
  if (std::byte* block = try_allocate(size_class(bytes))) return block;
  throw OutOfMemory(bytes);
}

void free_block(std::byte* block, size_t bytes) noexcept {
  const SizeClass size = size_class(bytes);
  if (size.bytes > kMaxSmall) return LargeBlocks::instance().give(block, size.bytes);
  SmallBlocks* small = PerThread<SmallBlocks>::find();
  if (small == nullptr || !small->keep(block, size)) std::free(block);
}

size_t block_size(size_t bytes) { return size_class(bytes).bytes; }

size_t pooled_bytes() { return LargeBlocks::instance().bytes(); }

size_t set_pool_limit(size_t bytes) { return LargeBlocks::instance().set_limit(bytes); }

}  // namespace plait::runtime
