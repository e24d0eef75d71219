#include "runtime/memory/large_blocks.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>

#include "runtime/fork.h"
#include "runtime/memory/size_class.h"

namespace plait::runtime::large_blocks {
namespace {

constexpr size_t kHugePage = size_t{2} << 20;
// The L1 cache and the store buffer compare only the low bits of addresses, so addresses that differ by a
// multiple of this conflict (4K aliasing).
constexpr size_t kAliasPeriod = 4096;

size_t round_up(size_t value, size_t unit) { return (value + unit - 1) / unit * unit; }

size_t page_size() { return static_cast<size_t>(getpagesize()); }

size_t mapping_size(size_t bytes) { return round_up(bytes + kAliasPeriod, page_size()); }

// Returns a different offset into the page for each new block. If all blocks began on a page boundary, the
// arrays that a kernel reads together would compete for the same cache sets.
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

struct Block {
  std::byte* data;
  size_t bytes;
};

// The pool has so few blocks that a linear search costs nothing compared with writing to one of them.
class Pool {
 public:
  // Takes the most recently freed block of this size, which is the likeliest to be in a CPU cache still.
  std::byte* take(size_t bytes) {
    const auto block = remove([&](size_t size) { return size == bytes; }, std::greater());
    return block ? block->data : nullptr;
  }

  void give(Block block) {
    const bool is_kept = block.bytes <= limit_ && (add(block) || (release_oldest() && add(block)));
    if (!is_kept) unmap_block(block.data, block.bytes);
    trim(limit_);
  }

  void trim(size_t limit) {
    while (bytes_ > limit && release_oldest()) {
    }
  }

  size_t set_limit(size_t limit) {
    const size_t previous = limit_.exchange(limit);
    trim(limit);
    return previous;
  }

  size_t bytes() const { return bytes_; }

 private:
  static constexpr uint64_t kEmpty = 0;
  static constexpr uint64_t kBusy = 1;

  // The state of a full slot is a unique timestamp. So if a thread swaps the state that it read for kBusy,
  // the slot still holds the block that it saw: there is no ABA problem.
  struct Slot {
    std::atomic<uint64_t> state = kEmpty;
    std::atomic<size_t> bytes = 0;
    std::byte* data = nullptr;
  };

  static size_t default_limit() {
    const size_t memory = static_cast<size_t>(sysconf(_SC_PHYS_PAGES)) * page_size();
    return std::min(memory / 8, size_t{4} << 30);
  }

  bool add(Block block) {
    for (size_t index = 0; index < slots_.size(); ++index) {
      Slot& slot = slots_[index];
      uint64_t state = slot.state;
      if (state != kEmpty || !slot.state.compare_exchange_strong(state, kBusy)) continue;
      for (size_t end = end_; end <= index && !end_.compare_exchange_weak(end, index + 1);) {
      }
      slot.data = block.data;
      slot.bytes.store(block.bytes, std::memory_order_relaxed);
      bytes_ += block.bytes;
      slot.state.store(++time_, std::memory_order_release);
      return true;
    }
    return false;
  }

  // Among the blocks whose size `suits` accepts, removes and returns the one whose timestamp is first by
  // `precedes`.
  template <class Suits, class Order>
  std::optional<Block> remove(Suits suits, Order precedes) {
    while (true) {
      Slot* best = nullptr;
      uint64_t best_time = 0;
      for (Slot& slot : std::span(slots_).first(end_)) {
        const uint64_t time = slot.state;
        if (time <= kBusy || !suits(slot.bytes) || (best != nullptr && !precedes(time, best_time))) continue;
        best = &slot;
        best_time = time;
      }
      if (best == nullptr) return {};
      if (!best->state.compare_exchange_strong(best_time, kBusy)) continue;
      const Block block{best->data, best->bytes};
      bytes_ -= block.bytes;
      best->state.store(kEmpty, std::memory_order_release);
      return block;
    }
  }

  bool release_oldest() {
    const auto block = remove([](size_t /*size*/) { return true; }, std::less());
    if (block) unmap_block(block->data, block->bytes);
    return block.has_value();
  }

  std::atomic<size_t> limit_ = default_limit();
  std::atomic<size_t> bytes_ = 0;
  std::atomic<uint64_t> time_ = kBusy;
  std::atomic<size_t> end_ = 0;  // One past the last slot that was ever filled.
  std::array<Slot, 256> slots_;
};

}  // namespace

std::byte* take(size_t bytes) {
  std::byte* block = immortal<Pool>().take(bytes);
  return block != nullptr ? block : map_block(bytes);
}

void give(std::byte* block, size_t bytes) noexcept { immortal<Pool>().give({block, bytes}); }

size_t kept_bytes() { return immortal<Pool>().bytes(); }

void release() { immortal<Pool>().trim(0); }

size_t set_limit(size_t bytes) { return immortal<Pool>().set_limit(bytes); }

}  // namespace plait::runtime::large_blocks
