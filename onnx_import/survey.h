// Goes through a model before anything is recorded. It finds what each node calls, and notes every operator
// and attribute that the table lacks, even behind a node that could never be recorded.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "onnx_import/model_file.h"
#include "onnx_import/operators.h"
#include "onnx_import/problems.h"

namespace plait::onnx_import {

// With neither an operator nor a function, it has a problem.
struct SurveyedNode {
  const Operator* row = nullptr;
  const onnx::FunctionProto* function = nullptr;
  int64_t version = 0;

  std::string name;  // its own, or else its operator's and its place in the survey
};

class Survey {
 public:
  Survey(const onnx::ModelProto& model, Problems& problems);

  const SurveyedNode& operator[](const onnx::NodeProto& node) const { return nodes_.at(&node); }

 private:
  using Opsets = google::protobuf::RepeatedPtrField<onnx::OperatorSetIdProto>;
  using Nodes = google::protobuf::RepeatedPtrField<onnx::NodeProto>;

  void visit(const Nodes& nodes, const Opsets& opsets);
  void resolve(const onnx::NodeProto& node, const Opsets& opsets, SurveyedNode& found);
  void check_function(const onnx::NodeProto& node, const onnx::FunctionProto& function, SurveyedNode& found);

  Problems& problems_;
  // By domain, name and overload.
  std::map<std::tuple<std::string, std::string, std::string>, const onnx::FunctionProto*> functions_;
  std::vector<const onnx::FunctionProto*> called_;
  std::set<const onnx::FunctionProto*> is_called_;
  std::map<const onnx::NodeProto*, SurveyedNode> nodes_;
};

}  // namespace plait::onnx_import
