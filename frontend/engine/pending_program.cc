#include "frontend/engine/pending_program.h"

#include <utility>
#include <vector>

#include "frontend/engine/evaluate.h"
#include "frontend/errors.h"

namespace plait::detail {
namespace {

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
  Forecast work = forecast(roots, target);
  ir::Program& program = work.program;
  std::vector<ir::Output> outputs;
  auto next = work.wanted.begin();
  for (const Tensor& tensor : tensors)
    outputs.push_back(tensor.numel() == 0 ? add_empty(program.graph, tensor)
                                          : program.graph.outputs[*next++]);
  program.graph.outputs = std::move(outputs);
  if (!tensors.empty() && tensors.front().device() != cpu) program.gpu = tensors.front().device().index;
  return {std::move(program), std::move(work.inputs)};
}

}  // namespace plait::detail
