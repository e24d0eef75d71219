#include "frontend/engine/pile.h"

#include <algorithm>
#include <array>

#include "runtime/per_thread.h"

namespace plait::detail {
namespace {

constexpr uint64_t kFullBytes = uint64_t{256} << 20;
// So that a few reductions of huge tensors still fuse with their consumers.
constexpr uint64_t kMaxShare = kFullBytes / 16;
// Less is about what the nodes themselves take.
constexpr uint64_t kMinShare = uint64_t{1} << 10;

// Places that fall on the same pile only fill it sooner.
constexpr size_t kPileCount = 61;

struct Pile {
  uint64_t intake_at_last_visit = 0;
  std::shared_ptr<std::atomic<uint64_t>> bytes;  // its shares may outlive the thread
};
using Piles = std::array<Pile, kPileCount>;

constinit thread_local uint64_t intake = 0;

// The file's name has another address in each run, and a program must evaluate at the same points in all.
Pile& pile_at(Caller where) {
  return runtime::PerThread<Piles>::get()[(size_t{where.line()} * 7 + where.column()) % kPileCount];
}

}  // namespace

void count_toward_piles(size_t new_bytes) { intake += new_bytes; }

PileShare::PileShare(Caller where) {
  Pile& pile = pile_at(where);
  const uint64_t taken = intake - std::exchange(pile.intake_at_last_visit, intake);
  if (taken < kMinShare) return;
  if (pile.bytes == nullptr) pile.bytes = std::make_shared<std::atomic<uint64_t>>(0);
  pile_ = pile.bytes;
  bytes_ = std::min(taken, kMaxShare);
  pile_->fetch_add(bytes_, std::memory_order_relaxed);
}

bool PileShare::overflows() const {
  return pile_ != nullptr && pile_->load(std::memory_order_relaxed) > kFullBytes;
}

}  // namespace plait::detail
