#include "runtime/memory/allocator.h"

#include <cstdint>
#include <cstring>
#include <set>
#include <thread>
#include <vector>

#include <gtest/gtest.h>

#include "ir/check.h"
#include "runtime/counters.h"
#include "runtime/errors.h"
#include "runtime/memory/buffer.h"

namespace plait::runtime {
namespace {

constexpr size_t kMiB = size_t{1} << 20;

uintptr_t address(const std::byte* block) { return reinterpret_cast<uintptr_t>(block); }

TEST(Allocator, SizeClassesWasteLittle) {
  for (size_t bytes = 1; bytes < size_t{1} << 40; bytes += bytes / 37 + 1) {
    const size_t size = block_size(bytes);
    ASSERT_TRUE(size >= bytes && size < bytes + bytes / 4 + 64 && size % 64 == 0) << bytes;
    ASSERT_EQ(block_size(size), size);
  }
}

TEST(Allocator, BlocksAreAlignedWritableAndReused) {
  for (const size_t bytes :
       {size_t{0}, size_t{1}, size_t{65}, size_t{5000}, kMiB / 8, kMiB / 8 + 1, 5 * kMiB + 3}) {
    std::byte* block = allocate_block(bytes);
    EXPECT_EQ(address(block) % 64, 0U) << bytes;
    std::memset(block, 1, block_size(bytes));
    free_block(block, bytes);
    EXPECT_EQ(allocate_block(block_size(bytes)), block) << bytes;
    free_block(block, bytes);
  }
}

TEST(Allocator, LargeBlocksStartAtDifferentPlacesInAPage) {
  release_pooled_memory();
  std::vector<BufferRef> buffers;
  std::set<uintptr_t> starts;
  for (int i = 0; i < 8; ++i)
    starts.insert(address(buffers.emplace_back(Buffer::allocate(kMiB))->data()) % 4096);
  EXPECT_EQ(starts.size(), 8U);
}

TEST(Allocator, ThePoolKeepsItsNewestBlocksWithinItsLimit) {
  release_pooled_memory();
  const size_t limit = set_pool_limit(3 * kMiB);
  std::vector<std::byte*> blocks(5);
  for (std::byte*& block : blocks) block = allocate_block(kMiB);
  for (std::byte* block : blocks) free_block(block, kMiB);
  EXPECT_EQ(pooled_bytes(), 3 * kMiB);

  Buffer::allocate(4 * kMiB);  // too large to keep, and no reason to give up the others
  EXPECT_EQ(pooled_bytes(), 3 * kMiB);
  EXPECT_EQ(Buffer::allocate(kMiB)->data(), blocks.back());
  set_pool_limit(limit);
}

TEST(Allocator, ThePoolKeepsABoundedNumberOfBlocks) {
  release_pooled_memory();
  std::vector<BufferRef> buffers(1000);
  for (BufferRef& buffer : buffers) buffer = Buffer::allocate(kMiB / 4);
  buffers.clear();
  EXPECT_LE(pooled_bytes(), 256 * kMiB / 4);
}

TEST(Allocator, NoTwoThreadsGetTheSameBlock) {
  const auto work = [](std::byte mark) {
    for (int round = 0; round < 20000; ++round) {
      const BufferRef buffer = Buffer::allocate(round % 3 == 0 ? 100 : kMiB / 4);
      *buffer->mutable_data() = mark;
      if (round % 1000 == 0) release_pooled_memory();
      if (round % 500 == 1) std::this_thread::yield();
      ASSERT_EQ(*buffer->data(), mark);
    }
  };
  std::vector<std::jthread> threads;
  for (uint8_t mark = 0; mark < 4; ++mark) threads.emplace_back(work, std::byte{mark});
  threads.clear();
  release_pooled_memory();
  EXPECT_EQ(pooled_bytes(), 0U);
}

TEST(Allocator, RefusesWhatCannotBeHad) {
  EXPECT_THROW(allocate_block(size_t{1} << 60), OutOfMemory);
  EXPECT_THROW(Buffer::allocate(SIZE_MAX), OutOfMemory);
  EXPECT_EQ(Buffer::allocate(100)->size(), 100U);
}

TEST(Buffer, OutlivesTheThreadThatAllocatedIt) {
  BufferRef buffer;
  std::thread([&] {
    buffer = Buffer::allocate(100);
    buffer->mutable_data()[99] = std::byte{7};
  }).join();
  std::thread([kept = std::move(buffer)] { EXPECT_EQ(kept->data()[99], std::byte{7}); }).join();
}

TEST(Buffer, IsReleasedOnceByItsLastReference) {
  const std::byte bytes[8] = {};
  int releases = 0;
  BufferRef first = Buffer::borrow(bytes, 8, [&] { ++releases; });
  BufferRef second = first;
  EXPECT_TRUE(first->is_shared());
  first = {};
  EXPECT_TRUE(releases == 0 && !second->is_shared());
  second = {};
  EXPECT_EQ(releases, 1);
}

TEST(Buffer, BorrowedMemoryIsNeverWritable) {
  const std::byte bytes[8] = {};
  EXPECT_THROW(Buffer::borrow(bytes, 8, {})->mutable_data(), ir::InternalError);
}

TEST(Buffer, KnowsWhatItOverlaps) {
  const std::byte bytes[12] = {};
  const BufferRef middle = Buffer::borrow(bytes + 4, 4, {});
  EXPECT_FALSE(middle->overlaps(bytes, 4) || middle->overlaps(bytes + 8, 4));
  EXPECT_TRUE(middle->overlaps(bytes, 5) && middle->overlaps(bytes + 7, 4) && middle->overlaps(bytes, 12));
}

TEST(Buffer, CountsTheBytesAskedFor) {
  const int64_t before = counters.bytes_allocated.total();
  Buffer::allocate(100);
  Buffer::allocate(100);
  EXPECT_EQ(counters.bytes_allocated.total() - before, 200);
}

}  // namespace
}  // namespace plait::runtime
