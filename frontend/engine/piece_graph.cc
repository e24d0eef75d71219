#include "frontend/engine/piece_graph.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <utility>

#include "frontend/engine/strides.h"

namespace plait::detail {
namespace {

using laziness::OpSequence;

// Returns null for a value that an earlier piece has yet to compute.
const runtime::Buffer* buffer_at(const PartitionedWalk& whole, uint32_t place) {
  const GraphWalk::Entry& entry = whole.walk.entries()[place];
  return (entry.is_input ? entry.node->owner().buffer : whole.stored[place]).operator->();
}

}  // namespace

void PieceGraph::start(const PartitionedWalk& whole) {
  const std::span<const OpSequence::Value> values = whole.sequence.values();
  // A walk has far fewer pieces than half of the stamps.
  if (stamp_ > std::numeric_limits<uint32_t>::max() / 2) {
    stamp_ = 0;
    marks_.clear();
  }
  marks_.resize(std::max(marks_.size(), values.size()));
  if (whole.donated_inputs.empty()) return;
  last_alias_uses_.assign(values.size(), 0);
  for (uint32_t place = 0; place < values.size(); ++place) {
    if (values[place].position != OpSequence::kInput) continue;
    if (const std::optional<uint32_t> donor = whole.donated_inputs.donor_of(place))
      last_alias_uses_[*donor] = std::max(last_alias_uses_[*donor], values[place].last_use);
  }
}

inline void PieceGraph::add_input(const PartitionedWalk& whole, uint32_t place) {
  const std::span<const OpSequence::Value> values = whole.sequence.values();
  Node& node = *whole.walk.entries()[place].node;
  const auto index = static_cast<uint32_t>(nodes_.size());
  uint32_t home = values[place].base;
  bool is_last_use = false;
  if (values[place].position != OpSequence::kInput) {
    is_last_use = values[home].last_use < end_ && !whole.selection.is_output(home);
  } else if (const std::optional<uint32_t> donor = whole.donated_inputs.donor_of(place)) {
    home = *donor;
    is_last_use = last_alias_uses_[home] < end_;
  }
  const runtime::Buffer* buffer = buffer_at(whole, home);
  const uintptr_t start = buffer == nullptr ? 0 : std::bit_cast<uintptr_t>(buffer->data());
  nodes_.emplace_back() = {&node, place, 0, 0, true, false};
  inputs_.emplace_back() = {index, home, is_last_use};
  BoundInput& binding = bindings_.emplace_back();
  binding.address = std::bit_cast<const std::byte*>(start + node.byte_offset());
  binding.is_pooled = buffer == nullptr || buffer->origin() == runtime::Buffer::Origin::pooled;
  marks_[place].stamp = stamp_;
  marks_[place].index = index;
}

inline void PieceGraph::add_pending(const PartitionedWalk& whole, uint32_t place) {
  const GraphWalk::Entry& entry = whole.walk.entries()[place];
  const OpSequence::Value& value = whole.sequence.values()[place];
  const auto index = static_cast<uint32_t>(nodes_.size());
  nodes_.emplace_back() = {entry.node,          place, static_cast<uint32_t>(operands_.size()),
                           entry.operand_count, false, whole.selection.needs_fixed_order(place)};
  for (const uint32_t operand : whole.walk.operands(entry)) operands_.push_back(marks_[operand].index);
  marks_[place].stamp = stamp_;
  marks_[place].index = index;
  if (value.position != OpSequence::kFloating && (value.last_use >= end_ || whole.selection.is_output(place)))
    outputs_.push_back({static_cast<ir::NodeId>(index)});
}

// A chain of floating nodes may be long, so this does not recurse.
inline void PieceGraph::add_with_operands(const PartitionedWalk& whole, uint32_t root) {
  const std::span<const OpSequence::Value> values = whole.sequence.values();
  for (uint32_t place = root;; place = path_.back(), path_.pop_back()) {
    bool is_ready = true;
    for (const uint32_t operand : whole.walk.operands(whole.walk.entries()[place])) {
      if (is_listed(operand)) continue;
      if (values[values[operand].base].position < begin_) {
        add_input(whole, operand);
      } else if (std::ranges::all_of(whole.walk.operands(whole.walk.entries()[operand]),
                                     [&](uint32_t below) { return is_listed(below); })) {
        add_pending(whole, operand);
      } else {
        if (std::exchange(is_ready, false)) path_.push_back(place);
        path_.push_back(operand);
      }
    }
    if (is_ready && !is_listed(place)) add_pending(whole, place);
    if (path_.empty()) return;
  }
}

// Each list is appended to with `emplace_back() =`, since copying a struct that was just built stalls the
// processor.
[[gnu::flatten]] void PieceGraph::list(const PartitionedWalk& whole, int32_t begin, int32_t end) {
  begin_ = begin;
  end_ = end;
  ++stamp_;
  path_.clear();
  nodes_.clear();
  operands_.clear();
  inputs_.clear();
  bindings_.clear();
  outputs_.clear();
  for (int32_t position = begin; position < end; ++position) {
    // An op that was postponed is added along with its first user.
    const uint32_t place = whole.sequence.ops()[position].place;
    if (whole.sequence.values()[place].position == position) add_with_operands(whole, place);
  }
  choose_donors(whole);
}

// The rule is that of DonatedInputs: a buffer that dies is donated if it is updated, or could hold a result.
[[gnu::noinline]] void PieceGraph::choose_donors(const PartitionedWalk& whole) {
  bool has_donors = false;
  const auto offer = [&](const Input& input) {
    const Node& node = *nodes_[input.index].node;
    Mark& home = marks_[input.home];
    if (!input.is_last_use || home.donor_stamp == stamp_ ||
        node.nbytes() != whole.walk.entries()[input.home].node->nbytes() || !is_contiguous(node))
      return;
    home.donor_stamp = stamp_;
    home.donor = input.index;
    has_donors = true;
  };
  for (const ListedNode& listed : nodes_) {
    if (listed.is_input || !listed.node->is_update()) continue;
    const uint32_t base = operands_[listed.first_operand];
    if (nodes_[base].is_input) offer(*std::ranges::lower_bound(inputs_, base, {}, &Input::index));
  }
  for (const ir::Output& output : outputs_) {
    const size_t bytes = nodes_[output.node].node->nbytes();
    if (bytes < DonatedInputs::kMinReusedBytes) continue;
    for (const Input& input : inputs_) {
      if (input.is_last_use && nodes_[input.index].node->nbytes() == bytes) offer(input);
    }
  }
  for (size_t input = 0; has_donors && input < inputs_.size(); ++input) {
    const Mark& home = marks_[inputs_[input].home];
    if (home.donor_stamp == stamp_) bindings_[input].donor = home.donor;
  }
}

void PieceGraph::encode(const ir::Target& target, Encoding& encoding) const {
  encode_listed(nodes_, operands_, bindings_, outputs_, target, encoding);
}

}  // namespace plait::detail
