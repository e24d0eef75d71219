#include "frontend/engine/pending_program.h"

#include <vector>

#include <absl/cleanup/cleanup.h>

#include "frontend/engine/encoding.h"
#include "frontend/errors.h"

namespace plait::detail {
namespace {

// Gives the program an output for each root.
void take_walk(std::span<Node* const> roots, const ir::Target& target, PendingProgram& pending) {
  Walk walk;
  const absl::Cleanup finish = [&] { walk.finish(); };
  walk.start(roots);
  Retention retention;
  retention.decide(walk, Purpose::store);
  Expendables expendables;
  expendables.find(walk, retention);
  std::vector<ir::Output> outputs;
  for (const uint32_t place : walk.roots()) outputs.push_back({static_cast<ir::NodeId>(place)});
  Encoding encoding;
  encode(walk, retention, expendables, outputs, target, encoding);

  ir::Program& program = pending.program;
  program.graph =
      decode(encoding.structure, std::vector<ir::Expr>(encoding.slots.begin(), encoding.slots.end()));
  program.inputs.resize(program.graph.input_count);
  for (const ir::Node& node : program.graph.nodes) {
    if (node.op == ir::Op::scalar)
      program.scalars.push_back({node.dtype, encoding.scalars[program.scalars.size()]});
  }
  for (const Walk::Entry& entry : walk.entries()) {
    const Caller where = entry.is_input ? Caller() : entry.node->where;
    program.origins.push_back({where.file_name(), static_cast<int>(where.line())});
    if (!entry.is_input) continue;
    retain(entry.node, Reference::handle);
    pending.arguments.push_back(TensorAccess::wrap(entry.node));
  }
}

ir::Output add_empty(ir::Graph& graph, const Tensor& empty) {
  const ir::DType dtype = to_ir(empty.dtype());
  const ir::NodeId zero = graph.add({ir::Op::constant, dtype, {}, {}, ir::Literal{dtype, 0}});
  return {
      graph.add({ir::Op::view, dtype, {empty.shape().begin(), empty.shape().end()}, {zero}, ir::IndexMap{}})};
}

}  // namespace

PendingProgram pending_program(const Tensors& tensors, const ir::Target& target) {
  std::vector<Node*> roots;
  for (const Tensor& tensor : tensors) {
    if (tensor.numel() != 0) roots.push_back(TensorAccess::node(tensor));
  }
  PendingProgram pending;
  take_walk(roots, target, pending);
  ir::Graph& graph = pending.program.graph;
  for (int position = 0; position < std::ssize(tensors); ++position) {
    if (tensors[position].numel() == 0)
      graph.outputs.insert(graph.outputs.begin() + position, add_empty(graph, tensors[position]));
  }
  if (!tensors.empty() && tensors.front().device() != cpu)
    pending.program.gpu = tensors.front().device().index;
  return pending;
}

}  // namespace plait::detail
