// Walks over a plan's tree of steps.
#pragma once

#include <functional>

#include <absl/functional/function_ref.h>

#include "ir/plan/plan.h"

namespace plait::ir {

// A step for each of the plan's launches.
Steps launches_in_order(const Plan& plan);
// Whether those are its steps.
bool is_straight(const Plan& plan);

// Visits each step before those inside it.
void for_each_step(const Step& step, absl::FunctionRef<void(const Step&)> visit);
void for_each_step(const Steps& steps, absl::FunctionRef<void(const Step&)> visit);

// Whether there is a step of this kind at any depth.
template <class Kind>
bool has_step(const Steps& steps) {
  bool found = false;
  for_each_step(steps,
                [&](const Step& step) { found = found || std::holds_alternative<Kind>(step.variant()); });
  return found;
}

// Whether the launch may write the buffer that is this one of its arguments. The plan still has its kernels.
bool writes(const Plan& plan, const Launch& launch, size_t argument);

// Visits the memory that a step reads and writes itself, and not that of the steps inside it. A loop writes
// the buffers that it swaps. The plan still has its kernels.
void for_each_access(const Plan& plan, const Step& step,
                     absl::FunctionRef<void(const BufferArgument&, bool is_written)> visit);

// Those that the plan calls, with no two alike.
std::vector<Routine> routines_of(const Plan& plan);

// The highest size that the expression mentions, or -1.
int last_size_in(const Expr& expr);
inline bool mentions_local_size(const Plan& plan, const Expr& expr) {
  return last_size_in(expr) >= plan.size_count;
}

// What to do with each number and expression, as when one plan is spliced into another. Any may be empty.
struct PartVisitor {
  std::function<void(int&)> buffer;
  std::function<void(int&)> launch;
  std::function<void(int&)> local_size;  // where a step sets it. Its uses are in the expressions
  std::function<void(Expr&)> expr;
  std::function<void(int32_t&)> origin;  // of a loop or a branch
};

// At every depth. It does not follow a launch's number into the plan.
void visit_parts(Steps& steps, const PartVisitor& visitor);
// Its buffers and expressions.
void visit_parts(Launch& launch, const PartVisitor& visitor);

}  // namespace plait::ir
