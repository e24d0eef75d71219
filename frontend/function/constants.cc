#include "frontend/function/constants.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "frontend/engine/devices.h"
#include "frontend/engine/node.h"
#include "frontend/engine/strides.h"
#include "frontend/errors.h"
#include "frontend/function/footprint.h"
#include "frontend/function/recording.h"
#include "frontend/function/weight_panels.h"
#include "ir/target.h"
#include "runtime/execute/faults.h"

namespace plait::detail {
namespace {

// Fewer bytes of gaps are not worth the kernel that would copy the elements.
constexpr int64_t kMinWastedBytes = 4096;

const Node& node_of(const Tensor& tensor) { return *TensorAccess::node(tensor); }

Tensor view_of_buffer(const Node& stored, const Shape& shape, Strides strides, int64_t byte_offset) {
  return make_stored_view(stored, shape,
                          std::make_unique<Layout>(Layout{{}, std::move(strides), byte_offset}));
}

ir::Data data_of(const Tensor& constant) {
  if (node_of(constant).numel == 0) return {};
  const Footprint footprint = footprint_of(node_of(constant));
  return {static_cast<size_t>(footprint.below), static_cast<size_t>(footprint.span),
          [constant, below = footprint.below](size_t offset, std::span<std::byte> to) {
            throw_if_failed(node_of(constant).owner().buffer->faults());
            backend_of(constant.device()).copy_to_host(to, node_of(constant).address() - below + offset);
          }};
}

// The same value in new memory with no gaps. A broadcast axis stays one.
Tensor compacted(const Node& node) {
  const Strides strides = strides_of(node);
  std::vector<int64_t> extents(node.shape.begin(), node.shape.end());
  for (int axis = 0; axis < node.rank(); ++axis) {
    if (strides[axis] == 0) extents[axis] = 1;
  }
  const Tensor dense = copy(view_of_buffer(node, Shape(extents), strides, node.byte_offset()));
  std::vector<int64_t> steps(node.rank());
  for (int axis = 0; axis < node.rank(); ++axis) steps[axis] = strides[axis] == 0 ? 0 : dense.strides()[axis];
  return view_of_buffer(node_of(dense), node.shape, Strides(steps), 0);
}

bool varies_along(const Node& node, int axis) { return node.shape[axis] != 1 && strides_of(node)[axis] != 0; }

// A view of the weight with the axes: panel, the others along which it varies, position in the panel, and
// perhaps position in a word.
Tensor in_panels(const Node& node, const Panels& panels) {
  const Strides strides = strides_of(node);
  std::vector<int64_t> extents = {node.shape[panels.axis] / panels.width};
  std::vector<int64_t> steps = {strides[panels.axis] * panels.width};
  for (int axis = 0; axis < node.rank(); ++axis) {
    if (axis == panels.axis || !varies_along(node, axis)) continue;
    const int64_t fields = axis == panels.depth_axis ? panels.fields : 1;
    extents.push_back(node.shape[axis] / fields);
    steps.push_back(strides[axis] * fields);
  }
  extents.push_back(panels.width);
  steps.push_back(strides[panels.axis]);
  if (panels.fields > 1) {
    extents.push_back(panels.fields);
    steps.push_back(strides[panels.depth_axis]);
  }
  return view_of_buffer(node, Shape(extents), Strides(steps), node.byte_offset());
}

// From the weight's axes to those.
ir::Exprs index_in_panels(const Node& node, const Panels& panels) {
  const ir::Expr column = ir::Expr::variable(panels.axis);
  ir::Exprs index = {floor_div(column, panels.width)};
  for (int axis = 0; axis < node.rank(); ++axis) {
    if (axis != panels.axis && varies_along(node, axis))
      index.push_back(floor_div(ir::Expr::variable(axis), axis == panels.depth_axis ? panels.fields : 1));
  }
  index.push_back(mod(column, panels.width));
  if (panels.fields > 1) index.push_back(mod(ir::Expr::variable(panels.depth_axis), panels.fields));
  return index;
}

// From the axes of a stored view to the position among `elements`, which are all of its memory.
ir::Expr index_in(const Tensor& elements, const Node& view) {
  ir::Expr index = (view.address() - node_of(elements).address()) / view.element_size();
  for (int axis = 0; axis < view.rank(); ++axis) {
    if (varies_along(view, axis)) index = index + strides_of(view)[axis] * ir::Expr::variable(axis);
  }
  return index;
}

// The largest power of two that divides the address, up to what a graph may claim.
int alignment_of(const Node& node) {
  const uintptr_t address = reinterpret_cast<uintptr_t>(node.address()) | ir::gpu_target("").vector_bytes;
  const auto alignment = static_cast<int>(address & -address);
  return alignment < node.element_alignment() ? 1 : alignment;
}

class ConstantAttacher {
 public:
  ConstantAttacher(ir::Program& program, Tensors captured)
      : program_(program),
        parameter_count_(static_cast<int>(program.inputs.size() - captured.size())),
        captured_(std::move(captured)),
        homes_(captured_.size()) {}

  Tensors run() && {
    choose_homes();
    program_.inputs.resize(parameter_count_);
    ir::Graph& graph = program_.graph;
    std::vector<ir::NodeId> renamed;
    for (ir::Node& node : std::exchange(graph.nodes, {})) {
      for (ir::NodeId& operand : node.operands) operand = renamed[operand];
      const int constant = node.op == ir::Op::input ? node.as<ir::Input>().index - parameter_count_ : -1;
      renamed.push_back(constant < 0 ? graph.add(std::move(node)) : add_constant(std::move(node), constant));
    }
    for (ir::Output& output : graph.outputs) output.node = renamed[output.node];
    for (ir::CompositeRule& rule : graph.rules) {
      for (ir::NodeId& id : rule.inputs) id = renamed[id];
      for (ir::NodeId& id : rule.outputs) id = renamed[id];
    }
    graph.input_count = static_cast<int>(program_.inputs.size());
    return std::move(constants_);
  }

 private:
  struct Shared {
    Tensor elements;  // of rank 1, or in panels
    std::optional<ir::NodeId> input;
  };
  struct Home {
    bool is_compacted = false;
    std::optional<size_t> shared;
    std::optional<Panels> panels;
  };

  void choose_homes() {
    std::vector<const Node*> nodes;
    for (const Tensor& each : captured_) nodes.push_back(node_of(each).numel == 0 ? nullptr : &node_of(each));
    const std::vector<std::optional<Panels>> panels = choose_panels(program_.graph);
    for (const Region& region : regions_of(nodes)) {
      const bool may_copy = !FunctionRecording::current()->is_shared(*region.holder);
      if (may_copy && try_to_pack(region, std::span(panels).subspan(parameter_count_))) continue;
      if (may_copy && region.bytes - region.used >= std::max(region.used, kMinWastedBytes)) {
        for (const size_t member : region.members) homes_[member].is_compacted = true;
      } else if (region.members.size() > 1) {
        for (const size_t member : region.members) homes_[member].shared = shared_.size();
        const Node& holder = *region.holder;
        shared_.push_back({view_of_buffer(holder, {region.bytes / holder.element_size()}, {1},
                                          region.begin - holder.owner().buffer->data())});
      }
    }
  }

  // Only if one copy, which is no larger than the memory that it replaces, serves every use of that.
  bool try_to_pack(const Region& region, std::span<const std::optional<Panels>> panels) {
    Tensor first;
    for (const size_t member : region.members) {
      const Tensor& weight = captured_[member];
      if (!panels[member] || weight.device() != cpu || weight.ndim() + 2 > kMaxRank) return false;
      const Tensor view = in_panels(node_of(weight), *panels[member]);
      if (!first.defined()) first = view;
      if (std::cmp_greater(view.nbytes(), region.used) || view.dtype() != first.dtype() ||
          view.shape() != first.shape() || view.strides() != first.strides() ||
          node_of(view).address() != node_of(first).address())
        return false;
    }
    for (const size_t member : region.members)
      homes_[member] = {.shared = shared_.size(), .panels = panels[member]};
    shared_.push_back({copy(first)});
    return true;
  }

  ir::NodeId add_constant(ir::Node input, int constant) {
    const Node& captured = node_of(captured_[constant]);
    const Home& home = homes_[constant];
    if (home.is_compacted) return add_new_input(compacted(captured), input.origin);
    if (!home.shared) return add_input(std::move(input), captured_[constant]);

    Shared& shared = shared_[*home.shared];
    if (!shared.input) shared.input = add_new_input(shared.elements, input.origin);
    const ir::Exprs index = home.panels ? index_in_panels(captured, *home.panels)
                                        : ir::Exprs{index_in(shared.elements, captured)};
    return program_.graph.add(
        {ir::Op::view, input.dtype, input.shape, {*shared.input}, ir::IndexMap{index, {}}, input.origin});
  }

  ir::NodeId add_new_input(const Tensor& tensor, ir::Origin origin) {
    const Strides strides = tensor.strides();
    const ir::Input layout{.strides = ir::Exprs(strides.begin(), strides.end()),
                           .alignment = alignment_of(node_of(tensor))};
    const ir::Exprs shape(tensor.shape().begin(), tensor.shape().end());
    return add_input({ir::Op::input, to_ir(tensor.dtype()), shape, {}, layout, origin}, tensor);
  }

  ir::NodeId add_input(ir::Node input, const Tensor& tensor) {
    std::get<ir::Input>(input.attributes).index = static_cast<int>(program_.inputs.size());
    program_.inputs.push_back({"", data_of(tensor)});
    constants_.push_back(tensor);
    return program_.graph.add(std::move(input));
  }

  ir::Program& program_;
  int parameter_count_;
  Tensors captured_;
  std::vector<Home> homes_;
  std::vector<Shared> shared_;
  Tensors constants_;
};

}  // namespace

Tensors attach_constants(ir::Program& program, Tensors captured) {
  return ConstantAttacher(program, std::move(captured)).run();
}

}  // namespace plait::detail
