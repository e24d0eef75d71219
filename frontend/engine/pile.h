// Bounds the memory that is pinned by reductions which a program collects and does not read, as in
// `losses.push_back(load_batch().mean())`. No backlog grows there, since each reduction has only its own.
//
// The pending reductions that a thread recorded at one place in the program are a pile. Each adds to it the
// memory that the thread has taken since it last came by, which is what that reduction may be pinning. While
// a pile is full, the reductions recorded at its place are stored at once. Nothing lists a pile's members,
// because a node's references must be all the ways to reach it.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>

#include <plait/error.h>

namespace plait::detail {

void count_toward_piles(size_t new_bytes);

// One reduction's part of a pile. Destroying or replacing it, on any thread, takes that part away again.
class PileShare {
 public:
  PileShare() = default;
  explicit PileShare(Caller where);
  PileShare(PileShare&&) = default;
  PileShare& operator=(PileShare other) noexcept {
    std::swap(pile_, other.pile_);
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~PileShare() {
    if (pile_ != nullptr) pile_->fetch_sub(bytes_, std::memory_order_relaxed);
  }

  // Whether it added to a pile that is now full.
  bool overflows() const;

 private:
  std::shared_ptr<std::atomic<uint64_t>> pile_;
  uint64_t bytes_ = 0;
};

}  // namespace plait::detail
