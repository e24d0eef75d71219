#include "frontend/tracing.h"

#include <atomic>

#include "ir/algebra/bounds.h"

namespace plait::detail {
namespace {

constinit std::atomic<uint32_t> trace_count = 0;

}  // namespace

Trace::Trace(Kind kind, const std::optional<ir::Expr>& count)
    : outer_(innermost), kind_(kind), number_(++trace_count), has_own_counter_(count.has_value()) {
  if (kind != Kind::function) {
    depth_ = outer_ == nullptr ? 1 : outer_->depth_ + 1;
    is_inside_a_branch_ = kind == Kind::branch || is_inside_a_branch();
    is_inside_one_that_may_not_run_ = may_be_skipped();
    if (outer_ != nullptr) counters_ = outer_->counters_;
  }
  if (count) counters_.push_back({ir::kFirstCounter + static_cast<int>(counters_.size()), *count});
  innermost = this;
}

bool Trace::require(const ir::Expr& nonnegative, absl::FunctionRef<std::string()> complaint) {
  if (kind_ == Kind::function) {
    if (!has_required(nonnegative)) {
      required_[nonnegative - nonnegative.constant_term()] = nonnegative.constant_term();
      requirements_.push_back({nonnegative, complaint()});
    }
    return !counters_.empty() || ir::counters_in(nonnegative).empty();
  }
  ir::Expr always = nonnegative;
  // Nothing is required of a loop with no iterations.
  if (has_own_counter_ && mentions_size(always, counters_.back().size))
    always = max(lowest(always, counters().last(1)), -counters_.back().count);
  if (ir::Bounds().proves_nonnegative(always)) return true;
  return !always.is_constant() && outer_ != nullptr && outer_->require(always, complaint);
}

bool Trace::has_required(const ir::Expr& nonnegative) const {
  if (kind_ != Kind::function) return outer_ != nullptr && outer_->has_required(nonnegative);
  const auto found = required_.find(nonnegative - nonnegative.constant_term());
  return found != required_.end() && found->second <= nonnegative.constant_term();
}

bool is_always_nonnegative(const ir::Expr& expr) {
  if (ir::Bounds().proves_nonnegative(expr)) return true;
  const Trace* const trace = Trace::current();
  return trace != nullptr && !trace->counters().empty() &&
         ir::Bounds().proves_nonnegative(lowest(expr, trace->counters()));
}

}  // namespace plait::detail
