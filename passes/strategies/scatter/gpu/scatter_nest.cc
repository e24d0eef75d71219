#include "passes/strategies/scatter/gpu/scatter_nest.h"

#include <absl/strings/str_cat.h>

#include "passes/cost/traffic.h"
#include "passes/lower/indexing.h"
#include "passes/lower/loops.h"
#include "passes/nest/accesses.h"
#include "passes/strategies/lines.h"

namespace plait::passes {
namespace {

using ir::Op;

// Up to here, an i32 has room for the spare threads of a last block too.
constexpr int64_t kMaxNarrowCount = int64_t{1} << 30;

Nest without_stores(Nest nest) {
  nest.stores.clear();
  return nest;
}

}  // namespace

// The scatter is the last value, as every store takes it.
ScatterNest::ScatterNest(const Nest& whole)
    : nest(whole),
      op(nest.values.back().op),
      dtype(nest.values.back().dtype),
      element(nest.values.back().operands[0]),
      is_inside(nest.values.back().operands[1]),
      subscripts(subscripts_of_scatter(nest, nest.values.back())),
      index(nest.stores[0].index),
      meeting(nest.stores[0].loops - index.variables()),
      batches(index.variables() & nest.values[is_inside].variables),
      columns(index.variables() - batches) {
  for (const Nest::Store& store : nest.stores) results.push_back(store.memory);
}

Expr ScatterNest::flat_position(VariableSet variables) const {
  Expr number;
  for (const int variable : variables) number = number * nest.extents[variable] + Expr::variable(variable);
  return number;
}

Exprs ScatterNest::positions_at(VariableSet variables, Expr number) const {
  Exprs positions(nest.extents.size());
  for (; !variables.empty(); variables.erase(variables.last())) {
    const Expr& extent = nest.extents[variables.last()];
    positions[variables.last()] = variables.size() == 1 ? number : mod(number, extent);
    number = floor_div(number, extent);
  }
  return positions;
}

Expr ScatterNest::places() const {
  Expr count = 1;
  for (const Subscript& subscript : subscripts) count = count * subscript.limit;
  return count;
}

Subscripts ScatterNest::dense_subscripts() const {
  Subscripts dense = subscripts;
  Expr stride = 1;
  for (auto subscript = dense.rbegin(); subscript != dense.rend(); ++subscript) {
    subscript->stride = stride;
    stride = stride * subscript->limit;
  }
  return dense;
}

int ScatterNest::lanes(int most, ir::SizeOracle& sizes) const {
  if (columns.empty() || columns.last() != loops().last() || index.coefficient(columns.last()) != Expr(1))
    return 1;
  const Expr& extent = nest.extents[columns.last()];
  while (most > 1 && !is_multiple_of(extent, most) && !sizes.assume_divisible(extent, most)) most /= 2;
  return most;
}

ScatterKernel::ScatterKernel(const ScatterNest& scatter, NestPlan& plan, const Request& request)
    : scatter_(scatter),
      plan_(plan),
      request_(request),
      schedule_(without_stores(scatter.nest)),
      values_(schedule_, result_, request.sizes) {
  const bool is_narrow =
      request.sizes.is_at_most(scatter.count(scatter.loops()), kMaxNarrowCount) &&
      request.sizes.is_at_most(plan.memories[scatter.results[0]].elements, kMaxNarrowCount);
  if (is_narrow)
    result_.kernel.index_dtype = narrowest_index_dtype(scatter.nest, request.target, request.sizes);
}

int ScatterKernel::declare(int memory, bool written) {
  return declare(memory, written, plan_.memories[memory].dtype);
}

int ScatterKernel::declare(int memory, bool written, DType dtype) {
  return declare_argument(result_, memory, {.dtype = dtype, .alignment = plan_.memories[memory].alignment},
                          written);
}

void ScatterKernel::for_each_task(const Expr& tasks, int threads,
                                  absl::FunctionRef<void(Scope&, const Expr&)> body) {
  Scope root(result_.kernel, request_.target);
  root.enter_nest(schedule_.nest.extents);
  result_.tasks = tasks;
  passes::for_each_task(root, tasks, threads, 1, body);
}

void ScatterKernel::bind(Scope& scope, VariableSet variables, const Expr& number, int lanes) const {
  if (lanes == 1) {
    const Exprs positions = scatter_.positions_at(variables, number);
    for (const int variable : variables) scope.bind(variable, scope.bounds().simplify(positions[variable]));
    return;
  }
  const int last = variables.last();
  const Expr steps = floor_div(scatter_.nest.extents[last], lanes);
  bind(scope, variables - VariableSet::of(last), floor_div(number, steps));
  const Expr step = variables.size() == 1 ? number : scope.bounds().simplify(mod(number, steps));
  scope.bind(last, step * lanes + lane_among(lanes), lanes);
}

ValueId ScatterKernel::offset(Scope& scope, const Subscripts& subscripts) {
  std::optional<ValueId> sum;
  for (const Subscript& subscript : subscripts) {
    ValueId part = evaluate(scope, subscript.operand);
    if (subscript.stride != 1)
      part = scope.compute(Op::mul, {part, scope.index(subscript.stride, DType::i64)});
    sum = sum ? scope.compute(Op::add, {*sum, part}) : part;
  }
  return sum.value();
}

bool ScatterKernel::is_aligned(int result, int lanes) const {
  const int elements = aligned_elements(lanes, scatter_.dtype);
  const auto keeps_alignment = [&](const Subscript& subscript) {
    return is_multiple_of(subscript.stride, elements) ||
           request_.sizes.assume_divisible(subscript.stride, elements);
  };
  return lanes > 1 && result_.kernel.memories[result].alignment >= elements * byte_size(scatter_.dtype) &&
         is_aligned_along(scatter_.index, scatter_.columns.last(), elements, &request_.sizes) &&
         std::ranges::all_of(scatter_.subscripts, keeps_alignment);
}

ValueId ScatterKernel::combine(const Scope& scope, ValueId earlier, ValueId later) const {
  const std::optional<Op> combiner = scatter_combiner(scatter_.op);
  return combiner ? scope.compute(*combiner, {earlier, later}) : later;
}

ir::Launch& ScatterKernel::finish(const std::string& name, std::string summary) {
  const std::string dtype(ir::name(scatter_.dtype));
  ir::Launch& launch = plan_.add(std::move(result_), absl::StrCat(name, "_", dtype)).launch;
  launch.work = scatter_.count(scatter_.loops());
  for (const Nest::Value& value : scatter_.nest.values)
    launch.cost_per_element += cost_of(scatter_.nest, value);
  launch.bytes_read = bytes_read(scatter_.nest);
  launch.bytes_written = min(launch.work, plan_.memories[scatter_.results[0]].elements) *
                         (byte_size(scatter_.dtype) * std::ssize(scatter_.results));
  launch.schedule = std::move(summary);
  return launch;
}

}  // namespace plait::passes
