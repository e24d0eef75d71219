#include "passes/strategies/scatter/gpu/direct.h"

namespace plait::passes {
namespace {

using ir::Op;

constexpr int kThreads = 128;

// Writes a value, or a vector of its columns, to all the results.
class Writer {
 public:
  Writer(ScatterKernel& kernel, const ScatterNest& scatter, const Request& request)
      : kernel_(kernel),
        scatter_(scatter),
        lanes_(scatter.lanes(request.target.vector_bytes / byte_size(scatter.dtype), request.sizes)) {
    for (const int memory : scatter.results) results_.push_back(kernel.declare(memory, true));
  }

  int lanes() const { return lanes_; }

  // The scope binds all the variables.
  void write(Scope& scope, const Conditions& conditions, ValueId is_written) const {
    const ValueId element = kernel_.evaluate(scope, scatter_.element);
    ir::Access access{.index = scope.bounds().substitute(scatter_.index, scope.positions),
                      .conditions = scope.bounds().simplify(conditions),
                      .offset = kernel_.offset(scope, scatter_.subscripts),
                      .mask = is_written};
    for (const int result : results_) {
      access.memory = result;
      access.aligned = kernel_.is_aligned(result, lanes_);
      const ValueId stored =
          scatter_.op == Op::scatter ? element : kernel_.combine(scope, scope.load(access, lanes_), element);
      scope.add(ir::Store{access, stored, lanes_});
    }
  }

 private:
  ScatterKernel& kernel_;
  const ScatterNest& scatter_;
  int lanes_;
  std::vector<int> results_;
};

// Each thread runs the loops `in_turn`, for one position or one vector of the others.
void write_values(ScatterKernel& kernel, const ScatterNest& scatter, VariableSet in_turn,
                  const Request& request, absl::FunctionRef<ValueId(Scope&)> is_written) {
  const Writer writer(kernel, scatter, request);
  const VariableSet shared_out = scatter.loops() - in_turn;
  const Expr units = floor_div(scatter.count(shared_out), writer.lanes());
  kernel.for_each_task(ceil_div(units, kThreads), kThreads, [&](Scope& thread, const Expr& task) {
    // Spare threads compute the last unit again, and store nothing.
    const Expr unit = task * kThreads + thread.thread_number;
    kernel.bind(thread, shared_out, thread.bounds().simplify(min(unit, units - 1)), writer.lanes());
    thread.repeat(ir::LoopKind::serial, 0, scatter.count(in_turn), [&](Scope& scope, const Expr& number) {
      kernel.bind(scope, in_turn, number);
      writer.write(scope, {units - 1 - unit}, is_written(scope));
    });
  });
}

// Whether no value after the one with this number goes to the same offset. The warp's threads share the
// search. The scope binds the batch.
ValueId is_last_at(Scope& scope, ScatterKernel& kernel, const ScatterNest& scatter, const Expr& number,
                   ValueId offset) {
  const int warp_size = scope.target().warp_size;
  const Expr count = scatter.count(scatter.meeting);
  const auto compare = [&](Scope& inner, const Expr& step, const State& found) {
    const Expr other =
        inner.bounds().simplify(min(step * warp_size + inner.thread({warp_size, 1}), count - 1));
    kernel.bind(inner, scatter.meeting, other);
    const ValueId is_same = inner.compute(Op::equal, {kernel.offset(inner, scatter.subscripts), offset});
    const ValueId counts = inner.compute(
        Op::bit_and, {kernel.evaluate(inner, scatter.is_inside), inner.predicate({other - number - 1})});
    return State{inner.compute(Op::bit_or, {found[0], inner.compute(Op::bit_and, {is_same, counts})})};
  };
  const State found = scope.loop(ir::LoopKind::serial, 0, ceil_div(count, warp_size),
                                 {scope.constant(0, DType::boolean)}, compare);
  const ValueId finders = scope.add_value({DType::u32});
  scope.add(ir::Vote{finders, found[0]});
  return scope.compute(Op::equal, {finders, scope.constant(0, DType::u32)});
}

}  // namespace

void add_scatter_in_turn(NestPlan& plan, const ScatterNest& scatter, const Request& request) {
  ScatterKernel kernel(scatter, plan, request);
  write_values(kernel, scatter, scatter.meeting, request,
               [&](Scope& scope) { return kernel.evaluate(scope, scatter.is_inside); });
  kernel.finish(std::string(name(scatter.op)),
                "a scatter, in which a thread takes an element's values in turn");
}

void add_scatter_by_comparing(NestPlan& plan, const ScatterNest& scatter, const Request& request) {
  ScatterKernel kernel(scatter, plan, request);
  const Writer writer(kernel, scatter, request);
  const int warp_size = request.target.warp_size;
  const int warps_of_a_block = kThreads / warp_size;
  const Expr count = scatter.count(scatter.meeting);
  const Expr vectors = floor_div(scatter.count(scatter.columns), writer.lanes());
  const Expr parts = ceil_div(vectors, warp_size);
  const Expr warps = scatter.count(scatter.batches) * count * parts;
  kernel.for_each_task(ceil_div(warps, warps_of_a_block), kThreads, [&](Scope& thread, const Expr& task) {
    const ir::Bounds& bounds = thread.bounds();
    const Expr own = task * warps_of_a_block + thread.thread({warps_of_a_block, warp_size});
    const Expr warp = bounds.simplify(min(own, warps - 1));
    const Expr vector = bounds.simplify(mod(warp, parts)) * warp_size + thread.thread({warp_size, 1});
    const Expr number = bounds.simplify(mod(floor_div(warp, parts), count));
    kernel.bind(thread, scatter.batches, floor_div(floor_div(warp, parts), count));
    kernel.bind(thread, scatter.columns, bounds.simplify(min(vector, vectors - 1)), writer.lanes());
    thread.nest([&](Scope& scope) {
      kernel.bind(scope, scatter.meeting, number);
      const ValueId is_inside = kernel.evaluate(scope, scatter.is_inside);
      kernel.evaluate(scope, scatter.element);  // so that its load is under way during the search
      const ValueId is_last =
          is_last_at(thread, kernel, scatter, number, kernel.offset(scope, scatter.subscripts));
      writer.write(scope, {warps - 1 - own, vectors - 1 - vector},
                   scope.compute(Op::bit_and, {is_inside, is_last}));
    });
  });
  kernel.finish("scatter_compared", "a scatter, in which a warp compares each position with the later ones");
}

void add_scatter_of_winners(NestPlan& plan, const ScatterNest& scatter, const ScatterNest& winners,
                            const Request& request) {
  ScatterKernel kernel(scatter, plan, request);
  const int table = kernel.declare(winners.results[0], false);
  write_values(kernel, scatter, {}, request, [&](Scope& scope) {
    const ValueId is_inside = kernel.evaluate(scope, scatter.is_inside);
    const ValueId last = scope.load({.memory = table,
                                     .index = scope.bounds().substitute(winners.index, scope.positions),
                                     .offset = kernel.offset(scope, winners.subscripts),
                                     .mask = is_inside},
                                    1);
    const ValueId is_last = scope.compute(Op::equal, {last, kernel.evaluate(scope, winners.element)});
    return scope.compute(Op::bit_and, {is_inside, is_last});
  });
  kernel.finish("scatter_winners", "a scatter of the last value for each element");
}

}  // namespace plait::passes
