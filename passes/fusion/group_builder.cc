#include "passes/fusion/group_builder.h"

#include "ir/graph/fourier.h"
#include "passes/cost/node_costs.h"

namespace plait::passes {
namespace {

constexpr int kScalarPosition = 0;
// A memory takes a register and a stream of the prefetcher.
constexpr double kMemoryWeight = 12;
constexpr double kMaxKernelWeight = 640;
// Each so much weight past that lets a cut store one more value, and at the last limit it stores any number.
constexpr double kWeightPerLiveValue = 48;
constexpr double kLastKernelWeight = 896;
constexpr double kMinWorkOfCut = 48;

double weight_of(const ir::Node& node) {
  if (node.op == ir::Op::input) return kMemoryWeight;
  return 2 + (node.op == ir::Op::reduce ? 16 + info(node.as<ir::Reduction>().combiner).cost
                                        : info(node.op).cost / 2);
}

// Of a group that gets one more reduction loop.
KernelKind kind_with(const Group& group, const ir::Reduction& added, const ProductRole& role) {
  using enum KernelKind;
  if (group.product && role.in_scores) return attention;
  if (!is_contraction(added.combiner) || added.fixed_order) return reduction;
  const bool is_dot = added.combiner == ir::Combiner::dot;
  if (group.kind == pointwise) return is_dot ? product : attention;
  return group.kind == attention && is_dot && !group.has_scores ? attention : reduction;
}

}  // namespace

Expr flat_index(const Exprs& index, const Exprs& strides, const ir::Bounds& bounds) {
  Expr flat;
  bool divides = false;
  for (size_t axis = 0; axis < index.size(); ++axis) {
    flat = flat + index[axis] * strides[axis];
    divides |= index[axis].complexity() > 1;
  }
  return divides ? bounds.simplify(flat) : flat;
}

GroupBuilder::GroupBuilder(const ir::Graph& graph, ir::SizeOracle& sizes)
    : graph_(graph), sizes_(sizes), roles_(find_product_roles(graph, sizes)), uses_of_(graph.nodes.size()) {
  fusion_.uses.reserve(graph.nodes.size());
  use_ids_.reserve(graph.nodes.size());
  intern({});
}

bool GroupBuilder::is_full(int group) const { return weight(group) > kMaxKernelWeight; }

// Whether a cut would have to store it. The views of one source count as many.
bool GroupBuilder::is_computed(ir::NodeId id) const {
  const ir::Node& node = graph_[id];
  return node.rank() > 0 && !graph_[node.op == ir::Op::view ? node.operands[0] : id].operands.empty();
}

void GroupBuilder::visit(ir::NodeId node, double work) {
  if (!is_computed(node)) return;
  absl::InlinedVector<int, 2> groups;
  for (const UseId id : uses_of_[node]) {
    const int group = use(id).group;
    if (std::ranges::count(groups, group) > 0) continue;
    groups.push_back(group);
    Frontier& frontier = frontiers_[group];
    const double excess = weight(group) - kMaxKernelWeight;
    const bool is_narrow =
        excess > (frontier.live - 1) * kWeightPerLiveValue || weight(group) > kLastKernelWeight;
    // If little is left, another kernel would take longer to compile than the rest of this one.
    frontier.is_cut |=
        is_narrow && (work > kMinWorkOfCut || weight(group) > kLastKernelWeight + 4 * kMinWorkOfCut);
    --frontier.live;
  }
}

int GroupBuilder::add_buffer(ir::PlanBuffer buffer) {
  fusion_.buffers.push_back(std::move(buffer));
  return static_cast<int>(fusion_.buffers.size()) - 1;
}

void GroupBuilder::set_ordering(int group, ir::NodeId node) {
  fusion_.groups[group].ordering = node;
  fusion_.groups[group].kind = graph_[node].op == ir::Op::scan ? KernelKind::scan : KernelKind::sort;
}

int GroupBuilder::add_group(const Exprs& shape, std::string_view reason) {
  fusion_.groups.push_back({.shape = shape, .loops = LoopOrder(shape, sizes_), .reason = reason});
  frontiers_.emplace_back();
  return static_cast<int>(fusion_.groups.size()) - 1;
}

int GroupBuilder::intern(Position position) {
  for (const Expr& index : position.index) position.variables |= index.variables();
  for (const Expr& condition : position.conditions) position.variables |= condition.variables();
  const auto [entry, is_new] = position_ids_.try_emplace(position, fusion_.positions.size());
  if (is_new) fusion_.positions.push_back(std::move(position));
  return entry->second;
}

UseId GroupBuilder::want(ir::NodeId node, int group, int position, VariableSet around) {
  if (graph_[node].rank() == 0) position = kScalarPosition;
  const auto [entry, is_new] = use_ids_.try_emplace(std::tuple(node, group, position), fusion_.uses.size());
  const UseId id = entry->second;
  if (is_new) {
    fusion_.uses.push_back({.node = node, .group = group, .position = position});
    const auto is_in_group = [&](UseId other) { return use(other).group == group; };
    if (is_computed(node) && std::ranges::none_of(uses_of_[node], is_in_group)) ++frontiers_[group].live;
    uses_of_[node].push_back(id);
    fusion_.groups[group].uses.push_back(id);
    const LoopOrder& loops = fusion_.groups[group].loops;
    fusion_.groups[group].weight +=
        weight_of(graph_[node]) * loops.iterations(fusion_.positions[position].variables & loops.unrolled());
  }
  fusion_.uses[id].around |= around;
  return id;
}

UseId GroupBuilder::use_at_root(ir::NodeId node, int group, bool is_placed) {
  if (is_placed && is_computed(node)) --frontiers_[group].live;
  const LoopOrder& loops = fusion_.groups[group].loops;
  return want(node, group, intern({.index = loops.root_index()}), loops.roots());
}

UseId GroupBuilder::scatter_at_root(ir::NodeId scatter, int group) {
  fusion_.groups[group].kind = KernelKind::scatter;
  const UseId root = use_at_root(scatter, group, true);
  compute(root);
  return root;
}

UseId GroupBuilder::want_where(const Use& use, ir::NodeId operand, Exprs index, const Conditions& more) {
  Conditions conditions = position(use).conditions;
  if (!more.empty()) {
    conditions.insert(conditions.end(), more.begin(), more.end());
    conditions = loops(use).bounds().simplify(conditions);
  }
  return want(operand, use.group, intern({.index = std::move(index), .conditions = std::move(conditions)}),
              use.around);
}

void GroupBuilder::pass_to_view(Use& use, const ir::Node& node) {
  const auto& map = node.as<ir::IndexMap>();
  const ir::Bounds& bounds = loops(use).bounds();
  Conditions inside;
  for (const Expr& condition : map.conditions)
    inside.push_back(bounds.substitute(condition, position(use).index));
  inside = bounds.simplify(inside);

  if (inside != ir::Bounds::never()) {
    Exprs index;
    for (const Expr& source : map.source_index)
      index.push_back(bounds.substitute(source, position(use).index));
    use.operands.push_back(want_where(use, node.operands[0], std::move(index), inside));
    use.choices.push_back(inside);
  }
  if (!inside.empty()) use.operands.push_back(want(node.operands[1], use.group, kScalarPosition, use.around));
}

void GroupBuilder::pass_to_concat(Use& use, const ir::Node& node) {
  const int axis = node.as<ir::Concatenation>().axis;
  const ir::Bounds& bounds = loops(use).bounds();
  Exprs index = position(use).index;
  for (size_t part = 0; part < node.operands.size(); ++part) {
    const Expr& extent = graph_[node.operands[part]].shape[axis];
    Conditions before_end;
    if (part + 1 < node.operands.size()) before_end = bounds.simplify(Conditions{extent - 1 - index[axis]});
    Conditions inside = before_end;
    if (part > 0) inside.push_back(index[axis]);
    inside = bounds.simplify(inside);
    // The last part stays if there is no other: sizes can hide that a position is always past the first ones.
    if (inside != ir::Bounds::never() || (before_end.empty() && use.operands.empty())) {
      // A loop that will be unrolled needs no condition to find the one element of a part. Without one, all
      // the uses of that element are the same use.
      const bool is_found = extent == 1 && loops(use).unrolled().includes(index[axis].variables());
      Exprs in_part = index;
      if (is_found) in_part[axis] = 0;
      use.operands.push_back(
          want_where(use, node.operands[part], std::move(in_part), is_found ? Conditions() : inside));
      use.choices.push_back(before_end);
    }
    if (before_end.empty()) break;
    index[axis] = index[axis] - extent;
  }
}

// A source is in memory. It is wanted where every computed position is 0, which tells its buffer and its
// index.
void GroupBuilder::pass_to_lookup(Use& use, const ir::Node& node) {
  if (!is_scatter(node.op)) {
    const auto& lookup = node.as<ir::Lookup>();
    Exprs variables = position(use).index;
    variables.resize(variables.size() + lookup.limits.size(), 0);
    Exprs index;
    for (const Expr& each : lookup.index) index.push_back(loops(use).bounds().substitute(each, variables));
    use.operands.push_back(want_where(use, node.operands[0], std::move(index), {}));
  }
  for (const ir::NodeId operand : std::span(node.operands).subspan(1))
    use.operands.push_back(want(operand, use.group, use.position, use.around));
}

void GroupBuilder::pass_to_reduce(Use& use, const ir::Node& node) {
  const auto& reduction = node.as<ir::Reduction>();
  const Exprs& source_shape = graph_[node.operands[0]].shape;
  Group& group = fusion_.groups[use.group];
  LoopOrder& loops = group.loops;
  if (roles_[use.node].is_product) loops.keep_roots();
  Exprs extents = reduced_extents(graph_, node);
  extents.erase(std::remove(extents.begin(), extents.end(), Expr(1)), extents.end());
  const Expr count = product(extents);
  const Exprs strides = row_major_strides(extents);

  const bool unrolls = is_tiny(count) && !roles_[use.node].is_product;
  VariableSet around = use.around;
  if (!unrolls) {
    group.kind = kind_with(group, reduction, roles_[use.node]);
    use.within = loops.fewest_around(position(use).variables);
    loops.hoist(use.within, use.around);
    around = use.within;
  }
  Exprs reduced_index;
  if (is_tiny(count) || reduction.fixed_order) {
    // One loop over all of the axes has one order, whichever of them are known to be 1.
    const int variable = unrolls ? loops.unrolled_loop(count) : loops.private_loop(around, count);
    use.loops.insert(variable);
    use.ordinal = Expr::variable(variable);
    for (size_t axis = 0; axis < extents.size(); ++axis) {
      reduced_index.push_back(
          loops.bounds().simplify(mod(floor_div(use.ordinal, strides[axis]), extents[axis])));
    }
  } else {
    for (const int variable : loops.shared_loops(around, extents)) {
      use.loops.insert(variable);
      reduced_index.push_back(Expr::variable(variable));
    }
    use.ordinal = flat_index(reduced_index, strides, loops.bounds());
  }

  if (roles_[use.node].is_product && group.product) {
    group.has_scores = true;
  } else if (roles_[use.node].is_product) {
    group.product = use.node;
    group.depth = use.loops;
  }

  Exprs index;
  const Expr* next_kept = position(use).index.data();
  const Expr* next_reduced = reduced_index.data();
  for (int axis = 0; axis < std::ssize(source_shape); ++axis) {
    if (!reduction.axes.contains(axis)) {
      index.push_back(*next_kept++);
    } else {
      index.push_back(source_shape[axis] == 1 ? Expr(0) : *next_reduced++);
    }
  }
  for (const ir::NodeId operand : node.operands) {
    if (!roles_[use.node].has_matrices) break;
    VariableSet& used = group.packed_operands.emplace_back();
    for (const int axis : axes_used_by(graph_, operand)) used |= index[axis].variables();
  }
  const int source_position = intern({.index = std::move(index), .conditions = position(use).conditions});
  for (const ir::NodeId operand : node.operands)
    use.operands.push_back(want(operand, use.group, source_position, around | use.loops));
}

// The operand has loops of its own, which all the uses share.
void GroupBuilder::pass_to_fourier(Use& use, const ir::Node& node) {
  const auto& fourier = node.as<ir::Fourier>();
  Group& group = fusion_.groups[use.group];
  if (!group.transform) {
    group.transform = host_transform(node, position(use).index, group.loops, sizes_).value();
    add_operand_loops(*group.transform, graph_[node.operands[0]].shape, fourier.axis, group.loops);
    group.ordering = use.node;
    group.kind = KernelKind::fourier;
  }
  const VariableSet loops = group.transform->operand_loops;
  Exprs index;
  for (const int variable : loops - VariableSet::of(loops.last())) index.push_back(Expr::variable(variable));
  index.insert(index.begin() + fourier.axis, Expr::variable(loops.last()));
  for (int part = 0; part < operand_side(fourier).parts(); ++part) {
    Position at{.index = index};
    if (operand_side(fourier).is_complex) at.index.push_back(part);
    use.operands.push_back(want(node.operands[0], use.group, intern(std::move(at)), loops));
  }
}

void GroupBuilder::compute(UseId id) {
  // Wanting an operand may move the uses.
  Use use = std::move(fusion_.uses[id]);
  const ir::Node& node = graph_[use.node];
  if (node.op == ir::Op::view) {
    pass_to_view(use, node);
  } else if (node.op == ir::Op::concat) {
    pass_to_concat(use, node);
  } else if (node.op == ir::Op::reduce) {
    pass_to_reduce(use, node);
  } else if (node.op == ir::Op::fourier) {
    pass_to_fourier(use, node);
  } else if (std::holds_alternative<ir::Lookup>(node.attributes)) {
    pass_to_lookup(use, node);
  } else {
    for (const ir::NodeId operand : node.operands)
      use.operands.push_back(want(operand, use.group, use.position, use.around));
  }
  // A GEMM's loads are part of its packing.
  const bool is_load = node.op == ir::Op::input && fusion_.groups[use.group].packed_operands.empty();
  add_work(use, is_load                     ? 1
                : node.op == ir::Op::reduce ? info(node.as<ir::Reduction>().combiner).cost
                                            : info(node.op).cost);
  fusion_.uses[id] = std::move(use);
}

void GroupBuilder::add_work(const Use& use, double cost) {
  auto& work = fusion_.groups[use.group].work;
  const VariableSet loops = position(use).variables | use.loops;
  auto* entry = std::ranges::find(work, loops, &std::pair<VariableSet, double>::first);
  (entry == work.end() ? work.emplace_back(loops, 0) : *entry).second += cost;
}

void GroupBuilder::load(UseId id, int buffer) {
  fusion_.uses[id].buffer = buffer;
  add_work(use(id), 1);
  fusion_.groups[use(id).group].weight += kMemoryWeight;
}

void GroupBuilder::store(UseId id, int buffer, const Expr& offset, const Exprs& strides, ir::NodeId whole,
                         const Reason& reason) {
  Group& group = fusion_.groups[use(id).group];
  const Position& at = position(use(id));
  group.loops.hoist(group.loops.fewest_around(at.variables), use(id).around);
  add_work({.group = use(id).group, .position = use(id).position}, ir::kMemoryCost);
  group.stores.push_back({id, buffer, offset, flat_index(at.index, strides, group.loops.bounds()),
                          at.variables, whole, reason.text()});
  fusion_.groups[use(id).group].weight += kMemoryWeight;
}

}  // namespace plait::passes
