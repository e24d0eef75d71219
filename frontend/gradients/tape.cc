#include "frontend/gradients/tape.h"

#include <algorithm>
#include <mutex>
#include <span>
#include <utility>

#include <absl/container/flat_hash_map.h>

#include "frontend/engine/node.h"
#include "frontend/errors.h"
#include "frontend/gradients/noted_rule.h"
#include "frontend/ops/promotion.h"
#include "frontend/ops/view_builder.h"
#include "frontend/tracing.h"
#include "runtime/fork.h"

namespace plait::detail {
namespace {

// The live tapes, by number. Dropping a tensor may run a user's code, so none is dropped under the lock.
class Tapes {
 public:
  template <class Action>
  static auto with(Action action) {
    const runtime::NoFork no_fork;
    Tapes& tapes = instance();
    const std::scoped_lock lock(tapes.mutex_);
    return action(tapes);
  }

  uint32_t open() {
    while (++last_ == 0 || !entries_.try_emplace(last_).second) continue;
    return last_;
  }
  std::vector<TapeEntry> close(uint32_t tape) { return std::move(entries_.extract(tape).mapped()); }
  // Null if it has been closed.
  std::vector<TapeEntry>* find(uint32_t tape) {
    const auto found = entries_.find(tape);
    return found == entries_.end() ? nullptr : &found->second;
  }

 private:
  static Tapes& instance() {
    static auto* const tapes = new Tapes;
    return *tapes;
  }

  std::mutex mutex_;
  absl::flat_hash_map<uint32_t, std::vector<TapeEntry>> entries_;
  uint32_t last_ = 0;
};

constinit thread_local uint32_t current_tape = 0;

Node& node_of(const Tensor& x) { return *TensorAccess::node(x); }
uint32_t tape_of(const Tensor& x) { return node_of(x).tape.load(std::memory_order_relaxed); }

void mark_outputs(const TapeEntry& entry, uint32_t tape) {
  for (const Tensor& output : entry.outputs)
    node_of(output).tape.store(is_inexact(output.dtype()) ? tape : 0, std::memory_order_relaxed);
}

// Puts the entry on the tape of its inputs, which is `tape` too if that is not 0.
void append(TapeEntry& entry, uint32_t tape = 0) {
  Tapes::with([&](Tapes& tapes) {
    for (const Tensor& input : entry.inputs) {
      const uint32_t own = tape_of(input);
      if (own == 0 || own == tape || tapes.find(own) == nullptr) continue;
      if (tape != 0) {
        Call{"grad", node_of(entry.outputs.front()).where}.fail<Error>(
            "an op mixes tensors whose gradients two threads are taking: use stop_gradient on one");
      }
      tape = own;
    }
    mark_outputs(entry, tape);
    if (tape != 0) tapes.find(tape)->push_back(std::move(entry));
  });
}

std::shared_ptr<const NotedRule> to_be_kept(const TapeEntry& entry, Tensors values) {
  NotedRule rule{entry, std::move(values), {}};
  rule.outputs.clear();
  if (const Trace* trace = Trace::current())
    rule.counters.assign(trace->counters().begin(), trace->counters().end());
  return std::make_shared<const NotedRule>(std::move(rule));
}

// It is traced even if x is not, as every op inside a branch is. An empty one never is.
Tensor traced_copy(const Tensor& x, Caller where) {
  const Trace branch(Trace::Kind::branch);
  Tensor copy = record_copy(x, where);
  if (node_of(copy).is_traced) node_of(copy).birth = branch.outer() == nullptr ? 0 : branch.outer()->number();
  return copy;
}

}  // namespace

bool must_stay_in_a_body(Mode mode) {
  return mode == Mode::reverse && Trace::current() != nullptr && Trace::current()->depth() > 0;
}

bool is_watched(const Tensor& x) { return tape_of(x) != 0; }

bool may_need_gradient(const Tensor& x) {
  return tape_of(x) != 0 || (node_of(x).is_traced && is_inexact(x.dtype()));
}

void note_primitive(const Tensor& result) {
  Node& node = node_of(result);
  if (!is_inexact(node.dtype)) return node.tape.store(0, std::memory_order_relaxed);
  TapeEntry entry{.outputs = {result}};
  // A contraction's gradients go straight to what its operands are views of, and those come first.
  if (node.form == Form::reduce && node.operands.size() > 1) {
    for (Node* operand : node.operands) {
      const bool is_view =
          operand->form == Form::affine && operand->tape.load(std::memory_order_relaxed) != 0;
      entry.inputs.push_back(TensorAccess::handle_to(is_view ? operand->operands.front() : operand));
    }
  }
  for (Node* operand : node.operands) entry.inputs.push_back(TensorAccess::handle_to(operand));
  append(entry);
}

void put_on_tape(TapeEntry entry) { append(entry); }

void note_rule(TapeEntry entry) {
  if (Node& output = node_of(entry.outputs.front()); output.is_traced)
    output.own_extras().rule = to_be_kept(entry, {});
  append(entry);
}

Tensors with_rule(TapeEntry entry, const Tensors& values, Caller where) {
  if (values.empty() || std::ranges::none_of(entry.inputs, may_need_gradient)) return values;
  Tensors outputs;
  for (const Tensor& value : values) outputs.push_back(record_alias(value, where));
  const auto is_traced = [](const Tensor& x) { return node_of(x).is_traced; };
  if (must_stay_in_a_body(entry.mode) || std::ranges::any_of(entry.inputs, is_traced) ||
      std::ranges::any_of(outputs, is_traced)) {
    const std::shared_ptr<const NotedRule> rule = to_be_kept(entry, outputs);
    for (Tensor& output : outputs) {
      output = traced_copy(output, where);
      if (is_traced(output)) node_of(output).own_extras().rule = rule;
    }
  }
  entry.outputs.assign(outputs.begin(), outputs.end());
  append(entry);
  return outputs;
}

Recording::Recording() : tape_(current_tape), owns_tape_(current_tape == 0) {
  Tapes::with([&](Tapes& tapes) {
    if (owns_tape_) tape_ = tapes.open();
    first_entry_ = tapes.find(tape_)->size();
  });
  current_tape = tape_;
}

Recording::~Recording() {
  if (owns_tape_) finish();
}

Tensor Recording::watch(const Tensor& x, Caller where) const {
  ViewBuilder whole({"grad", where}, x);
  whole.keep(0, x.ndim());
  Tensor watched = whole.finish();
  if (tape_of(watched) == tape_) return watched;
  TapeEntry start{.inputs = {x}, .outputs = {watched}, .rule = [](Backward& /*nowhere*/) {}};
  append(start, tape_);
  return watched;
}

std::vector<TapeEntry> Recording::finish() {
  if (!owns_tape_) {
    return Tapes::with([&](Tapes& tapes) {
      const std::vector<TapeEntry>& all = *tapes.find(tape_);
      return std::vector<TapeEntry>(all.begin() + static_cast<std::ptrdiff_t>(first_entry_), all.end());
    });
  }
  owns_tape_ = false;
  current_tape = 0;
  std::vector<TapeEntry> entries = Tapes::with([&](Tapes& tapes) { return tapes.close(tape_); });
  for (const TapeEntry& entry : entries) mark_outputs(entry, 0);
  return entries;
}

void Recording::leave_to_outer_ones() {
  std::vector<TapeEntry> dropped;
  Tapes::with([&](Tapes& tapes) {
    std::vector<TapeEntry>* const entries = tapes.find(tape_);
    if (entries == nullptr) return;
    dropped.reserve(entries->size() - first_entry_);
    size_t kept = first_entry_;
    for (TapeEntry& entry : std::span(*entries).subspan(first_entry_)) {
      const bool is_needed = std::ranges::any_of(entry.inputs, is_watched);
      mark_outputs(entry, is_needed ? tape_ : 0);
      std::swap(entry, is_needed ? (*entries)[kept++] : dropped.emplace_back());
    }
    entries->resize(kept);
  });
}

}  // namespace plait::detail
