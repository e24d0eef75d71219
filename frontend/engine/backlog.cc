#include "frontend/engine/backlog.h"

#include <algorithm>
#include <array>
#include <new>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>
#include <absl/container/inlined_vector.h>

#include "frontend/engine/evaluate.h"
#include "frontend/engine/failure.h"
#include "frontend/engine/pile.h"
#include "frontend/engine/retention.h"
#include "frontend/engine/walk.h"
#include "runtime/execute/interruption.h"

namespace plait::detail {
namespace {

// An update is a launch of its own.
constexpr uint32_t kUpdateWeight = 8;
constexpr size_t kBytesPerWeight = size_t{1} << 16;
// So that an expression of a few huge temporaries stays whole.
constexpr uint32_t kMaxBufferWeight = kBacklogLimit / 4;
constexpr uint32_t kMaxEstimate = uint32_t{1} << 30;
// How much longer than the limit a backlog waits for a known site to come round.
constexpr uint32_t kPatience = kBacklogLimit / 2;
// A table at the end of so many ops of its own size is a loop's state after all.
constexpr uint32_t kTableLoopOps = 64;
// A backlog whose values have more sizes than this is of a loop whose extents change.
constexpr size_t kMaxSteadySizes = 32;
// So many steps in a row must have the same extents to end the unrest.
constexpr uint8_t kFullUnrest = 8;

// How many times the usual limit a whole expression may weigh.
constexpr uint32_t kWholeExpressionRatio = 32;
constexpr uint32_t kStepWeight = kBacklogLimit / 2;

// A place in the user's program. Evaluating at the same places each time gives the same graphs.
struct Site {
  const char* file = nullptr;
  uint32_t line = 0;
  uint32_t column = 0;
  Form form = Form::input;
  ir::Op op = ir::Op::input;
  bool operator==(const Site&) const = default;
};

constexpr size_t kRecentSites = 16;

struct ThreadHistory {
  uint32_t clock = 0;  // wraps
  // After a failure, there is no new attempt until the clock has advanced this far from `failed_at`.
  uint32_t failed_at = 0;
  uint32_t pause = 0;
  uint32_t site_count = 0;
  int whole_expressions = 0;
  std::array<Site, kRecentSites> recent_sites;
  std::array<uint64_t, kRecentSites> last_sizes{};  // a hash of those that each site evaluated last
};
constinit thread_local ThreadHistory history;

uint32_t weight_of_buffer(size_t bytes) {
  return static_cast<uint32_t>(std::min<size_t>(bytes / kBytesPerWeight, kMaxBufferWeight));
}

uint32_t weight_of_op(const Node& node) {
  if (node.operands.empty()) return 0;
  return node.is_update() ? kUpdateWeight : 1;
}

struct Estimate {
  uint32_t weight = 0;
  uint32_t birth = 0;
  bool is_pending = false;
};

Estimate estimate_of(const Node& node) {
  if (node.is_stored()) return {weight_of_buffer(node.owner().buffer->size()), node.owner().birth, false};
  return {node.backlog.load(std::memory_order_relaxed), node.birth, true};
}

// A buffer that is older than the work on it is no growth, however often that work uses it.
Estimate combine(Estimate older, Estimate younger) {
  if (older.weight == 0) return younger;
  if (younger.weight == 0) return older;
  if (static_cast<int32_t>(younger.birth - older.birth) < 0) std::swap(older, younger);
  const uint32_t most_added = younger.is_pending ? younger.birth - older.birth : younger.weight;
  const uint32_t added = older.is_pending ? std::min(younger.weight, most_added) : 0;
  return {std::min(std::max(younger.weight, older.weight + added), kMaxEstimate), younger.birth,
          older.is_pending || younger.is_pending};
}

// Of the buffers that no handle or storage holds.
uint32_t pinned_weight(const Walk& walk) {
  absl::flat_hash_set<const Node*> owners;
  absl::flat_hash_map<const runtime::Buffer*, int64_t> holders;
  uint32_t weight = 0;
  for (const Walk::Entry& entry : walk.entries()) {
    if (!entry.is_input) continue;
    const Node& owner = entry.node->owner();
    const runtime::Buffer& buffer = *owner.buffer;
    if (buffer.size() < kBytesPerWeight || entry.node->has_handles() || owner.has_handles()) continue;
    if (owners.insert(&owner).second && ++holders[&buffer] == buffer.use_count()) {
      weight += weight_of_buffer(buffer.size());
    }
  }
  return weight;
}

// Whether storing the root would store a broadcast intermediate, which the ops to come may reduce again.
bool is_passing_table(const Walk& walk, const Node& root) {
  if (!is_table(root.owner().numel, 0)) return false;
  const std::span<const Walk::Entry> entries = walk.entries();
  int64_t input_elements = 0;
  std::vector<uint32_t> runs(entries.size());  // the longest chain of ops that ends here, and never widens
  for (size_t place = 0; place < entries.size(); ++place) {
    const Node& node = *entries[place].node;
    if (entries[place].is_input) input_elements = std::max(input_elements, distinct_elements(node));
    for (const uint32_t operand : walk.operands(entries[place])) {
      if (is_table(node.numel, entries[operand].node->numel)) continue;
      runs[place] = std::max(runs[place], runs[operand] + 1);
    }
  }
  return is_table(root.owner().numel, input_elements) && runs.back() < kTableLoopOps;
}

struct Sizes {
  uint64_t hash = 0;
  bool are_many = false;
};

Sizes sizes_in(const Walk& walk) {
  uint64_t hash = 0;
  absl::InlinedVector<int64_t, kMaxSteadySizes + 1> distinct;
  for (const Walk::Entry& entry : walk.entries()) {
    const int64_t size = entry.node->numel;
    hash = (hash + size) * 0x9e3779b97f4a7c15U;
    if (distinct.size() <= kMaxSteadySizes && std::ranges::count(distinct, size) == 0)
      distinct.push_back(size);
  }
  return {hash, distinct.size() > kMaxSteadySizes};
}

struct Survey {
  uint32_t weight = 0;
  bool is_due = false;
  Sizes sizes;
};

// Measures the node's backlog, and corrects the estimates in it.
Survey survey(const Walk& walk, const Node& node, uint32_t limit) {
  uint32_t weight = pinned_weight(walk);
  for (const Walk::Entry& entry : walk.entries()) {
    if (!entry.is_input) weight += weight_of_op(*entry.node);
  }
  for (const Walk::Entry& entry : walk.entries()) {
    std::atomic<uint32_t>& estimate = entry.node->backlog;
    if (estimate.load(std::memory_order_relaxed) > weight) estimate.store(weight, std::memory_order_relaxed);
  }
  return {weight, weight >= limit && !is_passing_table(walk, node), sizes_in(walk)};
}

}  // namespace

uint32_t note_new_buffer(size_t bytes) {
  count_toward_piles(bytes);
  return history.clock += weight_of_buffer(bytes);
}

void estimate_backlog(Node& node) {
  if (node.operands.empty()) return;
  Estimate below;
  uint8_t unrest = 0;
  for (const Node* operand : node.operands) {
    below = combine(below, estimate_of(*operand));
    unrest = std::max(unrest, operand->unrest.load(std::memory_order_relaxed));
  }
  node.unrest.store(unrest, std::memory_order_relaxed);
  const uint32_t own = weight_of_op(node);
  node.birth = history.clock += own;
  node.backlog.store(below.weight + own, std::memory_order_relaxed);
}

void relieve_backlog(Node& node, Occasion occasion) {
  if (node.is_stored() || history.clock - history.failed_at < history.pause) return;
  if (history.whole_expressions > 0 &&
      node.backlog.load(std::memory_order_relaxed) < kWholeExpressionRatio * kBacklogLimit)
    return;
  history.pause = 0;
  const Site site{node.where.file_name(), node.where.line(), node.where.column(), node.form, node.op};
  size_t slot = std::ranges::find(history.recent_sites, site) - history.recent_sites.begin();
  const bool is_known = slot < kRecentSites;
  const bool is_one_step = is_known && is_restless(node, occasion);
  const uint32_t limit = is_one_step ? 0 : limit_on(occasion) + (is_known ? 0 : kPatience);
  if (node.backlog.load(std::memory_order_relaxed) < limit) return;

  Survey found{.weight = limit};
  try {
    store_unasked(node, [&](const Walk& walk) -> std::optional<Purpose> {
      found = survey(walk, node, limit);
      if (!found.is_due) return std::nullopt;
      if (!is_known) {
        slot = history.site_count++ % kRecentSites;
        history.recent_sites[slot] = site;
      }
      const bool repeats = std::exchange(history.last_sizes[slot], found.sizes.hash) == found.sizes.hash;
      uint8_t unrest = is_one_step || found.sizes.are_many ? kFullUnrest : 0;
      if (repeats)
        unrest = is_one_step ? std::max<uint8_t>(node.unrest.load(std::memory_order_relaxed), 1) - 1 : 0;
      node.unrest.store(unrest, std::memory_order_relaxed);
      // A single step is stored as eval would store it, or the temporaries of its statement would be too.
      return is_one_step ? Purpose::store : Purpose::relieve;
    });
  } catch (const std::bad_alloc&) {
    // Waiting for the backlog to double keeps the total cost of the attempts linear.
    history.failed_at = history.clock;
    history.pause = found.weight;
  } catch (const runtime::Interrupted&) {
    return;  // the op is recorded all the same, and the binding raises the interrupt after it
  } catch (const std::exception&) {
    rethrow_as_error({"eval", node.where});
  }
}

WholeExpression::WholeExpression() { ++history.whole_expressions; }
WholeExpression::~WholeExpression() { --history.whole_expressions; }

bool WholeExpression::is_outermost() const { return history.whole_expressions == 1; }

// A newer birth makes the sum of several such results weigh no more than one. A light result is raised too,
// or a small loop's estimate would creep up to the weight of a step, and only now and then be evaluated for
// it.
void WholeExpression::count_as_one_step(Node& result) {
  if (result.is_traced) return;
  result.backlog.store(kStepWeight, std::memory_order_relaxed);
  if (result.has_only_one_handle()) result.birth = history.clock;
}

bool WholeExpression::follows_a_step(const Node& node) {
  return !node.is_stored() && node.backlog.load(std::memory_order_relaxed) >= kStepWeight;
}

void relieve_pile(Node& result) {
  try {
    if (result.is_stored()) return;
    store_unasked(result, [&](const Walk& walk) {
      return survey(walk, result, 0).is_due ? std::optional(Purpose::store) : std::nullopt;
    });
  } catch (const std::bad_alloc&) {
    return;  // the error comes when it is read
  } catch (const runtime::Interrupted&) {
    return;
  } catch (const std::exception&) {
    rethrow_as_error({"eval", result.where});
  }
}

}  // namespace plait::detail
