#include "passes/lower/lower_stream.h"

#include <algorithm>

#include "passes/lower/accumulator.h"
#include "passes/lower/block_lowering.h"
#include "passes/lower/combine_lanes.h"
#include "passes/lower/panels.h"

namespace plait::passes {
namespace {

using ir::LoopKind;

class StreamLowering : BlockLowering {
 public:
  StreamLowering(const Nest& nest, const StreamSchedule& schedule)
      : BlockLowering(nest, schedule.has_fma, schedule.index_dtype, schedule.prefetch),
        schedule_(schedule),
        product_(schedule.product),
        row_count_(iterations_of(nest, product_.rows).constant_term()),
        totals_(root(), nest.values[product_.value].dtype,
                {schedule.columns.capacity, std::max(schedule.matrix.side.lanes, schedule.stores.lanes)},
                {row_count_, 0}, Panel::Adjacent::side) {}

  LoweredNest run() && {
    return std::move(*this).finish(schedule_.batch, {&schedule_.columns},
                                   [&](Scope& matrix, std::span<const Block> blocks) {
                                     if (schedule_.matrix.is_along_depth()) {
                                       add_along_depth(matrix, blocks[0]);
                                     } else {
                                       add_along_columns(matrix, blocks[0]);
                                     }
                                     store(matrix, blocks[0]);
                                   });
  }

 private:
  void for_each_row(Scope& scope, absl::FunctionRef<void(Scope&, int64_t)> body) const {
    for (int64_t row = 0; row < row_count_; ++row) {
      scope.nest([&](Scope& inner) {
        int64_t rest = row;
        for (const int variable : product_.rows) {
          const int64_t extent = nest().extents[variable].constant_term();
          inner.bind(variable, rest % extent);
          rest /= extent;
        }
        body(inner, row);
      });
    }
  }

  Expr depth_in(const Scope& scope) const {
    return scope.resolve_extent(nest().extents[product_.depth.first()]);
  }

  // Adds the matrix's element at the scope's position, times that of each vector, to a sum for each.
  void add_terms(Scope& scope, std::span<ValueId> sums) {
    const ValueId right = values().evaluate(scope, product_.right);
    for_each_row(scope, [&](Scope& inner, int64_t row) {
      sums[row] =
          multiply_add(inner, values().evaluate(inner, product_.left), right, sums[row], schedule_.has_fma);
    });
  }

  // Each stream is a part of the columns, and has sums of its own.
  void add_along_depth(Scope& scope, const Block& columns) {
    const int streams = schedule_.streams;
    columns.for_each_run(
        scope, schedule_.matrix.side, [&](Scope& run, const Block::Range& range, const Expr& offset) {
          const Expr part = ceil_div(range.count, streams);
          repeat(run, LoopKind::serial, 0, part, [&](Scope& inner, const Expr& step) {
            // A stream that has passed the end takes the last column again.
            Exprs taken;
            for (int stream = 0; stream < streams; ++stream)
              taken.push_back(inner.bounds().simplify(min(stream * part + step, range.count - 1)));
            const State sums = sums_along_depth(inner, range, taken);
            const Accumulator sum(ir::Combiner::sum, {totals_.dtype()});
            for (int64_t k = 0; k < std::ssize(sums); ++k) {
              inner.add(ir::Store{.access = totals_.at(offset + taken[k / row_count_], k % row_count_),
                                  .value = combine_lanes(inner, sum, {sums[k]})[0]});
            }
          });
        });
  }

  // For each of those columns in turn, a vector of partial sums for each row.
  State sums_along_depth(Scope& scope, const Block::Range& range, const Exprs& taken) {
    const int lanes = schedule_.matrix.depth.lanes;
    const Expr depth = depth_in(scope);
    const auto steps = [&](const Expr& begin, const Expr& end, bool is_guarded, const State& initial) {
      return scope.loop(LoopKind::serial, begin, end, initial,
                        [&](Scope& inner, const Expr& step, const State& before) {
                          const Expr position = step * lanes + Expr::variable(ir::kLane);
                          inner.bind(product_.depth.first(), position, lanes,
                                     is_guarded ? Conditions{depth - 1 - position} : Conditions());
                          State sums = before;
                          for (size_t stream = 0; stream < taken.size(); ++stream) {
                            inner.nest([&](Scope& column) {
                              column.bind(range.variable, range.begin + taken[stream]);
                              add_terms(column, std::span(sums).subspan(stream * row_count_, row_count_));
                            });
                          }
                          return inner.keep_masked_lanes(std::move(sums), before);
                        });
    };
    const Expr whole = floor_div(depth, lanes);
    const State sums = steps(0, whole, false, State(taken.size() * row_count_, zero(lanes)));
    return is_multiple_of(depth, lanes) ? sums : steps(whole, ceil_div(depth, lanes), true, sums);
  }

  // Each stream is a part of the depth, and all add to the same totals.
  void add_along_columns(Scope& scope, const Block& columns) {
    columns.sweep(scope, schedule_.matrix.side, [&](Scope& inner, const Expr& column) {
      for (int64_t row = 0; row < row_count_; ++row)
        inner.add(ir::Store{.access = totals_.at(column, row), .value = zero(1), .lanes = inner.lanes()});
    });
    const int streams = schedule_.streams;
    const Expr depth = depth_in(scope);
    const Expr part = floor_div(depth, streams);
    repeat(scope, LoopKind::serial, 0, part, [&](Scope& inner, const Expr& step) {
      Exprs taken;
      for (int stream = 0; stream < streams; ++stream) taken.push_back(stream * part + step);
      add_to_totals(inner, columns, taken);
    });
    if (is_multiple_of(depth, streams)) return;
    repeat(scope, LoopKind::serial, part * streams, depth,
           [&](Scope& inner, const Expr& step) { add_to_totals(inner, columns, {step}); });
  }

  // The terms at those positions along the depth.
  void add_to_totals(Scope& scope, const Block& columns, const Exprs& taken) {
    columns.sweep(scope, schedule_.matrix.side, [&](Scope& vector, const Expr& column) {
      State sums(row_count_, zero(vector.lanes()));
      for (const Expr& position : taken) {
        vector.nest([&](Scope& step) {
          step.bind(product_.depth.first(), position);
          add_terms(step, sums);
        });
      }
      for (int64_t row = 0; row < row_count_; ++row) {
        // The masked lanes of a tail lie on the totals of the next run of columns.
        const ir::Access total = totals_.at(column, row);
        const ValueId before = vector.load(total, vector.lanes());
        const State sum =
            vector.keep_masked_lanes({vector.compute(ir::Op::add, {before, sums[row]})}, {before});
        vector.add(ir::Store{.access = total, .value = sum[0], .lanes = vector.lanes()});
      }
    });
  }

  ValueId zero(int lanes) { return root().constant(ir::Literal{totals_.dtype(), 0}, lanes); }

  void store(Scope& scope, const Block& columns) {
    for_each_row(scope, [&](Scope& outer, int64_t row) {
      columns.sweep(outer, schedule_.stores, [&](Scope& inner, const Expr& column) {
        values().supply(inner, product_.value, inner.load(totals_.at(column, row), inner.lanes()));
        values().emit_stores(inner);
      });
    });
  }

  const StreamSchedule& schedule_;
  const Product& product_;
  int64_t row_count_;
  Panel totals_;  // its side is the columns, and its depth the rows
};

}  // namespace

LoweredNest lower(const Nest& nest, const StreamSchedule& schedule) {
  return StreamLowering(nest, schedule).run();
}

}  // namespace plait::passes
