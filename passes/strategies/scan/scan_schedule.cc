#include "passes/strategies/scan/scan_schedule.h"

#include <algorithm>
#include <bit>

#include <absl/strings/str_cat.h>

namespace plait::passes {
namespace {

using Way = ScanSchedule::Way;

// Each chunk adds up the totals before it, so there must be few.
constexpr int64_t kMaxChunks = 512;

constexpr int kMaxLanes = 16;
constexpr int64_t kMinBlock = 256;
constexpr int64_t kMaxBlock = 1024;
constexpr double kEnoughCpuTasks = 8;
constexpr double kCpuChunkElements = 1 << 15;
// Cutting reads the operand twice, which only a long line repays.
constexpr double kMinChunks = 8;

constexpr int kLongLineThreads = 256;
constexpr double kShortLine = 16;
constexpr double kEnoughGpuThreads = 1 << 16;
// Up to these lengths, one block or one thread is about as quick as several blocks and a launch to prepare
// them.
constexpr double kLongestRowOfABlock = 8192;
constexpr double kLongestColumnOfAThread = 256;

int lanes_covering(const Expr& extent, int most) {
  return static_cast<int>(std::bit_ceil(
      static_cast<uint64_t>(std::clamp<int64_t>(extent.as_constant().value_or(most), 1, most))));
}

class ScanScheduler {
 public:
  ScanScheduler(const Lines& lines, const ir::Target& target, ir::SizeOracle& sizes)
      : lines_(lines),
        nest_(lines.nest),
        target_(target),
        element_bytes_(byte_size(nest_.values[lines.operand].dtype)),
        length_(sizes.estimate(lines.length())),
        line_count_(sizes.estimate(lines.count(lines.others()))),
        columns_(last() == lines.along ? 1 : sizes.estimate(nest_.extents[last()])) {}

  ScanSchedule run() && {
    if (target_.is_gpu()) {
      schedule_for_gpu();
    } else {
      schedule_for_cpu();
    }
    return std::move(result_);
  }

 private:
  int last() const { return nest_.variable_count() - 1; }

  void cut_if_long(int64_t least_steps) {
    const int64_t step = result_.step();
    if (length_ >= kMinChunks * static_cast<double>(least_steps * step))
      result_.chunk = step * max(ceil_div(lines_.length(), step * kMaxChunks), least_steps);
  }

  void schedule_for_cpu() {
    const int two_registers = std::min(kMaxLanes, 2 * target_.vector_bytes / element_bytes_);
    double side_by_side = 1;
    if (columns_ > 1) {
      result_.way = Way::by_columns;
      result_.across = last();
      result_.lanes = lanes_covering(nest_.extents[last()], two_registers);
      // Long runs of adjacent memory, as far as they leave tasks enough.
      const auto share = static_cast<uint64_t>(line_count_ / (2 * kEnoughCpuTasks));
      result_.block = static_cast<int64_t>(std::bit_floor(std::clamp<uint64_t>(share, kMinBlock, kMaxBlock)));
      side_by_side = std::min(columns_, static_cast<double>(result_.block));
    } else {
      result_.lanes = lanes_covering(lines_.length(), two_registers);
    }
    if (line_count_ / side_by_side < kEnoughCpuTasks)
      cut_if_long(static_cast<int64_t>(kCpuChunkElements / side_by_side) / result_.step());
  }

  void schedule_for_gpu() {
    if (columns_ >= target_.warp_size || length_ <= kShortLine) {
      result_.way = Way::by_columns;
      result_.looks_back = length_ > kLongestColumnOfAThread;
      return;
    }
    const bool is_long = length_ >= 4 * target_.warp_size;
    result_.lanes = is_long ? target_.vector_bytes / std::max(element_bytes_, 4) : 1;
    const bool fills_a_block = length_ >= kLongLineThreads * result_.lanes;
    result_.threads = fills_a_block && line_count_ * target_.warp_size < kEnoughGpuThreads
                          ? kLongLineThreads
                          : target_.warp_size;
    result_.looks_back = length_ > kLongestRowOfABlock;
  }

  const Lines& lines_;
  const Nest& nest_;
  const ir::Target& target_;
  int element_bytes_;
  double length_;
  double line_count_;
  double columns_;  // lines that lie side by side in the result
  ScanSchedule result_;
};

}  // namespace

ScanSchedule schedule_scan(const Lines& lines, const ir::Target& target, ir::SizeOracle& sizes) {
  return ScanScheduler(lines, target, sizes).run();
}

std::string summarize(const ScanSchedule& schedule, const ir::Target& target) {
  const char* way = schedule.way == Way::along_lines ? "a scan along rows" : "a scan down columns";
  const char* chunks = schedule.chunk ? ", in chunks" : "";
  if (!target.is_gpu()) return absl::StrCat(way, chunks, ", vectors of ", schedule.lanes);
  if (schedule.looks_back) return absl::StrCat(way, ", in one pass of tiles that look back");
  if (schedule.way == Way::by_columns) return absl::StrCat(way, ", a thread for each");
  return absl::StrCat(way, ", blocks of ", schedule.threads, " threads");
}

}  // namespace plait::passes
