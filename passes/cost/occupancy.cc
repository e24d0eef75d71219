#include "passes/cost/occupancy.h"

#include <algorithm>
#include <cmath>

namespace plait::passes {
namespace {

constexpr int kMaxThreadRegisters = 255;
// A thread is given registers, and a block shared memory, in multiples of these.
constexpr int kRegisterUnit = 8;
constexpr int64_t kSharedUnit = 128;
constexpr int64_t kSharedUnitBeforeSm80 = 256;
// From sm_80 on, CUDA takes this much of the shared memory for each block.
constexpr int64_t kReservedSharedBytes = 1024;
// Each warp scheduler of a multiprocessor has its own part of the registers, and a warp lies in one part.
constexpr int kWarpSchedulers = 4;

template <typename T>
T units_covering(T amount, T unit) {
  return (std::max<T>(amount, 1) + unit - 1) / unit;
}

int64_t allocated_shared_bytes(const ir::Target& target, int64_t bytes) {
  if (!target.has_tensor_cores) return units_covering(bytes, kSharedUnitBeforeSm80) * kSharedUnitBeforeSm80;
  return units_covering(bytes + kReservedSharedBytes, kSharedUnit) * kSharedUnit;
}

// Of one scheduler's part, the registers that lie in one lane of its warps.
int lane_registers(const ir::Target& target) {
  return target.multiprocessor.registers / kWarpSchedulers / target.warp_size;
}

double share_of_whole_rounds(double blocks, double round) {
  return blocks > 0 && round > 0 ? blocks / (std::ceil(blocks / round) * round) : 0;
}

}  // namespace

int resident_blocks(const ir::Target& target, const BlockNeeds& needs) {
  if (needs.registers > kMaxThreadRegisters) return 0;
  const ir::Multiprocessor& whole = target.multiprocessor;
  const int warps = units_covering(needs.threads, target.warp_size);
  const int registers = units_covering(needs.registers, kRegisterUnit) * kRegisterUnit;
  const int by_threads = whole.threads / target.warp_size / warps;
  const int by_registers = lane_registers(target) / registers * kWarpSchedulers / warps;
  const auto by_shared =
      static_cast<int>(whole.shared_bytes / allocated_shared_bytes(target, needs.shared_bytes));
  return std::min({whole.blocks, by_threads, by_registers, by_shared});
}

int register_budget(const ir::Target& target, int threads, int blocks) {
  const int warps_of_scheduler =
      units_covering(blocks * units_covering(threads, target.warp_size), kWarpSchedulers);
  const int share = lane_registers(target) / warps_of_scheduler;
  return std::min(share / kRegisterUnit * kRegisterUnit, kMaxThreadRegisters);
}

double load_balance(const ir::Target& target, double blocks) {
  return share_of_whole_rounds(blocks, target.multiprocessors);
}

}  // namespace plait::passes
