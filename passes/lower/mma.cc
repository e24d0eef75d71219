#include "passes/lower/mma.h"

#include "passes/lower/accumulator.h"
#include "passes/lower/combine_lanes.h"
#include "passes/lower/loops.h"

namespace plait::passes {
namespace {

// The sums are numbered by their row, and then by their column.
class MmaLowering {
 public:
  MmaLowering(Scope& scope, const tree::Mma& mma, Values& values)
      : scope_(scope),
        mma_(mma),
        values_(values),
        stage_(*values.stages().open(mma.dot)),
        depth_(values.nest().values[mma.dot].reduction.loops) {
    for (const Jam& jam : scope.jams) {
      if (!jam.loop->variables.intersects(depth_))
        (jam.loop->variables.intersects(mma.rows) ? rows_ : columns_).push_back(jam);
    }
  }

  void run() {
    // A GPU's stage is in registers already, so there the sums go on from their totals.
    const bool resumes = scope_.target().is_gpu();
    State sums;
    for_each_sum([&](Scope& at) {
      const int lanes = std::max(stage_.lanes_in(at), mma_.depth ? mma_.depth->lanes : 1);
      sums.push_back(resumes ? stage_.load(at) : at.constant(ir::Literal{stage_.buffer->dtype, 0}, lanes));
    });
    const auto add_step = [&](Scope& step, const State& before) {
      return step.keep_masked_lanes(add_terms(step, before), before);
    };
    sums = mma_.depth ? iterate(scope_, *mma_.depth, sums, add_step) : add_terms(scope_, sums);

    const ValueId* next = sums.data();
    for_each_sum([&](Scope& at) {
      ValueId sum = *next++;
      if (mma_.depth && mma_.depth->lanes > 1)
        sum = combine_lanes(at, {ir::Combiner::sum, {stage_.buffer->dtype}}, {sum})[0];
      stage_.store(at, stage_.node->accumulates && !resumes ? added_to_total(at, sum) : sum);
    });
  }

 private:
  void for_each_sum(absl::FunctionRef<void(Scope&)> body) {
    for_each_copy(scope_, rows_, [&](Scope& row) { for_each_copy(row, columns_, body); });
  }

  // The masked lanes of a tail may lie on the totals of the next run of columns.
  ValueId added_to_total(const Scope& at, ValueId sum) const {
    const ValueId before = stage_.load(at);
    const ValueId after = at.compute(ir::Op::add, {before, sum});
    if (at.vector.empty()) return after;
    const Scope& columns = at.binder(at.vector.last());
    const bool is_one_run = columns.opened_by->variables == stage_.buffer->dimensions.back().variables;
    return columns.guard.empty() || is_one_run ? after
                                               : at.select(at.predicate(columns.guard), after, before);
  }

  State add_terms(Scope& scope, State sums) {
    std::vector<Jam> steps = scope.jams;
    std::erase_if(steps, [&](const Jam& jam) { return !jam.loop->variables.intersects(depth_); });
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
            *sum = multiply_add(row, left, right, *sum, scope.target().has_fma);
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
