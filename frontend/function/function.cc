// Calling a Function, and asking about its parameters.
#include <algorithm>

#include <absl/cleanup/cleanup.h>
#include <plait/function.h>

#include "frontend/engine/failure.h"
#include "frontend/extents.h"
#include "frontend/function/inline.h"
#include "frontend/function/state.h"
#include "frontend/gradients/captures.h"

namespace plait {

using detail::Call, detail::FunctionAccess;

Tensors Function::operator()(Tensors arguments, const Sizes& sizes, Caller caller) const {
  return consume(arguments, sizes, caller);
}

namespace {

Tensors call_with(const Call& call, const Function& function, std::span<Tensor> arguments,
                  const Sizes& sizes) {
  if (detail::must_be_inlined(arguments)) [[unlikely]]
    return inline_call(call, FunctionAccess::state(function, call), arguments, {sizes.begin(), sizes.end()});
  // The call may replace its arguments by copies.
  const Tensors given =
      detail::Captures::are_followed() ? Tensors(arguments.begin(), arguments.end()) : Tensors();
  Tensors results = detail::with_public_errors(
      call, [&] { return FunctionAccess::state(function, call).call(call, arguments, sizes); });
  if (given.empty()) [[likely]]
    return results;
  std::vector<detail::Node*> sources;
  for (const Tensor& x : given) sources.push_back(detail::TensorAccess::node(x));
  for (const Tensor& result : results) detail::Captures::note(result, sources);
  return results;
}

}  // namespace

Tensors Function::consume(std::span<Tensor> arguments, const Sizes& sizes, Caller caller) const {
  // They might live until the end of the caller's expression, and would hold on to the results' memory.
  const absl::Cleanup drop = [&] { std::ranges::fill(arguments, Tensor()); };
  const Call call{"Function", caller};
  try {
    return call_with(call, *this, arguments, sizes);
  } catch (Error& error) {
    error.arguments_ = std::make_shared<const Tensors>(arguments.begin(), arguments.end());
    throw;
  }
}

Tensors Function::call_with_extents(const Tensors& arguments, const NamedExtents& sizes,
                                    Caller caller) const {
  const Call call{"Function", caller};
  Sizes numbers;
  for (const auto& [name, extent] : sizes) {
    if (!extent.is_number()) return inline_call(call, FunctionAccess::state(*this, call), arguments, sizes);
    numbers.emplace(name, extent.value());
  }
  return (*this)(arguments, numbers, caller);
}

std::vector<Spec> Function::parameters() const {
  const detail::FunctionState& state = FunctionAccess::state(*this, {"parameters", Caller()});
  const ir::Program& program = state.program();
  const auto named = [&](const ir::Atom& size) { return detail::expression_of(program.sizes[size.id].name); };
  const std::vector<ir::NodeId> nodes = program.input_nodes();
  std::vector<Spec> specs;
  for (size_t input = 0; input < nodes.size(); ++input) {
    if (program.inputs[input].data) continue;
    const ir::Node& node = program.graph[nodes[input]];
    detail::ExtentList extents;
    for (const ir::Expr& extent : node.shape) extents.push_back(detail::extent_of(extent.replace(named)));
    specs.push_back(
        {detail::from_ir(node.dtype), Shape(extents), state.device(), program.inputs[input].name});
  }
  return specs;
}

std::vector<std::string> Function::size_names() const {
  return FunctionAccess::state(*this, {"size_names", Caller()}).signature().size_names();
}

}  // namespace plait
