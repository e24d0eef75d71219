#include "frontend/engine/index_checks.h"

#include <algorithm>

#include "frontend/errors.h"
#include "frontend/regions/control.h"

namespace plait::detail {
namespace {

runtime::FaultsRef faults_at(const CheckSubject& subject, Caller where,
                             const std::shared_ptr<const runtime::Status>& status, int word) {
  if (const auto* limit = std::get_if<IndexLimit>(&subject))
    return faults_of_check(status, word, Call{limit->op, where}.message(""), limit->extent.value());
  const auto routine = std::get<ir::LinalgRoutine>(subject);
  return faults_of_check(status, word, Call{public_name(routine), where}.message(""), routine);
}

}  // namespace

void IndexChecks::add_sites(uint32_t place, const Node& node) {
  if (node.form != Form::control) return sites_.push_back({place, subject_of(node), node.where});
  for (const Body& body : control_of(node).bodies) {
    for (const InnerCheck& check : body.checks) sites_.push_back({place, check.subject, check.where});
  }
}

std::byte* IndexChecks::start_sites(const runtime::Backend& backend) {
  const auto status =
      std::make_shared<const runtime::Status>(backend, static_cast<int>(sites_.size() - started_));
  for (int word = 0; started_ < sites_.size(); ++started_) {
    sites_[started_].status = status;
    sites_[started_].word = word++;
  }
  return status->address();
}

std::vector<runtime::FaultsRef> IndexChecks::follow(const GraphWalk& walk) const {
  const auto has_faults = [](const GraphWalk::Entry& entry) {
    return entry.is_input && entry.node->owner().buffer->faults() != nullptr;
  };
  if (started_ == 0 && std::ranges::none_of(walk.entries(), has_faults)) return {};
  std::vector<runtime::BufferRef> inputs;
  for (const GraphWalk::Entry& entry : walk.entries()) {
    if (entry.is_input) inputs.push_back(entry.node->owner().buffer);
  }
  return follow(walk, inputs);
}

std::vector<runtime::FaultsRef> IndexChecks::follow(const GraphWalk& walk,
                                                    std::span<const runtime::BufferRef> inputs) const {
  const std::span<const GraphWalk::Entry> entries = walk.entries();
  std::vector<runtime::FaultsRef> faults;
  for (const auto& [place, subject, where, status, word] : std::span(sites_).first(started_)) {
    if (status->is_clear(word)) continue;
    faults.resize(entries.size());
    faults[place] = combine(faults[place], faults_at(subject, where, status, word));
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
