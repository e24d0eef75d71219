#include "runtime/execute/interruption.h"

#include <algorithm>
#include <limits>
#include <new>

#include "ir/overloaded.h"
#include "ir/plan/steps.h"

namespace plait::runtime {
namespace {

constexpr double kLeastAdditionsPolled = 1 << 24;

// Time is estimated in bytes of memory traffic. A core does about this many additions in the time that it
// takes to move one byte.
constexpr double kAdditionsPerByte = 8;
// Inputs are saved only if some tenths of a second of work remain, and copying them costs about 1% of that.
// Only for a loop, which may run for hours, are more than kMostSavedBytes saved.
constexpr double kLeastWorkLeft = 4e9;
constexpr double kWorkPerSavedByte = 200;
constexpr int64_t kMostSavedBytes = int64_t{64} << 20;

// What a launch costs besides its work.
constexpr double kWorkPerLaunch = 1 << 8;

// It takes each counter at the middle of its range, and is infinite for a loop with no count.
double estimate_time(const ir::Plan& plan, std::span<const ir::Step> steps, std::vector<int64_t>& sizes) {
  const auto value = [&](const ir::Expr& expr) {
    return static_cast<double>(std::max<int64_t>(expr.evaluate(sizes), 0));
  };
  const auto of_launch = [&](const ir::LaunchStep& step) {
    const ir::Launch& launch = plan.launches[step.launch];
    return std::max({value(launch.work) * (launch.cost_per_element + ir::kMemoryCost) / kAdditionsPerByte,
                     value(launch.bytes_read) + value(launch.bytes_written), kWorkPerLaunch});
  };
  const auto of_loop = [&](const ir::LoopStep& loop) {
    if (!loop.count) return std::numeric_limits<double>::infinity();
    const double count = value(*loop.count);
    sizes[loop.counter] = static_cast<int64_t>(count / 2);
    return count == 0 ? 0 : count * std::max(estimate_time(plan, loop.body, sizes), kWorkPerLaunch);
  };
  const auto of_branch = [&](const ir::BranchStep& branch) {
    return std::max(estimate_time(plan, branch.if_true, sizes), estimate_time(plan, branch.if_false, sizes));
  };
  const ir::Overloaded of_step{of_launch, of_loop, of_branch,
                               [&](const ir::CopyStep& copy) { return 2 * value(copy.bytes); },
                               [](const ir::MeasureStep&) { return 0.0; }};
  double total = 0;
  for (const ir::Step& step : steps) total += std::visit(of_step, step.variant());
  return total;
}

}  // namespace

OverwrittenInputs::OverwrittenInputs(const ir::Plan& plan) {
  std::vector<bool> is_listed(plan.buffers.size());
  for (size_t number = 0; number < plan.steps.size(); ++number) {
    bool measures = false;
    for_each_step(plan.steps[number], [&](const ir::Step& step) {
      measures = measures || std::holds_alternative<ir::MeasureStep>(step.variant());
      for_each_access(plan, step, [&](const ir::BufferArgument& place, bool is_written) {
        if (!is_written || !plan.buffers[place.buffer].donated || is_listed[place.buffer]) return;
        is_listed[place.buffer] = true;
        buffers.push_back(place.buffer);
        first_step = std::min(first_step, number);
      });
    });
    precede_measuring = precede_measuring || (measures && !buffers.empty());
  }
}

// A GPU's launches only queue work and return at once, so there is no point in polling between them.
bool InterruptibleRun::is_long(double additions, const Backend& backend) {
  return additions >= kLeastAdditionsPolled && !backend.target().is_gpu();
}

void InterruptibleRun::before_step(size_t number, std::span<const int64_t> sizes) {
  is_in_loop_ = false;
  if (polls_each_step_) poll();
  if (number != overwritten_.first_step) return;
  if (overwritten_.precede_measuring) return save_inputs();

  can_stop_ = can_stop_ && is_worth_saving(sizes);
  if (!polls_each_step_) poll();  // which tells whether this thread can be interrupted at all
  try {
    if (can_stop_) save_inputs();
  } catch (const std::bad_alloc&) {
    saved_.clear();
    can_stop_ = false;
  }
}

void InterruptibleRun::before_iteration() {
  is_in_loop_ = true;
  before_launch(0);
}

void InterruptibleRun::add_copy(size_t bytes) { unpolled_ += static_cast<double>(bytes) * kAdditionsPerByte; }

void InterruptibleRun::poll() {
  unpolled_ = 0;
  if (!can_stop_) return;
  const Interrupt interrupt = poll_interrupt();
  if (interrupt == Interrupt::now) throw Interrupted();
  can_stop_ = interrupt == Interrupt::not_yet;
}

bool InterruptibleRun::is_worth_saving(std::span<const int64_t> sizes) const {
  // A launch cannot be stopped halfway, so one that overwrites is not part of what a stop would spare.
  std::span<const ir::Step> rest = std::span(plan_.steps).subspan(overwritten_.first_step);
  if (std::holds_alternative<ir::LaunchStep>(rest.front().variant())) rest = rest.subspan(1);
  std::vector<int64_t> typical(sizes.begin(), sizes.end());
  const double work_left = estimate_time(plan_, rest, typical);

  int64_t bytes = 0;
  for (const int buffer : overwritten_.buffers) bytes += plan_.buffers[buffer].bytes.evaluate(sizes);
  if (work_left < std::max(kLeastWorkLeft, kWorkPerSavedByte * static_cast<double>(bytes))) return false;
  return bytes <= kMostSavedBytes || ir::has_step<ir::LoopStep>(plan_.steps);
}

void InterruptibleRun::save_inputs() {
  for (const int number : overwritten_.buffers) {
    const ir::PlanBuffer& buffer = plan_.buffers[number];
    BufferRef copy = backend_.allocate(buffer.bytes.evaluate(arguments_.sizes));
    if (copy->size() == 0) continue;
    backend_.copy(copy->mutable_data(), arguments_.inputs[buffer.index], copy->size());
    saved_.emplace_back(buffer.index, std::move(copy));
  }
}

void InterruptibleRun::restore_inputs() const {
  for (const auto& [input, copy] : saved_)
    backend_.copy(const_cast<std::byte*>(arguments_.inputs[input]), copy->data(), copy->size());
}

}  // namespace plait::runtime
