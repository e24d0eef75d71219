#include "passes/control/plan_assembler.h"

#include <algorithm>
#include <utility>

#include <absl/container/btree_set.h>

#include "ir/graph/lookup.h"
#include "ir/plan/steps.h"
#include "passes/graph/mask_empty_views.h"
#include "passes/plan_straight.h"

namespace plait::passes {

using ir::NodeId, ir::Op;
using Role = ir::PlanBuffer::Role;

// A graph with no regions, whose inputs are nodes that are in memory.
struct PlanAssembler::Piece {
  ir::Graph graph;
  std::vector<NodeId> inputs;
};

PlanAssembler::PlanAssembler(const ir::Graph& graph, int local_count, const FlatGraph& flat,
                             const ir::Target& target, const Options& options, ir::SizeOracle& sizes)
    : graph_(graph),
      flat_(flat),
      target_(target),
      options_(options),
      sizes_(sizes),
      plan_{.size_count = graph.size_count - local_count,
            .scalar_count = graph.scalar_count,
            .local_size_count = local_count},
      shown_{.input_count = graph.input_count,
             .scalar_count = graph.scalar_count,
             .size_count = graph.size_count} {
  for (int index = 0; index < graph.input_count; ++index) plan_.buffers.push_back({Role::input, index});
  for (const NodeId id : flat.top.nodes) {
    const auto* input = std::get_if<ir::Input>(&flat[id].attributes);
    if (input == nullptr) continue;
    plan_.buffers[input->index] = {Role::input, input->index, bytes_of(id), input->alignment, input->donated};
    place(id, input->index);
  }
  for (int index = 0; index < std::ssize(graph.outputs); ++index)
    plan_.buffers.push_back(
        {Role::output, index, bytes_of(flat.top.outputs[index]), graph.outputs[index].alignment});
  if (const int words = status_words(graph); words > 0) {
    status_ = buffer_count();
    plan_.buffers.push_back({Role::status, 0, int64_t{words} * ir::kStatusWordBytes, ir::kStatusWordBytes});
  }
}

ir::Expr PlanAssembler::bytes_of(NodeId node) const {
  return product(flat_[node].shape) * byte_size(flat_[node].dtype);
}

int PlanAssembler::add_temporary(const ir::Expr& bytes) {
  const ir::Expr most = highest(bytes, sizes_.counters());
  plan_.buffers.push_back({Role::temporary, 0, most == bytes ? bytes : max(most, 0), ir::kBufferAlignment});
  return buffer_count() - 1;
}

void PlanAssembler::place(NodeId node, int buffer, std::initializer_list<NodeId> sources) {
  buffers_[node] = buffer;
  if (sources.size() == 0 || shown_as_.contains(node)) return;
  ir::Node placed = flat_[node];
  placed.operands.clear();
  for (const NodeId source : sources) placed.operands.push_back(shown(source));
  shown_as_[node] = shown_.add(std::move(placed));
}

void PlanAssembler::give_as_output(int index, int buffer) {
  ir::PlanBuffer& output = plan_.buffers[output_buffer(index)];
  if (plan_.buffers[buffer].role == Role::input) {
    output.left_in = plan_.buffers[buffer].index;
  } else {
    output.bytes = plan_.buffers[buffer].bytes;
    unify(buffer, output_buffer(index));
  }
}

ir::Node PlanAssembler::input_for(NodeId id, int index, const Overwritable& overwritable) const {
  const ir::Node& node = flat_[id];
  const auto* real = std::get_if<ir::Input>(&node.attributes);
  ir::Input input =
      real != nullptr ? *real : ir::Input{0, row_major_strides(node.shape), ir::kBufferAlignment};
  input.index = index;
  input.donated = overwritable.nodes.contains(id);
  return {Op::input, node.dtype, node.shape, {}, std::move(input), node.origin};
}

PlanAssembler::Piece PlanAssembler::cut_piece(std::span<const Wanted> wanted,
                                              const Overwritable& overwritable) const {
  absl::btree_set<NodeId> needed;
  std::vector<NodeId> left;
  for (const Wanted& each : wanted) left.push_back(each.node);
  while (!left.empty()) {
    const NodeId id = left.back();
    left.pop_back();
    if (needed.insert(id).second && !is_placed(id))
      left.insert(left.end(), flat_[id].operands.begin(), flat_[id].operands.end());
  }
  Piece piece{{.scalar_count = graph_.scalar_count, .size_count = graph_.size_count}, {}};
  absl::flat_hash_map<NodeId, NodeId> renamed;
  absl::flat_hash_map<int, int> donors;  // from the number of a donated input of the graph to the piece's
  for (const NodeId id : needed) {
    ir::Node node = is_placed(id) ? input_for(id, piece.graph.input_count++, overwritable) : flat_[id];
    if (is_placed(id)) piece.inputs.push_back(id);
    if (is_placed(id) && node.as<ir::Input>().donated) donors[buffer_of(id)] = node.as<ir::Input>().index;
    for (NodeId& operand : node.operands) operand = renamed.at(operand);
    renamed[id] = piece.graph.add(std::move(node));
  }
  for (ir::Node& node : piece.graph.nodes) {
    auto* input = std::get_if<ir::Input>(&node.attributes);
    if (input == nullptr || !input->view_of) continue;
    const auto donor = donors.find(*input->view_of);
    input->view_of = donor == donors.end() ? std::nullopt : std::optional(donor->second);
  }
  for (const Wanted& each : wanted) {
    const NodeId node = renamed.at(each.node);
    piece.graph.outputs.push_back(each.home ? ir::Output{node, each.home->alignment, each.home->strides}
                                            : ir::Output{node});
  }
  // A slice such as x[:i] is empty in some iterations.
  piece.graph = mask_empty_views(std::move(piece.graph), sizes_);
  return piece;
}

NodeId PlanAssembler::shown(NodeId node) {
  if (const auto known = shown_as_.find(node); known != shown_as_.end()) return known->second;
  ir::Node copy = flat_[node];
  if (copy.op == Op::result) copy.operands.clear();  // of a loop inside a kernel
  // A report needs no more than the nearest source of a long chain of views.
  for (NodeId& operand : copy.operands) {
    while (!shown_as_.contains(operand) && flat_[operand].op == Op::view)
      operand = flat_[operand].operands[0];
    operand = shown(operand);
  }
  return shown_as_[node] = shown_.add(std::move(copy));
}

std::vector<NodeId> PlanAssembler::show(const Piece& piece, const ir::Graph& optimized) {
  std::vector<NodeId> renamed;
  for (ir::Node node : optimized.nodes) {
    for (NodeId& operand : node.operands) operand = renamed[operand];
    renamed.push_back(node.op == Op::input ? shown(piece.inputs[node.as<ir::Input>().index])
                                           : shown_.add(std::move(node)));
  }
  return renamed;
}

void PlanAssembler::add_launch(ir::Launch launch, const ir::Kernel* kernel, ir::Steps& steps) {
  if (kernel != nullptr) {
    const auto [entry, is_new] = kernel_numbers_.try_emplace(to_string(*kernel), plan_.kernels.size());
    if (is_new) plan_.kernels.push_back(*kernel);
    launch.kernel = entry->second;
  }
  steps.emplace_back(ir::LaunchStep{static_cast<int>(plan_.launches.size())});
  plan_.launches.push_back(std::move(launch));
}

namespace {

// A piece takes all its outputs for results.
void give_reasons(ir::Launch& launch, const ir::Plan& plan, std::span<const Wanted> wanted,
                  const ir::Graph& optimized) {
  for (ir::StoredValue& value : launch.stored) {
    if (value.reason != kIsAResult) continue;
    auto index =
        std::ranges::find(optimized.outputs, value.node, &ir::Output::node) - optimized.outputs.begin();
    const ir::PlanBuffer* buffer =
        value.argument < 0 ? nullptr : &plan.buffers[launch.buffers[value.argument].buffer];
    if (buffer != nullptr && buffer->role == Role::output) index = buffer->index;
    if (index < std::ssize(wanted)) value.reason = wanted[index].reason;
    if (launch.reason == kIsAResult) launch.reason = value.reason;
  }
}

}  // namespace

std::vector<int> PlanAssembler::add_piece(std::span<const Wanted> wanted, const Overwritable& overwritable,
                                          ir::Steps& steps) {
  if (wanted.empty()) return {};
  const Piece piece = cut_piece(wanted, overwritable);
  const auto keeps_states_apart = [&](int output, int input) {
    const int buffer = buffer_of(piece.inputs[input]);
    return !overwritable.states.contains(buffer) || wanted[output].state == buffer;
  };
  ir::Graph optimized;
  ir::Plan plan = plan_straight(piece.graph, target_, options_, sizes_, optimized, keeps_states_apart);

  std::vector<ir::BufferArgument> places;
  std::vector<int> results(wanted.size());
  for (const ir::PlanBuffer& buffer : plan.buffers) {
    if (buffer.role == Role::input || buffer.left_in) {
      places.push_back({buffer_of(piece.inputs[buffer.left_in.value_or(buffer.index)]), 0});
    } else if (buffer.role == Role::output && wanted[buffer.index].home) {
      places.push_back(wanted[buffer.index].home->place);
    } else {
      places.push_back({buffer.role == Role::status ? status_ : add_temporary(buffer.bytes), 0});
    }
    if (buffer.role == Role::output) results[buffer.index] = places.back().buffer;
  }
  const std::vector<NodeId> renamed = show(piece, optimized);
  for (size_t k = 0; k < wanted.size(); ++k)
    shown_as_.try_emplace(wanted[k].node, renamed[optimized.outputs[k].node]);
  for (ir::Launch& launch : plan.launches) {
    give_reasons(launch, plan, wanted, optimized);
    for (ir::BufferArgument& argument : launch.buffers)
      argument = {places[argument.buffer].buffer, places[argument.buffer].byte_offset + argument.byte_offset};
    // A value that an earlier piece computed is only loaded here.
    std::erase_if(launch.nodes, [&](NodeId node) {
      const Op op = shown_[renamed[node]].op;
      return optimized[node].op == Op::input && op != Op::input && op != Op::result &&
             std::ranges::count(launch.stored, node, &ir::StoredValue::node) == 0;
    });
    for (NodeId& node : launch.nodes) node = renamed[node];
    std::ranges::sort(launch.nodes);
    for (ir::StoredValue& value : launch.stored) value.node = renamed[value.node];
    const ir::Kernel* kernel = launch.kernel < 0 ? nullptr : &plan.kernels[launch.kernel];
    add_launch(std::move(launch), kernel, steps);
  }
  return results;
}

void PlanAssembler::add_recurrence(NodeId loop, Recurrence recurrence, std::span<const int> results,
                                   ir::Steps& steps) {
  const Control& control = flat_.controls.at(loop);
  ir::Launch& launch = recurrence.launch;
  for (size_t k = 0; k < control.parameters.size(); ++k)
    place(control.parameters[k], results[k], {control.initial[k]});
  for (const NodeId id : recurrence.nodes) {
    if (flat_[id].op == Op::result || flat_[id].op == Op::input || is_control(flat_[id].op)) continue;
    launch.nodes.push_back(shown(id));
    if (flat_[id].origin.id >= 0 && !flat_[id].operands.empty())
      launch.origins.push_back(flat_[id].origin.id);
  }
  if (flat_[loop].origin.id >= 0) launch.origins.push_back(flat_[loop].origin.id);
  for (size_t argument = 0; argument < launch.buffers.size(); ++argument) {
    int& buffer = launch.buffers[argument].buffer;
    const auto [kind, number] = recurrence.memories[buffer];
    buffer = kind == RecurrenceMemory::Kind::status   ? status_
             : kind == RecurrenceMemory::Kind::result ? results[number]
                                                      : buffer_of(number);
    if (kind != RecurrenceMemory::Kind::result || control.results[number] == kNoNode) continue;
    const NodeId result = control.results[number];
    place(result, buffer, {control.blocks.front().outputs[number]});
    launch.nodes.push_back(shown(result));
    launch.stored.push_back(
        {shown(result), flat_[loop].origin.id, launch.reason, static_cast<int>(argument)});
  }
  for (std::vector<int32_t>* ids : {&launch.nodes, &launch.origins}) {
    std::ranges::sort(*ids);
    ids->erase(std::unique(ids->begin(), ids->end()), ids->end());
  }
  add_launch(std::move(launch), &recurrence.kernel, steps);
}

void PlanAssembler::add_linalg(NodeId id, LinalgLaunch planned, std::vector<int> buffers, ir::Steps& steps) {
  const ir::Node& node = flat_[id];
  ir::Launch& launch = planned.launch;
  launch.reason = "it is a result of a routine of linalg";
  launch.nodes = {shown(id)};
  if (node.origin.id >= 0) launch.origins = {node.origin.id};
  for (const NodeId result : flat_.linalg_results.at(id)) {
    const auto argument =
        std::ranges::find(launch.buffers, std::ssize(buffers), &ir::BufferArgument::buffer) -
        launch.buffers.begin();
    place(result, buffers.emplace_back(add_temporary(bytes_of(result))), {id});
    launch.nodes.push_back(shown(result));
    launch.stored.push_back({shown(result), node.origin.id, launch.reason, static_cast<int>(argument)});
  }
  buffers.push_back(status_);
  for (ir::BufferArgument& argument : launch.buffers) argument.buffer = buffers[argument.buffer];
  add_launch(std::move(launch), planned.kernel ? &*planned.kernel : nullptr, steps);
}

ir::Plan PlanAssembler::finish(ir::Steps steps, ir::Graph* shown_graph) && {
  plan_.steps = std::move(steps);
  const ir::PartVisitor rename{.buffer = [&](int& buffer) {
    while (unified_.contains(buffer)) buffer = unified_.at(buffer);
  }};
  visit_parts(plan_.steps, rename);
  for (ir::Launch& launch : plan_.launches) visit_parts(launch, rename);
  for (size_t k = 0; k < graph_.outputs.size(); ++k) {
    shown_.outputs.push_back(graph_.outputs[k]);
    shown_.outputs.back().node = shown(flat_.top.outputs[k]);
  }
  if (shown_graph != nullptr) *shown_graph = std::move(shown_);
  return std::move(plan_);
}

}  // namespace plait::passes
