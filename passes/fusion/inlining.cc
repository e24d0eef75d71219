#include "passes/fusion/inlining.h"

#include <algorithm>
#include <cmath>

#include <absl/container/flat_hash_set.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>

#include "passes/cost/prices.h"
#include "passes/graph/fold_views.h"

namespace plait::passes {
namespace {

// Leaves room for the loops that later passes add.
constexpr int kMaxLoops = 40;

// Both in additions on one element.
constexpr double kMaxRepeatedCode = 96;

constexpr double kMaxMaskWork = 32;
constexpr double kMinExpansion = 4;

// Whether the only divisions are of a whole loop, by a factor of its extent. The loop is then split there.
bool has_only_digits(const Expr& index, const LoopOrder& loops, ir::SizeOracle& sizes) {
  return std::ranges::all_of(index.terms(), [&](const ir::Term& term) {
    return std::ranges::all_of(term.factors, [&](const ir::Atom& atom) {
      if (atom.is_leaf() || atom.variables().empty()) return true;
      const std::optional<int> loop = atom.left().as_variable();
      const bool divides = atom.kind == ir::Atom::Kind::floor_div || atom.kind == ir::Atom::Kind::mod;
      return loop && divides && sizes.assume_equal(mod(loops.extent(*loop), atom.right()), 0);
    });
  });
}

// Whether neighbouring iterations take their elements from alternating parts of a concat, in a pattern that
// no split of the loops makes regular. So do the shifted windows of a convolution after a pixel shuffle.
bool gathers_from_parts(const ir::Node& node, const Position& at, const LoopOrder& loops,
                        ir::SizeOracle& sizes) {
  if (node.op != ir::Op::concat) return false;
  const Expr& index = at.index[node.as<ir::Concatenation>().axis];
  const auto alternates = [](const ir::Term& term) {
    return std::ranges::count(term.factors, ir::Atom::Kind::mod, &ir::Atom::kind) > 0;
  };
  return std::ranges::any_of(index.terms(), alternates) && !has_only_digits(index, loops, sizes);
}

bool reduces_last_axes(const ir::Node& node) { return node.as<ir::Reduction>().axes.first() == node.rank(); }

bool is_shifted(const Position& a, const Position& b) {
  return std::ranges::equal(a.index, b.index,
                            [](const Expr& x, const Expr& y) { return (x - y).is_constant(); });
}

// Whether one use is hoisted out of the other's loops, as the first element of a row is out of the row.
bool is_one_outside_other(const GroupBuilder& groups, UseId a, UseId b) {
  const VariableSet first = groups.position(groups.use(a)).variables;
  const VariableSet second = groups.position(groups.use(b)).variables;
  return groups.use(a).group == groups.use(b).group && first != second &&
         (first.includes(second) || second.includes(first));
}

}  // namespace

InliningPolicy::InliningPolicy(const ir::Graph& graph, const GroupBuilder& groups, const ir::Target& target,
                               ir::SizeOracle& sizes)
    : graph_(graph),
      groups_(groups),
      sizes_(sizes),
      chunking_(chunking_for(target)),
      price_of_staging_(price_of_staging(target)),
      is_on_cpu_(!target.is_gpu()),
      costs_(node_costs(graph, groups.roles(), target, sizes)) {}

bool InliningPolicy::is_reduction_loop(const ir::Node& node) const {
  return node.op == ir::Op::reduce && !is_tiny(product(reduced_extents(graph_, node)));
}

bool InliningPolicy::leaves_few_tasks(const Use& use) const {
  const LoopOrder& loops = groups_.loops(use);
  const VariableSet roots = loops.roots() - loops.unrolled();
  const VariableSet around = loops.fewest_around(groups_.position(use).variables);
  // Only what follows it stays in this kernel, so the scheduler can split it.
  if (around == roots && (use.around | roots) - loops.unrolled() == roots) return false;
  const bool down_columns = roots.size() > 1 && around.contains(roots.last()) && !around.includes(roots);
  return loops.iterations(around) < chunking_.min_rows * (down_columns ? chunking_.column_group : 1);
}

bool InliningPolicy::serializes(const Use& use) const {
  return is_reduction_loop(graph_[use.node]) && leaves_few_tasks(use);
}

bool InliningPolicy::keeps_parallelism(const Use& use, double elements, double work) const {
  if (!leaves_few_tasks(use)) return true;
  const LoopOrder& loops = groups_.loops(use);
  const double rest =
      std::max(groups_.fusion().groups[use.group].total_work(),
               chunking_.work_of(loops.iterations((use.around | loops.roots()) - loops.unrolled()), 0));
  const double reduction = chunking_.work_of(elements, work);
  return (is_on_cpu_ ? reduction + rest : std::max(reduction, rest)) <= chunking_.serial_work;
}

bool InliningPolicy::is_serial_and_full(int group) const {
  const Group& own = groups_.fusion().groups[group];
  return own.is_serial && own.total_work() > chunking_.serial_work;
}

bool InliningPolicy::can_host_product(const Use& use) const {
  const Group& group = groups_.fusion().groups[use.group];
  const Position& at = groups_.position(use);
  const VariableSet roots = group.loops.roots();
  if (!at.conditions.empty() || group.ordering) return false;
  if (groups_.roles()[use.node].in_scores && group.product) {
    const bool takes_one_dot =
        graph_[*group.product].as<ir::Reduction>().combiner == ir::Combiner::softmax_dot;
    return groups_.roles()[*group.product].takes_scores && !(takes_one_dot && group.has_scores) &&
           at.variables.includes(group.depth) && use.around == (roots | group.depth);
  }
  if ((group.kind != KernelKind::pointwise && group.kind != KernelKind::scatter) || at.variables != roots ||
      use.around != roots)
    return false;
  return std::ranges::all_of(group.stores, [&](const GroupStore& store) { return store.loops == roots; }) &&
         std::ranges::all_of(
             at.index, [&](const Expr& index) { return has_only_digits(index, group.loops, sizes_); }) &&
         sizes_.assume_equal(product(group.shape), product(graph_[use.node].shape));
}

bool InliningPolicy::leave_room_for_transform(ir::NodeId id, std::span<const UseId> uses) const {
  const int first = groups_.use(uses.front()).group;
  const Group& group = groups_.fusion().groups[first];
  const auto is_plain = [&](UseId use) {
    return groups_.use(use).group == first && groups_.position(groups_.use(use)).conditions.empty();
  };
  return group.kind == KernelKind::pointwise && std::ranges::all_of(uses, is_plain) &&
         group.loops.count() + graph_[id].rank() <= kMaxLoops &&
         group.loops.iterations(group.loops.roots() - group.loops.unrolled()) <= costs_[id].elements;
}

bool InliningPolicy::can_host_transform(ir::NodeId id, std::span<const UseId> uses) const {
  if (!leave_room_for_transform(id, uses)) return false;
  const ir::Node& node = graph_[id];
  const Group& group = groups_.fusion().groups[groups_.use(uses.front()).group];
  const auto hosted_at = [&](UseId use) {
    return host_transform(node, groups_.position(groups_.use(use)).index, group.loops, sizes_);
  };
  const std::optional<HostedTransform> hosted = hosted_at(uses.front());
  if (!hosted) return false;
  const auto covers_loops = [&](const GroupStore& store) {
    return store.loops.includes(hosted->result_loops);
  };
  return std::ranges::all_of(uses.subspan(1), [&](UseId use) { return hosted_at(use) == hosted; }) &&
         std::ranges::all_of(group.stores, covers_loops) &&
         !repeats_lines(node, *hosted, group.loops, sizes_);
}

std::optional<double> InliningPolicy::iterations_in_product(const Use& use) const {
  const Group& group = groups_.fusion().groups[use.group];
  // What follows a reduction is better stored by that one's kernel, which would else have to store its
  // result.
  if (!group.product || !use.around.intersects(group.depth) || costs_[use.node].pattern != 0)
    return std::nullopt;
  const VariableSet variables = groups_.position(use).variables;
  // Inline a cheap attention mask: it costs far less than the dot product behind each score, and storing it
  // would take as much memory as the whole score matrix.
  if (groups_.roles()[use.node].in_mask && costs_[use.node].work <= kMaxMaskWork)
    return costs_[use.node].elements;
  const double others = group.loops.iterations(use.around - variables - group.loops.unrolled());
  if (others > kTinyExtent && !groups_.roles()[*group.product].has_matrices) return std::nullopt;
  return group.loops.iterations(variables) * std::ceil(others / kProductBlock);
}

Refusal InliningPolicy::illegal(ir::NodeId id, std::span<const UseId> uses) const {
  const ir::Node& node = graph_[id];
  if (uses.size() > 1 && is_reduction_loop(node) &&
      depends_on_order(node.as<ir::Reduction>().combiner, node.dtype)) {
    return Reason{
        "a reduction has several uses, which must see the same bits",
        absl::StrCat("it is a float reduction with ", uses.size(), " uses, which must see the same bits")};
  }
  if (node.op == ir::Op::fourier && !uses.empty() && !can_host_transform(id, uses))
    return Reason{"it is a Fourier transform, which needs a kernel that is arranged around it"};
  const bool only_reads = node.op == ir::Op::view && graph_[node.operands[0]].operands.empty();
  for (const UseId use_id : uses) {
    const Use& use = groups_.use(use_id);
    if (is_reduction_loop(node) && groups_.fusion().groups[use.group].transform)
      return Reason{"it is a reduction, and the kernel that uses it is arranged around a Fourier transform"};
    if (is_reduction_loop(node) && groups_.fusion().groups[use.group].ordering)
      return Reason{"it is a reduction that a scan or a sort uses"};
    if (groups_.is_cut(use.group) && !only_reads) {
      return Reason{"the kernel that uses it is full",
                    absl::StrCat("the kernel that uses it is full, with ",
                                 groups_.fusion().groups[use.group].uses.size(),
                                 " values, and more would be slow to compile")};
    }
    if (groups_.fusion().groups[use.group].product && is_reduction_loop(node) &&
        !groups_.roles()[id].is_product)
      return Reason{"it is a reduction, and the kernel that uses it is arranged around a product"};
    if (node.op == ir::Op::reduce) {
      if (groups_.fusion().groups[use.group].kind == KernelKind::scatter)
        return Reason{"it is a reduction, and a scatter must keep the order of its own loops"};
      const int loops = groups_.loops(use).count() + node.as<ir::Reduction>().axes.size();
      if (loops > kMaxLoops) {
        return Reason{
            "the kernel that uses it has too many loops",
            absl::StrCat("the kernel that uses it would have ", loops, " loops, and may have ", kMaxLoops)};
      }
    }
    const Position& at = groups_.position(use);
    int complexity = static_cast<int>(at.conditions.size());
    for (const Expr& index : at.index) complexity = std::max(complexity, index.complexity());
    if (complexity > kMaxIndexComplexity) {
      return Reason{"its index is too complex",
                    absl::StrCat("the views of it give an index of ", complexity,
                                 " terms, and a kernel may have ", kMaxIndexComplexity)};
    }
  }
  return std::nullopt;
}

std::string InliningPolicy::describe_uses(std::span<const UseId> uses, double work) const {
  const std::string cost =
      absl::StrFormat("costs %s%.0f ops", work >= kMaxWork ? "at least " : "", std::min(work, kMaxWork));
  if (uses.size() == 1) return "it " + cost;
  absl::flat_hash_set<int> kernels;
  for (const UseId id : uses) kernels.insert(groups_.use(id).group);
  if (kernels.size() > 1)
    return absl::StrCat("it is read ", uses.size(), " times by ", kernels.size(), " kernels and ", cost);
  const Position& first = groups_.position(groups_.use(uses.front()));
  const bool shifted = std::ranges::all_of(
      uses, [&](UseId id) { return is_shifted(groups_.position(groups_.use(id)), first); });
  return absl::StrCat("it is read by ", uses.size(), shifted ? " shifted" : "", " views and ", cost);
}

Refusal InliningPolicy::unprofitable(ir::NodeId id, std::span<const UseId> uses) const {
  const ir::Node& node = graph_[id];
  if (node.op == ir::Op::view) return std::nullopt;  // its source answers for the work
  if (node.op == ir::Op::concat && node.operands.size() > kMaxInlineParts)
    return Reason{"it has too many parts"};

  if (is_on_cpu_ && groups_.roles()[id].widens_operand) return std::nullopt;
  // On a GPU, the narrow value is the one to store: it is fewer bytes, and tensor cores can take it.
  if (!is_on_cpu_ && node.op == ir::Op::cast && byte_size(graph_[node.operands[0]].dtype) <= 2 &&
      byte_size(node.dtype) == 4)
    return std::nullopt;

  const auto adds_serial_work = [&](UseId use) { return is_serial_and_full(groups_.use(use).group); };
  if (costs_[id].work * costs_[id].elements > chunking_.serial_work &&
      std::ranges::any_of(uses, adds_serial_work))
    return Reason{"the kernel that uses it has few tasks, and enough work for them"};

  if (const ProductRole& role = groups_.roles()[id]; role.in_epilogue) {
    if (uses.size() == 1 && can_host_product(groups_.use(uses.front()))) return std::nullopt;
    if (role.is_product) return Reason{"it is a product, which needs a kernel that is arranged around it"};
    if (role.ends_epilogue) return Reason{"it is the last op that the kernel of a product can take along"};
  }

  if (node.op == ir::Op::fourier) return std::nullopt;
  if (groups_.roles()[id].ends_transform && !leave_room_for_transform(id, uses))
    return Reason{"it is the last op that the kernel of a Fourier transform can take along"};

  const NodeCost& cost = costs_[id];
  // However many layers share a comparison of positions, each must see it, to skip the scores that it hides.
  if (groups_.roles()[id].in_mask && cost.sources == 0 && cost.work <= kAsCheapAsALoad) return std::nullopt;
  const bool reduces = is_reduction_loop(node);
  // Uses that differ only along an axis that will be unrolled become the same code, and compute each element
  // once.
  const bool has_tiny_axis = node.rank() > 0 && is_tiny(node.shape.back());
  absl::flat_hash_map<std::pair<int, Position>, double> rows;
  int copies = 0;
  double computed = 0;
  for (const UseId use_id : uses) {
    const Use& use = groups_.use(use_id);
    const LoopOrder& loops = groups_.loops(use);
    const VariableSet variables = groups_.position(use).variables;
    // A reduction is hoisted as far as it can be, and takes along what follows it.
    const bool hoists =
        cost.reduced > 0 && keeps_parallelism(use, cost.reduced, costs_[node.operands[0]].work);
    if (reduces && !hoists) {
      return Reason{
          "a reduction has too few results to share the kernel that uses it among tasks",
          absl::StrFormat(
              "it reduces %.0f elements to %.0f, too few to share the kernel that uses it among tasks",
              cost.reduced, cost.elements)};
    }
    const VariableSet around =
        hoists ? loops.fewest_around(variables) : loops.likely_around(variables, use.around);
    double count =
        iterations_in_product(use).value_or(loops.iterations(around | (variables & loops.unrolled())));
    if (Position row = groups_.position(use);
        has_tiny_axis && loops.unrolled().includes(row.index.back().variables())) {
      const double whole =
          loops.iterations(around | ((variables - row.index.back().variables()) & loops.unrolled())) *
          static_cast<double>(node.shape.back().constant_term());
      row.index.pop_back();
      const auto [counted, is_new] = rows.try_emplace({use.group, std::move(row)}, 0);
      if (!is_new) count = std::clamp(whole - counted->second, 0.0, count);
      counted->second += count;
      copies -= is_new ? 0 : 1;
    }
    computed += count;
    ++copies;
  }

  const auto gathers = [&](UseId use) {
    return gathers_from_parts(node, groups_.position(groups_.use(use)), groups_.loops(groups_.use(use)),
                              sizes_);
  };
  if (computed >= 2 * cost.elements && computed >= kLaunch && std::ranges::any_of(uses, gathers))
    return Reason{"its parts are interleaved, and each use would have to gather them again"};

  const double work =
      reduces ? (costs_[node.operands[0]].work + 1) * cost.reduced / cost.elements : cost.work;
  const double code = reduces ? costs_[node.operands[0]].work + kStoreAndLoad : work;
  const bool adds_scalar_code = uses.size() == 2 && is_one_outside_other(groups_, uses[0], uses[1]);
  if (!adds_scalar_code && work > kAsCheapAsALoad && code * (copies - 1) > kMaxRepeatedCode)
    return Reason{"it is used in too many places", describe_uses(uses, work)};
  const auto is_packed = [&](UseId use) {
    return !groups_.fusion().groups[groups_.use(use).group].packed_operands.empty();
  };
  const bool is_stencil = cost.is_stored && std::ranges::none_of(uses, is_packed);
  if (!is_stencil && work <= kAsCheapAsALoad) return std::nullopt;
  if (pays_to_store({.elements = cost.elements, .work = work}, computed - cost.elements,
                    is_stencil ? price_of_staging_ : price_of_storing(id))) {
    return Reason{"computing it at each use would cost more than storing it",
                  absl::StrFormat("%s, and each element would be computed %g times",
                                  describe_uses(uses, work), std::round(10 * computed / cost.elements) / 10)};
  }
  return std::nullopt;
}

Refusal InliningPolicy::refusal(ir::NodeId node, std::span<const UseId> uses) const {
  if (graph_[node].operands.empty() || uses.empty()) return std::nullopt;
  if (Refusal reason = illegal(node, uses)) return reason;
  return unprofitable(node, uses);
}

// An expansion, such as a few rows broadcast into a table, adds all of its bytes to a CPU's memory traffic.
double InliningPolicy::price_of_storing(ir::NodeId id) const {
  const NodeCost& cost = costs_[id];
  const double element_bytes = byte_size(graph_[id].dtype);
  const bool is_expansion = is_on_cpu_ && is_elementwise(graph_[id].op) && cost.pattern == 0 &&
                            cost.elements >= kMinExpansion * cost.largest_load;
  return std::max(
      kStoreAndLoad,
      is_expansion ? element_bytes * price_per_stored_byte(cost.elements * element_bytes, ir::Caches()) : 0);
}

bool InliningPolicy::is_cheaper_than_memory(ir::NodeId id, std::span<const UseId> uses) const {
  const double price = price_of_storing(id);
  return price > std::max(kStoreAndLoad, costs_[id].work) && uses.size() == 1 &&
         groups_.fusion().groups[groups_.use(uses[0]).group].kind == KernelKind::pointwise &&
         !refusal(id, uses);
}

bool InliningPolicy::can_store_at(UseId id) const {
  const Use& use = groups_.use(id);
  const Position& at = groups_.position(use);
  const LoopOrder& loops = groups_.loops(use);
  if (groups_.fusion().groups[use.group].ordering) return false;
  if (!at.conditions.empty() || groups_.is_full(use.group) || is_serial_and_full(use.group) ||
      !keeps_parallelism(use, 0, 0))
    return false;
  if (groups_.fusion().groups[use.group].product &&
      (at.variables != loops.roots() || use.around != loops.roots()))
    return false;
  if (groups_.fusion().groups[use.group].kind == KernelKind::scatter) return false;
  // Outside the root loops, sums along rows can still go to tasks in chunks. Others get one task, which is
  // too slow for each of many: the norm of a model's gradients would take in the column sums of every bias.
  if (is_reduction_loop(graph_[use.node]) && !reduces_last_axes(graph_[use.node]) &&
      costs_[use.node].reduced > chunking_.chunk && !use.around.empty() &&
      !use.around.intersects(loops.roots()))
    return false;
  // A store is not worth turning the loops of a large kernel inside out.
  const bool is_small = loops.iterations(use.around) <= chunking_.chunk;
  const VariableSet around =
      is_small ? loops.fewest_around(at.variables) : loops.likely_around(at.variables, use.around);
  if (!at.variables.includes(around)) return false;

  const Exprs& shape = graph_[use.node].shape;
  const Expr flat = flat_index(at.index, row_major_strides(shape), loops.bounds());
  std::vector<int> order;
  for (const int variable : at.variables) order.push_back(variable);
  // A product's kernel is worth a store in any order.
  if (groups_.roles()[use.node].in_epilogue) {
    const auto stride = [&](int variable) {
      const std::optional<Expr> step = flat.coefficient(variable);
      return step && step->variables().empty() ? sizes_.approximate(*step) : 0;
    };
    std::ranges::stable_sort(order, std::greater(), stride);
  }
  Expr in_order;
  Expr count = 1;
  for (const int variable : order) {
    in_order = in_order * loops.extent(variable) + Expr::variable(variable);
    count = count * loops.extent(variable);
  }
  return flat == in_order && sizes_.assume_equal(count, product(shape));
}

bool InliningPolicy::may_overlap(const ir::Node& update, ir::NodeId operand) const {
  const ir::Node& base = graph_[update.operands[0]];
  const bool in_place = changes_base(base.op) || (base.op == ir::Op::input && base.as<ir::Input>().donated);
  return in_place && (costs_[update.operands[0]].sources & costs_[operand].sources) != 0;
}

bool InliningPolicy::can_share_loops(ir::NodeId node, ir::NodeId sibling, int group) const {
  const NodeCost& a = costs_[node];
  const NodeCost& b = costs_[sibling];
  const bool same_way = a.pattern == b.pattern || a.pattern == 0 || b.pattern == 0;
  return !groups_.is_full(group) && !is_serial_and_full(group) && !groups_.fusion().groups[group].transform &&
         (a.sources & b.sources) != 0 && same_way;
}

}  // namespace plait::passes
