#include "frontend/engine/pile.h"

#include <atomic>
#include <memory>
#include <tuple>
#include <utility>

#include <absl/container/flat_hash_map.h>

#include "runtime/per_thread.h"

namespace plait::detail {

// Memory that the thread took, which stays in a pile while any of the results that have this is pending.
class PileShare {
 public:
  explicit PileShare(std::shared_ptr<std::atomic<uint64_t>> pile) : pile_(std::move(pile)) {}
  PileShare(const PileShare&) = delete;
  PileShare& operator=(const PileShare&) = delete;
  ~PileShare() { pile_->fetch_sub(bytes_, std::memory_order_relaxed); }

  void add(uint64_t bytes) {
    bytes_ += bytes;
    pile_->fetch_add(bytes, std::memory_order_relaxed);
  }

 private:
  std::shared_ptr<std::atomic<uint64_t>> pile_;
  uint64_t bytes_ = 0;
};

namespace {

constexpr uint64_t kFullBytes = uint64_t{64} << 20;
// For each result, so that a few reductions of huge tensors still fuse with their consumers.
constexpr uint64_t kMaxShare = kFullBytes / 8;
// Less is left to add up.
constexpr uint64_t kMinShare = uint64_t{1} << 18;

struct Pile {
  uint64_t intake_at_last_share = 0;
  uint64_t last_share_bytes = 0;
  std::weak_ptr<PileShare> last_share;
  // Its shares may outlive the thread.
  std::shared_ptr<std::atomic<uint64_t>> bytes = std::make_shared<std::atomic<uint64_t>>(0);
};

// By file, line and column.
using Piles = absl::flat_hash_map<std::tuple<const char*, uint32_t, uint32_t>, Pile>;

constinit thread_local uint64_t intake = 0;

}  // namespace

void count_toward_piles(size_t new_bytes) { intake += new_bytes; }

bool join_pile(Node& node) {
  if (intake < kMinShare) return false;
  Pile& pile =
      runtime::PerThread<Piles>::get()[{node.where.file_name(), node.where.line(), node.where.column()}];
  std::shared_ptr<PileShare> share = pile.last_share.lock();
  const uint64_t taken = intake - pile.intake_at_last_share;
  const bool is_new_memory = taken >= kMinShare;
  if (is_new_memory) {
    pile.intake_at_last_share = intake;
    pile.last_share_bytes = std::min(taken, kMaxShare);
  }
  if (share == nullptr) {
    pile.last_share = share = std::make_shared<PileShare>(pile.bytes);
    share->add(pile.last_share_bytes);
  } else if (is_new_memory) {
    // The results before this one pay: what an evaluation stored in passing is pinned by them, and this one
    // may be stored at once.
    share->add(std::min(taken, kMaxShare * (share.use_count() - 1)));
    pile.last_share = share = std::make_shared<PileShare>(pile.bytes);
  }
  node.own_extras().share = std::move(share);
  return pile.bytes->load(std::memory_order_relaxed) > kFullBytes;
}

}  // namespace plait::detail
