#include "passes/strategies/blocking.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include <absl/container/flat_hash_set.h>

#include "passes/cost/estimates.h"
#include "passes/nest/accesses.h"
#include "passes/nest/nest_builder.h"
#include "passes/nest/split_reductions.h"

namespace plait::passes {
namespace {

// All for a vector, in cycles.
constexpr double kCopyCost = 3;
constexpr double kMaskCost = 1;
constexpr double kTransposeCost = 3;

constexpr double kMinPrefetchedStride = 512;  // in bytes

// How many iterations of the loop that is cut go into a block, if each has `inner` inside it.
Expr cut_step(const Expr& extent, const Expr& inner, int64_t limit, int64_t unit) {
  if (!inner.is_constant()) return floor_div(limit, inner);
  const int64_t most = limit / inner.constant_term();
  const int64_t multiple = unit / std::gcd(unit, inner.constant_term());
  const int64_t grain = multiple <= most ? multiple : 1;
  const Expr blocks = max(ceil_div(extent, most / grain * grain), 1);
  return ceil_div(ceil_div(extent, blocks), grain) * grain;
}

// The values, and what they need outside reduction loops.
std::vector<const Nest::Value*> values_behind(const Nest& nest, std::span<const Nest::ValueId> roots) {
  std::vector<Nest::ValueId> loops;
  for (Nest::ValueId id = 0; id < nest.value_count(); ++id) {
    if (nest.values[id].is_loop()) loops.push_back(id);
  }
  const std::vector<bool> needed = needed_by(nest, roots, loops);
  std::vector<const Nest::Value*> values;
  for (Nest::ValueId id = 0; id < nest.value_count(); ++id) {
    if (needed[id]) values.push_back(&nest.values[id]);
  }
  return values;
}

// How many of the innermost loops can run as one, for these values and other indices.
int joined_loops(const Nest& nest, VariableSet loops, std::span<const Nest::ValueId> values,
                 std::vector<Expr> exprs, ir::SizeOracle& sizes) {
  for (const Nest::Value* value : values_behind(nest, values)) {
    exprs.push_back(value->index);
    exprs.insert(exprs.end(), value->conditions.begin(), value->conditions.end());
  }

  for (const Nest::Window& window : nest.windows) exprs.push_back(window.position);
  int joined = 1;
  for (VariableSet rest = loops; rest.size() > 1; ++joined) {
    const int fast = rest.last();
    rest.erase(fast);
    const auto runs_on = [&](const Expr& expr) {
      const std::optional<Expr> long_step = expr.coefficient(rest.last());
      const std::optional<Expr> short_step = expr.coefficient(fast);
      return long_step && short_step && (long_step->variables() | short_step->variables()).empty() &&
             sizes.assume_equal(*long_step, *short_step * longest(nest.extents[fast]));
    };
    if (!std::ranges::all_of(exprs, runs_on)) break;
  }
  return joined;
}

double swept_extent(const Nest& nest, VariableSet loops, const Sweep& sweep, ir::SizeOracle& sizes) {
  double extent = 1;
  for (int joined = 0; joined < sweep.joined; ++joined, loops.erase(loops.last()))
    extent *= sizes.estimate(longest(nest.extents[loops.last()]));
  return extent;
}

// How many vectors' worth of memory the first vector of a sweep takes the load's elements from.
int64_t count_windows(const Nest& nest, const Nest::Value& load, const Nest::Value& root, VariableSet loops,
                      const Sweep& sweep) {
  const int fields =
      root.kind == Nest::Value::Kind::pack ? static_cast<int>(nest.extents[root.slot].constant_term()) : 1;
  const int64_t window = int64_t{sweep.lanes} * std::max(byte_size(root.dtype) / byte_size(load.dtype), 1);
  absl::flat_hash_set<std::pair<Expr, int64_t>> windows;
  for (int element = 0; element < sweep.lanes * fields; ++element) {
    std::vector<int64_t> positions(nest.extents.size());
    if (fields > 1) positions[root.slot] = element % fields;
    int64_t rest = element / fields;
    VariableSet open = loops;
    for (int inner = 1; sweep.fused && inner < sweep.joined; ++inner, open.erase(open.last())) {
      positions[open.last()] = rest % nest.extents[open.last()].constant_term();
      rest /= nest.extents[open.last()].constant_term();
    }
    positions[open.last()] = rest;
    const Expr index = load.index.replace([&](const ir::Atom& atom) {
      return atom.kind == ir::Atom::Kind::variable ? Expr(positions[atom.id]) : Expr(atom);
    });
    windows.emplace(index - index.constant_term(),
                    ir::floor_div(index.constant_term(), window).constant_term());
  }
  return std::ssize(windows);
}

double vector_cost(const Nest& nest, Nest::ValueId root, VariableSet loops, const Sweep& sweep) {
  const int variable = loops.last();
  const int lanes = sweep.lanes;
  double cost = kCopyCost;
  for (const Nest::Value* value : values_behind(nest, {&root, 1})) {
    if (!value->reads_memory() ||
        !value->variables.intersects(sweep.fused ? loops : VariableSet::of(variable)))
      continue;
    const std::optional<Expr> step = value->index.coefficient(variable);
    const bool is_computed = computed_variables(nest, *value).contains(variable);
    int64_t windows = step && !is_computed
                          ? std::min<int64_t>(std::abs(step->as_constant().value_or(lanes)), lanes)
                          : lanes;
    // The first vector speaks for all only if its pattern repeats. It does not along a convolution's taps.
    const bool repeats = (value->index.substitute(variable, Expr::variable(variable) + lanes) - value->index)
                             .variables()
                             .empty();
    if (!is_computed && (sweep.fused || (repeats && nest.values[root].kind == Nest::Value::Kind::pack)))
      windows = count_windows(nest, *value, nest.values[root], loops, sweep);
    cost += windows <= 1 ? 0 : 1.5 * static_cast<double>(windows);
    cost += kMaskCost * static_cast<double>(value->conditions.size());
  }
  return cost;
}

}  // namespace

Blocking block_loops(const Nest& nest, VariableSet loops, int64_t limit, int64_t unit,
                     ir::SizeOracle& sizes) {
  Blocking blocking;
  Expr inner = 1;
  bool is_cut = limit == 1;
  for (; !loops.empty(); loops.erase(loops.last())) {
    const Expr extent = span_of(nest, loops.last());
    Expr step = 1;
    // The outermost loop needs no guard, since one step of a cut may cover it as well.
    if (!is_cut && (extent.is_constant() || loops.size() > 1) && sizes.is_at_most(inner * extent, limit)) {
      step = extent;
    } else if (!is_cut) {
      step = cut_step(extent, inner, limit, unit);
      is_cut = true;
    }
    inner = inner * step;
    blocking.loops.insert(blocking.loops.begin(), {loops.last(), step});
  }
  blocking.capacity = inner.as_constant().value_or(limit);
  return blocking;
}

std::vector<tree::Loop> loops_over(const Nest& nest, const Blocking& blocking, tree::Loop::Kind kind) {
  std::vector<tree::Loop> loops;
  for (const auto& [variable, step] : blocking.loops) {
    if (step != span_of(nest, variable))
      loops.push_back({.kind = kind, .variables = VariableSet::of(variable), .tile = step});
  }
  return loops;
}

std::vector<tree::Loop> loops_over(VariableSet loops, const Sweep& sweep, tree::Loop innermost) {
  std::vector<tree::Loop> result;
  for (; loops.size() > sweep.joined; loops.erase(loops.first()))
    result.push_back({.variables = VariableSet::of(loops.first())});
  innermost.variables = loops;
  innermost.lanes = sweep.lanes;
  innermost.fused = sweep.fused;
  if (!loops.empty()) result.push_back(std::move(innermost));
  return result;
}

Sweep sweep_of_stores(const Nest& nest, VariableSet loops, int lanes, ir::SizeOracle& sizes) {
  std::vector<Nest::ValueId> stored;
  std::vector<Expr> indices;
  for (const Nest::Store& store : nest.stores) {
    stored.push_back(store.value);
    indices.push_back(store.index);
  }
  return {joined_loops(nest, loops, stored, std::move(indices), sizes), lanes};
}

std::optional<int64_t> PlainRead::stride(int variable) const {
  const std::optional<Expr> step = index.coefficient(variable);
  return step && step->is_constant() && step->constant_term() % bytes == 0
             ? std::optional(step->constant_term() / bytes)
             : std::nullopt;
}

std::optional<PlainRead> find_plain_read(const Nest& nest, Nest::ValueId operand) {
  using Kind = Nest::Value::Kind;
  const Nest::Value& root = nest.values[operand];
  const bool packs = root.kind == Kind::pack;
  PlainRead read{.load = packs ? root.operands[0] : operand};
  const auto is_one_step = [&](const Nest::Value& value) {
    return value.kind == Kind::compute &&
           (value.op == ir::Op::cast ||
            (packs && value.op == ir::Op::add && nest.values[value.operands[1]].variables.empty()));
  };
  for (; is_one_step(nest.values[read.load]); read.load = nest.values[read.load].operands[0])
    read.converts = true;
  const Nest::Value& load = nest.values[read.load];
  if (load.kind != Kind::load || !load.conditions.empty() || !root.conditions.empty() ||
      (packs && load.index.coefficient(root.slot) != Expr(1)))
    return std::nullopt;
  read.bytes = byte_size(load.dtype) * (packs ? nest.extents[root.slot].constant_term() : 1);
  read.index = load.index * byte_size(load.dtype);
  return read;
}

Expr prefetch_distance(const Expr& index, DType dtype, int along, int across, int steps,
                       ir::SizeOracle& sizes) {
  // The elements of a word count as one.
  const int64_t step = index.coefficient(along).value_or(0).as_constant().value_or(0);
  if (step < 1 || step > std::max(4 / byte_size(dtype), 1)) return 0;
  const std::optional<Expr> stride = index.coefficient(across);
  const bool is_far = stride && stride->variables().empty() &&
                      sizes.estimate(*stride) * byte_size(dtype) >= kMinPrefetchedStride;
  return is_far ? *stride * steps : 0;
}

void prefetch_ahead(const Nest& nest, Nest::ValueId value, int along, int across, int steps,
                    ir::SizeOracle& sizes, std::vector<Expr>& prefetch) {
  for (const Nest::Value* load : values_behind(nest, {&value, 1})) {
    if (load->kind != Nest::Value::Kind::load || nest.memories[load->slot].is_scratch) continue;
    if (Expr distance = prefetch_distance(load->index, load->dtype, along, across, steps, sizes);
        distance != 0)
      prefetch[load - nest.values.data()] = std::move(distance);
  }
}

Sweep sweep_along(const Nest& nest, Nest::ValueId value, VariableSet loops, int lanes,
                  ir::SizeOracle& sizes) {
  const Sweep joined{joined_loops(nest, loops, {&value, 1}, {}, sizes), lanes};
  Sweep fused{1, lanes, true};
  for (int64_t inner = 1; loops.size() > 1; ++fused.joined, loops.erase(loops.last())) {
    const Expr& extent = nest.extents[loops.last()];
    inner *= extent.as_constant().value_or(lanes);
    if (inner >= lanes) break;
    if (lanes % inner != 0 || span_of(nest, loops.last()) != extent) return joined;
  }
  return fused.joined > joined.joined ? fused : joined;
}

Packing choose_packing(const Nest& nest, Nest::ValueId value, Operand operand, VariableSet side,
                       VariableSet depth, const ir::Target& target, ir::SizeOracle& sizes) {
  const int lanes = target.vector_bytes / byte_size(nest.values[value].dtype);
  Packing packing{.side = {joined_loops(nest, side, {&value, 1}, {}, sizes)},
                  .depth = {joined_loops(nest, depth, {&value, 1}, {}, sizes)}};
  const auto cost_of_sweep = [&](VariableSet loops, const Sweep& sweep, double extra) {
    // A size's class must not choose, or a loop over a growing extent would compile again.
    const bool is_known = longest(nest.extents[loops.last()]).is_constant();
    const double extent = is_known ? swept_extent(nest, loops, sweep, sizes) : lanes;
    return (vector_cost(nest, value, loops, sweep) + extra) * std::ceil(extent / lanes) / extent;
  };
  const auto best_along = [&](VariableSet loops, int joined, double extra) {
    std::pair best(cost_of_sweep(loops, {joined, lanes}, extra), Sweep{joined, lanes});
    if (const Sweep fused = sweep_along(nest, value, loops, lanes, sizes); fused.fused) {
      if (const double cost = cost_of_sweep(loops, fused, extra); cost < best.first) best = {cost, fused};
    }
    return best;
  };
  const auto [along_side, side_sweep] = best_along(side, packing.side.joined, 0);
  const auto [along_depth, depth_sweep] =
      best_along(depth, packing.depth.joined, operand == Operand::columns ? kTransposeCost : 0);
  if (along_depth < along_side) {
    packing.depth = depth_sweep;
  } else {
    packing.side = side_sweep;
  }
  packing.cost = std::min(along_side, along_depth);
  packing.transposes = operand == Operand::columns && packing.is_along_depth();
  return packing;
}

int add_panel(ir::Schedule& schedule, DType dtype, const PanelSide& slow, const PanelSide& adjacent,
              const ir::Target& target) {
  // An odd number of cache lines, so that the lines down a column fall into every set of the cache.
  const int64_t per_line = target.caches.line / byte_size(dtype);
  const int64_t pitch = ((adjacent.capacity + adjacent.overrun + per_line - 1) / per_line | 1) * per_line;
  return schedule.add_buffer({ir::Space::local,
                              dtype,
                              {{slow.loops, slow.capacity + slow.overrun, pitch, slow.tile},
                               {adjacent.loops, pitch, 1, adjacent.tile}}});
}

// No store has a mask. What it writes past the end of a row of the block, the next row writes over.
tree::Stage pack(ir::Schedule& schedule, Nest::ValueId operand, const Packing& packing, PanelSide side,
                 PanelSide depth, const ir::Target& target) {
  const int lanes = std::max(packing.side.lanes, packing.depth.lanes);
  const bool along_depth = packing.is_along_depth();
  const bool is_depth_adjacent = along_depth != packing.transposes;
  const int written_at_once = along_depth && !packing.transposes ? 1 : lanes;
  side.overrun = (side.tile + written_at_once - 1) / written_at_once * written_at_once;
  depth.overrun = lanes;
  const int panel = add_panel(schedule, schedule.nest.values[operand].dtype, is_depth_adjacent ? side : depth,
                              is_depth_adjacent ? depth : side, target);
  const tree::Loop across =
      packing.transposes ? tree::Loop{.copies = lanes, .peels_tail = false} : tree::Loop();
  auto loops = along_depth
                   ? loops_over(side.loops, packing.side, across) + loops_over(depth.loops, packing.depth)
                   : loops_over(depth.loops, packing.depth, across) + loops_over(side.loops, packing.side);
  return {.value = operand, .buffer = panel, .body = inside(std::move(loops), {tree::Compute{operand}})};
}

tree::Body multiply_rows(tree::Mma mma, VariableSet depth, const RegisterTile& tile, VariableSet groups,
                         std::vector<tree::Lookahead> lookaheads) {
  mma.depth = {{.variables = depth, .copies = kDepthUnrolling, .lookaheads = std::move(lookaheads)}};
  return inside({{.variables = mma.rows, .copies = tile.rows, .peels_tail = false}},
                inside(loops_over(groups), {mma}));
}

tree::Body stage_correction(ir::Schedule& schedule, const NarrowProduct& narrow, const Packing& left,
                            const PanelSide& rows, int64_t groups, const ir::Target& target) {
  if (!narrow.correction) return {};
  const Nest::Value& dot = schedule.nest.values[*narrow.correction];
  const VariableSet depth = narrow.product.depth;
  const VariableSet group_loops = narrow.groups ? narrow.groups->loops : VariableSet();
  const int lanes = target.vector_bytes / byte_size(dot.dtype);
  Sweep along_depth;
  Sweep along_rows;
  if (left.is_along_depth()) {
    const int64_t words = longest(schedule.nest.extents[depth.last()]).as_constant().value_or(lanes);
    along_depth.lanes = static_cast<int>(std::min<uint64_t>(lanes, std::bit_ceil<uint64_t>(words)));
  } else {
    along_rows.lanes = lanes;
  }
  const tree::Mma mma{
      *narrow.correction, dot.operands[0], dot.operands[1], {}, loops_over(depth, along_depth)};
  const int buffer = add_panel(schedule, dot.dtype, {group_loops, groups},
                               {rows.loops, rows.capacity, lanes + rows.overrun}, target);
  return {tree::Stage{*narrow.correction, buffer, false,
                      inside(loops_over(group_loops) + loops_over(rows.loops, along_rows), {mma})}};
}

std::optional<NestPlan> plan_in_chunks(const Nest& nest, const Product& product, std::optional<double> chunk,
                                       const Request& request, Strategy* one_kernel) {
  constexpr double kFewResults = 1 << 14;
  const double results =
      estimate_iterations(nest, product.batch | product.rows | product.columns, request.sizes);
  std::optional<SplitNest> split;
  if (chunk && results <= kFewResults) split = split_into_chunks(nest, product.depth, *chunk, request.sizes);
  std::optional<NestPlan> plan =
      split && find_product(split->chunks) ? one_kernel(split->chunks, request) : std::nullopt;
  if (!plan) return one_kernel(nest, request);
  plan->mark_partial("a deep product is split into chunks");
  plan->add_rest(std::move(split->rest), request);
  return plan;
}

double RegisterTile::cycles() const { return std::max(rows * registers, rows + registers + 1) / 2.0; }

std::vector<RegisterTile> register_tiles(DType dtype, const ir::Target& target, bool uses_dots) {
  constexpr int kMaxRows = 12;
  const bool has_fma =
      is_float(dtype) ? target.has_fma : uses_dots && (target.dots.mixed_bytes || target.dots.like_bytes);
  std::vector<RegisterTile> tiles;
  for (int registers = target.vector_registers / 8; registers >= 1; registers /= 2) {
    // The others hold a step of the columns, a broadcast element, and without FMA a product.
    const int free = target.vector_registers - registers - (has_fma ? 1 : 2);
    const int lanes = registers * target.vector_bytes / byte_size(dtype);
    tiles.push_back({std::min(free / registers, kMaxRows), lanes, registers});
  }
  return tiles;
}

}  // namespace plait::passes
