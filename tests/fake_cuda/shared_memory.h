// A block's shared memory, and the asynchronous copies into it. It remembers who last used each byte. So it
// is a fault to touch a byte that a copy has yet to deliver, or one that another thread has used with no
// barrier since, unless both only read it or both use atomics.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <vector>

#include "tests/fake_cuda/hooks.h"

namespace plait::fake_cuda {

class SharedMemory {
 public:
  SharedMemory();

  // Its contents are rubbish then.
  void begin_block(unsigned bytes, unsigned threads);
  void end_block() const;
  unsigned char* data() const { return data_; }

  void touch(unsigned thread, long address, unsigned long bytes, Touch how);
  void pass_barrier() { barrier_ = ++clock_; }
  void pass_warp_barrier(unsigned warp) { warp_barriers_.at(warp) = ++clock_; }

  // A copy reads its source at once, and delivers it only when its thread waits for it.
  void copy_async(unsigned thread, unsigned address, const void* from, int bytes, int bytes_to_read);
  void commit_copies(unsigned thread) { groups_[thread].emplace_back(); }
  void wait_for_copies(unsigned thread, int pending);

 private:
  // The threads that have used a byte in one way since the last barrier, and when the last of them did.
  struct Use {
    uint64_t time = 0;
    uint16_t first = 0;
    uint16_t last = 0;
  };
  struct Byte {
    std::array<Use, 3> uses;  // by Touch
    bool is_awaited = false;
  };
  struct Copy {
    unsigned address;
    int bytes;
    std::array<unsigned char, 16> contents;
  };

  bool is_over(const Use& use, unsigned thread) const;

  unsigned char* data_;
  std::vector<Byte> bytes_;
  unsigned size_ = 0;
  std::vector<std::deque<std::vector<Copy>>> groups_;  // of each thread; the last is not yet committed
  uint64_t clock_ = 0;
  uint64_t barrier_ = 0;
  std::array<uint64_t, 32> warp_barriers_ = {};
};

}  // namespace plait::fake_cuda
