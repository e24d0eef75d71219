// Decides which values an evaluation materializes beside its roots: OutputSelection of policy.h.
#include <algorithm>
#include <span>

#include "frontend/engine/laziness/expansion.h"
#include "frontend/engine/laziness/policy.h"

namespace plait::detail::laziness {
namespace {

// Limits the optional outputs of one evaluation.
class OptionalOutputBudget {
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
  return node.layout == nullptr && !node.operands.empty() && node.form != Form::control;
}

}  // namespace

std::string_view describe(Motive motive) {
  switch (motive) {
    case Motive::none:
      break;
    case Motive::reduction:
      return "the program can still reach it, and it is a reduction";
    case Motive::ordering:
      return "the program can still reach it, and it is a scan or a sort";
    case Motive::control:
      return "the program can still reach it, and it is a result of a loop or a branch";
    case Motive::loop_state:
      return "the program still holds it, and it is the state of a loop";
    case Motive::tiny:
      return "the program still holds it, and it is tiny";
    case Motive::read_again:
      return "the program still holds it, and has read it before";
    case Motive::frees_an_input:
      return "the program still holds it, and storing it frees an input that is as large";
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
    for (const uint32_t operand : walk.operands(entry)) {
      const Facts& below = facts_[operand];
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
  // If it were computed again, another plan might add the values in another order.
  if (node.op == ir::Op::scatter_add) return Motive::update;
  // A scan or a sort is always written to memory anyway, and another plan might add a scan's terms in another
  // order.
  if (node.form == Form::scan || node.form == Form::sort) return Motive::ordering;
  if (node.form == Form::result) return Motive::control;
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

// Visits consumers before their operands, so the budget goes to the latest values, and a node that only an
// output uses no longer counts as reachable.
void OutputSelection::choose(const GraphWalk& walk, Purpose purpose) {
  OptionalOutputBudget budget;
  const std::span<const GraphWalk::Entry> entries = walk.entries();
  for (size_t place = entries.size(); place-- > 0;) {
    if (entries[place].is_input) continue;
    const Node& node = *entries[place].node;
    Facts& facts = facts_[place];
    bool stays_pending = (facts.is_held || facts.has_lasting_consumer) && !facts.is_output;
    if (stays_pending && can_be_output(node)) {
      facts.motive = required_motive(node, facts);
      if (facts.motive == Motive::none) {
        const Motive optional = optional_motive(node, facts, purpose);
        if (optional != Motive::none && budget.take(node.nbytes())) facts.motive = optional;
      }
    }
    if (facts.motive != Motive::none) {
      facts.is_output = facts.is_computed_in_full = true;
      stays_pending = false;
    }
    facts.needs_fixed_order = stays_pending && depends_on_order(node);
    for (const uint32_t operand : walk.operands(entries[place])) {
      facts_[operand].has_lasting_consumer |= stays_pending;
      facts_[operand].is_computed_in_full |=
          facts.is_computed_in_full && reads_each_element_once(node, *entries[operand].node);
    }
  }
}

}  // namespace plait::detail::laziness
