#include "frontend/engine/laziness/op_sequence.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "frontend/engine/laziness/backlog.h"
#include "frontend/engine/laziness/expansion.h"

namespace plait::detail::laziness {
namespace {

// All strided views have one site, since a view of a stored value does not remember where it was taken.
constexpr uint32_t kViewSite = 1;

// A collision can only make the policy cut in a worse place, since each piece still gets a plan of its own.
uint32_t mix(uint32_t hash, uint64_t word) {
  return static_cast<uint32_t>((word + hash) * 0x9e3779b97f4a7c15U >> 32);
}

uint32_t site_of(const Node& node) {
  const uint32_t kind = static_cast<uint32_t>(node.form) | static_cast<uint32_t>(node.op) << 8 |
                        static_cast<uint32_t>(node.dtype) << 16;
  return mix(kind * 0x85ebca6bU, std::bit_cast<uintptr_t>(node.where));
}

}  // namespace

[[gnu::flatten]] bool OpSequence::build(const GraphWalk& walk, std::span<const uint32_t> wanted) {
  const std::span<const GraphWalk::Entry> entries = walk.entries();
  values_.resize(entries.size());
  formulas_.clear();
  unsorted_.clear();
  births_.clear();
  total_weight_ = 0;
  for (uint32_t place = 0; place < entries.size(); ++place) {
    const GraphWalk::Entry& entry = entries[place];
    const Node& node = *entry.node;
    Value& value = values_[place];
    value = {entry.is_input ? kInput : kFloating,
             kFloating,
             -1,
             place,
             node.layout != nullptr ? kViewSite : site_of(node),
             node.numel};
    if (entry.is_input) continue;
    if (node.is_in_whole_expression) return false;
    total_weight_ += weight_of_op(node);
    if (node.layout != nullptr) {
      const uint32_t base = values_[walk.operands(entry).front()].base;
      if (values_[base].position != kInput && values_[base].position != kFloating) value.base = base;
    } else if (weight_of_op(node) > 0 && !node.unpacks &&
               (node.numel <= kMinExpansionElements || !floats(walk, place))) {
      add_op(walk, place);
    }
  }
  sort_by_birth();
  for (const uint32_t place : wanted) values_[place].first_use = values_[place].last_use = size();
  return find_uses(walk);
}

inline void OpSequence::add_op(const GraphWalk& walk, uint32_t place) {
  const GraphWalk::Entry& entry = walk.entries()[place];
  const Node& node = *entry.node;
  Value& value = values_[place];
  // An update touches only its region of the base, and a look-up only some of its source.
  bool is_touched = node.form != Form::update && node.form != Form::indexed;
  int64_t touched = node.is_update() ? 0 : node.numel;
  uint32_t loose = value.site;
  auto sizes = static_cast<uint64_t>(node.numel);
  for (const uint32_t operand : walk.operands(entry)) {
    loose = std::rotl(loose, 7) + values_[operand].site;
    sizes = std::rotl(sizes, 19) + static_cast<uint64_t>(values_[operand].elements);
    if (std::exchange(is_touched, true)) touched = std::max(touched, values_[operand].elements);
  }
  value.position = 0;
  births_.push_back(static_cast<int32_t>(node.birth));
  unsorted_.emplace_back() = {place,
                              value.site,
                              mix(loose, sizes),
                              loose,
                              static_cast<uint8_t>(weight_of_op(node)),
                              touched > kLargeStepElements,
                              node.is_update(),
                              node.form == Form::reduce || node.form == Form::scan ||
                                  node.form == Form::sort || node.form == Form::linalg ||
                                  node.form == Form::fourier,
                              node.form == Form::reduce && entry.operand_count > 1,
                              node.left_by_cut};
}

// For a large node that has operands, and is no strided view.
[[gnu::noinline]] bool OpSequence::floats(const GraphWalk& walk, uint32_t place) {
  const std::span<const GraphWalk::Entry> entries = walk.entries();
  const Node& node = *entries[place].node;
  if (node.form != Form::elementwise) return false;
  formulas_.resize(entries.size());
  Formula formula{.cost = std::max(ir::info(node.op).cost, 1)};
  for (uint32_t source : walk.operands(entries[place])) {
    // The views of a long chain count as ops, which also bounds this search.
    for (int views = 0; !entries[source].is_input && entries[source].node->layout != nullptr; ++views) {
      if (views == kMaxFloatingCost) return false;
      source = walk.operands(entries[source]).front();
    }
    const Value& value = values_[source];
    formula.cost += formulas_[source].cost;
    formula.source_elements =
        std::max(formula.source_elements, value.position == kInput ? distinct_elements(*entries[source].node)
                                          : value.position == kFloating ? formulas_[source].source_elements
                                                                        : value.elements);
  }
  if (formula.cost > kMaxFloatingCost || !is_expansion(node.numel, formula.source_elements)) return false;
  formulas_[place] = formula;
  return true;
}

[[gnu::noinline]] void OpSequence::sort_by_birth() {
  ops_.clear();
  if (births_.empty()) return;
  // The clock wraps around, so births are counted from that of some op.
  const auto origin = static_cast<uint32_t>(births_.front());
  int32_t earliest = 0;
  int32_t latest = 0;
  for (int32_t& birth : births_) {
    birth = static_cast<int32_t>(static_cast<uint32_t>(birth) - origin);
    earliest = std::min(earliest, birth);
    latest = std::max(latest, birth);
  }
  // One thread gives each op a birth of its own, and a loop's are close together. So an op's birth is its
  // place in a table, unless the table would be sparse or another thread gave the same one.
  constexpr uint32_t kVacant = ~uint32_t{0};
  constexpr int64_t kMaxSparsity = 16;
  const int64_t span = int64_t{latest} - earliest + 1;
  order_.assign(span <= kMaxSparsity * std::ssize(births_) ? span : 0, kVacant);
  if (!order_.empty()) {
    for (uint32_t index = 0; index < births_.size(); ++index) order_[births_[index] - earliest] = index;
    std::erase(order_, kVacant);
  }
  if (order_.size() != births_.size()) {
    order_.resize(births_.size());
    std::iota(order_.begin(), order_.end(), 0);
    std::ranges::sort(order_, {}, [&](uint32_t index) { return std::pair(births_[index], index); });
  }
  ops_.resize(order_.size());
  for (int32_t position = 0; position < size(); ++position) {
    ops_[position] = unsorted_[order_[position]];
    values_[ops_[position].place].position = position;
  }
}

bool OpSequence::find_uses(const GraphWalk& walk) {
  const std::span<const GraphWalk::Entry> entries = walk.entries();
  bool is_ordered = true;
  for (size_t place = entries.size(); place-- > 0;) {
    const Value& value = values_[place];
    const bool floats = value.position == kFloating;
    const int32_t first = floats ? value.first_use : value.position;
    const int32_t last = floats ? value.last_use : value.position;
    is_ordered &= first <= value.first_use;
    for (const uint32_t operand : walk.operands(entries[place])) {
      values_[operand].first_use = std::min(values_[operand].first_use, first);
      values_[operand].last_use = std::max(values_[operand].last_use, last);
    }
  }
  return is_ordered;
}

uint32_t OpSequence::weight(int32_t begin, int32_t end) const {
  uint32_t total = 0;
  for (const Op& op : ops().subspan(begin, end - begin)) total += op.weight;
  return total;
}

}  // namespace plait::detail::laziness
