#include "tools/plait/replay.h"

#include <algorithm>
#include <memory>
#include <vector>

#include "frontend/engine/devices.h"
#include "frontend/engine/failure.h"
#include "frontend/engine/node.h"
#include "frontend/function/state.h"
#include "ir/graph/lookup.h"
#include "ir/graph/regions.h"
#include "runtime/execute/program_faults.h"

namespace plait::command {
namespace {

using Numbers = std::vector<int64_t>;

Numbers extents_of(const ir::Node& node, const Numbers& sizes) {
  Numbers extents;
  for (const ir::Expr& extent : node.shape) extents.push_back(extent.evaluate(sizes));
  return extents;
}

Tensors evaluate(const ir::Program& program, const Numbers& sizes, Device device) {
  const runtime::Backend& backend = detail::backend_of(device);
  std::vector<runtime::BufferRef> buffers;
  std::vector<const std::byte*> inputs;
  for (const ir::Program::Input& input : program.inputs) {
    const std::vector<std::byte> bytes = input.data->read();
    const size_t padding = -input.data->first % ir::kBufferAlignment;  // which aligns the first element
    std::byte* const start =
        buffers.emplace_back(backend.allocate(padding + bytes.size()))->mutable_data() + padding;
    backend.copy_from_host(start, bytes);
    inputs.push_back(start + input.data->first);
  }
  std::vector<uint64_t> scalars;
  for (const ir::Literal& scalar : program.scalars) scalars.push_back(scalar.bits);

  const runtime::Executable executable(without_rules(program.graph), sizes, backend, runtime::settings());
  Tensors results;
  std::vector<std::byte*> outputs;
  for (const ir::Output& output : program.graph.outputs) {
    const ir::Node& node = program.graph[output.node];
    const std::optional<int> holder = executable.input_that_holds(outputs.size());
    runtime::BufferRef buffer =
        holder ? buffers[*holder]
               : backend.allocate(product(node.shape).evaluate(sizes) * byte_size(node.dtype));
    outputs.push_back(buffer->mutable_data());
    results.push_back(
        detail::make_stored(std::move(buffer), detail::from_ir(node.dtype), extents_of(node, sizes), device));
  }
  const int words = status_words(program.graph);
  const auto status = words == 0 ? nullptr : std::make_shared<const runtime::Status>(backend, words);
  executable.run({inputs, scalars, sizes, status ? status->address() : nullptr}, outputs);

  std::vector<const runtime::Buffer*> sources;
  for (const runtime::BufferRef& buffer : buffers) sources.push_back(&*buffer);
  const std::vector<runtime::FaultsRef> faults = faults_of_outputs(program, sizes, status, sources);
  for (size_t index = 0; index < faults.size(); ++index)
    detail::TensorAccess::node(results[index])->buffer->set_faults(faults[index]);
  return results;
}

}  // namespace

Tensors replay(const Function& function, const Sizes& sizes) {
  const detail::Call call{"replay", Caller()};
  const ir::Program& program = detail::FunctionAccess::state(function, call).program();
  const detail::Signature signature(program);
  const detail::SizeValues bound = signature.bind(call, {}, sizes);
  const Numbers values(bound.begin(), bound.end());
  const auto is_empty = [&](const ir::Node& node) {
    return std::ranges::count(extents_of(node, values), 0) > 0;
  };
  // No evaluation has an empty node, or measures a size.
  if (std::ranges::any_of(program.graph.nodes, is_empty) || signature.measures_sizes())
    return function(Tensors(), sizes, Caller());

  call.check_device(signature.device());
  Tensors results =
      detail::with_public_errors(call, [&] { return evaluate(program, values, signature.device()); });
  // The file does not say whether it was an evaluation or a call that went wrong.
  if (runtime::settings().check) std::ignore = function(Tensors(), sizes, Caller());
  return results;
}

}  // namespace plait::command
