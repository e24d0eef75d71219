// Decides which values an evaluation materializes beside its roots: OutputSelection of policy.h.
#include <algorithm>
#include <span>

#include "frontend/engine/laziness/expansion.h"
#include "frontend/engine/laziness/policy.h"
#include "frontend/engine/laziness/short_sorts.h"

namespace plait::detail::laziness {
namespace {

// Returns the number of bytes that destroying this materialized node would free.
int64_t bytes_freed_with(const Node& input) {
  const Node& owner = input.owner();
  const runtime::Buffer& buffer = *owner.buffer;
  if (buffer.is_shared() || buffer.origin() == runtime::Buffer::Origin::borrowed) return 0;
  return &owner == &input || owner.has_only_edges(1) ? static_cast<int64_t>(buffer.size()) : 0;
}

bool depends_on_order(const Node& node) {
  return node.form == Form::reduce &&
         ir::depends_on_order(std::get<Reduce>(node.attributes).reduction.combiner,
                              static_cast<ir::DType>(node.dtype));
}

bool reads_each_element_once(const Node& consumer, const Node& operand) {
  return consumer.form == Form::reduce ||
         (consumer.form == Form::elementwise && consumer.numel == operand.numel);
}

// A strided view is materialized through its base. A constant or an iota is cheaper to compute than to load.
bool can_be_output(const Node& node) {
  return node.layout == nullptr && !node.operands.empty() && !node.has_results() && !node.unpacks;
}

}  // namespace

// Limits the optional outputs of one evaluation.
class OutputSelection::OptionalOutputBudget {
 public:
  bool take(size_t bytes) {
    if (count_ == kMaxOptionalOutputs) return false;
    if (count_ >= kMinOptionalOutputs && bytes_ + bytes > kMaxOptionalOutputBytes) return false;
    ++count_;
    bytes_ += bytes;
    return true;
  }

 private:
  int count_ = 0;
  size_t bytes_ = 0;
};

std::string_view describe(Motive motive) {
  switch (motive) {
    case Motive::none:
      break;
    case Motive::reduction:
      return "the program can still reach it, and it is a reduction";
    case Motive::ordering:
      return "the program can still reach it, and it is a scan or a sort";
    case Motive::control:
      return "the program can still reach it, and it is a result of a loop or a branch, or of linalg";
    case Motive::loop_state:
      return "the program still holds it, and it is the state of a loop";
    case Motive::tiny:
      return "the program still holds it, and it is tiny";
    case Motive::read_again:
      return "the program still holds it, and has read it before";
    case Motive::frees_an_input:
      return "the program still holds it, and storing it frees an input that is as large";
    case Motive::packed:
      return "the program can still reach it, and it is the packed form of a quantized tensor";
    case Motive::update:
      return "the program can still reach it, and it is an update";
    case Motive::history:
      return "the program still holds it, and has computed it several times";
    case Motive::backlog:
      return "the program can still reach it, and too much work is pending";
  }
  return {};
}

void OutputSelection::select(const GraphWalk& walk, Purpose purpose) {
  facts_.assign(walk.entries().size(), {});
  for (const uint32_t root : walk.roots()) {
    facts_[root].is_output = purpose != Purpose::read && !walk.entries()[root].is_input;
    facts_[root].is_read = purpose == Purpose::read;
    facts_[root].is_computed_in_full = true;
  }
  if (!mark_held(walk)) return;
  propagate_from_operands(walk);
  choose(walk, purpose);
}

// Returns whether any pending node is held and is not already an output. If not, there is nothing to decide.
bool OutputSelection::mark_held(const GraphWalk& walk) {
  bool found = false;
  for (size_t place = facts_.size(); place-- > 0;) {
    const GraphWalk::Entry& entry = walk.entries()[place];
    Facts& facts = facts_[place];
    facts.is_held = facts.is_held || !entry.node->has_only_edges(entry.uses);
    if (!facts.is_held || entry.is_input || facts.is_output) continue;
    found = true;
    if (entry.node->layout != nullptr) facts_[walk.operands(entry).front()].is_held = true;
  }
  return found;
}

void OutputSelection::propagate_from_operands(const GraphWalk& walk) {
  const std::span<const GraphWalk::Entry> entries = walk.entries();
  for (size_t place = 0; place < entries.size(); ++place) {
    const GraphWalk::Entry& entry = entries[place];
    Facts& facts = facts_[place];
    if (entry.is_input) {
      facts.input_elements = distinct_elements(*entry.node);
      facts.owned_bytes = facts.is_held ? 0 : bytes_freed_with(*entry.node);
      continue;
    }
    facts.owned_evaluations = entry.node->evaluations;
    facts.is_random = entry.node->op == ir::Op::philox;
    facts.has_own_product = entry.node->form == Form::reduce && entry.operand_count > 1;
    const bool finishes = entry.node->op == ir::Op::add || entry.node->op == ir::Op::cast;
    for (const uint32_t operand : walk.operands(entry)) {
      const Facts& below = facts_[operand];
      facts.has_own_product |= finishes && below.has_own_product && !below.is_held &&
                               entries[operand].uses == 1 && entries[operand].node->dtype == f32 &&
                               entries[operand].node->numel == entry.node->numel;
      facts.input_elements = std::max(facts.input_elements, below.input_elements);
      facts.is_random |= below.is_random;
      facts.held_chain = std::max(facts.held_chain, below.held_chain + int{facts.is_held});
      if (const GraphWalk::Entry& source = entries[operand]; source.operand_count > 0) {
        const bool is_step = source.node->evaluations > entry.node->evaluations;
        facts.earlier_steps = std::max(facts.earlier_steps, below.earlier_steps + int{is_step});
      }
      if (below.is_held) continue;
      facts.owned_bytes = std::max(facts.owned_bytes, below.owned_bytes);
      facts.owned_evaluations = std::max(facts.owned_evaluations, below.owned_evaluations);
    }
  }
}

// Returns why a reachable node is materialized whatever the budget, or Motive::none.
Motive OutputSelection::required_motive(const Node& node, const Facts& facts) {
  const bool expands = is_expansion(node.numel, facts.input_elements);
  // A reduction is costly to repeat, so it is materialized unless it is an expansion. A contraction always
  // is. So is a reduction of random numbers, which has no input to compare its size with.
  if (node.form == Form::reduce && (!expands || facts.is_random || node.operands.size() > 1))
    return Motive::reduction;
  // A product of halves is stored once it is rounded, and not as its sum in f32.
  if (facts.has_own_product && (node.dtype == f16 || node.dtype == bf16)) return Motive::reduction;
  // It is as costly as a reduction, and another plan might add the values in another order.
  if (ir::scatter_combiner(node.op)) return Motive::update;
  // A scan or a longer sort is always written to memory anyway, and another plan might add a scan's terms in
  // another order.
  if (node.form == Form::scan || (node.form == Form::sort && !is_short_sort(node))) return Motive::ordering;
  // A transform is as costly to repeat as a reduction, and another plan might round it otherwise.
  if (node.form == Form::fourier) return Motive::reduction;
  if (node.form == Form::result) return Motive::control;
  if (facts.is_packed) return Motive::packed;
  if (!facts.is_held) return Motive::none;
  if (facts.owned_evaluations - node.evaluations >=
      (expands ? kExpansionLoopStateEvaluations : kLoopStateEvaluations))
    return Motive::loop_state;
  if (facts.earlier_steps >= (expands ? kExpansionHeldLoopSteps : kHeldLoopSteps)) return Motive::loop_state;

  const bool is_tiny = node.numel <= kTinyElements && facts.input_elements > 0;
  if (facts.is_read) return is_tiny ? Motive::tiny : node.was_read ? Motive::read_again : Motive::none;
  if (!facts.is_computed_in_full) return Motive::none;
  if (facts.owned_bytes >= static_cast<int64_t>(node.nbytes())) return Motive::frees_an_input;
  return is_tiny && node.evaluations > 0 ? Motive::tiny : Motive::none;
}

// Returns why a reachable node is materialized if the budget allows, or Motive::none.
Motive OutputSelection::optional_motive(const Node& node, const Facts& facts, Purpose purpose) {
  if (node.is_update()) return Motive::update;
  if (is_expansion(node.numel, facts.input_elements)) return Motive::none;
  if (purpose == Purpose::cut_backlog) return Motive::backlog;
  // Otherwise, reading a loop's history backwards would recompute all the earlier states for each state, each
  // time with a new plan.
  const bool is_revisited =
      facts.is_held && facts.held_chain >= kHistoryLength && node.evaluations >= kHistoryEvaluations;
  return is_revisited ? Motive::history : Motive::none;
}

Motive OutputSelection::motive_to_store(const Node& node, const Facts& facts, Purpose purpose,
                                        OptionalOutputBudget& budget) {
  if (const Motive required = required_motive(node, facts); required != Motive::none) return required;
  const Motive optional = optional_motive(node, facts, purpose);
  return optional != Motive::none && budget.take(node.nbytes()) ? optional : Motive::none;
}

// Records what follows from a node's motive, for itself and for its operands.
inline void OutputSelection::settle(const GraphWalk& walk, uint32_t place, bool is_reachable) {
  Facts& facts = facts_[place];
  if (facts.motive != Motive::none) facts.is_output = facts.is_computed_in_full = true;
  if (!is_reachable || facts.is_output) return;
  const GraphWalk::Entry& entry = walk.entries()[place];
  facts.stays_pending = true;
  facts.needs_fixed_order = depends_on_order(*entry.node);
  const bool shows_packed = facts.is_packed && entry.node->layout != nullptr;
  for (const uint32_t operand : walk.operands(entry)) {
    facts_[operand].has_lasting_consumer = true;
    facts_[operand].is_packed |= entry.node->unpacks || shows_packed;
  }
}

// Visits consumers before their operands, so the budget goes to the latest values, and a node that only an
// output uses no longer counts as reachable.
void OutputSelection::choose(const GraphWalk& walk, Purpose purpose) {
  OptionalOutputBudget budget;
  const std::span<const GraphWalk::Entry> entries = walk.entries();
  for (auto place = static_cast<uint32_t>(entries.size()); place-- > 0;) {
    if (entries[place].is_input) continue;
    const Node& node = *entries[place].node;
    Facts& facts = facts_[place];
    const bool is_reachable = facts.is_held || facts.has_lasting_consumer;
    if (is_reachable && !facts.is_output && can_be_output(node))
      facts.motive = motive_to_store(node, facts, purpose, budget);
    settle(walk, place, is_reachable);
    if (!facts.is_computed_in_full) continue;
    for (const uint32_t operand : walk.operands(entries[place]))
      facts_[operand].is_computed_in_full |= reads_each_element_once(node, *entries[operand].node);
  }
}

// What a step stores must not depend on which step it is, or on why it is computed, since each difference
// would be another plan. So small values are stored whatever the budget.
void OutputSelection::select(const GraphWalk& walk, const Partition& partition) {
  facts_.assign(walk.entries().size(), {});
  mark_held(walk);
  OptionalOutputBudget budget;
  bool has_propagated = false;
  const std::span<const OpSequence::Value> values = partition.sequence().values();
  const int32_t end = partition.end();
  for (auto place = static_cast<uint32_t>(values.size()); place-- > 0;) {
    Facts& facts = facts_[place];
    const OpSequence::Value& value = values[place];
    if (value.position == OpSequence::kInput || !(facts.is_held || facts.has_lasting_consumer)) continue;
    const Node& node = *walk.entries()[place].node;
    if (value.position < end && can_be_output(node)) {
      const bool is_in_a_loop = partition.is_in_a_loop(value.position);
      const size_t most_bytes = node.has_handles() ? kMaxKeptStepBytes : kMaxUsedStepBytes;
      if (value.last_use >= end || (is_in_a_loop && node.nbytes() <= most_bytes)) {
        facts.motive = Motive::backlog;
      } else {
        if (!std::exchange(has_propagated, true)) propagate_from_operands(walk);
        const bool is_before_a_loop = !is_in_a_loop && partition.pieces().back().loop != nullptr;
        facts.motive = motive_to_store(
            node, facts, is_before_a_loop ? Purpose::materialize : Purpose::cut_backlog, budget);
      }
    }
    settle(walk, place, true);
  }
}

}  // namespace plait::detail::laziness
