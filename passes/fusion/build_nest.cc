#include "passes/fusion/build_nest.h"

#include <algorithm>
#include <limits>

#include <absl/container/flat_hash_map.h>

#include "ir/graph/fourier.h"
#include "ir/graph/lookup.h"
#include "passes/cost/node_costs.h"
#include "passes/fusion/group_builder.h"
#include "passes/fusion/indexed_values.h"
#include "passes/nest/nest_builder.h"
#include "passes/nest/unroll_loops.h"
#include "passes/pipelines/reach.h"

namespace plait::passes {
namespace {

using Kind = Nest::Value::Kind;

Exprs extents_of(const LoopOrder& loops) {
  Exprs extents;
  for (int variable = 0; variable < loops.count(); ++variable) extents.push_back(loops.extent(variable));
  return extents;
}

class Translator {
 public:
  Translator(const ir::Graph& graph, const Fusion& fusion, int group, const Staging& staging,
             ir::SizeOracle& sizes)
      : graph_(graph),
        fusion_(fusion),
        group_(fusion.groups[group]),
        staging_(staging),
        sizes_(sizes),
        builder_(extents_of(group_.loops), {}, sizes) {
    builder_.add_windows(staging.windows);
  }

  BoundNest run() && {
    std::vector<UseId> uses = group_.uses;
    std::ranges::stable_sort(uses, {}, [&](UseId id) { return fusion_.uses[id].node; });
    values_.reserve(uses.size());
    for (const UseId id : uses) {
      if (const ir::Node* constant = constant_behind(fusion_.uses[id])) {
        constants_.emplace(id, constant);
      } else if (!is_tap(uses, id)) {
        values_.emplace(id, translate(fusion_.uses[id]));
      }
    }
    for (const GroupStore& store : group_.stores) {
      const Use& use = fusion_.uses[store.use];
      const auto layout = staging_.layouts.find(store.node);
      const bool is_staged = layout != staging_.layouts.end();
      builder_.add(Nest::Store{.memory = is_staged ? scratch_for(use.node)
                                                   : memory_for(store.buffer, store.offset, graph_[use.node]),
                               .index = is_staged ? index_in_scratch(use, layout->second) : store.index,
                               .value = value_of(store.use),
                               .loops = store.loops});
    }
    result_.nest = std::move(builder_).finish();
    return std::move(result_);
  }

 private:
  // The constant that a use is, or is a view of.
  const ir::Node* constant_behind(const Use& use) const {
    const ir::Node& node = graph_[use.node];
    if (use.buffer >= 0) return nullptr;
    if (node.op == ir::Op::constant) return &node;
    if (node.op != ir::Op::view || use.operands.size() != 1) return nullptr;
    const auto source = constants_.find(use.operands[0]);
    return source == constants_.end() ? nullptr : source->second;
  }

  // One of many loads of one node, or a view of such. It comes where it is first needed, or all would be live
  // at once.
  bool is_tap(std::span<const UseId> sorted, UseId id) const {
    constexpr size_t kFewLoads = 9;
    const Use& use = fusion_.uses[id];
    const ir::Op op = graph_[use.node].op;
    if (use.buffer < 0 && op == ir::Op::view)
      return !values_.contains(use.operands[0]) && !constants_.contains(use.operands[0]);
    const auto node_of = [&](UseId other) { return fusion_.uses[other].node; };
    return (use.buffer >= 0 || op == ir::Op::input || op == ir::Op::cast) &&
           std::ranges::equal_range(sorted, use.node, {}, node_of).size() > kFewLoads;
  }

  // A constant comes where it is first needed. Its place in the graph depends on what else shares it, and
  // would make equal kernels differ.
  Nest::ValueId value_of(UseId id) {
    const auto constant = constants_.find(id);
    if (constant == constants_.end()) {
      if (!values_.contains(id)) values_.emplace(id, translate(fusion_.uses[id]));
      return values_.at(id);
    }
    const ir::Node& node = *constant->second;
    return builder_.add(Nest::Value{.dtype = node.dtype, .bits = node.as<ir::Literal>().bits});
  }

  int alignment_of(int buffer, const Expr& byte_offset, const ir::Node& node) const {
    const int whole = fusion_.buffers[buffer].alignment;
    return is_multiple_of(byte_offset, whole) ? whole : std::min(whole, byte_size(node.dtype));
  }

  int memory_for(int buffer, const Expr& offset, const ir::Node& node) {
    const Expr byte_offset = offset * byte_size(node.dtype);
    const auto known =
        std::ranges::find_if(result_.bindings.buffers, [&](const ir::BufferArgument& argument) {
          return argument.buffer == buffer && argument.byte_offset == byte_offset;
        });
    if (known != result_.bindings.buffers.end())
      return static_cast<int>(known - result_.bindings.buffers.begin());
    result_.bindings.buffers.push_back({buffer, byte_offset});
    result_.staged.push_back(-1);
    return builder_.add_memory({.dtype = node.dtype,
                                .alignment = alignment_of(buffer, byte_offset, node),
                                .elements = product(node.shape)});
  }

  // If the use loads its node from scratch memory.
  const ScratchLayout* scratch_layout(const Use& use) const {
    const auto layout = staging_.layouts.find(use.node);
    return layout != staging_.layouts.end() && layout->second.producer != use.group ? &layout->second
                                                                                    : nullptr;
  }

  int scratch_for(ir::NodeId node) {
    const auto known = std::ranges::find(result_.staged, node);
    if (known != result_.staged.end()) return static_cast<int>(known - result_.staged.begin());
    result_.bindings.buffers.push_back({-1, 0});
    result_.staged.push_back(node);
    return builder_.add_memory({.dtype = graph_[node].dtype,
                                .alignment = ir::kBufferAlignment,
                                .elements = staging_.layouts.at(node).elements,
                                .is_scratch = true});
  }

  Expr index_in_scratch(const Use& use, const ScratchLayout& layout) const {
    Exprs index = fusion_.positions[use.position].index;
    for (const int axis : layout.unwrapped)
      index[axis] = unwrapped(index[axis], graph_[use.node].shape[axis]);
    return flat_index(index, layout.strides, group_.loops.bounds());
  }

  // A loop of updates reads each at another place, as in x.set(i, x[i - 1]). Its subscripts share a kernel if
  // that place is in the launch's argument, so an update's memory starts at the first element that is loaded.
  Expr origin_of(int buffer, const ir::Node& node, Expr index) {
    if (!changes_base(node.op)) return 0;
    for (const int variable : index.variables()) index = index.substitute(variable, 0);
    return origins_.try_emplace(buffer, std::move(index)).first->second;
  }

  Nest::ValueId load(const Use& use, int buffer, const Exprs& strides) {
    const ir::Node& node = graph_[use.node];
    const Position& at = fusion_.positions[use.position];
    const Expr index = flat_index(at.index, strides, group_.loops.bounds());
    const Expr origin = origin_of(buffer, node, index);
    return builder_.add(Nest::Value{.kind = Kind::load,
                                    .dtype = node.dtype,
                                    .slot = memory_for(buffer, origin, node),
                                    .index = index - origin,
                                    .conditions = at.conditions});
  }

  Nest::ValueId choose(const Use& use, DType dtype) {
    Nest::ValueId value = value_of(use.operands.back());
    for (int choice = static_cast<int>(use.operands.size()) - 2; choice >= 0; --choice) {
      const Nest::ValueId holds = builder_.add(
          Nest::Value{.kind = Kind::predicate, .dtype = DType::boolean, .conditions = use.choices[choice]});
      value = builder_.add(Nest::Value{.kind = Kind::compute,
                                       .dtype = dtype,
                                       .op = ir::Op::select,
                                       .operands = {holds, value_of(use.operands[choice]), value}});
    }
    return value;
  }

  Nest::ValueId reduce(const Use& use, const ir::Node& node) {
    const auto& reduction = node.as<ir::Reduction>();
    Nest::Value value{.kind = Kind::reduce, .dtype = node.dtype};
    for (const UseId operand : use.operands) value.operands.push_back(value_of(operand));
    value.reduction = {.combiner = reduction.combiner,
                       .loops = use.loops,
                       .within = group_.loops.fewest_around(use.within),
                       .fixed_order = reduction.fixed_order};
    if (finds_position(reduction.combiner)) {
      const bool narrow =
          sizes_.is_at_most(product(reduced_extents(graph_, node)), std::numeric_limits<int32_t>::max());
      value.operands.push_back(builder_.add(
          Nest::Value{.kind = Kind::index, .dtype = narrow ? DType::i32 : DType::i64, .index = use.ordinal}));
    }
    return builder_.add(std::move(value));
  }

  // The first use stores the operand to the transform's memory, and every use loads from there.
  Nest::ValueId transformed(const Use& use, const ir::Node& node) {
    const auto& fourier = node.as<ir::Fourier>();
    if (!transform_memory_) {
      result_.bindings.buffers.push_back({-1, 0});
      result_.staged.push_back(use.node);
      transform_memory_ = builder_.add_memory({.dtype = node.dtype, .is_scratch = true});
      const VariableSet loops = group_.transform->operand_loops;
      for (int part = 0; part < std::ssize(use.operands); ++part) {
        builder_.add(Nest::Store{.memory = *transform_memory_,
                                 .index = 2 * Expr::variable(loops.last()) + part,
                                 .value = value_of(use.operands[part]),
                                 .loops = loops});
      }
    }
    const Exprs& index = fusion_.positions[use.position].index;
    return builder_.add(
        Nest::Value{.kind = Kind::load,
                    .dtype = node.dtype,
                    .slot = *transform_memory_,
                    .index = 2 * index[fourier.axis] + (result_side(fourier).is_complex ? index.back() : 0)});
  }

  // Each word is a memory of its own, so that checks with other numbers share a kernel.
  int status_memory(int word) {
    const auto buffer =
        std::ranges::find(fusion_.buffers, ir::PlanBuffer::Role::status, &ir::PlanBuffer::role);
    return memory_for(static_cast<int>(buffer - fusion_.buffers.begin()), word, {.dtype = DType::i64});
  }

  Nest::ValueId check(const Use& use, const ir::IndexCheck& check) {
    return add_index_check(builder_, value_of(use.operands[0]), check.extent, status_memory(check.word),
                           fusion_.positions[use.position].conditions, sizes_);
  }

  // What the node's computed positions are made of, given the strides of its first operand.
  Subscripts subscripts_of(const Use& use, const ir::Node& node, const Exprs& strides) {
    const auto& lookup = node.as<ir::Lookup>();
    const Expr flat = flat_index(lookup.index, strides, ir::Bounds());
    const auto rank = static_cast<int>(domain_of(graph_, node).size());
    Subscripts subscripts;
    for (int k = 0; k < std::ssize(lookup.limits); ++k)
      subscripts.push_back({value_of(use.operands[k + 1]), lookup.limits[k], *flat.coefficient(rank + k)});
    return subscripts;
  }

  Nest::ValueId look_up(const Use& use, const ir::Node& node) {
    const Use& first = fusion_.uses[use.operands[0]];
    const ir::Node& source = graph_[first.node];
    const auto* input = first.buffer < 0 ? &source.as<ir::Input>() : nullptr;
    const ScratchLayout* layout = scratch_layout(first);
    const Exprs strides = layout != nullptr  ? layout->strides
                          : input != nullptr ? input->strides
                                             : row_major_strides(source.shape);
    Nest::Value value{
        .dtype = node.dtype,
        .op = node.op,
        .slot = layout != nullptr ? scratch_for(first.node)
                                  : memory_for(input != nullptr ? input->index : first.buffer, 0, source),
        .index = layout != nullptr
                     ? index_in_scratch(first, *layout)
                     : flat_index(fusion_.positions[first.position].index, strides, group_.loops.bounds()),
        .conditions = fusion_.positions[use.position].conditions};
    // It may be hoisted out of a loop that runs no times, and then its source may be empty.
    for (const Expr& extent : variable_extents(graph_, node)) {
      if (!sizes_.assume_nonnegative(extent - 1)) value.conditions.push_back(extent - 1);
    }
    const Subscripts subscripts = subscripts_of(use, node, strides);
    return node.op == ir::Op::gather ? add_gather(builder_, std::move(value), subscripts, sizes_)
                                     : add_search(builder_, std::move(value), subscripts.front());
  }

  Nest::ValueId translate(const Use& use) {
    const ir::Node& node = graph_[use.node];
    if (const ScratchLayout* layout = scratch_layout(use)) {
      return builder_.add(Nest::Value{.kind = Kind::load,
                                      .dtype = node.dtype,
                                      .slot = scratch_for(use.node),
                                      .index = index_in_scratch(use, *layout),
                                      .conditions = fusion_.positions[use.position].conditions});
    }
    if (use.buffer >= 0) return load(use, use.buffer, row_major_strides(node.shape));
    Nest::Value value{.dtype = node.dtype};
    switch (node.op) {
      case ir::Op::input:
        return load(use, node.as<ir::Input>().index, node.as<ir::Input>().strides);
      case ir::Op::view:
      case ir::Op::concat:
        return choose(use, node.dtype);
      case ir::Op::reduce:
        return reduce(use, node);
      case ir::Op::fourier:
        return transformed(use, node);
      case ir::Op::check_index:
        return check(use, node.as<ir::IndexCheck>());
      case ir::Op::gather:
      case ir::Op::search_left:
      case ir::Op::search_right:
        return look_up(use, node);
      case ir::Op::scatter:
      case ir::Op::scatter_add:
      case ir::Op::scatter_max:
      case ir::Op::scatter_min:
        return add_scatter(builder_, node.op, node.dtype, value_of(use.operands[0]),
                           subscripts_of(use, node, row_major_strides(node.shape)), sizes_);
      case ir::Op::scalar:
        value.kind = Kind::scalar;
        value.slot = static_cast<int>(result_.bindings.scalars.size());
        result_.bindings.scalars.push_back(node.as<ir::Scalar>().index);
        break;
      case ir::Op::iota:
        value.kind = Kind::index;
        value.index = fusion_.positions[use.position].index[0];
        break;
      default:
        value.kind = Kind::compute;
        value.op = node.op;
        for (const UseId operand : use.operands) value.operands.push_back(value_of(operand));
    }
    return builder_.add(std::move(value));
  }

  const ir::Graph& graph_;
  const Fusion& fusion_;
  const Group& group_;
  const Staging& staging_;
  ir::SizeOracle& sizes_;
  NestBuilder builder_;
  BoundNest result_;
  absl::flat_hash_map<UseId, Nest::ValueId> values_;
  absl::flat_hash_map<UseId, const ir::Node*> constants_;
  absl::flat_hash_map<int, Expr> origins_;  // by buffer
  std::optional<int> transform_memory_;
};

// Numbers the loops from the outside in, and unrolls those that fusion counted on.
Nest settle_loops(Nest nest, const LoopOrder& loops, ir::SizeOracle& sizes) {
  const std::vector<int> order = loops.nesting_order();
  if (!std::ranges::is_sorted(order)) {
    Exprs extents;
    Renaming renaming;
    for (int variable = 0; variable < loops.count(); ++variable) {
      extents.push_back(loops.extent(order[variable]));
      renaming.push_back(static_cast<int>(std::ranges::find(order, variable) - order.begin()));
    }
    nest = rename(nest, std::move(extents), renaming, sizes);
  }
  for (int place = loops.count() - 1; place >= 0; --place) {
    if (!loops.unrolled().contains(order[place])) continue;
    // With no reduction loop, nothing counts on a root loop, and it may yet join the one around it.
    if (loops.roots().contains(order[place]) && std::ranges::none_of(nest.values, &Nest::Value::is_loop))
      continue;
    nest = unroll(nest, place, sizes);
  }
  return nest;
}

// A scan or a sort opens the root loops itself, and finds them in the order of the axes.
Nest unroll_reductions(Nest nest, const LoopOrder& loops, ir::SizeOracle& sizes) {
  for (int variable = loops.count() - 1; variable >= loops.roots().size(); --variable)
    nest = unroll(nest, variable, sizes);
  return nest;
}

}  // namespace

BoundNest build_nest(const ir::Graph& graph, const Fusion& fusion, int id, const Staging& staging,
                     ir::SizeOracle& sizes) {
  const Group& group = fusion.groups[id];
  BoundNest bound = Translator(graph, fusion, id, staging, sizes).run();
  if (group.transform) {
    bound.nest = settle_transform_loops(bound.nest, *group.transform, group.loops, sizes);
    bound.ordering = {&graph[*group.ordering], std::nullopt};
    return bound;
  }
  bound.nest = (group.ordering ? unroll_reductions : settle_loops)(std::move(bound.nest), group.loops, sizes);
  if (group.ordering) {
    const ir::Node& node = graph[*group.ordering];
    const int axis = group.kind == KernelKind::scan ? node.as<ir::Scan>().axis : node.as<ir::Sorting>().axis;
    bound.ordering = {&node, group.loops.root_index()[axis].as_variable()};
  }
  return bound;
}

}  // namespace plait::passes
