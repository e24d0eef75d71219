#include "passes/pipelines/layouts.h"

#include <algorithm>
#include <numeric>

#include <absl/container/btree_map.h>

#include "passes/cost/prices.h"

namespace plait::passes {
namespace {

// A shorter row is not padded, so that loops over several rows can be joined.
constexpr int64_t kMinPaddedLines = 4;

bool is_load(const ir::Graph& graph, const Use& use) {
  return use.buffer >= 0 || graph[use.node].op == ir::Op::input;
}

// Whether the group's last two root loops can run as one vector loop: each load follows both, as an
// interleaved image does, or neither.
bool treats_channels_alike(const ir::Graph& graph, const Fusion& fusion, const Group& group) {
  const std::optional<int> pixels = group.vector_loop();
  if (!pixels || *pixels + 1 != group.loops.roots().last()) return false;
  const VariableSet channel = VariableSet::of(*pixels + 1);
  const VariableSet both = channel | VariableSet::of(*pixels);
  return std::ranges::all_of(group.uses, [&](UseId id) {
    const Use& use = fusion.uses[id];
    const Position& at = fusion.positions[use.position];
    if (!is_load(graph, use) || !at.variables.intersects(both)) return true;
    if (at.index.size() < 2 || at.index.back() != Expr::variable(channel.first())) return false;
    const auto* input = std::get_if<ir::Input>(&graph[use.node].attributes);
    if (input != nullptr &&
        (input->strides.back() != 1 || input->strides.end()[-2] != graph[use.node].shape.back()))
      return false;
    ir::SizeOracle any_sizes = *group.loops.sizes();
    const std::optional<Reach> pixel =
        reach_of(at.index.end()[-2], graph[use.node].shape.end()[-2], group.loops, both - channel, any_sizes);
    return pixel && pixel->slope() == 1;
  });
}

// The axis of the use's value that the vectors of its group run along, if the group has a choice of layouts
// at all. A GEMM packs its operands in any case.
std::optional<int> vector_axis(const ir::Graph& graph, const Fusion& fusion, const Use& use) {
  const Group& group = fusion.groups[use.group];
  const std::optional<int> loop = group.vector_loop();
  if (!loop || !group.packed_operands.empty()) return std::nullopt;
  const Exprs& index = fusion.positions[use.position].index;
  const auto follows = [&](const Expr& each) { return each.variables().contains(*loop); };
  if (std::ranges::count_if(index, follows) != 1) return std::nullopt;
  const auto axis = static_cast<int>(std::ranges::find_if(index, follows) - index.begin());
  const int last = graph[use.node].rank() - 1;
  return axis == last - 1 && treats_channels_alike(graph, fusion, group) ? last : axis;
}

// The one that all of the uses agree on.
std::optional<int> vector_axis(const ir::Graph& graph, const Fusion& fusion, std::span<const UseId> uses) {
  const std::optional<int> axis = vector_axis(graph, fusion, fusion.uses[uses[0]]);
  const auto agrees = [&](UseId id) { return vector_axis(graph, fusion, fusion.uses[id]) == axis; };
  return axis && std::ranges::all_of(uses, agrees) ? axis : std::nullopt;
}

// By node, but for those that a member computes for others to load.
absl::btree_map<ir::NodeId, std::vector<UseId>> uses_in(const Fusion& fusion, const Pipeline& pipeline) {
  absl::btree_map<ir::NodeId, std::vector<UseId>> uses;
  for (const Member& member : pipeline.members) {
    for (const UseId id : fusion.groups[member.group].uses) {
      const auto staged = std::ranges::find(pipeline.staged, fusion.uses[id].node, &StagedValue::node);
      if (staged == pipeline.staged.end() || staged->producer != member.group)
        uses[fusion.uses[id].node].push_back(id);
    }
  }
  return uses;
}

// Whether the value is read as a stencil or a window is: at several positions along that axis for one result.
bool has_taps(const Fusion& fusion, std::span<const UseId> uses, int axis) {
  const Use& first = fusion.uses[uses[0]];
  const Expr& index = fusion.positions[first.position].index[axis];
  return !fusion.groups[first.group].loops.roots().includes(index.variables()) ||
         std::ranges::any_of(
             uses, [&](UseId id) { return fusion.positions[fusion.uses[id].position].index[axis] != index; });
}

}  // namespace

void choose_layouts(const ir::Graph& graph, const Fusion& fusion, Pipeline& pipeline) {
  if (pipeline.staged.empty()) return;
  const auto uses = uses_in(fusion, pipeline);
  for (StagedValue& value : pipeline.staged) {
    const std::optional<int> axis = vector_axis(graph, fusion, uses.at(value.node));
    const Exprs& shape = graph[value.node].shape;
    if (axis && (is_tiny(shape.back()) || has_taps(fusion, uses.at(value.node), *axis)))
      value.adjacent = axis;
  }
}

std::pair<Exprs, int64_t> scratch_strides(const ir::Graph& graph, const Pipeline& pipeline,
                                          const StagedValue& value, const ir::Caches& caches) {
  std::vector<int> order(value.loops.size());
  std::iota(order.rbegin(), order.rend(), 0);
  if (value.adjacent) std::ranges::stable_partition(order, [&](int axis) { return axis == *value.adjacent; });
  const int64_t per_line = caches.line / byte_size(graph[value.node].dtype);
  Exprs strides(order.size());
  int64_t elements = 1;
  for (const int axis : order) {
    strides[axis] = elements;
    const bool ends_row = elements < kMinPaddedLines * per_line;
    elements *= pipeline.capacity(value, axis);
    // An odd number of cache lines, so that the rows of a stencil start aligned, in different sets of the
    // cache.
    if (ends_row && elements >= kMinPaddedLines * per_line)
      elements = ((elements + per_line - 1) / per_line | 1) * per_line;
  }
  return {std::move(strides), elements};
}

std::vector<StridedReads> find_strided_reads(const ir::Graph& graph, const Fusion& fusion,
                                             const Pipeline& pipeline, const ir::Caches& caches,
                                             ir::SizeOracle& sizes) {
  const auto uses = uses_in(fusion, pipeline);
  std::vector<StridedReads> found;
  for (const auto& [id, own] : uses) {
    const ir::Node& node = graph[id];
    const auto loads = [&](UseId use) { return is_load(graph, fusion.uses[use]); };
    if (node.rank() < 2 || !std::ranges::all_of(own, loads) ||
        std::ranges::count(pipeline.staged, id, &StagedValue::node) > 0)
      continue;
    const std::optional<int> axis = vector_axis(graph, fusion, own);
    if (!axis || !has_taps(fusion, own, *axis)) continue;
    const Exprs strides =
        node.op == ir::Op::input ? node.as<ir::Input>().strides : row_major_strides(node.shape);
    const Expr& stride = strides[*axis];
    if (stride == 0 || stride == 1 || stride == -1) continue;
    const double elements = sizes.approximate(product(node.shape));
    double reads = 0;
    for (const UseId use : own)
      reads += fusion.groups[fusion.uses[use].group].loops.iterations(
          fusion.positions[fusion.uses[use].position].variables);
    if (8 * elements < static_cast<double>(caches.level2) || reads <= elements) continue;
    StridedReads strided{
        .node = id, .uses = own, .axis = *axis, .waste = (reads - elements) * price_of_stride(stride)};
    for (int each = 0; each < node.rank(); ++each) {
      if (strides[each] == 1 && node.shape[each] != 1) strided.adjacent_axis = each;
    }
    // Converting once is better than converting each tap.
    for (const auto& [other, converted] : uses) {
      const bool is_conversion = graph[other].op == ir::Op::cast && graph[other].operands[0] == id;
      if (is_conversion && converted.size() == own.size() && std::ranges::none_of(converted, loads) &&
          std::ranges::count(pipeline.staged, other, &StagedValue::node) == 0)
        strided = {other, converted, *axis, strided.adjacent_axis, strided.waste + reads - elements};
    }
    found.push_back(std::move(strided));
  }
  return found;
}

int add_copy_group(const ir::Graph& graph, Fusion& fusion, const StridedReads& reads, ir::SizeOracle& sizes) {
  const int id = static_cast<int>(fusion.groups.size());
  const Exprs& shape = graph[reads.node].shape;
  Group group{.shape = shape, .loops = LoopOrder(shape, sizes), .is_only_staged = true};
  const VariableSet roots = group.loops.roots();
  Position root{.index = group.loops.root_index(), .variables = roots};
  fusion.positions.push_back(std::move(root));
  // The value is a load, or has one as its only operand.
  std::vector<UseId> chain = {reads.uses[0]};
  if (!is_load(graph, fusion.uses[chain[0]])) chain.insert(chain.begin(), fusion.uses[chain[0]].operands[0]);
  for (const UseId original : chain) {
    Use use{fusion.uses[original].node, id, static_cast<int>(fusion.positions.size()) - 1, roots,
            fusion.uses[original].buffer};
    use.operands.assign(group.uses.begin(), group.uses.end());
    group.uses.push_back(static_cast<UseId>(fusion.uses.size()));
    fusion.uses.push_back(std::move(use));
  }
  group.stores.push_back({.use = group.uses.back(), .buffer = -1, .loops = roots, .node = reads.node});
  group.work.emplace_back(roots, static_cast<double>(chain.size()) + 1);
  fusion.groups.push_back(std::move(group));
  return id;
}

}  // namespace plait::passes
