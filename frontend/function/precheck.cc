#include "frontend/function/precheck.h"

#include <algorithm>
#include <vector>

#include "runtime/execute/program_faults.h"

namespace plait::detail {

std::unique_ptr<const Precheck> Precheck::of(const ir::Program& program) {
  std::vector<ir::Output> checks;
  std::vector<bool> is_costly;
  for (const ir::Node& node : program.graph.nodes) {
    // A loop or a routine of linalg may hide checks, which cannot run without it.
    if (has_results(node.op) || node.op == ir::Op::measure) return nullptr;
    const auto* reduction = std::get_if<ir::Reduction>(&node.attributes);
    const bool follows =
        (reduction != nullptr && ir::is_contraction(reduction->combiner)) ||
        std::ranges::any_of(node.operands, [&](ir::NodeId operand) { return is_costly[operand]; });
    if (node.op == ir::Op::check_index) {
      if (follows) return nullptr;
      checks.push_back({static_cast<ir::NodeId>(is_costly.size())});
    }
    is_costly.push_back(follows);
  }
  if (checks.empty()) return nullptr;
  ir::Program only_checks = program;
  only_checks.graph.outputs = std::move(checks);
  return std::make_unique<const Precheck>(std::move(only_checks));
}

void Precheck::run(const runtime::Backend& backend, runtime::GraphArguments bindings,
                   std::span<const runtime::Buffer* const> inputs, bool are_misaligned) const {
  const ir::Program& program = callable_.program();
  const runtime::Executable& executable =
      callable_.find(backend, runtime::settings(), {.others_are_misaligned = are_misaligned}, bindings.sizes);
  std::vector<runtime::BufferRef> results;
  std::vector<std::byte*> outputs;
  for (const ir::Output& output : program.graph.outputs) {
    size_t bytes = sizeof(int64_t);
    for (const ir::Expr& extent : program.graph[output.node].shape) bytes *= extent.evaluate(bindings.sizes);
    outputs.push_back(results.emplace_back(backend.allocate(bytes))->mutable_data());
  }
  const auto status = std::make_shared<const runtime::Status>(backend, status_words_);
  bindings.status = status->address();
  executable.run(bindings, outputs, program.origins);
  for (const runtime::FaultsRef& faults : faults_of_outputs(program, bindings.sizes, status, inputs))
    throw_if_failed(faults);
}

}  // namespace plait::detail
