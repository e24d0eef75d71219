// Decides when to evaluate a node that the program has not asked for: the hooks of policy.h.
//
// A long loop is cut into pieces of about a thousand ops. If it is always cut at the same call site, the
// pieces are the same graph and share one plan. But if its shapes change at each step, no two pieces are
// alike, and each would be compiled. Such a loop is evaluated stepwise, because single steps can share a plan
// with size parameters. Node::stepwise_countdown marks its state, and every node that is built on the state
// inherits the mark.
#include <algorithm>
#include <array>
#include <new>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include <absl/container/inlined_vector.h>

#include "frontend/engine/evaluate.h"
#include "frontend/engine/failure.h"
#include "frontend/engine/laziness/backlog.h"
#include "frontend/engine/laziness/expansion.h"
#include "frontend/engine/laziness/policy.h"
#include "frontend/engine/laziness/unread_results.h"
#include "runtime/execute/interruption.h"

namespace plait::detail::laziness {
namespace {

enum class Trigger : uint8_t { assignment, recording };

// One op in the user's program. A composite op records several primitives at one source location.
struct CallSite {
  const char* file = nullptr;
  uint32_t line = 0;
  uint32_t column = 0;
  Form form = Form::input;
  ir::Op op = ir::Op::input;
  bool operator==(const CallSite&) const = default;
};

struct ThreadState {
  // After running out of memory, the thread does not try again until work_clock is `backoff` past
  // `failed_at`.
  uint32_t failed_at = 0;
  uint32_t backoff = 0;
  uint32_t site_count = 0;
  int whole_expressions = 0;
  // A ring of the sites that triggered evaluations, and for each a hash of the sizes that it last evaluated.
  std::array<CallSite, kRecentSites> recent_sites;
  std::array<uint64_t, kRecentSites> last_sizes{};
};
constinit thread_local ThreadState thread_state;

// Whether the root is an expansion that later ops will probably reduce, as opposed to a loop's large state.
bool is_temporary_expansion(const GraphWalk& walk, const Node& root) {
  if (!is_expansion(root.owner().numel, 0)) return false;
  const std::span<const GraphWalk::Entry> entries = walk.entries();
  int64_t input_elements = 0;
  // For each node, the length of the longest chain of ops that ends there and has no expanding op in it.
  std::vector<uint32_t> chains(entries.size());
  for (size_t place = 0; place < entries.size(); ++place) {
    const Node& node = *entries[place].node;
    if (entries[place].is_input) input_elements = std::max(input_elements, distinct_elements(node));
    for (const uint32_t operand : walk.operands(entries[place])) {
      if (is_expansion(node.numel, entries[operand].node->numel)) continue;
      chains[place] = std::max(chains[place], chains[operand] + 1);
    }
  }
  return is_expansion(root.owner().numel, input_elements) && chains.back() < kExpansionLoopOps;
}

// A summary of the element counts of a walk's nodes.
struct SizeSummary {
  uint64_t hash = 0;
  bool are_many = false;
};

SizeSummary summarize_sizes(const GraphWalk& walk) {
  uint64_t hash = 0;
  absl::InlinedVector<int64_t, kMaxDistinctSizes + 1> distinct;
  for (const GraphWalk::Entry& entry : walk.entries()) {
    const int64_t size = entry.node->numel;
    hash = (hash + size) * 0x9e3779b97f4a7c15U;
    if (distinct.size() <= kMaxDistinctSizes && std::ranges::count(distinct, size) == 0)
      distinct.push_back(size);
  }
  return {hash, distinct.size() > kMaxDistinctSizes};
}

// Starts, continues or winds down stepwise evaluation, for a node that is about to be materialized.
// `last_hash` is that of the sizes which the same call site evaluated last.
void update_countdown(Node& node, bool is_stepwise, SizeSummary sizes, uint64_t& last_hash) {
  const bool repeats = std::exchange(last_hash, sizes.hash) == sizes.hash;
  uint8_t countdown = 0;
  if (!repeats && (is_stepwise || sizes.are_many)) {
    countdown = kRepeatsToEndStepwise;
  } else if (repeats && is_stepwise) {
    countdown = std::max<uint8_t>(node.stepwise_countdown.load(std::memory_order_relaxed), 1) - 1;
  }
  node.stepwise_countdown.store(countdown, std::memory_order_relaxed);
}

// Materializes the node if its measured backlog passes the trigger's limit, or its loop is stepwise.
[[gnu::noinline]] void evaluate_if_due(Node& node, Trigger trigger) {
  ThreadState& state = thread_state;
  if (node.is_materialized() || work_clock - state.failed_at < state.backoff) return;
  if (state.whole_expressions > 0 && node.backlog.load(std::memory_order_relaxed) < kWholeExpressionLimit)
    return;
  state.backoff = 0;
  const CallSite site{node.where.file_name(), node.where.line(), node.where.column(), node.form, node.op};
  size_t slot = std::ranges::find(state.recent_sites, site) - state.recent_sites.begin();
  const bool is_known = slot < kRecentSites;
  const bool is_assignment = trigger == Trigger::assignment;
  const bool is_stepwise =
      is_known && is_assignment && node.stepwise_countdown.load(std::memory_order_relaxed) > 0;
  const uint32_t usual_limit = is_assignment ? kAssignmentLimit : kRecordingLimit;
  const uint32_t limit = is_stepwise ? 0 : usual_limit + (is_known ? 0 : kNewSiteMargin);
  if (node.backlog.load(std::memory_order_relaxed) < limit) return;

  uint32_t weight = limit;
  try {
    materialize_early(node, [&](const GraphWalk& walk) -> std::optional<Purpose> {
      weight = measure_backlog(walk);
      if (weight < limit || is_temporary_expansion(walk, node)) return std::nullopt;
      if (!is_known) {
        slot = state.site_count++ % kRecentSites;
        state.recent_sites[slot] = site;
      }
      update_countdown(node, is_stepwise, summarize_sizes(walk), state.last_sizes[slot]);
      // Treat a single step as `eval` would. Cutting a backlog also materializes the other reachable values,
      // and here those are the temporaries of the current statement.
      return is_stepwise ? Purpose::materialize : Purpose::cut_backlog;
    });
  } catch (const std::bad_alloc&) {
    // Waiting for the backlog to double keeps the total cost of the attempts linear.
    state.failed_at = work_clock;
    state.backoff = weight;
  } catch (const runtime::Interrupted&) {
    return;  // The op is still recorded, and the language binding raises the interrupt after it.
  } catch (const std::exception&) {
    rethrow_as_error({"eval", node.where});
  }
}

// Materializes a small result whose call site retains too much memory, unless it is a temporary expansion.
[[gnu::noinline]] void evaluate_small_result(Node& result) {
  try {
    if (result.is_materialized()) return;
    materialize_early(result, [&](const GraphWalk& walk) -> std::optional<Purpose> {
      measure_backlog(walk);  // This corrects the estimates, which matters if the result stays pending.
      if (is_temporary_expansion(walk, result)) return std::nullopt;
      return Purpose::materialize;
    });
  } catch (const std::bad_alloc&) {
    return;  // The program gets the error when it reads the result.
  } catch (const runtime::Interrupted&) {
    return;
  } catch (const std::exception&) {
    rethrow_as_error({"eval", result.where});
  }
}

}  // namespace

uint32_t on_new_buffer(size_t bytes) {
  allocated_bytes += bytes;
  return work_clock += weight_of_buffer(bytes);
}

void on_op_recorded(Node& node) {
  estimate_backlog(node);
  if (estimate_retained_size(node) && charge_call_site(node)) evaluate_small_result(node);
  if (node.backlog.load(std::memory_order_relaxed) >= kRecordingLimit) [[unlikely]]
    evaluate_if_due(node, Trigger::recording);
}

void on_internal_op(Node& node) {
  estimate_backlog(node);
  estimate_retained_size(node);
}

void evaluate_assigned_if_due(Node& node) { evaluate_if_due(node, Trigger::assignment); }

WholeExpression::WholeExpression() { ++thread_state.whole_expressions; }
WholeExpression::~WholeExpression() { --thread_state.whole_expressions; }

bool WholeExpression::is_outermost() const { return thread_state.whole_expressions == 1; }

// A result with a small backlog is raised to the weight of a step too. Otherwise a loop over a small model
// would reach that weight only every few steps, and be evaluated in irregular pieces.
void WholeExpression::count_as_one_step(Node& result) {
  if (result.is_traced) return;
  result.backlog.store(kTrainingStepWeight, std::memory_order_relaxed);
  // Results with the same birth count as the same work, so a sum of several weighs no more than one.
  if (result.has_only_one_handle()) result.birth = work_clock;
}

bool WholeExpression::follows_a_step(const Node& node) {
  return !node.is_materialized() && node.backlog.load(std::memory_order_relaxed) >= kTrainingStepWeight;
}

}  // namespace plait::detail::laziness
