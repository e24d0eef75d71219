// How a CPU computes attention. A task takes some queries through the keys a block at a time, and keeps a
// running sum, or the online softmax, for each. Nothing depends on the number of keys, so that one kernel
// serves a cache as it grows.
#include <algorithm>
#include <array>

#include <absl/strings/str_cat.h>

#include "passes/cost/chunking.h"
#include "passes/cost/estimates.h"
#include "passes/lower/kernel_name.h"
#include "passes/strategies/attention/masks.h"
#include "passes/strategies/attention/weighting.h"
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

// What scratch memory must have room for.
struct HeadSizes {
  std::vector<int64_t> depths;  // of each dot
  int64_t width = 1;
};

std::optional<HeadSizes> find_head_sizes(const Attention& attention, ir::SizeOracle& sizes) {
  HeadSizes found;
  for (const Attention::Dot& dot : attention.dots) {
    const std::optional<int64_t> depth = bound_of(iterations_of(attention.nest, dot.depth), sizes);
    if (!depth) return std::nullopt;
    found.depths.push_back(*depth);
  }
  const std::optional<int64_t> width = bound_of(iterations_of(attention.nest, attention.width), sizes);
  if (!width) return std::nullopt;
  found.width = *width;
  return found;
}

class AttentionScheduler {
 public:
  AttentionScheduler(const Weighting& weighting, const HeadSizes& head, const Request& request)
      : weighting_(weighting),
        parts_(weighting.attention),
        nest_(parts_.nest),
        head_(head),
        target_(request.target),
        sizes_(request.sizes),
        dtype_(nest_.values[parts_.value].dtype),
        lanes_(target_.vector_bytes / byte_size(dtype_)),
        keys_{VariableSet::of(parts_.keys), kAttentionKeyBlock},
        schedule_(nest_) {}

  void add_to(NestPlan& plan, bool has_many_queries) && {
    const std::string how =
        has_many_queries ? tile_queries(VariableSet::of(parts_.queries.value())) : take_single_queries();
    const char* what = parts_.combiner == ir::Combiner::softmax_dot ? "an online softmax"
                       : parts_.values                              ? "a chain of products"
                                                                    : "a logsumexp of products";
    plan.add(std::move(schedule_), absl::StrCat(what, " over blocks of ", keys_.capacity, " keys, ", how));
  }

 private:
  tree::Loop key_blocks() const { return parts_.visible_keys(keys_.capacity, keys_.capacity); }

  tree::Body store_along(VariableSet loop) const {
    return inside({{.variables = loop, .lanes = lanes_}}, {all_stores(nest_)});
  }

  // Vectors run along the depth, the keys and the width in turn, and nothing is packed.
  std::string take_single_queries() {
    const Attention::Dot& dot = parts_.dots.front();
    const Sweep along_depth{.lanes = lanes_along(nest_.extents[dot.depth.last()], lanes_, 2)};
    const tree::Loop width{
        .variables = parts_.width,
        .lanes = lanes_along(nest_.extents[parts_.width.last()], lanes_, std::min(8, 64 / lanes_))};
    const int scores =
        schedule_.add_buffer({ir::Space::local, dtype_, {{keys_.loops, keys_.capacity + lanes_}}});
    const int weighted =
        schedule_.add_buffer({ir::Space::local, dtype_, {{parts_.width, head_.width + width.lanes}}});

    const tree::Loop scoring{
        .variables = keys_.loops,
        .body = {
            tree::Reduce{{dot.value}, inside(loops_over(dot.depth, along_depth), {tree::Accumulate{}})}}};
    const tree::Loop weighing{.variables = keys_.loops, .lanes = lanes_, .peels_tail = false};
    const tree::Mma mix{
        parts_.value, weighting_.weights, parts_.values.value(), {}, {{.variables = keys_.loops}}};
    const tree::Body block =
        tree::Body{tree::Stage{weighting_.weights, scores, false,
                               weighting_.take_in_block(scores, scoring, weighing, width)}} +
        inside({width}, {mix});
    const tree::Body sums =
        weighting_.accumulate({ir::Space::local, dtype_}, weighted, schedule_, inside({key_blocks()}, block));
    schedule_.body = inside(task_for_each(nest_.values[parts_.value].variables - parts_.width),
                            sums + store_along(parts_.width));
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
    const PanelSide width{parts_.width, head_.width, std::max(tile.rows, lanes_), tile.rows};
    tree::Body for_task;
    tree::Body for_block;
    for (size_t k = 0; k < parts_.dots.size(); ++k) {
      const PanelSide depth{parts_.dots[k].depth, head_.depths[k]};
      for_block.emplace_back(packed(parts_.dots[k].key, Operand::rows, keys, depth));
      for_task.emplace_back(packed(parts_.dots[k].query, Operand::columns, queries, depth));
    }
    std::optional<int> weighted;
    if (parts_.values) {
      for_block.emplace_back(packed(*parts_.values, Operand::rows, width, keys_));
      weighted = add_panel(schedule_, dtype_, width, queries, target_);
    }
    for (const Nest::ValueId mask : masks_to_stage(parts_))
      for_block.emplace_back(packed(mask, Operand::columns, queries, keys_));

    const tree::Body strips =
        inside({{.variables = loop, .lanes = tile.lanes, .peels_tail = false}}, take_in_strip(loop, tile));
    const tree::Buffer statistic{
        ir::Space::local, dtype_, {{loop, queries.capacity + tile.lanes, 1, tile.lanes}}};
    const tree::Body sums = weighting_.accumulate(
        statistic, weighted, schedule_,
        inside(loops_over(parts_.around_keys), for_task + inside({key_blocks()}, for_block + strips)));
    const tree::Body stores =
        parts_.values ? inside(loops_over(loop), store_along(parts_.width)) : store_along(loop);
    schedule_.body = inside(task_for_each(parts_.batch) + loops_over(nest_, blocks, tree::Loop::Kind::tasks),
                            sums + stores);
    return absl::StrCat(blocks.capacity, " queries a task, register tiles of ", tile.rows, " x ", tile.lanes);
  }

  tree::Stage packed(Nest::ValueId value, Operand operand, const PanelSide& side, const PanelSide& depth) {
    return pack(schedule_, value,
                choose_packing(nest_, value, operand, side.loops, depth.loops, target_, sizes_), side, depth,
                target_);
  }

  // One block of keys, for one vector of queries. The last dot, the scores and the weights overwrite each
  // other.
  tree::Body take_in_strip(VariableSet queries, const RegisterTile& tile) {
    tree::Body body;
    int strip = 0;
    for (const Attention::Dot& dot : parts_.dots) {
      strip = add_panel(schedule_, dtype_, {keys_.loops, keys_.capacity, tile.rows}, {queries, tile.lanes},
                        target_);
      body.emplace_back(
          tree::Stage{dot.value, strip, false,
                      multiply_rows({dot.value, dot.key, dot.query, keys_.loops}, dot.depth, tile)});
    }
    const tree::Loop each_key{.variables = keys_.loops};
    tree::Body weighing = weighting_.take_in_block(strip, each_key, each_key, {.variables = parts_.width});
    if (parts_.values) {
      weighing =
          tree::Body{tree::Stage{weighting_.weights, strip, false, std::move(weighing)}} +
          multiply_rows({parts_.value, *parts_.values, weighting_.weights, parts_.width}, keys_.loops, tile);
    }
    // These few queries see fewer of the block's keys than the whole task does.
    const bool hides = parts_.visible_from || parts_.hidden_from;
    return inside(std::vector<tree::Loop>(hides ? 1 : 0, parts_.visible_keys(keys_.capacity, tile.rows)),
                  std::move(body) + std::move(weighing));
  }

  const Weighting& weighting_;
  const Attention& parts_;
  const Nest& nest_;
  const HeadSizes& head_;
  const ir::Target& target_;
  ir::SizeOracle& sizes_;
  DType dtype_;
  int lanes_;  // of a register
  PanelSide keys_;
  ir::Schedule schedule_;
};

}  // namespace

// It declines if a query or a result might not fit in scratch memory.
std::optional<NestPlan> plan_cpu_attention(const Nest& nest, const Request& request) {
  std::optional<Attention> attention = find_attention(nest, request.sizes);
  if (!attention) return std::nullopt;
  const std::optional<HeadSizes> head = find_head_sizes(*attention, request.sizes);
  if (!head) return std::nullopt;
  const bool has_many_queries = !attention->takes_single_queries(request.sizes);
  std::optional<Nest> packed;
  if (has_many_queries) {
    std::vector<Nest::ValueId> dots;
    for (const Attention::Dot& dot : attention->dots) dots.push_back(dot.value);
    packed = pack_bf16_dots(nest, dots, request.target, request.sizes);
  }
  if (packed) attention = find_attention(*packed, request.sizes).value();
  if (has_many_queries) attention = with_numeric_masks(*std::move(attention), request.sizes);
  NestPlan plan;
  AttentionScheduler(spell_out_weights(*std::move(attention), request.target, request.sizes), *head, request)
      .add_to(plan, has_many_queries);
  if (packed) plan.launches.back().launch.schedule += ", with dot instructions on bf16";
  plan.launches.back().name = name_for(nest);
  return plan;
}

}  // namespace plait::passes
