#include "frontend/engine/laziness/partition.h"

#include <algorithm>
#include <utility>

namespace plait::detail::laziness {
namespace {

// The ops that use a value, directly or through floating nodes, after some of them have been postponed.
struct Users {
  static constexpr int32_t kNone = -1, kSeveral = -2;

  int32_t first = OpSequence::kFloating;
  int32_t last = -1;
  int32_t postponed_from = kNone;  // the piece that the postponed ones came from

  void add(const Users& others) {
    first = std::min(first, others.first);
    last = std::max(last, others.last);
    if (others.postponed_from != kNone && others.postponed_from != postponed_from)
      postponed_from = postponed_from == kNone ? others.postponed_from : kSeveral;
  }
};

bool may_be_postponed(const Node& node) {
  return node.numel > kLargeStepElements && !node.is_update() && node.form != Form::result;
}

}  // namespace

bool Partition::divide(const GraphWalk& walk, Occasion occasion) {
  pieces_.clear();
  running_loop_ = nullptr;
  const bool is_recording = occasion == Occasion::backlog;
  if (!sequence_.build(walk, is_recording ? std::span<const uint32_t>() : walk.roots())) return false;
  const std::span<const PlainLoop> loops = finder_.find(walk, sequence_, occasion);
  if (is_recording && !loops.empty() && sequence_.size() - loops.back().end < 2 * loops.back().period)
    running_loop_ = &loops.back();
  assigns_elements_ = std::ranges::any_of(loops, [&](const PlainLoop& loop) {
    const auto step = sequence_.ops().subspan(loop.begin, loop.period);
    return step.back().is_update && std::ranges::none_of(step, &OpSequence::Op::is_large);
  });
  for (const PlainLoop& loop : loops) add_steps(loop, &loop == running_loop_);
  if (running_loop_ == nullptr) add_assignments(sequence_.size());
  if (is_recording && running_loop_ == nullptr && sequence_.total_weight() >= kMaxBacklog)
    add_straight_code();
  if (walk.has_results() && separates_a_result(walk)) {
    pieces_.clear();
    running_loop_ = nullptr;
  }
  if (pieces_.empty()) return false;
  postpone_large_values(walk);
  return true;
}

// The first step may still see the loop's initial values, and the last has other results than the rest. Each
// is a piece by itself, so that the plans that only they need are small.
void Partition::add_steps(const PlainLoop& loop, bool is_running) {
  int32_t next = loop.begin;
  const auto add = [&](int32_t steps) {
    add_assignments(next);
    if (end() < next) pieces_.push_back({end(), next});
    pieces_.push_back({next, next + steps * loop.period, &loop});
    next = end();
  };
  const int32_t spared = is_running ? kPendingSteps : 1;
  const auto has_room = [&](int32_t steps) { return next + (steps + spared) * loop.period <= loop.end; };
  if (!loop.is_resumed && has_room(1)) add(1);
  for (int32_t steps = loop.fused_steps;; steps = fewer_steps(steps)) {
    while (has_room(steps)) add(steps);
    if (is_running || steps == 1) break;
  }
  if (!is_running) add(1);
}

// Nested loops that assign to elements, as an elimination's do, have inner ones that are too short to be
// recognized. Each of their steps is found by its update, and then has the plan of a longer loop's step.
void Partition::add_assignments(int32_t until) {
  if (!assigns_elements_) return;
  bool is_large = false;
  for (int32_t position = end(); position < until; ++position) {
    const OpSequence::Op& op = sequence_.ops()[position];
    is_large |= op.is_large;
    if (op.is_update && !std::exchange(is_large, false)) pieces_.push_back({end(), position + 1});
  }
}

// Cuts ops in which no loop was found. The cuts depend only on the ops, so the same code is cut alike each
// time, and so are the turns of a loop whose step is too long to be recognized.
void Partition::add_straight_code() {
  const auto after = [&](int32_t position, uint32_t weight) {
    for (uint32_t passed = 0; passed < weight && position < sequence_.size(); ++position)
      passed += sequence_.ops()[position].weight;
    return position;
  };
  while (true) {
    const int32_t earliest = after(end(), kStraightPieceWeight / 2);
    const int32_t latest = after(earliest, kStraightPieceWeight / 2);
    // The last ops are left out of the choice, since their values may have users that are yet to come.
    if (after(latest, kStraightPieceWeight / 4) == sequence_.size()) return;
    pieces_.push_back({end(), finder_.cheapest_cut(earliest, latest)});
  }
}

// A loop or a branch can be stored only as its results.
bool Partition::separates_a_result(const GraphWalk& walk) const {
  return std::ranges::any_of(sequence_.ops(), [&](const OpSequence::Op& op) {
    const OpSequence::Value& value = sequence_.values()[op.place];
    return walk.entries()[op.place].node->has_results() &&
           piece_at(value.position) != piece_at(value.last_use);
  });
}

// A program may record a list of terms and then add them up, or define a table long before it reduces it.
// Such a value moves to the piece that uses it, where it fuses, and takes along what it alone needs from its
// old piece. It does not take earlier pieces along, or a whole loop would follow its last state.
void Partition::postpone_large_values(const GraphWalk& walk) {
  const std::span<const OpSequence::Value> values = sequence_.values();
  const auto is_far = [&](int32_t piece, int32_t use) {
    const PlainLoop* loop = pieces_[piece].loop;
    return piece + 1 < std::ssize(pieces_) && use >= pieces_[piece + 1].end &&
           (loop == nullptr || use >= loop->end);
  };
  const auto is_candidate = [&](const OpSequence::Op& op) {
    const OpSequence::Value& value = values[op.place];
    return value.elements > kLargeStepElements && !op.is_update && value.position < end() &&
           is_far(piece_at(value.position), value.last_use);
  };
  if (std::ranges::none_of(sequence_.ops(), is_candidate)) return;

  std::vector<Users> users(values.size());
  for (auto place = static_cast<uint32_t>(values.size()); place-- > 0;) {
    const int32_t position = values[place].position;
    Users own = users[place];
    if (values[place].last_use == sequence_.size()) own.add({sequence_.size(), sequence_.size()});
    if (position != OpSequence::kFloating && position != OpSequence::kInput) {
      const int32_t piece = piece_at(position);
      const bool moves = position < end() && own.last >= 0 && may_be_postponed(*walk.entries()[place].node) &&
                         is_far(piece, own.first) && piece_at(own.first) == piece_at(own.last) &&
                         (own.postponed_from == Users::kNone || own.postponed_from == piece);
      if (moves) sequence_.postpone(place, own.first);
      own = moves ? Users{own.first, own.first, piece} : Users{position, position};
    }
    for (const uint32_t operand : walk.operands(walk.entries()[place])) users[operand].add(own);
  }
  sequence_.find_uses(walk);
}

// The remainder counts as the piece after the last.
int32_t Partition::piece_at(int32_t position) const {
  return static_cast<int32_t>(std::ranges::upper_bound(pieces_, position, {}, &Piece::end) - pieces_.begin());
}

bool Partition::is_in_a_loop(int32_t position) const {
  return position < end() && pieces_[piece_at(position)].loop != nullptr;
}

}  // namespace plait::detail::laziness
