// Calling a Function, and asking about its parameters.
#include <algorithm>

#include <absl/cleanup/cleanup.h>
#include <absl/container/flat_hash_set.h>
#include <plait/function.h>

#include "frontend/engine/failure.h"
#include "frontend/extents.h"
#include "frontend/function/inline.h"
#include "frontend/function/state.h"
#include "frontend/gradients/captures.h"
#include "frontend/ops/random_words.h"

namespace plait {

using detail::Call, detail::FunctionAccess;

Tensors Function::operator()(Tensors arguments, const Sizes& sizes, Caller caller) const {
  return consume(arguments, sizes, caller);
}

namespace {

Tensors with_next_key(const Call& call, const detail::Signature& signature,
                      std::span<const Tensor> arguments) {
  Tensors all(arguments.begin(), arguments.end());
  all.push_back(next_key(call, signature.device()).tensor());
  return all;
}

Spec spec_of(const detail::FunctionState& state, ir::NodeId id, const std::string& name) {
  const ir::Program& program = state.program();
  const auto named = [&](const ir::Atom& size) { return detail::expression_of(program.sizes[size.id].name); };
  detail::ExtentList extents;
  for (const ir::Expr& extent : program.graph[id].shape)
    extents.push_back(detail::extent_of(extent.replace(named)));
  return {detail::from_ir(program.graph[id].dtype), Shape(extents), state.device(), name};
}

Tensors call_with(const Call& call, const Function& function, std::span<Tensor> arguments,
                  const Sizes& sizes) {
  const detail::Signature& signature = FunctionAccess::state(function, call).signature();
  if (signature.takes_random_key() && arguments.size() + 1 == signature.parameters().size()) [[unlikely]] {
    Tensors with_key = with_next_key(call, signature, arguments);
    return call_with(call, function, with_key, sizes);
  }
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
  const std::vector<ir::NodeId> nodes = program.input_nodes();
  std::vector<Spec> specs;
  for (size_t input = 0; input < nodes.size(); ++input) {
    if (!program.inputs[input].data)
      specs.push_back(spec_of(state, nodes[input], program.inputs[input].name));
  }
  if (takes_random_key()) specs.pop_back();
  return specs;
}

bool Function::takes_random_key() const {
  return FunctionAccess::state(*this, {"takes_random_key", Caller()}).signature().takes_random_key();
}

std::vector<Spec> Function::results() const {
  const detail::FunctionState& state = FunctionAccess::state(*this, {"results", Caller()});
  const std::vector<std::string>& names = state.program().result_names;
  std::vector<Spec> specs;
  for (const ir::Output& output : state.program().graph.outputs)
    specs.push_back(spec_of(state, output.node, names.empty() ? "" : names[specs.size()]));
  return specs;
}

Function Function::with_result_names(const std::vector<std::string>& names, Caller caller) const {
  const Call call{"with_result_names", caller};
  const detail::FunctionState& state = FunctionAccess::state(*this, call);
  ir::Program program = state.program();
  if (names.size() != program.graph.outputs.size())
    call.fail<Error>("there are ", names.size(), " names for ", program.graph.outputs.size(), " results");
  absl::flat_hash_set<std::string_view> seen;
  for (const std::string& name : names) {
    if (!detail::is_identifier(name))
      call.fail<Error>("a result's name is letters, digits and underscores, not '", name, "'");
    if (!seen.insert(name).second) call.fail<Error>("two results are called ", name);
  }
  program.result_names = names;
  return FunctionAccess::make(std::move(program), state.loaded_constants(), state.provenance(),
                              state.coded_rules());
}

std::vector<std::string> Function::size_names() const {
  return FunctionAccess::state(*this, {"size_names", Caller()}).signature().size_names();
}

}  // namespace plait
