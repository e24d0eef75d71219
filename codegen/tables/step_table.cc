#include "codegen/tables/step_table.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "codegen/tables/formula_builder.h"
#include "ir/plan/steps.h"

namespace plait::codegen {
namespace {

static_assert(int{kPlaitNone} == ir::kNoKernel);

template <class Item>
int32_t end_of(const std::vector<Item>& items) {
  return static_cast<int32_t>(items.size());
}

class StepTableWriter {
 public:
  explicit StepTableWriter(const ir::Plan& plan)
      : plan_(plan),
        routines_(routines_of(plan)),
        first_address_(plan.size_count + plan.local_size_count),
        first_scalar_(first_address_ + end_of(plan.buffers)),
        formulas_(first_scalar_ + plan.scalar_count) {}

  void write(PlaitPlan& table, Arena& arena) && {
    std::vector<int32_t> buffer_bytes;
    for (const ir::PlanBuffer& buffer : plan_.buffers)
      buffer_bytes.push_back(mentions_local_size(plan_, buffer.bytes) ? kPlaitNone : value(buffer.bytes));
    const int32_t sizing_count = formulas_.operations_in_scope();
    add_steps(plan_.steps);

    table.operations = formulas_.close_scope();
    table.sizing_end = table.operations.first + sizing_count;
    table.first_address = first_address_;
    table.first_scalar = first_scalar_;
    table.step_count = end_of(steps_);
    table.max_arguments = max_arguments_;
    formulas_.finish(table.formulas, arena);
    arena.add_copy(table.steps, steps_);
    arena.add_copy(table.arguments, arguments_);
    arena.add_copy(table.swaps, swaps_);
    arena.add_copy(table.buffer_bytes, buffer_bytes);
  }

 private:
  int32_t value(const ir::Expr& expr) { return formulas_.value_of(expr); }
  int32_t number_of(const ir::Routine& routine) const {
    return static_cast<int32_t>(std::ranges::find(routines_, routine) - routines_.begin());
  }
  PlaitSum address(const ir::BufferArgument& place) {
    return {first_address_ + place.buffer, value(place.byte_offset)};
  }

  void add_steps(const ir::Steps& steps) {
    std::vector<int32_t> measures;
    for (const ir::Step& step : steps) {
      const int32_t position = end_of(steps_);
      steps_.emplace_back();
      // An export's bytes must not vary, so the part of the union that a step leaves unused is zero.
      PlaitStep entry;
      std::memset(&entry, 0, sizeof entry);
      std::visit([&](const auto& each) { fill(entry, each); }, step.variant());
      entry.end = end_of(steps_);
      steps_[position] = entry;
      if (entry.kind == kPlaitMeasure) measures.push_back(position);
    }
    // The scope of a measured size lasts to the end of the body.
    for (; !measures.empty(); measures.pop_back())
      steps_[measures.back()].measure.operations = formulas_.close_scope();
  }

  void fill(PlaitStep& entry, const ir::LaunchStep& step) {
    const ir::Launch& launch = plan_.launches[step.launch];
    const int32_t first = end_of(arguments_);
    for (const ir::BufferArgument& place : launch.buffers) arguments_.push_back(address(place));
    for (const ir::Expr& size : launch.sizes) arguments_.push_back({value(size), value(0)});
    for (const int scalar : launch.scalars) arguments_.push_back({first_scalar_ + scalar, value(0)});
    max_arguments_ = std::max(max_arguments_, end_of(arguments_) - first);
    entry.kind = launch.call ? kPlaitCall : kPlaitLaunch;
    entry.launch = {.number = step.launch,
                    .kernel = launch.kernel,
                    .routine = launch.call ? number_of(launch.call->routine) : kPlaitNone,
                    .arguments = {first, end_of(arguments_)},
                    .tasks = value(launch.tasks),
                    .work = value(launch.work),
                    .cost = launch.cost_per_element + ir::kMemoryCost};
  }

  void fill(PlaitStep& entry, const ir::CopyStep& copy) {
    entry.kind = kPlaitCopy;
    entry.copy = {address(copy.to), address(copy.from), value(copy.bytes)};
  }

  void fill(PlaitStep& entry, const ir::LoopStep& loop) {
    entry.kind = kPlaitLoop;
    entry.loop.counter = loop.counter;
    entry.loop.count = loop.count ? value(*loop.count) : kPlaitNone;
    entry.loop.swaps.first = end_of(swaps_);
    for (const auto& [first, second] : loop.swaps)
      swaps_.push_back({first_address_ + first, first_address_ + second, value(plan_.buffers[first].bytes)});
    entry.loop.swaps.end = end_of(swaps_);

    formulas_.open_scope(loop.counter);
    entry.loop.condition = loop.condition ? address(*loop.condition) : PlaitSum{kPlaitNone, kPlaitNone};
    add_steps(loop.body);
    entry.loop.operations = formulas_.close_scope();
  }

  void fill(PlaitStep& entry, const ir::BranchStep& branch) {
    entry.kind = kPlaitBranch;
    entry.branch.predicate = address(branch.predicate);
    add_steps(branch.if_true);
    entry.branch.if_false = end_of(steps_);
    add_steps(branch.if_false);
  }

  void fill(PlaitStep& entry, const ir::MeasureStep& measure) {
    entry.kind = kPlaitMeasure;
    entry.measure.source = address(measure.source);
    entry.measure.size = measure.size;
    formulas_.open_scope(measure.size);
  }

  const ir::Plan& plan_;
  std::vector<ir::Routine> routines_;
  int32_t first_address_;
  int32_t first_scalar_;
  FormulaBuilder formulas_;
  std::vector<PlaitStep> steps_;
  std::vector<PlaitSum> arguments_;
  std::vector<PlaitSwap> swaps_;
  int32_t max_arguments_ = 0;
};

}  // namespace

void write_step_table(const ir::Plan& plan, PlaitPlan& table, Arena& arena) {
  StepTableWriter(plan).write(table, arena);
}

}  // namespace plait::codegen
