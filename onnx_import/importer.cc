#include "onnx_import/importer.h"

#include <set>

namespace plait::onnx_import {
namespace {

// A short file can call functions, or unroll loops, without end.
constexpr int64_t kMaxRecordedNodes = 1 << 18;
constexpr int kMaxDepth = 64;

const Value& look_up(const Scope& innermost, const std::string& name) {
  for (const Scope* scope = &innermost; scope != nullptr; scope = scope->outer) {
    const auto found = scope->values.find(name);
    if (found == scope->values.end()) continue;
    if (!found->second) throw GraphFailed();
    return *found->second;
  }
  throw FileError(
      text_of("'", quotable(name), "' is used, and no input, initializer or earlier node gives it"));
}

Attributes attributes_of(const onnx::NodeProto& node, const Scope& scope) {
  Attributes attributes;
  for (const onnx::AttributeProto& attribute : node.attribute()) {
    const onnx::AttributeProto* value = &attribute;
    if (!attribute.ref_attr_name().empty()) {
      if (scope.attributes == nullptr) refuse("an attribute refers to a function's, outside any function");
      const auto given = scope.attributes->find(attribute.ref_attr_name());
      if (given == scope.attributes->end()) continue;
      value = given->second;
    }
    if (!attributes.emplace(attribute.name(), value).second)
      refuse("the attribute ", quotable(attribute.name()), " comes twice");
  }
  return attributes;
}

int deeper(const Scope& scope) {
  if (scope.depth == kMaxDepth)
    throw FileError(text_of("its graphs and functions are nested more than ", kMaxDepth, " deep"));
  return scope.depth + 1;
}

// Its message starts with the node's name, which the list of problems gives elsewhere.
std::string without_place(std::string message, const std::string& name) {
  return message.starts_with(name + ": ") ? message.substr(name.size() + 2) : message;
}

Tensor mixed(const Tensor& key, const Tensor& number) { return split_key(key + number.astype(u64), 1)[0]; }

}  // namespace

std::vector<const onnx::ValueInfoProto*> parameters_of(const onnx::GraphProto& graph) {
  std::set<std::string_view> constants;
  for (const onnx::TensorProto& tensor : graph.initializer()) constants.insert(tensor.name());
  for (const onnx::SparseTensorProto& tensor : graph.sparse_initializer())
    constants.insert(tensor.values().name());
  std::vector<const onnx::ValueInfoProto*> parameters;
  for (const onnx::ValueInfoProto& input : graph.input()) {
    if (!constants.contains(input.name())) parameters.push_back(&input);
  }
  return parameters;
}

Values Importer::run_model(const std::vector<std::optional<Value>>& arguments) {
  Scope scope;
  auto next = arguments.begin();
  for (const onnx::ValueInfoProto* input : parameters_of(file_.model().graph()))
    scope.values[input->name()] = *next++;
  return run_graph(file_.model().graph(), scope);
}

Values Importer::run_subgraph(const onnx::GraphProto& graph, const Scope& outer, const Values& arguments,
                              const std::optional<Tensor>& iteration) {
  Scope scope{&outer, {}, outer.attributes, outer.prefix, outer.iterations, deeper(outer), true};
  if (iteration) scope.iterations.push_back(*iteration);
  const std::vector<const onnx::ValueInfoProto*> parameters = parameters_of(graph);
  if (parameters.size() != arguments.size())
    refuse("its graph must have ", arguments.size(), " inputs, and has ", parameters.size());
  for (size_t index = 0; index < arguments.size(); ++index)
    scope.values[parameters[index]->name()] = arguments[index];
  return run_graph(graph, scope);
}

void Importer::add_initializers(const onnx::GraphProto& graph, Scope& scope) {
  const auto add = [&](const std::string& name, const auto& tensor) {
    std::optional<Value>& value = scope.values[name];
    try {
      value = file_.read(tensor);
    } catch (const FileError&) {
      throw;
    } catch (const MemoryError&) {
      throw;
    } catch (const Error& error) {
      problems_.add(error.what(), "the initializer " + quotable(name));
    }
  };
  for (const onnx::TensorProto& tensor : graph.initializer()) add(tensor.name(), tensor);
  for (const onnx::SparseTensorProto& tensor : graph.sparse_initializer())
    add(tensor.values().name(), tensor);
}

Values Importer::run_graph(const onnx::GraphProto& graph, Scope& scope) {
  add_initializers(graph, scope);
  run_nodes(graph.node(), scope);
  Values results;
  for (const onnx::ValueInfoProto& output : graph.output()) results.push_back(look_up(scope, output.name()));
  return results;
}

void Importer::run_nodes(const Nodes& nodes, Scope& scope) {
  for (const onnx::NodeProto& node : nodes) {
    if (++node_count_ > kMaxRecordedNodes)
      throw FileError(text_of("with its functions and loops written out, it has more than ",
                              kMaxRecordedNodes, " nodes"));
    const std::string name = quotable(scope.prefix + survey_[node].name);
    std::optional<Values> outputs;
    try {
      attributed_to(Caller::named(file_.path().native(), static_cast<uint32_t>(node_count_), name),
                    [&] { outputs = run_node(node, scope, name); });
    } catch (const GraphFailed&) {
      outputs = none;
    } catch (const FileError&) {
      throw;
    } catch (const MemoryError&) {
      throw;
    } catch (const Error& error) {
      problems_.add(quotable(node.op_type()) + ": " + without_place(error.what(), name), name);
    } catch (const std::out_of_range&) {
      problems_.add(quotable(node.op_type()) + ": a list has too few entries", name);
    }
    for (int output = 0; output < node.output_size(); ++output) {
      if (node.output(output).empty()) continue;
      scope.values[node.output(output)] = outputs ? std::optional((*outputs)[output]) : none;
    }
  }
}

Values Importer::run_node(const onnx::NodeProto& message, const Scope& scope, const std::string& name) {
  const SurveyedNode& callee = survey_[message];
  if (callee.row == nullptr && callee.function == nullptr) throw GraphFailed();
  Values inputs;
  for (const std::string& input : message.input())
    inputs.push_back(input.empty() ? Value() : look_up(scope, input));

  Values outputs;
  if (callee.function != nullptr) {
    outputs = call(*callee.function, attributes_of(message, scope), std::move(inputs), scope, name);
  } else {
    const Value first = inputs.empty() ? Value() : inputs.front();
    Node node(*this, scope, message, attributes_of(message, scope), std::move(inputs), callee.version);
    outputs = callee.row->record(node);
    node.check_all_read();
    // An operator that moves narrow integers about keeps their type.
    if (first.narrow_bits != 0 && !outputs.empty() && outputs[0].tensor.defined() &&
        outputs[0].tensor.dtype() == first.tensor.dtype() && !message.op_type().starts_with("Cast"))
      outputs[0].narrow_bits = first.narrow_bits;
  }
  for (int output = static_cast<int>(outputs.size()); output < message.output_size(); ++output) {
    if (!message.output(output).empty()) refuse("output ", output, " is not supported");
  }
  return outputs;
}

Values Importer::call(const onnx::FunctionProto& function, Attributes attributes, Values inputs,
                      const Scope& caller, const std::string& name) {
  if (std::ssize(inputs) > function.input_size())
    refuse("the function takes only ", function.input_size(), " inputs");
  for (const onnx::AttributeProto& fallback : function.attribute_proto())
    attributes.emplace(fallback.name(), &fallback);
  Scope scope{nullptr, {}, &attributes, name + "/", caller.iterations, deeper(caller), caller.is_in_subgraph};
  inputs.resize(function.input_size());
  for (int input = 0; input < function.input_size(); ++input)
    scope.values[function.input(input)] = inputs[input];
  run_nodes(function.node(), scope);
  Values results;
  for (const std::string& output : function.output()) results.push_back(look_up(scope, output));
  return results;
}

Tensor Importer::next_key(const Scope& scope, std::optional<uint64_t> seed) {
  if (!seed && !key_) throw NeedsKey();
  Tensor key =
      seed ? random_key(*seed, file_.device()) : mixed(*key_, full({}, ++draw_count_, u64, file_.device()));
  for (const Tensor& iteration : scope.iterations) key = mixed(key, iteration);
  return key;
}

}  // namespace plait::onnx_import
