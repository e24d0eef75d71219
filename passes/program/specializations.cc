#include "passes/program/specializations.h"

#include <algorithm>
#include <array>
#include <utility>

#include "ir/algebra/size_oracle.h"
#include "ir/graph/graph_exprs.h"
#include "ir/graph/graph_verifier.h"
#include "ir/graph/regions.h"
#include "passes/graph/mask_empty_views.h"
#include "passes/program/equal_sizes.h"
#include "passes/program/sample_sizes.h"

namespace plait::passes {
namespace {

using ir::Expr, ir::SizeOracle;
using Sizes = std::vector<int64_t>;

// By the elements of the largest node: in the first caches, in the last one, and beyond it.
struct Tier {
  int64_t least;
  double typical;
};
constexpr std::array<Tier, 3> kTiers = {{{0, 1 << 14}, {1 << 17, 1 << 20}, {1 << 23, 1 << 26}}};

// Slices clamp their bounds. Deciding each clamp by a guard leaves the plain polynomials that passes simplify
// well.
Expr without_clamps(const Expr& expr, SizeOracle& sizes) {
  Expr total = expr.constant_term();
  for (const ir::Term& term : expr.terms()) {
    Expr value = term.coefficient;
    for (const ir::Atom& atom : term.factors) {
      if (atom.is_leaf()) {
        value = value * Expr(atom);
        continue;
      }
      const Expr left = without_clamps(atom.left(), sizes);
      const Expr right = without_clamps(atom.right(), sizes);
      const bool is_min = atom.kind == ir::Atom::Kind::min;
      const bool clamps = (is_min || atom.kind == ir::Atom::Kind::max) && atom.variables().empty() &&
                          ir::counters_in(Expr(atom)).empty();
      if (clamps && sizes.assume_nonnegative(left - right)) {
        value = value * (is_min ? right : left);
      } else if (clamps && sizes.assume_nonnegative(right - left)) {
        value = value * (is_min ? left : right);
      } else {
        value = value * apply(atom.kind, left, right);
      }
    }
    total = total + value;
  }
  return total;
}

bool is_always_empty(const ir::Node& node) { return std::ranges::count(node.shape, Expr(0)) > 0; }

int count_empty_nodes(const ir::Graph& graph) {
  int count = 0;
  for (const ir::Node& node : graph.nodes)
    for_each_nested_node(
        node, [&](const ir::Node& each, auto /*counters*/) { count += is_always_empty(each) ? 1 : 0; });
  return count;
}

ir::Graph as_called(const ir::Program& program, const ir::Target& target, const std::vector<int>& donated,
                    bool are_misaligned) {
  ir::Graph graph = without_rules(program.graph);
  for (ir::Node& node : graph.nodes) {
    auto* input = std::get_if<ir::Input>(&node.attributes);
    if (input == nullptr) continue;
    input->view_of.reset();
    input->donated = std::ranges::count(donated, input->index) > 0;
    input->alignment = std::min(input->alignment, ir::kBufferAlignment);
    if (program.inputs[input->index].data) continue;
    const ir::Exprs& strides = program.inputs[input->index].strides;
    input->strides = strides.empty() ? ir::row_major_strides(node.shape) : strides;
    input->alignment = input->donated   ? ir::kBufferAlignment
                       : are_misaligned ? 1
                                        : parameter_alignment(node.dtype, target);
  }
  for (ir::Output& output : graph.outputs) {
    output.alignment =
        output.strides.empty() ? ir::kBufferAlignment : parameter_alignment(graph[output.node].dtype, target);
  }
  return graph;
}

// For a program whose sizes have been merged.
std::optional<Sizes> merged_sample(const ir::Program& program, const std::vector<int>& firsts,
                                   double elements, Parity parity) {
  std::optional<Sizes> sizes = sample_sizes(program, elements, parity);
  for (size_t size = 0; sizes && size < firsts.size(); ++size) (*sizes)[size] = (*sizes)[firsts[size]];
  return sizes;
}

class SpecializationBuilder {
 public:
  SpecializationBuilder(const ir::Program& program, const ir::Target& target, const Options& options,
                        const std::vector<int>& donated, bool are_misaligned)
      : firsts_(find_equal_sizes(program)),
        program_(merge_sizes(program, firsts_)),
        target_(target),
        options_(options),
        graph_(as_called(program_, target, donated, are_misaligned)),
        unmerged_(as_called(program, target, donated, are_misaligned)) {}

  std::vector<Specialization> run() && {
    if (graph_.size_count > 0) {
      for (const Tier& tier : kTiers) add_tier(tier);
    }
    // If no sizes were found, these only steer the heuristics.
    const Sizes sizes = specializations_.empty() ? Sizes(graph_.size_count, kTiers[0].typical)
                                                 : specializations_[specializations_.size() / 2].sizes;
    std::ranges::reverse(specializations_);
    SizeOracle any_sizes(sizes, SizeOracle::Guards::none);
    specializations_.push_back(build(mask_empty_views(std::move(unmerged_), any_sizes), any_sizes, sizes));
    return std::move(specializations_);
  }

 private:
  // They are added in the reverse of their order of trial.
  void add_tier(const Tier& tier) {
    const std::optional<Sizes> round = merged_sample(program_, firsts_, tier.typical, Parity::round);
    if (!round || *round == last_round_ || most_elements(graph_).evaluate(*round) < tier.least) return;
    last_round_ = *round;
    // The lowest tier that there is serves all below it too.
    const int64_t least = specializations_.empty() ? 0 : tier.least;
    std::optional<Specialization> specialization = build_guarded(*round, least);
    if (!specialization) return;
    const std::optional<Sizes> odd = merged_sample(program_, firsts_, tier.typical, Parity::odd);
    if (odd && !ir::hold(specialization->plan.guards, *odd)) {
      if (std::optional<Specialization> other = build_guarded(*odd, least))
        specializations_.push_back(*std::move(other));
    }
    specializations_.push_back(*std::move(specialization));
  }

  // Nothing, if these sizes leave a node of a loop or a branch empty. The plan for any sizes serves them.
  std::optional<Specialization> build_guarded(const Sizes& sizes, int64_t least_elements) const {
    SizeOracle oracle(sizes, SizeOracle::Guards::assumptions, measured_size_count(graph_));
    for (int size = 0; size < std::ssize(firsts_); ++size) {
      if (firsts_[size] != size) oracle.assume_equal(Expr::size(size), Expr::size(firsts_[size]));
    }
    ir::Graph graph = graph_;
    for_each_expr(graph, [&](Expr& expr) { expr = without_clamps(expr, oracle); });
    if (count_empty_nodes(graph) > count_empty_nodes(graph_)) return std::nullopt;
    for (const ir::Node& node : graph.nodes) {
      for (const Expr& extent : node.shape) oracle.assume_nonnegative(extent - 1);
    }
    if (least_elements > 0) oracle.assume_nonnegative(most_elements(graph) - least_elements);
    return build(std::move(graph), std::move(oracle), sizes);
  }

  Specialization build(ir::Graph graph, SizeOracle oracle, const Sizes& sizes) const {
    ir::Graph computed = graph;
    computed.outputs.clear();
    std::vector<int> numbers;
    for (int number = 0; number < std::ssize(graph.outputs); ++number) {
      if (is_always_empty(graph[graph.outputs[number].node])) continue;
      computed.outputs.push_back(graph.outputs[number]);
      numbers.push_back(number);
    }
    ir::Graph optimized;
    ir::Plan plan = build_plan(computed, target_, options_, oracle, &optimized);
    for (ir::PlanBuffer& buffer : plan.buffers) {
      if (buffer.role == ir::PlanBuffer::Role::output) buffer.index = numbers[buffer.index];
    }
    return {std::move(graph), std::move(plan), sizes, std::move(optimized)};
  }

  // Guarded plans take the sizes that are equal in usual calls for one.
  std::vector<int> firsts_;
  ir::Program program_;
  const ir::Target& target_;
  const Options& options_;
  ir::Graph graph_;
  ir::Graph unmerged_;
  Sizes last_round_;
  std::vector<Specialization> specializations_;
};

void drop_streaming(std::vector<ir::Statement>& body) {
  for (ir::Statement& statement : body) {
    if (auto* store = std::get_if<ir::Store>(&statement.variant())) store->streaming = false;
    if (auto* loop = std::get_if<ir::Loop>(&statement.variant())) drop_streaming(loop->body);
  }
}

}  // namespace

std::vector<Specialization> build_specializations(const ir::Program& program, const ir::Target& target,
                                                  const Options& options, const std::vector<int>& donated,
                                                  bool are_misaligned) {
  return SpecializationBuilder(program, target, options, donated, are_misaligned).run();
}

Specialization typical_specialization(const ir::Program& program, const ir::Target& target,
                                      const Options& options) {
  std::vector<Specialization> specializations = build_specializations(program, target, options);
  const std::vector<int> firsts = find_equal_sizes(program);
  const std::optional<Sizes> sizes =
      merged_sample(merge_sizes(program, firsts), firsts, kTiers[1].typical, Parity::round);
  if (!sizes) return std::move(specializations.back());
  Specialization& found = *std::ranges::find_if(
      specializations, [&](const Specialization& each) { return ir::hold(each.plan.guards, *sizes); });
  found.sizes = *sizes;
  return std::move(found);
}

int parameter_alignment(ir::DType dtype, const ir::Target& target) {
  return target.is_gpu() ? target.vector_bytes : byte_size(part_dtype(dtype));
}

ir::Plan without_buffer_alignment(ir::Plan plan, const ir::Target& target) {
  for (ir::Kernel& kernel : plan.kernels) {
    drop_streaming(kernel.body);
    for (ir::Memory& memory : kernel.memories) {
      if (memory.space == ir::Space::global)
        memory.alignment = std::min(memory.alignment, parameter_alignment(memory.dtype, target));
    }
  }
  return plan;
}

}  // namespace plait::passes
