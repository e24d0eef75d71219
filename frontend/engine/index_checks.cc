#include "frontend/engine/index_checks.h"

#include <algorithm>

#include "frontend/errors.h"
#include "frontend/regions/control.h"

namespace plait::detail {

void IndexChecks::add(uint32_t place, const Node& node) {
  if (node.form != Form::control)
    return sites_.push_back({place, std::get<IndexLimit>(node.attributes), node.where});
  for (const Body& body : control_of(node).bodies) {
    for (const InnerCheck& check : body.checks) sites_.push_back({place, check.limit, check.where});
  }
}

std::byte* IndexChecks::start(const runtime::Backend& backend) {
  if (sites_.empty()) return nullptr;
  status_ = std::make_shared<const runtime::Status>(backend, static_cast<int>(sites_.size()));
  return status_->address();
}

std::vector<runtime::FaultsRef> IndexChecks::follow(const GraphWalk& walk,
                                                    std::span<const runtime::BufferRef> inputs) const {
  const std::span<const GraphWalk::Entry> entries = walk.entries();
  std::vector<runtime::FaultsRef> faults;
  for (int word = 0; word < std::ssize(sites_); ++word) {
    if (status_->is_clear(word)) continue;
    const auto& [place, limit, where] = sites_[word];
    faults.resize(entries.size());
    faults[place] = combine(faults[place], faults_of_check(status_, word, Call{limit.op, where}.message(""),
                                                           limit.extent.value()));
  }
  const auto has_faults = [](const runtime::BufferRef& input) { return input->faults() != nullptr; };
  if (faults.empty() && std::ranges::none_of(inputs, has_faults)) return faults;

  faults.resize(entries.size());
  auto input = inputs.begin();
  for (size_t place = 0; place < entries.size(); ++place) {
    if (entries[place].is_input) faults[place] = still_open((*input++)->faults());
    for (const uint32_t operand : walk.operands(entries[place]))
      faults[place] = combine(faults[place], faults[operand]);
  }
  return faults;
}

}  // namespace plait::detail
