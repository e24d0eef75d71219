#include "frontend/engine/graph_walk.h"

#include <algorithm>
#include <chrono>
#include <mutex>
#include <thread>
#include <utility>

#include "frontend/errors.h"
#include "frontend/regions/control.h"
#include "runtime/fork.h"

namespace plait::detail {
namespace {

// The high half of a claim is the fork generation plus 1, and the low half is the node's place. So a forked
// child can recognize and take over the claims of threads that exist only in its parent.
constexpr uint64_t kPrefixMask = ~uint64_t{0} << 32;
constexpr uint32_t kNoPlaceYet = ~uint32_t{0};

// The first inputs are looked up by linear search, and any beyond this many in a hash map.
constexpr size_t kFewInputs = 16;

// A thread may wait for a node while it has claims only if it holds this mutex, which rules out deadlock.
struct WaitingTurn {
  std::mutex mutex;
};

// A waiting thread polls, so that releasing a claim is a plain store and wakes nobody. The wait lasts as long
// as another thread's walk, launch or compilation.
class Backoff {
 public:
  void pause() {
    std::this_thread::sleep_for(delay_);
    delay_ = std::min(2 * delay_, std::chrono::microseconds(1000));
  }

 private:
  std::chrono::microseconds delay_{1};
};

}  // namespace

void GraphWalk::begin(std::span<Node* const> roots, const Boundary* is_boundary) {
  is_boundary_ = is_boundary;
  claim_prefix_ = (uint64_t{runtime::fork_generation()} + 1) << 32;
  if (attempt(roots, Contention::give_up)) return;
  finish();
  const std::scoped_lock turn(runtime::per_process<WaitingTurn>().mutex);
  attempt(roots, Contention::wait);
}

// Returns false and does nothing if another thread has claimed the node.
inline bool GraphWalk::visit(Node* node) {
  if (node->is_materialized() || (is_boundary_ != nullptr && (*is_boundary_)(*node))) {
    resolved_.push_back(place_of_input(node));
    return true;
  }
  uint64_t state = node->state.load(std::memory_order_relaxed);
  if ((state & kPrefixMask) == claim_prefix_) {
    const auto place = static_cast<uint32_t>(state);
    if (place >= entries_.size() || entries_[place].node != node) return false;
    resolved_.push_back(place);
    return true;
  }
  path_.emplace_back().node = node;
  if (state != Node::kMaterialized &&
      node->state.compare_exchange_strong(state, claim_for(kNoPlaceYet), std::memory_order_acquire)) {
    return true;
  }
  path_.pop_back();
  return false;
}

[[gnu::always_inline]] inline uint32_t GraphWalk::add_entry(Node* node, uint32_t operand_count,
                                                            bool is_input) {
  const auto first_operand = static_cast<uint32_t>(operands_.size() - operand_count);
  const auto place = static_cast<uint32_t>(entries_.size());
  entries_.emplace_back() = {node, first_operand, operand_count, 0, is_input, !is_input};
  return place;
}

inline void GraphWalk::complete(Node* node) {
  const auto count = static_cast<uint32_t>(node->operands.size());
  for (const uint32_t operand : std::span(resolved_).last(count)) {
    operands_.push_back(operand);
    ++entries_[operand].uses;
  }
  resolved_.erase(resolved_.end() - count, resolved_.end());
  has_results_ |= node->form == Form::result;
  const uint32_t place = add_entry(node, count, false);
  path_.pop_back();
  node->state.store(claim_for(place), std::memory_order_relaxed);
  resolved_.push_back(place);
}

[[gnu::flatten]] bool GraphWalk::attempt(std::span<Node* const> roots, Contention contention) {
  while (!path_.empty() || resolved_.size() < roots.size()) {
    Node* next = nullptr;
    if (path_.empty()) {
      next = roots[resolved_.size()];
    } else if (Frame& top = path_.back(); top.visited_operands < top.node->operands.size()) {
      next = top.node->operands[top.visited_operands++];
    } else {
      complete(top.node);
      continue;
    }
    for (Backoff backoff; !visit(next); backoff.pause()) {
      if (contention == Contention::give_up) return false;
    }
  }
  return true;
}

void GraphWalk::claim_siblings() {
  const size_t count = entries_.size();
  std::vector<bool> is_done(count);
  for (size_t place = 0; place < count; ++place) {
    if (entries_[place].is_input || entries_[place].node->form != Form::result) continue;
    const uint32_t control = operands(entries_[place]).front();
    const auto& result = *std::get<std::unique_ptr<const ResultOf>>(entries_[place].node->attributes);
    if (result.siblings == nullptr || is_done[control]) continue;
    is_done[control] = true;
    size_t next = siblings_.size();
    for (result.siblings->retain_pending(siblings_); next < siblings_.size(); ++next) {
      entries_.reserve(entries_.size() + 1);
      operands_.push_back(control);
      uint64_t state = Node::kUnclaimed;
      if (!siblings_[next]->state.compare_exchange_strong(state, claim_for(entries_.size()),
                                                          std::memory_order_acquire))
        continue;
      add_entry(siblings_[next], 1, false);
      ++entries_[control].uses;
    }
  }
}

uint32_t GraphWalk::place_of_input(Node* node) {
  // The only edge to it is the one that is being followed, as for the row of a table that each step takes.
  if (!path_.empty() && node->has_only_edges(1)) return add_entry(node, 0, true);
  for (const uint32_t place : first_inputs_) {
    if (entries_[place].node == node) return place;
  }
  if (first_inputs_.size() < kFewInputs) return first_inputs_.emplace_back(add_entry(node, 0, true));
  const auto [known, is_new] = later_inputs_.try_emplace(node);
  if (is_new) known->second = add_entry(node, 0, true);
  return known->second;
}

void GraphWalk::publish(uint32_t place, runtime::BufferRef buffer) {
  Entry& entry = entries_[place];
  entry.is_claimed = false;
  entry.node->buffer = std::move(buffer);
  entry.node->state.store(Node::kMaterialized, std::memory_order_release);
}

void GraphWalk::finish() noexcept {
  for (uint32_t place = 0; place < entries_.size(); ++place) {
    if (entries_[place].is_claimed) release_claim(place);
  }
  for (; !path_.empty(); path_.pop_back()) {
    path_.back().node->state.store(Node::kUnclaimed, std::memory_order_release);
  }
  entries_.clear();
  operands_.clear();
  resolved_.clear();
  first_inputs_.clear();
  if (!later_inputs_.empty()) later_inputs_.clear();
  if (!std::exchange(has_results_, false)) return;
  for (Node* sibling : std::exchange(siblings_, {})) release(sibling, Reference::edge);
}

std::vector<ir::SourceLine> source_lines(const GraphWalk& walk) {
  std::vector<const Node*> nodes;
  nodes.reserve(walk.entries().size());
  for (const GraphWalk::Entry& entry : walk.entries()) nodes.push_back(entry.node);
  return source_lines(nodes);
}

std::vector<ir::SourceLine> source_lines(std::span<const Node* const> nodes) {
  std::vector<ir::SourceLine> lines;
  lines.reserve(nodes.size());
  const auto add = [&](Caller where) { lines.push_back(source_line(where)); };
  for (const Node* node : nodes) add(node->where);
  for (const Node* node : nodes) {
    if (node->form != Form::control) continue;
    for (const Body& body : control_of(*node).bodies) std::ranges::for_each(body.places, add);
  }
  return lines;
}

}  // namespace plait::detail
