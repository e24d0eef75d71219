#include "frontend/engine/laziness/unread_results.h"

#include <atomic>
#include <memory>
#include <tuple>
#include <utility>

#include <absl/container/flat_hash_map.h>

#include "runtime/per_thread.h"

namespace plait::detail::laziness {

// Bytes that are charged to a call site. One or more pending results share the charge, and it is refunded
// when the last of them lets go of it.
class MemoryCharge {
 public:
  explicit MemoryCharge(std::shared_ptr<std::atomic<uint64_t>> balance) : balance_(std::move(balance)) {}
  MemoryCharge(const MemoryCharge&) = delete;
  MemoryCharge& operator=(const MemoryCharge&) = delete;
  ~MemoryCharge() { balance_->fetch_sub(bytes_, std::memory_order_relaxed); }

  void add(uint64_t bytes) {
    bytes_ += bytes;
    balance_->fetch_add(bytes, std::memory_order_relaxed);
  }

 private:
  std::shared_ptr<std::atomic<uint64_t>> balance_;
  uint64_t bytes_ = 0;
};

namespace {

struct CallSiteAccount {
  uint64_t allocated_at_last_charge = 0;
  uint64_t last_charge_bytes = 0;
  std::weak_ptr<MemoryCharge> last_charge;
  // The charges share ownership of this, because they may outlive the thread and its accounts.
  std::shared_ptr<std::atomic<uint64_t>> balance = std::make_shared<std::atomic<uint64_t>>(0);
};

// The key is a file, a line and a column.
using CallSiteAccounts = absl::flat_hash_map<std::tuple<const char*, uint32_t, uint32_t>, CallSiteAccount>;

}  // namespace

bool charge_call_site(Node& node) {
  if (allocated_bytes < kMinChargeBytes) return false;
  CallSiteAccounts& accounts = runtime::PerThread<CallSiteAccounts>::get();
  CallSiteAccount& account = accounts[{node.where.file_name(), node.where.line(), node.where.column()}];
  std::shared_ptr<MemoryCharge> charge = account.last_charge.lock();
  const uint64_t uncharged = allocated_bytes - account.allocated_at_last_charge;
  const bool is_new_memory = uncharged >= kMinChargeBytes;
  if (is_new_memory) {
    account.allocated_at_last_charge = allocated_bytes;
    account.last_charge_bytes = std::min(uncharged, kMaxChargeBytes);
  }
  if (charge == nullptr) {
    account.last_charge = charge = std::make_shared<MemoryCharge>(account.balance);
    charge->add(account.last_charge_bytes);
  } else if (is_new_memory) {
    // Charge the new memory to the previous results, and not to this one. They retain whatever an evaluation
    // has materialized since, and this one may be materialized at once, which would refund its charge.
    charge->add(std::min(uncharged, kMaxChargeBytes * (charge.use_count() - 1)));
    account.last_charge = charge = std::make_shared<MemoryCharge>(account.balance);
  }
  node.own_extras().memory_charge = std::move(charge);
  return account.balance->load(std::memory_order_relaxed) > kMaxUnreadBytes;
}

}  // namespace plait::detail::laziness
