#include "frontend/engine/donation.h"

#include <algorithm>
#include <span>

#include <absl/container/flat_hash_map.h>
#include <absl/container/inlined_vector.h>

#include "frontend/engine/strides.h"

namespace plait::detail {
namespace {

bool could_hold_a_result(const Node& input) {
  const runtime::Buffer& buffer = *input.owner().buffer;
  return !input.has_handles() && buffer.origin() != runtime::Buffer::Origin::borrowed &&
         buffer.size() == input.nbytes() && is_contiguous(input);
}

// Returns, for each buffer, how many of its references die with the evaluation.
absl::flat_hash_map<const runtime::Buffer*, int64_t> count_dying_holders(
    const GraphWalk& walk, const laziness::OutputSelection& selection) {
  absl::flat_hash_map<const Node*, uint32_t> lost_edges;
  absl::flat_hash_map<const runtime::Buffer*, int64_t> holders;
  for (uint32_t place = 0; place < walk.entries().size(); ++place) {
    const GraphWalk::Entry& entry = walk.entries()[place];
    if (!entry.is_input || selection.has_lasting_consumer(place)) continue;
    // A view that was taken of a pending value holds the buffer through its operand.
    const Node* node = entry.node;
    for (uint32_t lost = entry.uses; node->has_only_edges(lost_edges[node] += lost); lost = 1) {
      if (node == &node->owner()) {
        ++holders[&*node->buffer];
        break;
      }
      node = node->operands.front();
    }
  }
  return holders;
}

}  // namespace

void DonatedInputs::find(const GraphWalk& walk, const laziness::OutputSelection& selection, Results results) {
  donors_.clear();
  find_candidates(walk, selection, results);
  if (candidates_.empty()) return;
  donors_.resize(walk.entries().size());
  std::erase_if(candidates_, [&](uint32_t place) {
    const GraphWalk::Entry& entry = walk.entries()[place];
    const Node& node = *entry.node;
    const bool is_alone =
        &node == &node.owner() && node.has_only_edges(entry.uses) && !node.buffer->is_shared();
    if (is_alone) donors_[place] = place;
    return is_alone;
  });
  if (!candidates_.empty()) settle_shared(walk, selection);
}

// The candidates are the bases of updates, and the inputs that have the same size as a large result.
void DonatedInputs::find_candidates(const GraphWalk& walk, const laziness::OutputSelection& selection,
                                    Results results) {
  candidates_.clear();
  const std::span<const GraphWalk::Entry> entries = walk.entries();
  const auto consider = [&](uint32_t place) {
    if (!selection.has_lasting_consumer(place) && could_hold_a_result(*entries[place].node)) {
      candidates_.push_back(place);
    }
  };
  absl::InlinedVector<size_t, 8> result_sizes;
  for (auto place = static_cast<uint32_t>(entries.size()); place-- > 0;) {
    const Node& node = *entries[place].node;
    const bool is_result = selection.is_output(place);
    if (!is_result && !entries[place].is_input && !node.is_update()) continue;
    const bool is_known_size = std::ranges::count(result_sizes, node.nbytes()) > 0;
    if (entries[place].is_input) {
      if (is_known_size || (results == Results::any && node.nbytes() >= kMinReusedBytes)) consider(place);
      continue;
    }
    if (is_result && !is_known_size && node.nbytes() >= kMinReusedBytes)
      result_sizes.push_back(node.nbytes());
    if (!node.is_update()) continue;
    if (const uint32_t base = walk.operands(entries[place]).front(); entries[base].is_input) consider(base);
  }
}

void DonatedInputs::settle_shared(const GraphWalk& walk, const laziness::OutputSelection& selection) {
  const auto buffer_at = [&](uint32_t place) { return &*walk.entries()[place].node->owner().buffer; };
  auto dying_holders = count_dying_holders(walk, selection);
  absl::flat_hash_map<const runtime::Buffer*, uint32_t> donor_places;
  for (const uint32_t place : candidates_) {
    const runtime::Buffer* buffer = buffer_at(place);
    if (dying_holders[buffer] == buffer->use_count()) donor_places[buffer] = place;
  }
  for (uint32_t place = 0; place < walk.entries().size(); ++place) {
    if (!walk.entries()[place].is_input) continue;
    if (const auto donor = donor_places.find(buffer_at(place)); donor != donor_places.end()) {
      donors_[place] = donor->second;
    }
  }
}

}  // namespace plait::detail
