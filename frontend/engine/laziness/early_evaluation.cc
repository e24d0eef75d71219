// Decides when to evaluate nodes that the program has not asked for: the hooks of policy.h.
//
// Once a backlog passes the limit, the thread watches a few more ops, to learn of all the states of the loop
// that it is probably in. It then *cuts*: it walks from the latest values, and computes the pieces of that
// walk's partition. The loop's last few steps stay pending, so it does not matter where in a step the cut
// comes. A backlog that has no pieces, yet is too large to leave, is evaluated whole.
#include <algorithm>
#include <new>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "frontend/engine/evaluate.h"
#include "frontend/engine/failure.h"
#include "frontend/engine/laziness/backlog.h"
#include "frontend/engine/laziness/expansion.h"
#include "frontend/engine/laziness/latest_values.h"
#include "frontend/engine/laziness/policy.h"
#include "frontend/engine/laziness/unread_results.h"
#include "runtime/execute/interruption.h"

namespace plait::detail::laziness {
namespace {

// When the next cut comes. A running loop sets both to suit its step.
struct Pace {
  uint32_t limit = kBacklogLimit;
  uint32_t watch = kWatchWeight;  // the weight of the ops to watch before the cut
};

struct ThreadState {
  Pace pace;
  uint32_t watched = 0;  // the weight of the ops that it has watched, or 0 if it is not watching
  int whole_expressions = 0;
  int unpackings = 0;
  uint32_t last_request = 0;  // work_clock when the program last asked for an evaluation
  // After running out of memory, the thread does not try again until work_clock is `backoff` past
  // `failed_at`.
  uint32_t failed_at = 0;
  uint32_t backoff = 0;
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
  return is_expansion(root.owner().numel, input_elements) && chains[walk.roots().front()] < kExpansionLoopOps;
}

Pace pace_for(const Partition& partition) {
  const PlainLoop* loop = partition.running_loop();
  if (loop == nullptr) return {};
  // A backlog also counts floating nodes, and a step has its share of those.
  const OpSequence& sequence = partition.sequence();
  const auto step =
      static_cast<uint32_t>(int64_t{loop->period} * sequence.total_weight() / sequence.size() + 1);
  const uint32_t least = step * (loop->fused_steps + 2 * kPendingSteps);
  return {.limit = std::max({kBacklogLimit, least, std::min(step * kStepsPerCut, kMaxBacklog)}),
          .watch = std::max(2 * step, kMinWatchWeight)};
}

// Prepares the remainder of a partition for the next cut.
void mark_remainder(const GraphWalk& walk, const Partition& partition) {
  const OpSequence& sequence = partition.sequence();
  const PlainLoop* loop = partition.running_loop();
  const int32_t end = partition.end();
  const int32_t end_of_next_steps = loop != nullptr && end > loop->begin ? end + 2 * loop->period : end;
  for (int32_t position = end; position < sequence.size(); ++position) {
    walk.entries()[sequence.ops()[position].place].node->left_by_cut =
        position < end_of_next_steps ? LeftByCut::as_next_steps : LeftByCut::yes;
  }
}

// Returns whether the walk has too many ops, or retains too much memory, to be left although it has no
// pieces.
bool is_overdue(const Backlog& backlog, const Node& latest, bool awaits_more_steps) {
  if (backlog.buffers >= kBacklogLimit) return true;
  return !awaits_more_steps && latest.backlog.load(std::memory_order_relaxed) >= kMaxBacklog;
}

void evaluate_whole_backlog(Node& node, uint32_t limit, uint32_t& weight) {
  materialize_early(node, [&](const GraphWalk& walk) -> std::optional<Purpose> {
    weight = measure_backlog(walk).total();
    if (weight < limit || is_temporary_expansion(walk, node)) return std::nullopt;
    return Purpose::cut_backlog;
  });
}

// `weight` receives that of the work which it attempts.
void cut(Node& node, uint32_t& weight) {
  ThreadState& state = thread_state;
  state.watched = 0;
  bool needs_whole = false;
  {
    const Tensors latest = take_latest_values();
    std::vector<Node*> roots;
    roots.reserve(latest.size() + 1);
    for (const Tensor& value : latest) {
      if (TensorAccess::node(value)->device == node.device) roots.push_back(TensorAccess::node(value));
    }
    roots.push_back(&node);
    materialize_pieces(roots, [&](const GraphWalk& walk, const Partition& partition) {
      state.pace = pace_for(partition);
      if (!partition.pieces().empty()) {
        weight = partition.sequence().total_weight();
        return mark_remainder(walk, partition);
      }
      const Backlog backlog = measure_backlog(walk);
      needs_whole = is_overdue(backlog, node, partition.running_loop() != nullptr);
      if (backlog.total() >= kBacklogLimit)
        state.pace.limit = std::max({state.pace.limit, backlog.total(), kMaxBacklog});
    });
  }
  if (!needs_whole) return;
  state.pace = {};
  evaluate_whole_backlog(node, kBacklogLimit, weight);
}

// Runs an evaluation that the program did not ask for. The op is recorded even if that cannot finish.
template <class Evaluate>
bool try_early(const Node& node, Evaluate evaluate) {
  try {
    evaluate();
  } catch (const std::bad_alloc&) {
    return false;  // The program gets the error when it reads the value.
  } catch (const runtime::Interrupted&) {
    return true;  // The language binding raises the interrupt after the op.
  } catch (const std::exception&) {
    rethrow_as_error({"eval", node.where});
  }
  return true;
}

// For an op whose backlog is over the limit, or that comes while the thread is watching.
[[gnu::noinline]] void watch_or_cut(Node& node) {
  ThreadState& state = thread_state;
  if (weight_of_op(node) == 0 || node.has_results() || node.is_materialized()) return;
  if (work_clock - state.failed_at < state.backoff) return;
  const uint32_t backlog = node.backlog.load(std::memory_order_relaxed);
  if (state.whole_expressions > 0 && backlog < kWholeExpressionLimit) return;
  state.backoff = 0;
  const auto [limit, watch] = state.pace;
  uint32_t weight = limit;
  const bool had_memory = try_early(node, [&] {
    if (state.whole_expressions > 0) return evaluate_whole_backlog(node, kWholeExpressionLimit, weight);
    // Buffers can swell a backlog within a few ops, and then there is no time to watch.
    if (backlog >= limit && (state.watched >= watch || backlog >= limit + std::max(watch, kWatchWeight)))
      return cut(node, weight);
    state.watched += weight_of_op(node);
    if (state.watched <= 2 * watch) return add_latest_value(node);
    state.watched = 0;  // The program has turned to other work.
    take_latest_values();
  });
  if (had_memory) return;
  // Waiting for the backlog to double keeps the total cost of the attempts linear.
  state.failed_at = work_clock;
  state.backoff = weight;
}

// Materializes a small result whose call site retains too much memory, unless it is a temporary expansion.
[[gnu::noinline]] void evaluate_small_result(Node& result) {
  if (result.is_materialized() || result.has_results()) return;
  try_early(result, [&] {
    materialize_early(result, [&](const GraphWalk& walk) -> std::optional<Purpose> {
      measure_backlog(walk);  // This corrects the estimates, which matters if the result stays pending.
      if (is_temporary_expansion(walk, result)) return std::nullopt;
      return Purpose::materialize;
    });
  });
}

// A loop that reads something at each step may have a state that the read does not need, as the solution is
// beside the residual. Left pending, it would keep every step's terms alive, and push them out of the cache.
[[gnu::noinline]] void evaluate_trailing_operands(const Node& node) {
  const ThreadState& state = thread_state;
  for (Node* operand : node.operands) {
    const uint32_t own = weight_of_buffer(operand->owner().nbytes());
    if (own == 0 || operand->unpacks || operand->is_materialized() ||
        static_cast<int32_t>(operand->birth - state.last_request) > 0 ||
        operand->backlog.load(std::memory_order_relaxed) > kMaxTrailingBuffers * own + kMaxTrailingOps)
      continue;
    try_early(node, [&] {
      materialize_early(*operand, [&](const GraphWalk& walk) {
        return measure_backlog(walk).buffers >= kTrailingRatio * own ? std::optional(Purpose::materialize)
                                                                     : std::nullopt;
      });
    });
  }
}

bool continues_unpacking(const Node& node) {
  const auto still_unpacks = [](const Node* operand) {
    return operand->unpacks && !operand->is_materialized();
  };
  return std::ranges::all_of(node.operands, still_unpacks) &&
         (node.form == Form::affine || node.form == Form::reshape || node.form == Form::concat ||
          node.op == ir::Op::cast);
}

}  // namespace

uint32_t on_new_buffer(size_t bytes) {
  allocated_bytes += bytes;
  return work_clock += weight_of_buffer(bytes);
}

void on_op_recorded(Node& node) {
  if (node.operands.empty()) return;
  const ThreadState& state = thread_state;
  node.is_in_whole_expression = state.whole_expressions > 0;
  if (state.unpackings > 0) [[unlikely]] {
    node.unpacks = true;
    return on_internal_op(node);
  }
  if (node.operands.front()->unpacks) [[unlikely]]
    node.unpacks = continues_unpacking(node);
  if (node.nbytes() >= kBytesPerWeight && !node.is_in_whole_expression) evaluate_trailing_operands(node);
  estimate_backlog(node);
  if (estimate_retained_size(node) && !node.unpacks && charge_call_site(node)) evaluate_small_result(node);
  if (node.backlog.load(std::memory_order_relaxed) >= state.pace.limit || state.watched > 0) [[unlikely]]
    watch_or_cut(node);
}

void on_internal_op(Node& node) {
  estimate_backlog(node);
  estimate_retained_size(node);
}

void on_pieces_computed(const GraphWalk& walk, const Partition& partition, const OutputSelection& selection) {
  const OpSequence& sequence = partition.sequence();
  const uint32_t left = sequence.weight(partition.end(), sequence.size());
  for (uint32_t place = 0; place < walk.entries().size(); ++place) {
    if (!selection.stays_pending(place)) continue;
    Node& node = *walk.entries()[place].node;
    const bool was_computed = sequence.values()[place].position < partition.end();
    lower_estimate(node, was_computed ? sequence.total_weight() : left);
    if (was_computed) node.count_evaluation();
  }
}

void on_request() {
  thread_state.pace = {};
  thread_state.last_request = work_clock;
}

Unpacking::Unpacking() { ++thread_state.unpackings; }
Unpacking::~Unpacking() { --thread_state.unpackings; }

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
