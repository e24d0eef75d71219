#include "runtime/execute/interruption.h"

#include <algorithm>
#include <cstring>
#include <new>

namespace plait::runtime {
namespace {

constexpr double kLeastAdditionsPolled = 1 << 24;

// Time is estimated in bytes of memory traffic. A core does about this many additions in the time that it
// takes to move one byte.
constexpr double kAdditionsPerByte = 8;
// Inputs are saved only if some tenths of a second of work remain, and copying them costs about 1% of that.
constexpr double kLeastWorkLeft = 4e9;
constexpr double kWorkPerSavedByte = 200;
constexpr int64_t kMostSavedBytes = int64_t{64} << 20;

}  // namespace

OverwrittenInputs::OverwrittenInputs(const ir::Plan& plan) {
  std::vector<bool> is_listed(plan.buffers.size());
  for (size_t index = 0; index < plan.launches.size(); ++index) {
    const ir::Launch& launch = plan.launches[index];
    const ir::BufferArgument* argument = launch.buffers.data();
    for (const ir::Memory& memory : plan.kernels[launch.kernel].memories) {
      if (memory.space != ir::Space::global) continue;
      const int buffer = argument++->buffer;
      if (!memory.written || !plan.buffers[buffer].donated || is_listed[buffer]) continue;
      is_listed[buffer] = true;
      buffers.push_back(buffer);
      first_launch = std::min(first_launch, index);
    }
  }
}

bool InterruptiblePlan::is_long(std::span<const LaunchSize> costs) {
  double additions = 0;
  for (const LaunchSize& cost : costs) additions += cost.additions;
  return additions >= kLeastAdditionsPolled;
}

void InterruptiblePlan::before_launch(size_t index) {
  if (!can_stop_) return;
  const Interrupt interrupt = poll_interrupt();
  if (interrupt == Interrupt::now) {
    for (const auto& [buffer, copy] : saved_)
      std::memcpy(const_cast<std::byte*>(addresses_[buffer]), copy->data(), copy->size());
    throw Interrupted();
  }
  can_stop_ = interrupt == Interrupt::not_yet && (index != overwritten_.first_launch || try_saving_inputs());
}

bool InterruptiblePlan::try_saving_inputs() try {
  double work_left = 0;
  for (size_t index = overwritten_.first_launch + 1; index < costs_.size(); ++index) {
    const ir::Launch& launch = plan_.launches[index];
    const int64_t traffic = launch.bytes_read.evaluate(sizes_) + launch.bytes_written.evaluate(sizes_);
    work_left += std::max(costs_[index].additions / kAdditionsPerByte, static_cast<double>(traffic));
  }
  int64_t bytes = 0;
  for (const int buffer : overwritten_.buffers) bytes += plan_.buffers[buffer].bytes.evaluate(sizes_);
  if (bytes > kMostSavedBytes ||
      work_left < std::max(kLeastWorkLeft, kWorkPerSavedByte * static_cast<double>(bytes)))
    return false;
  for (const int buffer : overwritten_.buffers) {
    BufferRef copy = Buffer::allocate(plan_.buffers[buffer].bytes.evaluate(sizes_));
    std::memcpy(copy->mutable_data(), addresses_[buffer], copy->size());
    saved_.emplace_back(buffer, std::move(copy));
  }
  return true;
} catch (const std::bad_alloc&) {
  saved_.clear();
  return false;
}

}  // namespace plait::runtime
