// The search has two rounds. The first finds regular loops, whose steps have the same sizes, and takes only
// long ones, so that the outer of two nested loops wins unless the inner one is long by itself. The second
// looks between those, ignores sizes, and also takes short loops that would gain nothing from being unrolled.
#include "frontend/engine/laziness/loop_finder.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <ranges>

namespace plait::detail::laziness {
namespace {

using Op = OpSequence::Op;

bool has_large_op(std::span<const Op> ops) { return std::ranges::any_of(ops, &Op::is_large); }

bool is_large_product(const Op& op) { return op.is_large && op.is_contraction; }

}  // namespace

std::span<const PlainLoop> LoopFinder::find(const GraphWalk& walk, const OpSequence& sequence,
                                            Occasion occasion) {
  walk_ = &walk;
  sequence_ = &sequence;
  loops_.clear();
  stored_bytes_.clear();
  const std::span<const Op> ops = sequence.ops();
  signatures_.resize(ops.size());
  std::ranges::transform(ops, signatures_.begin(), &Op::exact_signature);
  repetitions_.find(signatures_, 0, sequence.size(), kMaxStepOps,
                    [&](const Repetition& found) { return take(found, occasion, true); });

  const auto follows_a_cut = [](const Op& op) { return op.left_by_cut != LeftByCut::no; };
  const bool is_heavy = sequence.total_weight() >= kMinLoopWeight || std::ranges::any_of(ops, follows_a_cut);
  const size_t regular_count = loops_.size();
  for (size_t next = 0; next <= regular_count; ++next) {
    const int32_t begin = next == 0 ? 0 : loops_[next - 1].end;
    const int32_t end = next == regular_count ? sequence.size() : loops_[next].begin;
    if (end - begin < 2) continue;
    std::ranges::transform(ops.subspan(begin, end - begin), &signatures_[begin], &Op::loose_signature);
    repetitions_.find(signatures_, begin, end, kMaxStepOps, [&](const Repetition& found) {
      return take(found, occasion, false) || (is_heavy && take_short_and_varying(found));
    });
  }
  std::ranges::sort(loops_, {}, &PlainLoop::begin);
  return loops_;
}

bool LoopFinder::take(const Repetition& found, Occasion occasion, bool is_regular) {
  const bool is_resumed = resumes(found);
  const bool is_new_or_resumed = is_resumed || is_long(found, occasion);
  if (!is_new_or_resumed && occasion != Occasion::no_plan) return false;
  const auto step = std::span(signatures_).subspan(found.begin, found.period);
  const uint32_t signature = std::accumulate(step.begin(), step.end(), uint32_t{0});
  const auto* const known = std::ranges::find(known_, signature, &KnownLoop::signature);
  const bool is_known = known != known_.end();

  if (is_new_or_resumed) {
    add(found, is_resumed ? found.begin : first_step_of(found), is_resumed);
  } else if (is_known) {
    add(found, found.begin + static_cast<int32_t>(std::ranges::find(step, known->first_op) - step.begin()),
        false);
  } else {
    return false;
  }
  // The program may want only some of a loop's states, and so only a part of each step. Few such steps are
  // left after a cut, and running them singly takes one new plan whatever their number.
  if (!is_known && is_resumed && occasion != Occasion::backlog) return true;
  PlainLoop& loop = loops_.back();
  if (is_regular) loop.fused_steps = count_fused_steps(loop);
  if (!is_known) known_[known_count_++ % kKnownLoops] = {signature, signatures_[loop.begin]};
  return true;
}

// Unrolled, each step of such a loop would get kernels of its own, for its offsets or its sizes.
bool LoopFinder::take_short_and_varying(const Repetition& found) {
  const std::span<const Op> ops = sequence_->ops().subspan(found.begin, found.end - found.begin);
  const std::span<const Op> step = step_of(found);
  const bool updates = std::ranges::any_of(step, &Op::is_update);
  const bool changes_size = !std::ranges::equal(step, ops.subspan(found.period, found.period), {},
                                                &Op::exact_signature, &Op::exact_signature);
  // Large steps may gain from fusion, which only their updates rule out, and a few of those may share a
  // launch.
  const bool is_worth_it = has_large_op(ops) ? updates && found.count() >= kMinLargeUpdateSteps &&
                                                   std::ranges::none_of(step, is_large_product)
                                             : (updates || changes_size) && found.count() >= kMinSteps;
  if (!is_worth_it) return false;
  add(found, first_step_of(found), false);
  return true;
}

void LoopFinder::add(const Repetition& found, int32_t first_step, bool is_resumed) {
  loops_.push_back({.begin = first_step,
                    .end = found.end - (found.end - first_step) % found.period,
                    .period = found.period,
                    .is_resumed = is_resumed});
}

bool LoopFinder::is_long(const Repetition& found, Occasion occasion) const {
  if (found.count() < kMinSteps) return false;
  // A network's layers are not worth cutting apart if they fit in one backlog. Large products separate their
  // kernels, which they then share anyway, and their number does not change.
  if (occasion != Occasion::backlog && std::ranges::any_of(step_of(found), is_large_product)) return false;
  const uint32_t weight = found.count() * sequence_->weight(found.begin, found.begin + found.period);
  return weight >= kMinLoopWeight && (weight >= kMinLargeLoopWeight || !has_large_op(step_of(found)));
}

// Whether it begins with the steps that a cut left pending, and is no inner loop of those.
bool LoopFinder::resumes(const Repetition& found) const {
  const auto is_marked = [&](int32_t position) {
    return position >= 0 && position < sequence_->size() &&
           sequence_->ops()[position].left_by_cut == LeftByCut::as_next_steps;
  };
  return is_marked(found.begin) && !is_marked(found.begin - 1) && !is_marked(found.end);
}

std::span<const Op> LoopFinder::step_of(const Repetition& found) const {
  return sequence_->ops().subspan(found.begin, found.period);
}

// Steps begin where the program's loop does, unless a cut at another of their ops stores less.
int32_t LoopFinder::first_step_of(const Repetition& found) {
  // The program's first step has other operands than the rest, so it is found by its sites alone.
  const std::span<const Op> ops = sequence_->ops();
  int32_t natural = found.begin;
  while (natural > 0 && ops[natural - 1].site == ops[natural - 1 + found.period].site) --natural;
  natural = found.begin + (found.period - (found.begin - natural) % found.period) % found.period;

  // The second period is measured, since the first also sees what came before the loop.
  const std::span<const double> bytes = stored_bytes().subspan(found.period);
  const int32_t cheapest =
      cheapest_cut(found.begin + found.period, found.begin + 2 * found.period) - found.period;
  const double negligible = has_large_op(step_of(found)) ? kLargeStepElements : 0;
  return bytes[natural] - bytes[cheapest] > negligible ? cheapest : natural;
}

int32_t LoopFinder::count_fused_steps(const PlainLoop& loop) const {
  const int32_t end = loop.begin + loop.period;
  const std::span<const Op> step = sequence_->ops().subspan(loop.begin, loop.period);
  // Nothing fuses across a large reduction, and single steps then need the fewest buffers.
  if (std::ranges::any_of(step, [](const Op& op) { return op.is_large && op.is_barrier; })) return 1;
  uint32_t wanted = kSmallPieceWeight;
  if (has_large_op(step)) {
    const auto is_state = [&](const Op& op) {
      const OpSequence::Value& value = sequence_->values()[op.place];
      return value.elements > kLargeStepElements && value.last_use >= end;
    };
    const auto states = static_cast<uint32_t>(std::ranges::count_if(step, is_state));
    wanted = std::min(std::max(states, 1U) * kPieceWeightPerState, kMaxPieceWeight);
  }
  return static_cast<int32_t>(std::max(wanted / sequence_->weight(loop.begin, end), 1U));
}

int32_t LoopFinder::cheapest_cut(int32_t begin, int32_t end) {
  const std::span<const double> bytes = stored_bytes();
  // A tie is broken by the ops that follow and not by the position, so each turn of a long loop is cut alike.
  const auto price = [&](int32_t position) {
    constexpr int32_t kHashedOps = 16;
    uint32_t hash = 0;
    for (const Op& op : sequence_->ops().subspan(position) | std::views::take(kHashedOps))
      hash = std::rotl(hash * 0x9e3779b1U, 13) + op.loose_signature;
    return std::pair(bytes[position], hash);
  };
  int32_t cheapest = begin;
  auto least = price(begin);
  for (int32_t position = begin + 1; position < end; ++position) {
    if (bytes[position] > least.first || price(position) >= least) continue;
    cheapest = position;
    least = price(position);
  }
  return cheapest;
}

std::span<const double> LoopFinder::stored_bytes() {
  if (!stored_bytes_.empty()) return stored_bytes_;
  // Sums of sizes up to this are exact in a double. A control node cannot be stored, so it gets this size.
  constexpr size_t kHuge = size_t{1} << 40;
  stored_bytes_.resize(sequence_->size() + 2);
  for (const Op& op : sequence_->ops()) {
    const OpSequence::Value& value = sequence_->values()[op.place];
    if (value.last_use < 0) continue;
    const Node& node = *walk_->entries()[op.place].node;
    const auto bytes = static_cast<double>(node.has_results() ? kHuge : std::min(node.nbytes(), kHuge));
    stored_bytes_[value.position + 1] += bytes;
    stored_bytes_[value.last_use + 1] -= bytes;
  }
  std::partial_sum(stored_bytes_.begin(), stored_bytes_.end(), stored_bytes_.begin());
  return stored_bytes_;
}

}  // namespace plait::detail::laziness
