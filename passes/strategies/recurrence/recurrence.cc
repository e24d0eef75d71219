#include "passes/strategies/recurrence/recurrence.h"

#include <algorithm>
#include <utility>

#include <absl/strings/str_cat.h>

#include "ir/plan/steps.h"
#include "ir/wording.h"
#include "passes/lower/kernel_name.h"
#include "passes/lower/loops.h"
#include "passes/lower/number_sizes.h"
#include "passes/strategies/recurrence/loop_writer.h"

namespace plait::passes {
namespace {

using ir::NodeId, ir::Op;

// What the unrolled statements may cost in all, in additions. It bounds the time to compile them.
constexpr int kMostUnrolledCost = 6000;
constexpr int kMostUnrolledCostOnGpu = 2000;
// A launch takes about as long as so many scalar additions. With one problem the kernel uses no vectors, so
// it is worth having only while it costs less than the launches of a plan's loop.
constexpr int kCostOfALaunch = 256;
// Each lane waits for its own last iteration, so a task interleaves up to so many vectors of problems,
constexpr int kMostVectors = 4;
// while their states take no more than this share of the registers.
constexpr double kShareOfRegisters = 0.4;
constexpr int kThreadsInABlock = 64;
// How many iterations a while loop is taken to have, and a loop inside another, in the choice of threads.
constexpr int kAssumedIterations = 32;

class RecurrencePlanner {
 public:
  RecurrencePlanner(const FlatGraph& flat, NodeId id, const ir::Target& target, ir::SizeOracle& sizes)
      : flat_(flat),
        id_(id),
        loop_(flat.controls.at(id)),
        target_(target),
        sizes_(sizes),
        layout_(lay_out_state(flat, id, sizes)) {}

  Recurrence run() && {
    for (const Expr& extent : layout_.batch) decline_unless(sizes_.assume_nonnegative(extent - 1));
    for (const NodeId state : loop_.parameters)
      result_.is_in_memory.push_back(layout_.versions.contains(state));
    BatchPlace batch{.extents = layout_.batch};
    if (!target_.is_gpu()) choose_vector(batch);
    Exprs tiles = batch.extents;
    if (batch.vector) tiles[*batch.vector] = ceil_div(tiles[*batch.vector], batch.lanes);
    const int threads = !target_.is_gpu() ? 1 : tiles.empty() ? target_.warp_size : kThreadsInABlock;
    result_.launch.tasks = ceil_div(product(tiles), threads);

    Scope root(result_.kernel, target_);
    const auto write = [&](Scope& task, const Expr& unit) {
      place(batch, task, tiles, unit);
      StatementWriter writer(task, batch, result_, budget(), sizes_);
      write_recurrence(flat_, id_, layout_, writer);
      describe(batch, writer.costs());
    };
    for_each_task(root, result_.launch.tasks, threads, 1, [&](Scope& task, const Expr& number) {
      const Expr unit = number * threads + task.thread_number;
      if (is_multiple_of(product(tiles), threads)) return write(task, unit);
      // A block's spare threads skip everything. A condition on each access would take minutes to compile.
      task.repeat(ir::LoopKind::serial, 0, min(product(tiles) - unit, 1),
                  [&](Scope& wanted, const Expr& /*once*/) { write(wanted, unit); });
    });
    result_.launch.sizes = number_sizes(result_.kernel);
    for (int memory = 0; memory < std::ssize(result_.memories); ++memory) add_argument(memory);
    result_.kernel.name = kernel_symbol("loop", to_string(result_.kernel));
    result_.nodes = std::move(layout_.nodes);
    return std::move(result_);
  }

 private:
  int budget() const {
    if (target_.is_gpu()) return kMostUnrolledCostOnGpu;
    if (!layout_.batch.empty()) return kMostUnrolledCost;
    const auto takes_a_launch = [&](NodeId id) {
      const Op op = flat_[id].op;
      return op == Op::reduce || op == Op::scan || op == Op::input || changes_base(op) || is_control(op);
    };
    return static_cast<int>(std::min<int64_t>(
        kMostUnrolledCost, kCostOfALaunch * (2 + std::ranges::count_if(layout_.nodes, takes_a_launch))));
  }

  // The lanes take the last batch axis, along which memory is likely to be adjacent, unless it is short.
  void choose_vector(BatchPlace& batch) const {
    double longest = 0;
    for (int axis = 0; axis < std::ssize(batch.extents); ++axis) {
      const double extent =
          std::min<double>(sizes_.estimate(batch.extents[axis]), target_.vector_bytes / 4.0);
      if (extent < longest) continue;
      longest = extent;
      batch.vector = axis;
    }
    if (!batch.vector) return;
    int narrowest = sizeof(double);
    double state_bytes = 0;
    for (const NodeId id : layout_.nodes) {
      if (flat_[id].op != Op::input || layout_.versions.contains(id) || flat_[id].dtype == DType::boolean)
        continue;
      const int bytes = std::max(byte_size(flat_[id].dtype), 4);
      narrowest = std::min(narrowest, bytes);
      double elements = 1;
      for (int axis = 0; axis < flat_[id].rank(); ++axis) {
        if (layout_.axes.at(id)[axis] == StateLayout::kUnrolled)
          elements *= unrolled_extent(flat_[id].shape[axis]);
      }
      state_bytes += elements * bytes;
    }
    const int one_vector = target_.vector_bytes / narrowest;
    const double problems = sizes_.estimate(product(batch.extents));
    const double extent = sizes_.estimate(batch.extents[*batch.vector]);
    batch.lanes = kMostVectors * one_vector;
    while (batch.lanes > one_vector &&
           (batch.lanes * state_bytes > kShareOfRegisters * target_.vector_registers * target_.vector_bytes ||
            batch.lanes * target_.cores > problems))
      batch.lanes /= 2;
    while (batch.lanes > 2 && batch.lanes >= 2 * extent) batch.lanes /= 2;
  }

  // One that depends on the counter of an inner loop cannot be unrolled.
  double unrolled_extent(const Expr& extent) const {
    decline_unless(!depends_on_own_counter(extent));
    return sizes_.approximate(extent);
  }

  bool depends_on_own_counter(const Expr& expr) const { return ir::last_size_in(expr) >= loop_.counter; }

  // `unit` counts the tiles of the batch in row-major order.
  static void place(BatchPlace& batch, Scope& task, const Exprs& tiles, Expr unit) {
    task.set_lanes(batch.lanes);
    batch.positions.resize(tiles.size());
    for (auto axis = std::ssize(tiles); axis-- > 0;) {
      Expr& position = batch.positions[axis];
      position = task.bounds().simplify(axis == 0 ? unit : mod(unit, tiles[axis]));
      unit = floor_div(unit, tiles[axis]);
      if (axis != batch.vector) continue;
      position = position * batch.lanes + lane_among(batch.lanes);
      if (!is_multiple_of(batch.extents[axis], batch.lanes))
        batch.guard.push_back(batch.extents[axis] - 1 - position);
    }
    batch.guard = task.bounds().simplify(batch.guard);
  }

  void describe(const BatchPlace& batch, std::span<const int> costs) {
    ir::Launch& launch = result_.launch;
    double cost = 0;
    for (auto depth = std::ssize(costs); depth-- > 1;) cost = cost * kAssumedIterations + costs[depth];
    launch.work = product(batch.extents) * loop_.count.value_or(kAssumedIterations);
    launch.cost_per_element = static_cast<int>(std::clamp(cost, 1.0, 1e6));
    launch.reason = "it is a result of a loop";
    launch.strategy = "recurrence";
    const auto in_memory = std::ranges::count(result_.is_in_memory, true);
    launch.schedule =
        absl::StrCat("a loop inside the kernel, with ",
                     in_memory == 0 ? "its state in registers"
                                    : absl::StrCat(ir::counted(in_memory, "state"), " updated in memory"),
                     batch.extents.empty() ? ""
                     : target_.is_gpu()    ? ", and a thread for each problem"
                                           : absl::StrCat(", and ", batch.lanes, " problems at a time"));
  }

  void add_argument(int memory) {
    const auto [kind, number] = result_.memories[memory];
    result_.launch.buffers.push_back({memory, 0});
    if (kind == RecurrenceMemory::Kind::status) return;
    const bool is_read = kind == RecurrenceMemory::Kind::node;
    const ir::Node& node = flat_[is_read                                 ? number
                                 : number < std::ssize(loop_.parameters) ? loop_.parameters[number]
                                                                         : loop_.results[number]];
    Expr& total = is_read ? result_.launch.bytes_read : result_.launch.bytes_written;
    total = total + product(node.shape) * byte_size(node.dtype);
  }

  const FlatGraph& flat_;
  NodeId id_;
  const Control& loop_;
  const ir::Target& target_;
  ir::SizeOracle& sizes_;
  StateLayout layout_;
  Recurrence result_;
};

}  // namespace

std::optional<Recurrence> plan_recurrence(const FlatGraph& flat, NodeId loop, const ir::Target& target,
                                          ir::SizeOracle& sizes) try {
  for (NodeId id = flat.controls.at(loop).first_node; id < loop; ++id) {
    if (flat[id].op == Op::linalg) return std::nullopt;
  }
  return RecurrencePlanner(flat, loop, target, sizes).run();
} catch (const NoRecurrence&) {
  return std::nullopt;
}

}  // namespace plait::passes
