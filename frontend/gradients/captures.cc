#include "frontend/gradients/captures.h"

#include <utility>

#include "frontend/engine/node.h"
#include "frontend/ops/promotion.h"
#include "frontend/record.h"

namespace plait::detail {

Captures::Captures(const Tensors& passed) {
  for (size_t argument = 0; argument < passed.size(); ++argument) {
    const auto use = uses_.try_emplace(TensorAccess::node(passed[argument]), Use{passed[argument], {}}).first;
    use->second.arguments.insert(argument);
  }
  innermost = this;
}

void Captures::follow(const Tensor& result, std::span<Node* const> operands) {
  if (!is_inexact(result.dtype())) return;
  for (Captures* each = innermost; each != nullptr; each = each->outer_) {
    absl::btree_set<size_t> arguments;
    for (const Node* operand : operands) {
      if (const auto use = each->uses_.find(operand); use != each->uses_.end())
        arguments.insert(use->second.arguments.begin(), use->second.arguments.end());
    }
    if (!arguments.empty())
      each->uses_.try_emplace(TensorAccess::node(result), Use{result, std::move(arguments)});
  }
}

Tensor Captures::excuse(const Tensor& x, Caller where) {
  if (innermost == nullptr) return x;
  Tensor view = record_alias(x, where);
  for (Captures* each = innermost; each != nullptr; each = each->outer_)
    each->uses_.erase(TensorAccess::node(view));
  return view;
}

bool Captures::reaches(size_t argument, const Tensor& result) const {
  const auto use = uses_.find(TensorAccess::node(result));
  return use != uses_.end() && use->second.arguments.contains(argument);
}

}  // namespace plait::detail
