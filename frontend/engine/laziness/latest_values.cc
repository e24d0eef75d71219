#include "frontend/engine/laziness/latest_values.h"

#include <algorithm>
#include <mutex>
#include <ranges>
#include <vector>

#include "frontend/engine/laziness/policy.h"
#include "runtime/fork.h"

namespace plait::detail::laziness {
namespace {

// All threads share one list, so that any of them can find a node in it. Only the ops just before a cut use
// it.
struct LatestValues {
  struct Entry {
    Node* node;
    const void* thread;
  };
  runtime::ForkSafeMutex mutex;
  std::vector<Entry> entries;
};

const void* this_thread() {
  static constinit thread_local char tag = 0;
  return &tag;
}

}  // namespace

void add_latest_value(Node& node) {
  auto& latest = runtime::immortal<LatestValues>();
  const std::scoped_lock lock(latest.mutex);
  latest.entries.push_back({&node, this_thread()});
  node.is_latest_value.store(true, std::memory_order_relaxed);
}

Tensors take_latest_values() {
  auto& latest = runtime::immortal<LatestValues>();
  Tensors taken;
  const std::scoped_lock lock(latest.mutex);
  taken.reserve(latest.entries.size());
  std::erase_if(latest.entries, [&](const LatestValues::Entry& entry) {
    if (entry.thread != this_thread()) return false;
    taken.push_back(TensorAccess::handle_to(entry.node));
    entry.node->is_latest_value.store(false, std::memory_order_release);
    return true;
  });
  return taken;
}

// The handle is dropped under the lock, so a node in the list always has one.
void release_handle_of_latest_value(Node* node) noexcept {
  {
    auto& latest = runtime::immortal<LatestValues>();
    const std::scoped_lock lock(latest.mutex);
    constexpr auto kHandle = static_cast<uint64_t>(Reference::handle);
    if (node->is_latest_value.load(std::memory_order_relaxed) &&
        node->references.load(std::memory_order_relaxed) < 2 * kHandle) {
      const auto entry =
          std::ranges::find(latest.entries | std::views::reverse, node, &LatestValues::Entry::node);
      latest.entries.erase(entry.base() - 1);
      node->is_latest_value.store(false, std::memory_order_relaxed);
    }
    if (!drop_reference(node, Reference::handle)) return;
  }
  destroy(node);
}

}  // namespace plait::detail::laziness
