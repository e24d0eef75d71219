#include "frontend/engine/siblings.h"

#include <mutex>
#include <utility>

#include "frontend/engine/node.h"
#include "runtime/fork.h"

namespace plait::detail {
namespace {

// One for all, as it is held only briefly, and seldom.
struct SiblingsLock {
  runtime::ForkSafeMutex mutex;
};

runtime::ForkSafeMutex& siblings_mutex() { return runtime::immortal<SiblingsLock>().mutex; }

// A node with no references is being destroyed.
bool try_retain(Node& node) {
  uint64_t references = node.references.load(std::memory_order_relaxed);
  while (references != 0) {
    if (node.references.compare_exchange_weak(references, references + static_cast<uint64_t>(Reference::edge),
                                              std::memory_order_acquire))
      return true;
  }
  return false;
}

}  // namespace

void Siblings::add(Node* result) {
  const std::scoped_lock lock(siblings_mutex());
  results_.push_back(result);
}

void Siblings::remove(const Node* result) {
  const std::scoped_lock lock(siblings_mutex());
  std::erase(results_, result);
}

void Siblings::retain_pending(std::vector<Node*>& found) {
  const std::scoped_lock lock(siblings_mutex());
  found.reserve(found.size() + results_.size());
  for (Node* result : results_) {
    if (result->state.load(std::memory_order_relaxed) == Node::kUnclaimed && try_retain(*result))
      found.push_back(result);
  }
}

ResultOf::ResultOf(std::shared_ptr<Siblings> siblings, Node* self, int index)
    : siblings(std::move(siblings)), self(self), index(index) {}

ResultOf::~ResultOf() {
  if (siblings != nullptr) siblings->remove(self);
}

}  // namespace plait::detail
