#include "ir/nest/schedule.h"

namespace plait::ir {
namespace {

void collect_stages(const tree::Body& body, std::vector<const tree::Produce*>& stages) {
  for (const tree::Node& node : body) {
    if (const auto* produce = std::get_if<tree::Produce>(&node.variant())) stages.push_back(produce);
    if (const auto* loop = std::get_if<tree::Loop>(&node.variant())) collect_stages(loop->body, stages);
  }
}

}  // namespace

std::vector<const tree::Produce*> stages_of(const Schedule& schedule) {
  std::vector<const tree::Produce*> stages;
  collect_stages(schedule.body, stages);
  return stages;
}

}  // namespace plait::ir
