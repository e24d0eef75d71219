// Records a model's nodes as plait's ops, inside a trace. A node that fails is noted among the problems, and
// the nodes that do not depend on it are still tried, so that one message can list them all.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>

#include "onnx_import/attempts.h"
#include "onnx_import/survey.h"

namespace plait::onnx_import {

// What the nodes of one graph, or of one call of a function, can see.
struct Scope {
  const Scope* outer = nullptr;  // A function's body has none.
  // Those of a node that failed are none.
  std::unordered_map<std::string_view, std::optional<Value>> values = {};
  const Attributes* attributes = nullptr;  // of the enclosing function's call
  std::string prefix = {};                 // of its nodes' names: that of the call
  Tensors iterations = {};                 // of the loops around it
  int depth = 0;
  bool is_in_subgraph = false;
};

// A graph has no results, since one of its nodes failed. That has been noted.
struct GraphFailed {};
// The model draws random numbers, and the trace has no key.
struct NeedsKey {};

class Importer {
 public:
  Importer(ModelFile& file, const Survey& survey, Problems& problems, Attempts& attempts,
           std::optional<Tensor> key)
      : file_(file), survey_(survey), problems_(problems), attempts_(attempts), key_(std::move(key)) {}

  // An input that has an initializer takes no argument. An argument that is none has a problem of its own.
  Values run_model(const std::vector<std::optional<Value>>& arguments);
  Values run_subgraph(const onnx::GraphProto& graph, const Scope& outer, const Values& arguments,
                      const std::optional<Tensor>& iteration);

  ModelFile& file() const { return file_; }
  Problems& problems() const { return problems_; }
  Attempts& attempts() const { return attempts_; }
  // With a seed, the draws are the same in every call.
  Tensor next_key(const Scope& scope, std::optional<uint64_t> seed);

 private:
  using Nodes = google::protobuf::RepeatedPtrField<onnx::NodeProto>;

  void add_initializers(const onnx::GraphProto& graph, Scope& scope);
  Values run_graph(const onnx::GraphProto& graph, Scope& scope);
  void run_nodes(const Nodes& nodes, Scope& scope);
  Values run_node(const onnx::NodeProto& message, const Scope& scope, const std::string& name);
  Values call(const onnx::FunctionProto& function, Attributes attributes, Values inputs, const Scope& caller,
              const std::string& name);

  ModelFile& file_;
  const Survey& survey_;
  Problems& problems_;
  Attempts& attempts_;
  std::optional<Tensor> key_;
  uint64_t draw_count_ = 0;
  int64_t node_count_ = 0;
};

// The inputs that a call gives.
std::vector<const onnx::ValueInfoProto*> parameters_of(const onnx::GraphProto& graph);

}  // namespace plait::onnx_import
