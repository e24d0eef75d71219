#include "passes/lower/mma.h"

#include "passes/lower/accumulator.h"
#include "passes/lower/combine_lanes.h"
#include "passes/lower/loops.h"
#include "passes/nest/nest_builder.h"

namespace plait::passes {
namespace {

// The sums are numbered by their row, and then by their column.
class MmaLowering {
 public:
  MmaLowering(Scope& scope, const tree::Mma& mma, Values& values)
      : scope_(scope),
        mma_(mma),
        values_(values),
        stage_(*values.stages().open(mma.total.value_or(mma.dot))),
        depth_(values.nest().values[mma.dot].reduction.loops) {
    for (const Jam& jam : scope.jams) {
      if (!jam.loop->variables.intersects(depth_))
        (jam.loop->variables.intersects(mma.rows) ? rows_ : columns_).push_back(jam);
    }
  }

  void run() {
    // A GPU's stage is in registers already, so there the sums go on from their totals.
    const bool resumes = scope_.target().is_gpu();
    const DType dtype = values_.nest().values[mma_.dot].dtype;
    int depth_lanes = 1;
    for (const tree::Loop& loop : mma_.depth) depth_lanes *= loop.lanes;

    State sums;
    for_each_sum([&](Scope& at) {
      const int lanes = std::max(stage_.lanes_in(at), depth_lanes);
      sums.push_back(resumes ? stage_.load(at) : at.constant(ir::Literal{dtype, 0}, lanes));
    });
    sums = add_depth(scope_, mma_.depth, sums);

    const ValueId* next = sums.data();
    for_each_sum([&](Scope& at) {
      ValueId sum = *next++;
      if (depth_lanes > 1) sum = combine_lanes(at, {ir::Combiner::sum, {dtype}}, {sum})[0];
      stage_.store(at, stage_.node->accumulates && !resumes ? added_to_total(at, sum) : sum);
    });
  }

 private:
  void for_each_sum(absl::FunctionRef<void(Scope&)> body) {
    for_each_copy(scope_, rows_, [&](Scope& row) { for_each_copy(row, columns_, body); });
  }

  State add_depth(Scope& scope, std::span<const tree::Loop> loops, const State& sums) {
    if (loops.empty()) return add_terms(scope, sums);
    return iterate(scope, loops.front(), sums, [&](Scope& step, const State& before) {
      if (!loops.front().lookaheads.empty()) prefetch(step, loops.front().lookaheads);
      return step.keep_masked_lanes(add_depth(step, loops.subspan(1), before), before);
    });
  }

  // Once for the whole step, at its first row, column and depth.
  void prefetch(Scope& step, std::span<const tree::Lookahead> lookaheads) const {
    const std::vector<Jam> jams = step.jams;
    at_first_copy(step, jams, [&](Scope& at) {
      for (const auto& [memory, index] : lookaheads)
        values_.prefetch(at, memory, at.bounds().substitute(index, at.positions), 1);
    });
  }

  ValueId plus_term_of_total(Scope& at, ValueId sum, ValueId before) const {
    const Nest& nest = values_.nest();
    const auto& operands = nest.values[*mma_.total].operands;
    const std::vector<bool> needed = needed_by(nest, operands, {&mma_.dot, 1});
    for (Nest::ValueId id = 0; id < nest.value_count(); ++id) {
      if (const LiveStage* stage = needed[id] ? values_.stages().complete(id, at.bound) : nullptr)
        at.values[id] = stage->load(at);
    }
    at.values[mma_.dot] = sum;
    const State factors = values_.evaluate(at, operands);
    return multiply_add(at, factors[0], factors[1], before, at.target().has_fma);
  }

  ValueId plus_product(const Scope& scope, ValueId left, ValueId right, ValueId sum) const {
    const Nest& nest = values_.nest();
    if (nest.values[mma_.left].kind != Nest::Value::Kind::pack)
      return multiply_add(scope, left, right, sum, scope.target().has_fma);
    const ValueId result = scope.add_value(scope.type_of(sum));
    scope.add(
        ir::Dot{result, left, right, sum, packed_dtype(nest, mma_.left), packed_dtype(nest, mma_.right)});
    return result;
  }

  // The masked lanes of a tail may lie on the totals of the next run of columns.
  ValueId added_to_total(Scope& at, ValueId sum) const {
    const ValueId before = stage_.load(at);
    const ValueId after =
        mma_.total ? plus_term_of_total(at, sum, before) : at.compute(ir::Op::add, {before, sum});
    if (at.vector.empty()) return after;
    const Scope& columns = at.binder(at.vector.last());
    const bool is_one_run = columns.opened_by->variables == stage_.buffer->dimensions.back().variables;
    return columns.guard.empty() || is_one_run ? after
                                               : at.select(at.predicate(columns.guard), after, before);
  }

  static int copies_in(const std::vector<Jam>& jams) {
    int copies = 1;
    for (const Jam& jam : jams) copies *= jam.loop->copies;
    return copies;
  }

  // The left operands of all the steps wait in registers, and each column is finished before the next begins.
  // Its steps then share what they can.
  void add_column_by_column(Scope& scope, const std::vector<Jam>& steps, State& sums) {
    State lefts;
    for_each_copy(scope, steps, [&](Scope& step) {
      for_each_copy(step, rows_, [&](Scope& row) { lefts.push_back(values_.operand(row, mma_.left)); });
    });
    ValueId* top = sums.data();
    for_each_copy(scope, columns_, [&](Scope& column) {
      const ValueId* left = lefts.data();
      for_each_copy(column, steps, [&](Scope& step) {
        const ValueId right = values_.operand(step, mma_.right);
        for (int64_t row = 0; row < copies_in(rows_); ++row) {
          ValueId& sum = top[row * copies_in(columns_)];
          sum = plus_product(step, *left++, right, sum);
        }
      });
      ++top;
    });
  }

  State add_terms(Scope& scope, State sums) {
    std::vector<Jam> steps = scope.jams;
    std::erase_if(steps, [&](const Jam& jam) { return !jam.loop->variables.intersects(depth_); });
    const int free_registers = scope.target().vector_registers - static_cast<int>(sums.size());
    if (!scope.target().is_gpu() && copies_in(columns_) > 1 &&
        2 * copies_in(steps) * copies_in(rows_) <= free_registers) {
      add_column_by_column(scope, steps, sums);
      return sums;
    }
    // A thread's adjacent rows come from shared memory in one load.
    const int bundle = rows_.size() == 1 ? std::max(rows_[0].loop->run, 1) : 1;
    for_each_copy(scope, steps, [&](Scope& step) {
      State rights;
      for_each_copy(step, columns_,
                    [&](Scope& column) { rights.push_back(values_.operand(column, mma_.right)); });
      ValueId* sum = sums.data();
      const auto add_rows = [&](Scope& row) {
        const ValueId lefts = values_.operand(row, mma_.left);
        for (int lane = 0; lane < bundle; ++lane) {
          const ValueId left = bundle == 1 ? lefts : row.shuffle({lefts}, {lane});
          for (const ValueId right : rights) {
            *sum = plus_product(row, left, right, *sum);
            ++sum;
          }
        }
      };
      for_each_copy(step, rows_, add_rows, bundle);
    });
    return sums;
  }

  Scope& scope_;
  const tree::Mma& mma_;
  Values& values_;
  const LiveStage& stage_;
  VariableSet depth_;
  std::vector<Jam> rows_;
  std::vector<Jam> columns_;
};

}  // namespace

void lower_mma(Scope& scope, const tree::Mma& mma, Values& values) { MmaLowering(scope, mma, values).run(); }

}  // namespace plait::passes
