// The launches of a scan. A task takes whole lines, unless they are long. A GPU then runs look_back.h. A CPU
// cuts each of a few long lines into chunks that depend on its length alone: the first launch totals them,
// and the second starts each from the totals before it.
#include "passes/cost/traffic.h"
#include "passes/lower/indexing.h"
#include "passes/lower/loops.h"
#include "passes/strategies/scan/look_back.h"
#include "passes/strategies/scan/scan_network.h"
#include "passes/strategies/scan/scan_schedule.h"

namespace plait::passes {
namespace {

using ir::Combiner, ir::LoopKind;

constexpr int kCostOfAnElement = 8;

enum class Pass : uint8_t { totals, results };

// Both passes combine in the same order, so a chunk's total has the bits of its last running value.
class ScanKernel {
 public:
  // The last of the nest's memories hold the totals, if the lines are cut.
  ScanKernel(const Lines& lines, Combiner combiner, const ScanSchedule& schedule, const ir::Target& target,
             Pass pass, ir::SizeOracle& sizes)
      : lines_(lines),
        nest_(lines.nest),
        schedule_(schedule),
        target_(target),
        pass_(pass),
        arithmetic_(combiner, nest_.values[lines.operand].dtype),
        operand_(nest_),
        values_(operand_, result_, sizes) {
    operand_.lane_threads = schedule.threads;
    result_.kernel.index_dtype = narrowest_index_dtype(nest_, target, sizes);
    if (!schedule.chunk) return;
    // No chunk follows the last, so it needs no total.
    chunks_ = ceil_div(lines.length(), *schedule.chunk);
    if (pass == Pass::totals) chunks_ = max(chunks_ - 1, 0);
    for (size_t k = nest_.memories.size() - arithmetic_.dtypes().size(); k < nest_.memories.size(); ++k)
      totals_.push_back(
          declare_argument(result_, static_cast<int>(k), nest_.memories[k], pass == Pass::totals));
  }

  LoweredNest run() && {
    Scope root(result_.kernel, target_);
    root.enter_nest(nest_.extents);
    if (schedule_.way == ScanSchedule::Way::along_lines) {
      scan_along_lines(root);
    } else {
      scan_by_columns(root);
    }
    return std::move(result_);
  }

 private:
  // The part of a line that a task takes.
  struct Piece {
    Expr chunk;
    Expr begin;
    Expr count;
  };

  Piece piece_of(const Scope& scope, const Expr& unit) const {
    if (!schedule_.chunk) return {0, 0, lines_.length()};
    const Expr chunk = scope.bounds().simplify(mod(unit, chunks_));
    const Expr begin = chunk * *schedule_.chunk;
    return {chunk, begin,
            pass_ == Pass::totals ? *schedule_.chunk : min(*schedule_.chunk, lines_.length() - begin)};
  }

  ir::Access total_at(const Scope& scope, const Expr& chunk) const {
    Expr line;
    for (const int variable : lines_.others())
      line = line * nest_.extents[variable] + scope.positions[variable];
    return {0, scope.bounds().simplify(chunk * lines_.count(lines_.others()) + line), scope.guard};
  }

  // All that is before the chunk, for each of the scope's lines.
  State total_before(Scope& scope, const Expr& chunk, int lanes) const {
    const auto add = [&](Scope& inner, const Expr& earlier, const State& total) {
      return arithmetic_.accumulate(inner, total,
                                    load_state(inner, totals_, total_at(scope, earlier), lanes));
    };
    return scope.loop(LoopKind::serial, 0, chunk, arithmetic_.identity(scope, lanes), add);
  }

  void store_results(Scope& scope, const State& running) {
    const ValueId value = arithmetic_.to_element(scope, running);
    values_.emit_stores(scope, all_stores(nest_).stores, State(nest_.stores.size(), value));
  }

  // Binds the variable to each position of the range, with the schedule's lanes and threads.
  State for_each_step(Scope& scope, int variable, const Range& range, const State& initial,
                      LoopBody body) const {
    // A mask costs a GPU next to nothing, and a second copy of the body is slow to compile.
    const tree::Loop loop{.variables = VariableSet::of(variable),
                          .lanes = schedule_.lanes,
                          .threads = operand_.lanes_of_block(),
                          .peels_tail = !target_.is_gpu()};
    State result;
    scope.nest([&](Scope& inner) {
      inner.narrow(variable, range);
      result = iterate(inner, loop, initial, body);
    });
    return result;
  }

  // Scans the elements of one step among themselves.
  Scanned scan_step(Scope& scope) {
    const ValueId elements = scope.widen(values_.evaluate(scope, lines_.operand), schedule_.lanes);
    const Scanned part =
        scan_vectors(scope, arithmetic_, elements, std::min(schedule_.threads, target_.warp_size));
    if (schedule_.threads <= target_.warp_size) return part;
    const State running = arithmetic_.settled(scope, part.running);
    int64_t offset = 0;
    const Scanned warps = scan_warp_totals(scope, arithmetic_, arithmetic_.settled(scope, part.total),
                                           schedule_.threads / target_.warp_size, 1, offset);
    scope.add(ir::Barrier{});  // before the next step stores there
    return {arithmetic_.combine(scope, warps.running, running), warps.total};
  }

  void scan_piece(Scope& task, const Piece& piece) {
    const bool follows = schedule_.chunk && pass_ == Pass::results;
    const State before = follows ? total_before(task, piece.chunk, 1) : State();
    const auto step = [&](Scope& inner, const State& carry) {
      const Scanned part = scan_step(inner);
      if (pass_ == Pass::results) {
        const State running = arithmetic_.combine(inner, carry, arithmetic_.widened(inner, part.running));
        store_results(inner, follows ? arithmetic_.combine(inner, before, running) : running);
      }
      return arithmetic_.accumulate(inner, carry, part.total);
    };
    const State total =
        for_each_step(task, lines_.along, {piece.begin, piece.count}, arithmetic_.identity(task), step);
    if (pass_ == Pass::totals) store_state(task, totals_, total_at(task, piece.chunk), total, 1);
  }

  // Lanes past the end of a line hold anything, but they come after every result.
  void scan_along_lines(Scope& root) {
    result_.tasks = lines_.count(lines_.others()) * chunks_;
    for_each_task(root, result_.tasks, schedule_.threads, 1, [&](Scope& task, const Expr& unit) {
      bind_position(task, lines_, lines_.others(), floor_div(unit, chunks_));
      scan_piece(task, piece_of(task, unit));
    });
  }

  // Adjacent units are adjacent lines, or blocks of them.
  void scan_by_columns(Scope& root) {
    const VariableSet across = schedule_.across ? VariableSet::of(*schedule_.across) : VariableSet();
    const Expr columns = lines_.count(across);
    const Expr blocks = ceil_div(columns, schedule_.block);
    const Expr side_by_side = lines_.count(lines_.others() - across) * blocks;
    const auto body = [&](Scope& task, const Expr& unit, const Expr& wanted) {
      const Expr number = schedule_.chunk ? mod(unit, side_by_side) : unit;
      bind_position(task, lines_, lines_.others() - across, floor_div(number, blocks));
      const Expr first = task.bounds().simplify(mod(number, blocks)) * schedule_.block;
      const Expr width =
          is_multiple_of(columns, schedule_.block) ? schedule_.block : min(schedule_.block, columns - first);
      scan_columns(task, piece_of(task, floor_div(unit, side_by_side)), first, width, wanted);
    };
    result_.tasks = for_each_unit(root, side_by_side * chunks_, body);
  }

  // The running values are in memory of the task's own, which on a GPU is one register.
  void scan_columns(Scope& task, const Piece& piece, const Expr& first, const Expr& width,
                    const Expr& wanted) {
    const int lanes = schedule_.lanes;
    const auto for_each_column = [&](Scope& scope, absl::FunctionRef<void(Scope&, const Expr&)> body) {
      if (!schedule_.across) return body(scope, 0);
      for_each_step(scope, *schedule_.across, {first, width}, {}, [&](Scope& inner, const State&) {
        body(inner, inner.slot);
        return State();
      });
    };
    const bool follows = schedule_.chunk && pass_ == Pass::results;
    if (schedule_.across && width.as_constant().value_or(lanes + 1) <= lanes)
      return for_each_column(task,
                             [&](Scope& inner, const Expr& /*slot*/) { scan_one_vector(inner, piece); });
    StateMemories running;
    StateMemories before;
    for (const DType dtype : arithmetic_.dtypes()) {
      running.push_back(task.add_memory(ir::Space::local, dtype, schedule_.block));
      if (follows) before.push_back(task.add_memory(ir::Space::local, dtype, schedule_.block));
    }
    for_each_column(task, [&](Scope& inner, const Expr& slot) {
      store_state(inner, running, {0, slot, {}}, arithmetic_.identity(inner), lanes);
      if (follows) store_state(inner, before, {0, slot, {}}, total_before(inner, piece.chunk, lanes), lanes);
    });
    task.loop(LoopKind::serial, 0, piece.count * wanted, {}, [&](Scope& row, const Expr& step, const State&) {
      row.bind(lines_.along, piece.begin + step);
      for_each_column(row, [&](Scope& inner, const Expr& slot) {
        const ir::Access place{0, slot, {}};
        const State element = arithmetic_.from_element(inner, values_.evaluate(inner, lines_.operand));
        const State value = arithmetic_.accumulate(inner, load_state(inner, running, place, lanes), element);
        store_state(inner, running, place, value, lanes);
        if (pass_ == Pass::results)
          store_results(
              inner,
              follows ? arithmetic_.combine(inner, load_state(inner, before, place, lanes), value) : value);
      });
      return State();
    });
    if (pass_ == Pass::results) return;
    for_each_column(task, [&](Scope& inner, const Expr& slot) {
      store_state(inner, totals_, total_at(inner, piece.chunk),
                  load_state(inner, running, {0, slot, {}}, lanes), lanes);
    });
  }

  // The scope's lanes are all of the task's columns, so their running values stay in registers.
  void scan_one_vector(Scope& columns, const Piece& piece) {
    const int lanes = schedule_.lanes;
    const bool follows = schedule_.chunk && pass_ == Pass::results;
    const State before = follows ? total_before(columns, piece.chunk, lanes) : State();
    const auto add_row = [&](Scope& row, const Expr& step, const State& running) {
      row.bind(lines_.along, piece.begin + step);
      const State element = arithmetic_.from_element(row, values_.evaluate(row, lines_.operand));
      State value = arithmetic_.accumulate(row, running, element);
      if (pass_ == Pass::results)
        store_results(row, follows ? arithmetic_.combine(row, before, value) : value);
      return value;
    };
    const State total =
        columns.loop(LoopKind::serial, 0, piece.count, arithmetic_.identity(columns, lanes), add_row);
    if (pass_ == Pass::totals) store_state(columns, totals_, total_at(columns, piece.chunk), total, lanes);
  }

  const Lines& lines_;
  const Nest& nest_;
  const ScanSchedule& schedule_;
  const ir::Target& target_;
  Pass pass_;
  ScanArithmetic arithmetic_;
  LoweredNest result_;
  ir::Schedule operand_;  // it has no tree: this class opens the loops
  Values values_;
  Expr chunks_ = 1;  // of each line, that this pass takes
  StateMemories totals_;
};

}  // namespace

std::optional<NestPlan> plan_scan(const Nest& nest, const Request& request) {
  const Lines lines = lines_of(nest, *request.ordering, request.sizes);
  const Combiner combiner = request.ordering->node->as<ir::Scan>().combiner;
  const ScanSchedule schedule = schedule_scan(lines, request.target, request.sizes);
  NestPlan result{.memories = lines.nest.memories};
  if (schedule.looks_back) {
    ir::Launch& added = add_scan_with_look_back(result, lines, combiner, schedule, request);
    added.schedule = summarize(schedule, request.target);
    added.bytes_written = bytes_written(lines.nest);
    return result;
  }

  const auto launch = [&](Lines part, Pass pass) -> ir::Launch& {
    part.nest.memories = result.memories;
    LoweredNest lowered = ScanKernel(part, combiner, schedule, request.target, pass, request.sizes).run();
    ir::Launch& added = add_launch_over(result, part, std::move(lowered),
                                        "scan_" + std::string(name(combiner)), kCostOfAnElement);
    added.schedule = summarize(schedule, request.target);
    return added;
  };

  if (schedule.chunk) {
    const ScanArithmetic arithmetic(combiner, lines.nest.values[lines.operand].dtype);
    const Expr totals = lines.count(lines.others()) * ceil_div(lines.length(), *schedule.chunk);
    int bytes = 0;
    for (const DType dtype : arithmetic.dtypes()) {
      result.memories.push_back({.dtype = dtype, .alignment = ir::kBufferAlignment, .elements = totals});
      bytes += byte_size(dtype);
    }
    launch(without_stores(lines), Pass::totals).bytes_written = totals * bytes;
    result.mark_partial("a long scan is split into chunks");
  }
  launch(lines, Pass::results).bytes_written = bytes_written(lines.nest);
  return result;
}

}  // namespace plait::passes
