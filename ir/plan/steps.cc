#include "ir/plan/steps.h"

#include <algorithm>

#include "ir/overloaded.h"

namespace plait::ir {
namespace {

template <class Part>
void visit_part(const std::function<void(Part&)>& visit, Part& part) {
  if (visit) visit(part);
}

void visit_place(BufferArgument& place, const PartVisitor& visitor) {
  visit_part(visitor.buffer, place.buffer);
  visit_part(visitor.expr, place.byte_offset);
}

void visit_loop(LoopStep& loop, const PartVisitor& visitor) {
  visit_part(visitor.local_size, loop.counter);
  visit_part(visitor.origin, loop.origin);
  if (loop.count) visit_part(visitor.expr, *loop.count);
  if (loop.condition) visit_place(*loop.condition, visitor);
  for (auto& [first, second] : loop.swaps) {
    visit_part(visitor.buffer, first);
    visit_part(visitor.buffer, second);
  }
  visit_parts(loop.body, visitor);
}

}  // namespace

Steps launches_in_order(const Plan& plan) {
  Steps steps;
  steps.reserve(plan.launches.size());
  for (int launch = 0; launch < std::ssize(plan.launches); ++launch) steps.emplace_back(LaunchStep{launch});
  return steps;
}

bool is_straight(const Plan& plan) {
  int next = 0;
  return std::ranges::all_of(plan.steps, [&](const Step& step) {
    const auto* launch = std::get_if<LaunchStep>(&step.variant());
    return launch != nullptr && launch->launch == next++;
  });
}

void for_each_step(const Step& step, absl::FunctionRef<void(const Step&)> visit) {
  visit(step);
  if (const auto* loop = std::get_if<LoopStep>(&step.variant())) for_each_step(loop->body, visit);
  if (const auto* branch = std::get_if<BranchStep>(&step.variant())) {
    for_each_step(branch->if_true, visit);
    for_each_step(branch->if_false, visit);
  }
}

void for_each_step(const Steps& steps, absl::FunctionRef<void(const Step&)> visit) {
  for (const Step& step : steps) for_each_step(step, visit);
}

bool writes(const Plan& plan, const Launch& launch, size_t argument) {
  if (launch.call) return launch.call->uses[argument] != LibraryCall::Use::read;
  return plan.kernels[launch.kernel].memories[argument].written;
}

void for_each_access(const Plan& plan, const Step& step,
                     absl::FunctionRef<void(const BufferArgument&, bool is_written)> visit) {
  const auto of_launch = [&](const LaunchStep& own) {
    const Launch& launch = plan.launches[own.launch];
    for (size_t k = 0; k < launch.buffers.size(); ++k) visit(launch.buffers[k], writes(plan, launch, k));
  };
  const auto of_copy = [&](const CopyStep& copy) {
    visit(copy.from, false);
    visit(copy.to, true);
  };
  const auto of_loop = [&](const LoopStep& loop) {
    if (loop.condition) visit(*loop.condition, false);
    for (const auto& [first, second] : loop.swaps) {
      visit({first, 0}, true);
      visit({second, 0}, true);
    }
  };
  std::visit(Overloaded{of_launch, of_copy, of_loop,
                        [&](const BranchStep& branch) { visit(branch.predicate, false); },
                        [&](const MeasureStep& measure) { visit(measure.source, false); }},
             step.variant());
}

std::vector<Routine> routines_of(const Plan& plan) {
  std::vector<Routine> routines;
  for (const Launch& launch : plan.launches) {
    if (launch.call && std::ranges::count(routines, launch.call->routine) == 0)
      routines.push_back(launch.call->routine);
  }
  return routines;
}

int last_size_in(const Expr& expr) {
  int last = -1;
  for (const Term& term : expr.terms()) {
    for (const Atom& atom : term.factors) {
      if (atom.kind == Atom::Kind::size) last = std::max(last, atom.id);
      if (!atom.is_leaf()) last = std::max({last, last_size_in(atom.left()), last_size_in(atom.right())});
    }
  }
  return last;
}

void visit_parts(Steps& steps, const PartVisitor& visitor) {
  const auto of_copy = [&](CopyStep& copy) {
    visit_place(copy.to, visitor);
    visit_place(copy.from, visitor);
    visit_part(visitor.expr, copy.bytes);
  };
  const auto of_branch = [&](BranchStep& branch) {
    visit_part(visitor.origin, branch.origin);
    visit_place(branch.predicate, visitor);
    visit_parts(branch.if_true, visitor);
    visit_parts(branch.if_false, visitor);
  };
  const auto of_measure = [&](MeasureStep& measure) {
    visit_place(measure.source, visitor);
    visit_part(visitor.local_size, measure.size);
  };
  const Overloaded of_step{[&](LaunchStep& step) { visit_part(visitor.launch, step.launch); },
                           [&](LoopStep& loop) { visit_loop(loop, visitor); }, of_copy, of_branch,
                           of_measure};
  for (Step& step : steps) std::visit(of_step, step.variant());
}

void visit_parts(Launch& launch, const PartVisitor& visitor) {
  for (BufferArgument& argument : launch.buffers) visit_place(argument, visitor);
  for (Expr& size : launch.sizes) visit_part(visitor.expr, size);
  for (Expr* expr : {&launch.tasks, &launch.work, &launch.bytes_read, &launch.bytes_written})
    visit_part(visitor.expr, *expr);
}

}  // namespace plait::ir
