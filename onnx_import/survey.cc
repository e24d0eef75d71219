#include "onnx_import/survey.h"

#include <algorithm>

namespace plait::onnx_import {
namespace {

constexpr size_t kMaxNodes = 1 << 20;

std::string domain_called(const std::string& name) { return name == "ai.onnx" ? "" : name; }

bool has_word(std::string_view words, const std::string& word) {
  return !word.empty() && word.find(' ') == std::string::npos &&
         (" " + std::string(words) + " ").find(" " + word + " ") != std::string::npos;
}

}  // namespace

Survey::Survey(const onnx::ModelProto& model, Problems& problems) : problems_(problems) {
  for (const onnx::FunctionProto& function : model.functions())
    functions_[{domain_called(function.domain()), function.name(), function.overload()}] = &function;
  visit(model.graph().node(), model.opset_import());
  // The list grows as it is read.
  for (size_t next = 0; next < called_.size(); ++next) {
    const onnx::FunctionProto& function = *called_[next];
    Opsets opsets = function.opset_import();
    opsets.MergeFrom(model.opset_import());
    visit(function.node(), opsets);
    for (const onnx::AttributeProto& fallback : function.attribute_proto())
      visit(fallback.g().node(), opsets);
  }
}

void Survey::visit(const Nodes& nodes, const Opsets& opsets) {
  for (const onnx::NodeProto& node : nodes) {
    if (nodes_.size() == kMaxNodes) throw FileError(text_of("it has more than ", kMaxNodes, " nodes"));
    SurveyedNode& found = nodes_[&node];

    found.name = quotable(node.name().empty() ? text_of(node.op_type(), "#", nodes_.size()) : node.name());
    resolve(node, opsets, found);
    for (const onnx::AttributeProto& attribute : node.attribute()) visit(attribute.g().node(), opsets);
  }
}

void Survey::resolve(const onnx::NodeProto& node, const Opsets& opsets, SurveyedNode& found) {
  const std::string domain = domain_called(node.domain());
  if (const auto local = functions_.find({domain, node.op_type(), node.overload()});
      local != functions_.end())
    return check_function(node, *local->second, found);

  const std::string name = quotable(domain.empty() ? node.op_type() : domain + "." + node.op_type());
  const size_t earlier = problems_.count();
  const auto add = [&](const auto&... parts) { problems_.add(text_of(parts...), found.name); };
  const auto row = operator_table().find(name);
  const auto opset =
      std::ranges::find(opsets, domain, [](const auto& each) { return domain_called(each.domain()); });
  if (row == operator_table().end() || node.op_type().find('.') != std::string::npos)
    return add("the operator ", name, " is not supported");
  if (opset == opsets.end()) return add("the model imports no opset for ", name);
  found.version = opset->version();
  if (const int64_t newest = domain.empty() ? kNewestOpset : 1; found.version > newest)
    return add("opset ", found.version, " is newer than ", newest, ", the newest that this plait knows");
  if (found.version < row->second.since)
    return add(name, " is supported from opset ", row->second.since, " on, and the model has ",
               found.version);
  for (const onnx::AttributeProto& attribute : node.attribute()) {
    if (!has_word(row->second.attributes, attribute.name()))
      add("the attribute ", quotable(attribute.name()), " of ", name, " is not supported");
  }
  if (problems_.count() == earlier) found.row = &row->second;
}

void Survey::check_function(const onnx::NodeProto& node, const onnx::FunctionProto& function,
                            SurveyedNode& found) {
  if (is_called_.insert(&function).second) called_.push_back(&function);
  found.function = &function;
  for (const onnx::AttributeProto& attribute : node.attribute()) {
    if (std::ranges::count(function.attribute(), attribute.name()) > 0 ||
        std::ranges::count(function.attribute_proto(), attribute.name(), &onnx::AttributeProto::name) > 0)
      continue;
    problems_.add(
        text_of("the function ", quotable(function.name()), " has no attribute ", quotable(attribute.name())),
        found.name);
    found.function = nullptr;
  }
}

}  // namespace plait::onnx_import
