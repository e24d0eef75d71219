// How a CPU computes attention. A task takes some queries through the keys a block at a time, and keeps a
// running maximum and totals for each. Nothing depends on the number of keys, so that one kernel serves a
// cache as it grows.
#include <algorithm>
#include <array>

#include <absl/strings/str_cat.h>

#include "passes/cost/chunking.h"
#include "passes/cost/estimates.h"
#include "passes/lower/kernel_name.h"
#include "passes/strategies/attention/attention.h"
#include "passes/strategies/blocking.h"

namespace plait::passes {
namespace {

// Of the depth and of the width. Scratch memory is sized for the bound, so a parameter gets the least that
// holds.
constexpr std::array<int64_t, 3> kHeadSizeBounds = {256, 1024, 4096};
constexpr int64_t kMaxQueryBlock = 256;
constexpr int kTasksPerCore = 4;  // as causal tasks differ in length

std::optional<int64_t> bound_of(const Expr& extent, ir::SizeOracle& sizes) {
  for (const int64_t bound : kHeadSizeBounds) {
    if (sizes.is_at_most(extent, bound)) return extent.as_constant().value_or(bound);
  }
  return std::nullopt;
}

// The most registers, up to a limit, whose lanes a constant extent fills evenly.
int lanes_along(const Expr& extent, int one_register, int max_registers) {
  int lanes = extent.is_constant() ? one_register * max_registers : one_register;
  while (lanes > one_register && extent.constant_term() % lanes != 0) lanes /= 2;
  return lanes;
}

class AttentionScheduler {
 public:
  AttentionScheduler(const OnlineSoftmax& softmax, int64_t max_depth, int64_t max_width,
                     const Request& request)
      : softmax_(softmax),
        parts_(softmax.attention),
        nest_(parts_.nest),
        target_(request.target),
        sizes_(request.sizes),
        dtype_(nest_.values[parts_.value].dtype),
        lanes_(target_.vector_bytes / byte_size(dtype_)),
        keys_{VariableSet::of(parts_.keys), kAttentionKeyBlock},
        depth_{parts_.depth, max_depth},
        width_{VariableSet::of(parts_.width), max_width},
        schedule_(nest_) {}

  void add_to(NestPlan& plan) && {
    const bool has_many = parts_.queries && !sizes_.is_at_most(nest_.extents[*parts_.queries], kTinyExtent);
    const std::string how = has_many ? tile_queries(VariableSet::of(*parts_.queries)) : take_single_queries();
    plan.add(std::move(schedule_),
             absl::StrCat("an online softmax over blocks of ", keys_.capacity, " keys, ", how));
  }

 private:
  // It skips the keys that the mask hides from every query in range.
  tree::Loop key_blocks() const {
    return {.kind = tree::Loop::Kind::tiles,
            .variables = keys_.loops,
            .tile = keys_.capacity,
            .limit = parts_.hidden_from};
  }

  tree::Body store_results() const {
    return inside({{.variables = width_.loops, .lanes = lanes_}}, {all_stores(nest_)});
  }

  // Vectors run along the depth, the keys and the width in turn, and nothing is packed.
  std::string take_single_queries() {
    const Sweep along_depth{.lanes = lanes_along(nest_.extents[parts_.depth.last()], lanes_, 2)};
    const tree::Loop width{
        .variables = width_.loops,
        .lanes = lanes_along(nest_.extents[parts_.width], lanes_, std::min(8, 64 / lanes_))};
    const int scores =
        schedule_.add_buffer({ir::Space::local, dtype_, {{keys_.loops, keys_.capacity + lanes_}}});
    const int weighted =
        schedule_.add_buffer({ir::Space::local, dtype_, {{width_.loops, width_.capacity + width.lanes}}});

    const tree::Loop scoring{
        .variables = keys_.loops,
        .body = {
            tree::Reduce{{parts_.dot}, inside(loops_over(parts_.depth, along_depth), {tree::Accumulate{}})}}};
    const tree::Loop weighing{.variables = keys_.loops, .lanes = lanes_, .peels_tail = false};
    const tree::Mma mix{parts_.value, softmax_.weights, parts_.values, {}, {{.variables = keys_.loops}}};
    const tree::Body block =
        tree::Body{tree::Stage{softmax_.weights, scores, false,
                               softmax_.take_in_block(scores, scoring, weighing, width)}} +
        inside({width}, {mix});
    const tree::Body sums = {
        softmax_.accumulate({ir::Space::local, dtype_}, weighted, schedule_, inside({key_blocks()}, block))};
    schedule_.body =
        inside(task_for_each(nest_.values[parts_.value].variables - width_.loops), sums + store_results());
    return "a query at a time";
  }

  // The queries are the lanes of every vector, so the softmax needs no shuffle, and keys and values no
  // transpose.
  std::string tile_queries(VariableSet loop) {
    const double count = estimate_iterations(nest_, loop, sizes_);
    const std::vector<RegisterTile> tiles = register_tiles(dtype_, target_);
    const auto fits =
        std::ranges::find_if(tiles, [&](const RegisterTile& tile) { return 2 * count > tile.lanes; });
    const RegisterTile tile = fits == tiles.end() ? tiles.back() : *fits;
    const double all = count * estimate_iterations(nest_, parts_.batch, sizes_);
    int64_t limit = kMaxQueryBlock;
    while (limit > 2 * int64_t{tile.lanes} &&
           all < static_cast<double>(limit * kTasksPerCore * target_.cores))
      limit /= 2;
    const Blocking blocks = block_loops(nest_, loop, limit, tile.lanes, sizes_);

    const PanelSide queries{loop, blocks.capacity, tile.lanes, tile.lanes};
    const PanelSide keys{keys_.loops, keys_.capacity, tile.rows, tile.rows};
    const PanelSide width{width_.loops, width_.capacity, std::max(tile.rows, lanes_), tile.rows};
    const tree::Body block =
        tree::Body{packed(parts_.key, Operand::rows, keys, depth_),
                   packed(parts_.values, Operand::rows, width, keys_)} +
        inside({{.variables = loop, .lanes = tile.lanes, .peels_tail = false}}, take_in_strip(loop, tile));
    const tree::Buffer statistics{
        ir::Space::local, dtype_, {{loop, queries.capacity + tile.lanes, 1, tile.lanes}}};
    const tree::Body sums = {
        packed(parts_.query, Operand::columns, queries, depth_),
        softmax_.accumulate(statistics, add_panel(schedule_, dtype_, width, queries, target_), schedule_,
                            inside({key_blocks()}, block))};
    schedule_.body = inside(task_for_each(parts_.batch) + loops_over(nest_, blocks, tree::Loop::Kind::tasks),
                            sums + inside(loops_over(loop), store_results()));
    return absl::StrCat(blocks.capacity, " queries a task, register tiles of ", tile.rows, " x ", tile.lanes);
  }

  tree::Stage packed(Nest::ValueId value, Operand operand, const PanelSide& side, const PanelSide& depth) {
    return pack(schedule_, value,
                choose_packing(nest_, value, operand, side.loops, depth.loops, target_, sizes_), side, depth,
                target_);
  }

  // One block of keys, for one vector of queries. Dots, scores and weights overwrite each other.
  tree::Body take_in_strip(VariableSet queries, const RegisterTile& tile) {
    const int strip = add_panel(schedule_, dtype_, {keys_.loops, keys_.capacity, tile.rows},
                                {queries, tile.lanes}, target_);
    const tree::Loop each_key{.variables = keys_.loops};
    const tree::Body body = {
        tree::Stage{parts_.dot, strip, false,
                    multiply_rows({parts_.dot, parts_.key, parts_.query, keys_.loops}, parts_.depth, tile)},
        tree::Stage{softmax_.weights, strip, false,
                    softmax_.take_in_block(strip, each_key, each_key, {.variables = width_.loops})}};
    return inside(std::vector<tree::Loop>(parts_.hidden_from ? 1 : 0, key_blocks()),
                  body + multiply_rows({parts_.value, parts_.values, softmax_.weights, width_.loops},
                                       keys_.loops, tile));
  }

  const OnlineSoftmax& softmax_;
  const Attention& parts_;
  const Nest& nest_;
  const ir::Target& target_;
  ir::SizeOracle& sizes_;
  DType dtype_;
  int lanes_;  // of a register
  PanelSide keys_;
  PanelSide depth_;
  PanelSide width_;
  ir::Schedule schedule_;
};

}  // namespace

// It declines if a query or a result might not fit in scratch memory.
std::optional<NestPlan> plan_cpu_attention(const Nest& nest, const Request& request) {
  std::optional<Attention> attention = find_attention(nest, request.sizes);
  if (!attention) return std::nullopt;
  const std::optional<int64_t> max_depth = bound_of(iterations_of(nest, attention->depth), request.sizes);
  const std::optional<int64_t> max_width = bound_of(nest.extents[attention->width], request.sizes);
  if (!max_depth || !max_width) return std::nullopt;
  NestPlan plan;
  AttentionScheduler(spell_out_softmax(*std::move(attention), request.sizes), *max_depth, *max_width, request)
      .add_to(plan);
  plan.launches.back().name = name_for(nest);
  return plan;
}

}  // namespace plait::passes
