// A transform on a CPU. A task takes one line for each lane, and keeps them as [position][part][lane].
//
// The operand and the epilogue each run with the vectors that suit their memory. Vectors across the lines are
// what the transform needs. Vectors along a line go through transposes in registers, a square tile at a time.
#include <algorithm>
#include <bit>
#include <cmath>

#include <absl/strings/str_cat.h>

#include "passes/cost/traffic.h"
#include "passes/lower/indexing.h"
#include "passes/lower/loops.h"
#include "passes/nest/accesses.h"
#include "passes/nest/interior.h"
#include "passes/nest/nest_builder.h"
#include "passes/strategies/fourier/limits.h"
#include "passes/strategies/fourier/line_transform.h"
#include "passes/strategies/fourier/transform_nest.h"

namespace plait::passes {
namespace {

// So many positions of a line are read or written in a row, before the next line's.
constexpr int64_t kStretch = 128;
// No hardware prefetcher follows so many lines at once, so each stretch prefetches that of a later line.
constexpr int64_t kLinesAhead = 2;

struct Arrangement {
  int lanes = 1;
  // The variable whose adjacent iterations are a task's lines. With none, they are adjacent in row-major
  // order.
  std::optional<int> across;
  bool reads_across = false;
  bool writes_across = false;
};

int64_t rounded_up(int64_t count, int64_t multiple) { return (count + multiple - 1) / multiple * multiple; }

// Chooses by a count of the instructions for each position of a task's lines.
class Arranger {
 public:
  Arranger(const TransformNest& transform, const Conditions& interior, ir::SizeOracle& sizes)
      : transform_(transform), interior_(interior), sizes_(sizes) {}

  Arrangement run(int most_lanes) {
    const Expr lines = transform_.count(transform_.over_lines());
    lanes_ = static_cast<int>(std::bit_ceil(
        static_cast<uint64_t>(std::clamp<int64_t>(lines.as_constant().value_or(most_lanes), 1, most_lanes))));
    if (lanes_ == 1) return {.reads_across = true, .writes_across = true};

    const std::vector<Expr> read = transform_.operand_indices();
    const std::vector<Expr> written = transform_.epilogue_indices();
    const double reading = cost_along(read, transform_.along_operand(), transform_.operand.size());
    const double writing = cost_along(written, transform_.along_result(), transform_.results.size());
    const double stages = 4 * std::log2(transform_.fourier.length);
    Arrangement best{.lanes = lanes_};
    double least = (reading + stages + writing) * waste(lines);
    for (const int variable : transform_.over_lines()) {
      const double reading_across = cost_of_vectors(read, variable);
      const double writing_across = cost_of_vectors(written, variable);
      const double cost = (std::min(reading, reading_across) + stages + std::min(writing, writing_across)) *
                          waste(transform_.nest.extents[variable]);
      if (cost >= least) continue;
      least = cost;
      best = {lanes_, variable, reading_across < reading, writing_across < writing};
    }
    return best;
  }

 private:
  // Lanes for each element, in a loop of this extent.
  double waste(const Expr& extent) const {
    const double count = std::max(sizes_.estimate(extent), 1.0);
    return std::ceil(count / lanes_) * lanes_ / count;
  }

  double cost_of_vectors(const std::vector<Expr>& indices, int variable) const {
    double cost = 0;
    for (const Expr& index : indices) {
      const int64_t scattered = int64_t{2} * lanes_;
      const int64_t stride =
          index.coefficient(variable).value_or(scattered).as_constant().value_or(scattered);
      cost += static_cast<double>(std::clamp<int64_t>(2 * std::abs(stride) - 1, 1, scattered));
    }
    return cost;
  }

  double cost_along(std::vector<Expr> indices, int variable, size_t transposes) const {
    for (Expr& index : indices) index = index_given(index, interior_);
    return (cost_of_vectors(indices, variable) + static_cast<double>(transposes) * (2 + std::log2(lanes_))) *
           waste(transform_.nest.extents[variable]);
  }

  const TransformNest& transform_;
  const Conditions& interior_;
  ir::SizeOracle& sizes_;
  int lanes_ = 1;
};

// Each round swaps one bit of the lane with the same bit of the vector's number.
std::vector<ValueId> transposed(const Scope& scope, std::vector<ValueId> rows) {
  const auto lanes = static_cast<int>(rows.size());
  for (int bit = 1; bit < lanes; bit *= 2) {
    std::vector<int> low(lanes), high(lanes);
    for (int lane = 0; lane < lanes; ++lane) {
      low[lane] = (lane & bit) == 0 ? lane : lanes + lane - bit;
      high[lane] = low[lane] + bit;
    }
    for (int row = 0; row < lanes; ++row) {
      if ((row & bit) != 0) continue;
      const ValueId first = rows[row];
      rows[row] = scope.shuffle({first, rows[row + bit]}, low);
      rows[row + bit] = scope.shuffle({first, rows[row + bit]}, high);
    }
  }
  return rows;
}

class CpuTransform {
 public:
  CpuTransform(const TransformNest& transform, const ir::Target& target, ir::SizeOracle& sizes)
      : transform_(transform),
        nest_(transform.nest),
        interior_(find_central_conditions(nest_, needed_by(nest_, transform.operand),
                                          transform.along_operand(), sizes)),
        way_(Arranger(transform, interior_, sizes).run(target.vector_bytes / byte_size(transform.dtype))),
        lanes_(way_.lanes),
        lane_(lane_among(lanes_)),
        schedule_(nest_),
        values_(schedule_, result_, sizes),
        root_(result_.kernel, target),
        memory_(root_.add_memory(ir::Space::local, transform.dtype,
                                 2 * rounded_up(staged_length(transform.fourier) + 1, lanes_) * lanes_)),
        lines_(root_, transform.fourier, transform.dtype,
               {memory_, lanes_, [this](const Expr& position) { return position * 2 * lanes_; }, lanes_}) {
    result_.kernel.index_dtype = narrowest_index_dtype(nest_, target, sizes);
    if (!way_.reads_across) plan_prefetches();
    if (target.has_streaming_stores && lanes_ * byte_size(transform.dtype) == target.vector_bytes)
      plan_streaming(target, sizes);
  }

  TransformKernel run() && {
    root_.enter_nest(nest_.extents);
    const VariableSet shared_out = way_.across ? VariableSet::of(*way_.across) : transform_.over_lines();
    const VariableSet outer = transform_.over_lines() - shared_out;
    const Expr lines = transform_.count(shared_out);
    const Expr blocks = ceil_div(lines, lanes_);
    result_.tasks = transform_.count(outer) * blocks;
    for_each_task(root_, result_.tasks, 1, 1, [&](Scope& task, const Expr& number) {
      transform_.bind_line(task, outer, floor_div(number, blocks));
      const Expr first = task.bounds().simplify(outer.empty() ? number : mod(number, blocks)) * lanes_;
      const Block block{shared_out, first,
                        is_multiple_of(lines, lanes_) ? lanes_ : min(lanes_, lines - first)};
      way_.reads_across ? read_across(task, block) : read_along(task, block);
      lines_.run(task, lane_);
      way_.writes_across ? write_across(task, block) : write_along(task, block);
    });
    return {std::move(result_), summary()};
  }

 private:
  // The lines of a task.
  struct Block {
    VariableSet variables;
    Expr first;
    Expr count;
  };

  std::string summary() const {
    if (lanes_ == 1) return "a line at a time";
    return absl::StrCat(lanes_, " lines at a time, read ", way_.reads_across ? "across" : "along",
                        " them and written ", way_.writes_across ? "across" : "along", " them");
  }

  void plan_prefetches() {
    const int line = way_.across.value_or(transform_.over_lines().last());
    for (Nest::ValueId id = 0; id < nest_.value_count(); ++id) {
      const Nest::Value& value = nest_.values[id];
      if (value.kind != Nest::Value::Kind::load || !value.variables.contains(transform_.along_operand()))
        continue;
      const Expr stride = index_given(value.index, interior_).coefficient(line).value_or(0);
      if (stride.variables().empty()) schedule_.load_prefetch[id] = stride * kLinesAhead;
    }
  }

  // Results bypass the cache if the launch touches more than half of the last one, which the cores share.
  void plan_streaming(const ir::Target& target, ir::SizeOracle& sizes) {
    if (sizes.is_at_most(bytes_read(nest_) + bytes_written(nest_), target.caches.last_level / 2 - 1)) return;
    const int variable = way_.writes_across ? way_.across.value_or(0) : transform_.along_result();
    for (size_t id = 0; id < nest_.stores.size(); ++id) {
      const Nest::Store& store = nest_.stores[id];
      // The lowering interleaves the parts of complex numbers, and then looks at their alignment.
      schedule_.is_nontemporal[id] = nest_.memories[store.memory].alignment >= target.vector_bytes &&
                                     (store.index.coefficient(variable) == Expr(2) ||
                                      is_aligned_along(store.index, variable, lanes_, &sizes));
    }
  }

  void repeat(Scope& scope, const Expr& count, absl::FunctionRef<void(Scope&, const Expr&)> body) const {
    scope.repeat(ir::LoopKind::serial, 0, count, body);
  }

  // Gives `body` each position along the variable, with the block's lines in the lanes.
  void for_each_position(Scope& task, const Block& block, int variable,
                         absl::FunctionRef<void(Scope&, const Expr&)> body) const {
    task.nest([&](Scope& lines) {
      if (way_.across) {
        lines.bind(*way_.across, block.first + lane_, lanes_, {block.count - 1 - lane_});
      } else {
        transform_.bind_line(lines, block.variables, block.first);
      }
      repeat(lines, nest_.extents[variable], [&](Scope& inner, const Expr& position) {
        inner.bind(variable, position);
        body(inner, position);
      });
    });
  }

  void read_across(Scope& task, const Block& block) {
    const int parts = static_cast<int>(transform_.operand.size());
    for_each_position(task, block, transform_.along_operand(), [&](Scope& inner, const Expr& position) {
      const State operand = values_.evaluate(inner, transform_.operand);
      for (int part = 0; part < parts; ++part)
        inner.add(
            ir::Store{{memory_, (position * parts + part) * lanes_ + lane_, {}}, operand[part], lanes_});
    });
  }

  void write_across(Scope& task, const Block& block) {
    for_each_position(task, block, transform_.along_result(), [&](Scope& inner, const Expr& /*position*/) {
      for (const TransformNest::Result& result : transform_.results) {
        const Expr position = inner.bounds().substitute(result.position, inner.positions);
        inner.values[result.value] =
            inner.load(lines_.result_at(inner, position, result.part, lane_), lanes_);
      }
      transform_.emit_epilogue(inner, values_);
    });
  }

  // Gives `body` the first position of each stretch along the variable, and the number of vectors in it.
  void for_each_stretch(Scope& task, int variable,
                        absl::FunctionRef<void(Scope&, const Expr& first, const Expr& steps)> body) const {
    const Expr steps = ceil_div(nest_.extents[variable], lanes_);
    const int64_t most = kStretch / lanes_;
    repeat(task, ceil_div(steps, most), [&](Scope& inner, const Expr& stretch) {
      body(inner, stretch * kStretch, is_multiple_of(steps, most) ? most : min(most, steps - stretch * most));
    });
  }

  void for_each_vector(Scope& line, int variable, const Expr& first, const Expr& steps,
                       absl::FunctionRef<void(Scope&, const Expr& step)> body) const {
    const Expr& extent = nest_.extents[variable];
    repeat(line, steps, [&](Scope& inner, const Expr& step) {
      const Expr position = first + step * lanes_ + lane_;
      inner.bind(variable, position, lanes_,
                 is_multiple_of(extent, lanes_) ? Conditions() : Conditions{extent - 1 - position});
      body(inner, step);
    });
  }

  // 1 if the stretch of the scope's line lies in the interior, and else 0.
  Expr is_in_interior(const Scope& line, const Expr& first) const {
    const int variable = transform_.along_operand();
    Exprs positions = line.positions;
    Expr least = 0;
    for (const Expr& end : {first, min(first + kStretch, nest_.extents[variable]) - 1}) {
      positions[variable] = end;
      for (const Expr& condition : interior_)
        least = min(least, line.bounds().substitute(condition, positions));
    }
    return max(least + 1, 0);
  }

  // Each tile is written where its transpose belongs, and transposed in place. Spare lanes get the last line.
  void read_along(Scope& task, const Block& block) {
    const int variable = transform_.along_operand();
    const int parts = static_cast<int>(transform_.operand.size());
    for_each_stretch(task, variable, [&](Scope& stretch, const Expr& first, const Expr& steps) {
      const auto place = [&](const Expr& step, const Expr& row, const Expr& part) {
        return ir::Access{memory_, ((first + step * lanes_ + row) * parts + part) * lanes_ + lane_, {}};
      };
      repeat(stretch, lanes_, [&](Scope& line, const Expr& row) {
        transform_.bind_line(line, block.variables,
                             block.first + line.bounds().simplify(min(row, block.count - 1)));
        const auto read = [&](const Expr& count, const Conditions& known) {
          for_each_vector(line, variable, first, count, [&](Scope& inner, const Expr& step) {
            inner.known = known;
            const State operand = values_.evaluate(inner, transform_.operand);
            for (int part = 0; part < parts; ++part)
              inner.add(ir::Store{place(step, row, part), operand[part], lanes_});
          });
        };
        if (interior_.empty()) return read(steps, {});
        const Expr is_inside = is_in_interior(line, first);
        read(steps * is_inside, interior_);
        read(steps - steps * is_inside, {});
      });
      repeat(stretch, steps, [&](Scope& tiles, const Expr& step) {
        repeat(tiles, parts, [&](Scope& tile, const Expr& part) {
          transpose(
              tile, [&](int row) { return place(step, row, part); },
              [&](int row) { return place(step, row, part); });
        });
      });
    });
  }

  void transpose(const Scope& scope, absl::FunctionRef<ir::Access(int)> from,
                 absl::FunctionRef<ir::Access(int)> to) const {
    std::vector<ValueId> rows(lanes_);
    for (int row = 0; row < lanes_; ++row) rows[row] = scope.load(from(row), lanes_);
    rows = transposed(scope, std::move(rows));
    for (int row = 0; row < lanes_; ++row) scope.add(ir::Store{to(row), rows[row], lanes_});
  }

  // The results that a stretch needs are first transposed into a buffer.
  void write_along(Scope& task, const Block& block) {
    const int variable = transform_.along_result();
    std::vector<Expr> positions;
    for (const TransformNest::Result& result : transform_.results) {
      if (std::ranges::count(positions, result.position) == 0) positions.push_back(result.position);
    }
    const int buffer =
        task.add_memory(ir::Space::local, transform_.dtype, std::ssize(positions) * 2 * kStretch * lanes_);
    const auto place = [&](const Expr& position, const Expr& part, const Expr& step, const Expr& row) {
      const int64_t number = std::ranges::find(positions, position) - positions.begin();
      return ir::Access{buffer, ((number * 2 + part) * lanes_ + row) * kStretch + step * lanes_ + lane_, {}};
    };

    for_each_stretch(task, variable, [&](Scope& stretch, const Expr& first, const Expr& steps) {
      for (const Expr& position : positions) {
        repeat(stretch, steps, [&](Scope& tiles, const Expr& step) {
          std::vector<ir::Access> rows;
          for (int row = 0; row < lanes_; ++row) {
            Expr own = first + step * lanes_ + row;
            if (!is_multiple_of(nest_.extents[variable], lanes_)) own = min(own, nest_.extents[variable] - 1);
            rows.push_back(lines_.result_at(tiles, position.substitute(variable, own), 0, lane_));
          }
          repeat(tiles, result_side(transform_.fourier).parts(), [&](Scope& tile, const Expr& part) {
            for (ir::Access& row : rows) row.index = row.index + part * lanes_;
            transpose(
                tile, [&](int row) { return rows[row]; },
                [&](int row) { return place(position, part, step, row); });
          });
        });
      }
      repeat(stretch, block.count, [&](Scope& line, const Expr& row) {
        transform_.bind_line(line, block.variables, block.first + row);
        for_each_vector(line, variable, first, steps, [&](Scope& inner, const Expr& step) {
          for (const TransformNest::Result& result : transform_.results)
            inner.values[result.value] = inner.load(place(result.position, result.part, step, row), lanes_);
          transform_.emit_epilogue(inner, values_);
        });
      });
    });
  }

  const TransformNest& transform_;
  const Nest& nest_;
  Conditions interior_;  // under which the operand does not clamp, reflect or wrap
  Arrangement way_;
  int lanes_;
  Expr lane_;
  LoweredNest result_;
  ir::Schedule schedule_;  // it has no tree: this class opens the loops
  Values values_;
  Scope root_;
  int memory_;
  LineTransform lines_;
};

}  // namespace

TransformKernel lower_cpu_transform(const TransformNest& transform, const ir::Target& target,
                                    ir::SizeOracle& sizes) {
  return CpuTransform(transform, target, sizes).run();
}

}  // namespace plait::passes
