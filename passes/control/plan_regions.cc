#include "passes/control/plan_regions.h"

#include <algorithm>
#include <array>
#include <utility>

#include "ir/algebra/bounds.h"
#include "ir/graph/graph_verifier.h"
#include "ir/graph/linalg_node.h"
#include "ir/graph/regions.h"
#include "passes/control/phases.h"
#include "passes/control/plan_assembler.h"
#include "passes/control/strided_operands.h"

namespace plait::passes {
namespace {

using ir::Expr, ir::NodeId, ir::Op;

constexpr std::string_view kIsUsedLater = "a loop or a branch uses it, or what follows one does";
constexpr std::string_view kIsUsedAfterMeasuring = "it is used again after an extent has been measured";
constexpr std::string_view kIsUsedByLinalg = "a routine of linalg uses it, or what follows one does";
constexpr std::string_view kIsAState = "it is the state of a loop";
constexpr std::string_view kIsStacked = "a loop stacks it";
constexpr std::string_view kIsAPredicate = "it chooses a branch";
constexpr std::string_view kIsMeasured = "it is the extent of later tensors";
constexpr std::string_view kIsOfABranch = "it is a result of a branch";

// A plan's loop has one condition for all. So the body itself must keep the elements that have stopped as
// they are, and find out whether any goes on.
void give_one_condition(FlatGraph& flat, Block& around, NodeId id) {
  Control& loop = flat.controls.at(id);
  Block& body = loop.blocks.front();
  const NodeId condition = loop.parameters.front();
  const ir::Origin origin = flat[id].origin;
  const int rank = flat[condition].rank();
  ir::IndexMap leading;
  for (int axis = 0; axis < rank; ++axis) leading.source_index.push_back(Expr::variable(axis));
  for (size_t k = 0; k < loop.parameters.size(); ++k) {
    const ir::Node state = flat[loop.parameters[k]];
    const NodeId goes_on =
        flat.add({Op::view, ir::DType::boolean, state.shape, {condition}, leading, origin}, true);
    body.outputs[k] = flat.add(
        {Op::select, state.dtype, state.shape, {goes_on, body.outputs[k], loop.parameters[k]}, {}, origin});
    body.nodes.insert(body.nodes.end(), {goes_on, body.outputs[k]});
  }
  const auto add_any = [&](NodeId conditions, Block& block) {
    const ir::Reduction any{ir::Combiner::max, ir::VariableSet::below(rank)};
    return block.nodes.emplace_back(
        flat.add({Op::reduce, ir::DType::boolean, {}, {conditions}, any, origin}));
  };
  loop.initial.insert(loop.initial.begin(), add_any(loop.initial.front(), around));
  body.outputs.insert(body.outputs.begin(), add_any(body.outputs.front(), body));
  loop.parameters.insert(loop.parameters.begin(),
                         flat.add({Op::input, ir::DType::boolean, {}, {}, {}, origin}));
  loop.results.insert(loop.results.begin(), kNoNode);
}

class RegionPlanner {
 public:
  RegionPlanner(const ir::Graph& graph, int local_count, const ir::Target& target, const Options& options,
                ir::SizeOracle& sizes)
      : graph_(graph),
        flat_(flatten(graph)),
        target_(target),
        options_(options),
        sizes_(sizes),
        plan_(graph, local_count, flat_, target, options, sizes) {}

  ir::Plan run(ir::Graph& shown) && {
    std::vector<Wanted> outputs;
    for (int index = 0; index < std::ssize(graph_.outputs); ++index) {
      const ir::Output& output = graph_.outputs[index];
      outputs.push_back({flat_.top.outputs[index], kIsAResult});
      if (output.alignment != ir::kBufferAlignment || !output.strides.empty())
        outputs.back().home = Home{{plan_.output_buffer(index), 0}, output.alignment, output.strides};
    }
    ir::Steps steps;
    const std::vector<int> buffers = plan_block(flat_.top, outputs, {}, steps);
    for (int index = 0; index < std::ssize(outputs); ++index) {
      if (!outputs[index].home) plan_.give_as_output(index, buffers[index]);
    }
    return std::move(plan_).finish(std::move(steps), &shown);
  }

 private:
  // A loop, a branch or a linalg node of the block that is being planned.
  struct Stop {
    NodeId node;
    std::optional<Recurrence> recurrence;
    std::vector<std::optional<StridedView>> operands = {};  // of a linalg: those that it reads in place
  };

  std::vector<Stop> find_stops(Block& block) {
    std::vector<Stop> stops;
    for (const NodeId id : std::vector(block.nodes)) {
      if (flat_[id].op == Op::linalg) {
        Stop& stop = stops.emplace_back(Stop{id, std::nullopt});
        for (const NodeId operand : flat_[id].operands)
          stop.operands.push_back(as_strided_view(flat_, operand, sizes_));
      }
      if (!flat_.controls.contains(id)) continue;
      const Control& control = flat_.controls.at(id);
      Stop& stop = stops.emplace_back(Stop{id, std::nullopt});
      if (!control.is_loop()) continue;
      if (options_.fuse) stop.recurrence = plan_recurrence(flat_, id, target_, sizes_);
      if (!stop.recurrence && !control.count && flat_[control.parameters.front()].rank() > 0)
        give_one_condition(flat_, block, id);
    }
    return stops;
  }

  Demands demands_of_linalg(const Stop& stop) const {
    Demands demands;
    for (size_t k = 0; k < stop.operands.size(); ++k) {
      if (stop.operands[k]) demands.read.push_back(stop.operands[k]->base);
      if (!stop.operands[k]) demands.copied.push_back(flat_[stop.node].operands[k]);
    }
    return demands;
  }

  // Why the piece before the stop stores a value: one that is copied for the stop, and one that is kept.
  std::pair<std::string_view, std::string_view> reasons_before(const Stop& stop) const {
    const Op op = flat_[stop.node].op;
    if (op == Op::linalg) return {kIsUsedByLinalg, kIsUsedByLinalg};
    if (op == Op::measure) return {kIsMeasured, kIsUsedAfterMeasuring};
    return {op == Op::loop ? kIsAState : kIsAPredicate, kIsUsedLater};
  }

  Demands demands_of(const Stop& stop) const {
    if (flat_[stop.node].op == Op::linalg) return demands_of_linalg(stop);
    const Control& control = flat_.controls.at(stop.node);
    Demands demands{.read = control.captured};
    if (!control.is_loop()) demands.copied.push_back(control.predicate);
    for (size_t k = 0; k < control.initial.size(); ++k) {
      const bool is_in_registers = stop.recurrence && !stop.recurrence->is_in_memory[k];
      (is_in_registers ? demands.read : demands.copied).push_back(control.initial[k]);
    }
    return demands;
  }

  // `owned` has the nodes whose buffers the block may overwrite once it has used them for the last time.
  // Returns the buffer of each output.
  std::vector<int> plan_block(Block& block, std::span<const Wanted> outputs, Overwritable owned,
                              ir::Steps& steps) {
    std::vector<Stop> stops = find_stops(block);
    std::vector<Demands> demands;
    for (const Stop& stop : stops) demands.push_back(demands_of(stop));
    const Phases phases(flat_, block, demands);
    const auto dying_in = [&](int phase) {
      Overwritable dying{.states = owned.states};
      for (const NodeId node : phases.last_used_in(phase)) {
        if (owned.nodes.contains(node)) dying.nodes.insert(node);
      }
      return dying;
    };
    for (int k = 0; k < std::ssize(stops); ++k) {
      const auto [is_copied, is_kept] = reasons_before(stops[k]);
      std::vector<Wanted> wanted;
      for (const NodeId node : demands[k].copied) wanted.push_back({node, is_copied});
      for (const NodeId node : phases.kept_by(k)) wanted.push_back({node, is_kept});
      Overwritable dying = dying_in(2 * k);
      dying.states.clear();  // An inner loop may run in the buffer of an outer state.
      std::vector<int> buffers = compute(wanted, std::move(dying), steps);
      for (size_t kept = demands[k].copied.size(); kept < wanted.size(); ++kept) {
        plan_.place(wanted[kept].node, buffers[kept]);
        owned.nodes.insert(wanted[kept].node);
      }
      buffers.resize(demands[k].copied.size());
      if (const auto linalg = flat_.linalg_results.find(stops[k].node);
          linalg != flat_.linalg_results.end()) {
        plan_routine(stops[k], buffers, steps);
        owned.nodes.insert(linalg->second.begin(), linalg->second.end());
        continue;
      }
      const Control& control = flat_.controls.at(stops[k].node);
      if (const auto* measured = std::get_if<ir::Measurement>(&flat_[stops[k].node].attributes)) {
        steps.emplace_back(ir::MeasureStep{{buffers.front(), 0}, measured->size});
      } else if (stops[k].recurrence) {
        plan_kernel(stops[k].node, *std::move(stops[k].recurrence), buffers, steps);
      } else if (control.is_loop()) {
        plan_loop(stops[k].node, buffers, steps);
      } else {
        plan_branch(stops[k].node, buffers.front(), dying_in(2 * k + 1), steps);
      }
      owned.nodes.insert(control.results.begin(), control.results.end());
    }
    // The graph's inputs stay whole until its last loop has ended, so an interrupt can stop any loop.
    for (const NodeId id : block.nodes) {
      if (flat_[id].op == Op::input && flat_[id].as<ir::Input>().donated) owned.nodes.insert(id);
    }
    return compute(outputs, dying_in(2 * static_cast<int>(stops.size())), steps);
  }

  // A value that is in a buffer already, and that nothing else will need, stays there.
  std::vector<int> compute(std::span<const Wanted> wanted, Overwritable dying, ir::Steps& steps) {
    std::vector<int> buffers;
    std::vector<Wanted> missing;
    for (const Wanted& each : wanted) {
      const int buffer = dying.nodes.contains(each.node) && plan_.is_placed(each.node) && !each.home
                             ? plan_.buffer_of(each.node)
                             : -1;
      const bool stays = buffer >= 0 && plan_.buffer(buffer).role == ir::PlanBuffer::Role::temporary &&
                         (!dying.states.contains(buffer) || buffer == each.state);
      buffers.push_back(stays ? buffer : -1);
      if (stays) dying.nodes.erase(each.node);
      if (!stays) missing.push_back(each);
    }
    const std::vector<int> computed = plan_.add_piece(missing, std::move(dying), steps);
    auto next = computed.begin();
    for (int& buffer : buffers) {
      if (buffer < 0) buffer = *next++;
    }
    return buffers;
  }

  void plan_kernel(NodeId id, Recurrence recurrence, std::span<const int> states, ir::Steps& steps) {
    const Control& loop = flat_.controls.at(id);
    std::vector<int> results;
    auto next = states.begin();
    for (size_t k = 0; k < loop.results.size(); ++k) {
      if (k < loop.parameters.size() && recurrence.is_in_memory[k]) {
        results.push_back(*next++);
      } else {
        results.push_back(loop.results[k] == kNoNode ? -1
                                                     : plan_.add_temporary(plan_.bytes_of(loop.results[k])));
      }
    }
    plan_.add_recurrence(id, std::move(recurrence), results, steps);
  }

  // `copies` has the buffers of the operands that it does not read in place.
  void plan_routine(const Stop& stop, std::span<const int> copies, ir::Steps& steps) {
    const ir::Node& node = flat_[stop.node];
    LinalgProblem problem{.linalg = node.as<ir::Linalg>(),
                          .dtype = flat_[node.operands.front()].dtype,
                          .extents = matrix_extents(flat_.graph, node),
                          .results = linalg_results(flat_.graph, node)};
    std::vector<int> buffers;
    auto copy = copies.begin();
    for (size_t k = 0; k < stop.operands.size(); ++k) {
      const std::optional<StridedView>& view = stop.operands[k];
      buffers.push_back(view ? plan_.buffer_of(view->base) : *copy++);
      problem.operands.push_back(
          view ? view->layout
               : StridedOperand{0, row_major_strides(flat_[node.operands[k]].shape), ir::kBufferAlignment});
    }
    plan_.add_linalg(stop.node, plan_linalg(problem, target_, sizes_), std::move(buffers), steps);
  }

  // The slice of a stacked result that the current iteration writes.
  Home slice_for(const Control& loop, NodeId value, int buffer) const {
    const Expr bytes = plan_.bytes_of(value);
    int alignment = ir::kBufferAlignment / 2;
    while (!is_multiple_of(bytes, alignment)) alignment /= 2;
    return {{buffer, bytes * Expr::size(loop.counter)}, alignment};
  }

  int copy_to_new_buffer(int from, const Expr& bytes, ir::Steps& steps) {
    const int to = plan_.add_temporary(bytes);
    steps.emplace_back(ir::CopyStep{{to, 0}, {from, 0}, bytes});
    return to;
  }

  void plan_loop(NodeId id, std::vector<int> buffers, ir::Steps& steps) {
    Control& loop = flat_.controls.at(id);
    Block& body = loop.blocks.front();
    const size_t carried = loop.parameters.size();
    ir::LoopStep step{.counter = loop.counter, .count = loop.count, .origin = flat_[id].origin.id};
    if (!loop.count) step.condition = {buffers.front(), 0};
    std::vector<Wanted> outputs;
    for (size_t k = 0; k < body.outputs.size(); ++k) {
      if (k < carried) {
        plan_.place(loop.parameters[k], buffers[k], {loop.initial[k]});
        outputs.push_back({.node = body.outputs[k], .reason = kIsAState, .state = buffers[k]});
      } else {
        buffers.push_back(plan_.add_temporary(plan_.bytes_of(loop.results[k])));
        outputs.push_back({body.outputs[k], kIsStacked, slice_for(loop, body.outputs[k], buffers[k])});
      }
    }
    const Overwritable owned{{loop.parameters.begin(), loop.parameters.end()},
                             {buffers.begin(), buffers.begin() + std::ssize(loop.parameters)}};
    if (loop.count) sizes_.enter_loop({loop.counter, *loop.count});
    std::vector<int> next = plan_block(body, outputs, owned, step.body);
    if (loop.count) sizes_.leave_loop();
    for (size_t k = 0; k < carried; ++k) {
      if (next[k] == buffers[k]) continue;
      const Expr bytes = plan_.buffer(buffers[k]).bytes;
      if (owned.states.contains(next[k]) || plan_.buffer(next[k]).bytes != bytes) {
        const int from = std::exchange(next[k], plan_.add_temporary(bytes));
        step.body.emplace_back(ir::CopyStep{{next[k], 0}, {from, 0}, plan_.bytes_of(loop.parameters[k])});
      }
      step.swaps.emplace_back(buffers[k], next[k]);
    }
    steps.emplace_back(std::move(step));
    for (size_t k = 0; k < buffers.size(); ++k) {
      if (loop.results[k] != kNoNode) plan_.place(loop.results[k], buffers[k], {body.outputs[k]});
    }
  }

  void plan_branch(NodeId id, int predicate, Overwritable dying, ir::Steps& steps) {
    Control& cond = flat_.controls.at(id);
    dying.states.clear();
    const int first_new_buffer = plan_.buffer_count();
    std::array<ir::Steps, 2> arms;
    std::array<std::vector<int>, 2> buffers;
    for (const int arm : {0, 1}) {
      std::vector<Wanted> outputs;
      for (const NodeId output : cond.blocks[arm].outputs) outputs.push_back({output, kIsOfABranch});
      buffers[arm] = plan_block(cond.blocks[arm], outputs, dying, arms[arm]);
    }
    // Each result must end up in one buffer, whichever branch ran. One that a branch has updated in place
    // stays.
    for (size_t k = 0; k < cond.results.size(); ++k) {
      const int keeper = buffers[1][k] < buffers[0][k] ? 1 : 0;
      const int other = buffers[1 - keeper][k];
      int common = buffers[keeper][k];
      const Expr bytes = plan_.bytes_of(cond.results[k]);
      if (common >= first_new_buffer && plan_.buffer(common).bytes == plan_.buffer(other).bytes) {
        plan_.unify(other, common);
      } else if (common != other) {
        if (std::ranges::count(buffers[1 - keeper], common) > 0)
          common = copy_to_new_buffer(common, bytes, arms[keeper]);
        arms[1 - keeper].emplace_back(ir::CopyStep{{common, 0}, {other, 0}, bytes});
      }
      plan_.place(cond.results[k], common, {cond.blocks[0].outputs[k], cond.blocks[1].outputs[k]});
    }
    steps.emplace_back(
        ir::BranchStep{{predicate, 0}, std::move(arms[0]), std::move(arms[1]), flat_[id].origin.id});
  }

  const ir::Graph& graph_;
  FlatGraph flat_;
  const ir::Target& target_;
  const Options& options_;
  ir::SizeOracle& sizes_;
  PlanAssembler plan_;
};

}  // namespace

ir::Plan plan_regions(const ir::Graph& graph, const ir::Target& target, const Options& options,
                      ir::SizeOracle& sizes, ir::Graph& shown) {
  const ir::Graph numbered = number_counters(graph);
  const int local_count = measured_size_count(graph) + numbered.size_count - graph.size_count;
  return RegionPlanner(numbered, local_count, target, options, sizes).run(shown);
}

}  // namespace plait::passes
