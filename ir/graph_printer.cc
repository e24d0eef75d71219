// Writes the text form that ir/graph_parser.h describes. Malformed graphs print too, for debugging.
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include "ir/graph.h"
#include "ir/graph_verifier.h"
#include "ir/overloaded.h"

namespace plait::ir {
namespace {

std::string list_text(const Exprs& exprs) {
  const auto append = [](std::string* text, const Expr& expr) { *text += to_string(expr); };
  return absl::StrCat("[", absl::StrJoin(exprs, ", ", append), "]");
}

std::string operands_text(std::span<const NodeId> operands) {
  return operands.empty() ? "" : absl::StrCat(" %", absl::StrJoin(operands, ", %"));
}

std::string alignment_text(int alignment) {
  return alignment == kBufferAlignment ? "" : absl::StrCat(" align ", alignment);
}

std::string input_text(const Node& node, const Input& input) {
  const bool row_major = input.strides == row_major_strides(node.shape);
  return absl::StrCat(" ", input.index, row_major ? "" : " strides " + list_text(input.strides),
                      alignment_text(input.alignment), input.expendable ? " expendable" : "",
                      input.view_of ? absl::StrCat(" view_of ", *input.view_of) : "");
}

std::string view_text(std::span<const NodeId> operands, const IndexMap& map) {
  const size_t sources = operands.empty() ? 0 : 1;
  std::string text = operands_text(operands.first(sources)) + list_text(map.source_index);
  if (!map.conditions.empty()) absl::StrAppend(&text, " if ", to_string(map.conditions));
  if (operands.size() > sources) absl::StrAppend(&text, " else", operands_text(operands.subspan(sources)));
  return text;
}

std::string reduction_text(const Node& node, const Reduction& reduction) {
  std::vector<int> axes;
  for (const int axis : reduction.axes) axes.push_back(axis);
  return absl::StrCat(" ", std::string(name(reduction.combiner)), operands_text(node.operands), " axes [",
                      absl::StrJoin(axes, ", "), "]", reduction.fixed_order ? " fixed_order" : "");
}

std::string arguments_text(const Node& node) {
  return std::visit(Overloaded{
                        [&](std::monostate) { return operands_text(node.operands); },
                        [&](const Input& input) { return input_text(node, input); },
                        [&](const Scalar& scalar) { return absl::StrCat(" ", scalar.index); },
                        [&](const Literal& literal) { return absl::StrCat(" ", to_string(literal)); },
                        [&](const IndexMap& map) { return view_text(node.operands, map); },
                        [&](const Concatenation& join) {
                          return absl::StrCat(operands_text(node.operands), " axis ", join.axis);
                        },
                        [&](const Placement& placement) {
                          return operands_text(node.operands) + " at " + list_text(placement.base_index);
                        },
                        [&](const Reduction& reduction) { return reduction_text(node, reduction); },
                    },
                    node.attributes);
}

}  // namespace

std::string to_string(const Graph& graph) {
  std::string text;
  if (parameters_needed(graph) != ParameterCounts{graph.input_count, graph.scalar_count, graph.size_count}) {
    absl::StrAppend(&text, "parameters inputs ", graph.input_count, " scalars ", graph.scalar_count,
                    " sizes ", graph.size_count, "\n");
  }
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    absl::StrAppend(&text, "%", id, ": ", std::string(name(node.dtype)), list_text(node.shape), " = ",
                    std::string(name(node.op)), arguments_text(node), "\n");
  }
  for (const Output& output : graph.outputs) {
    absl::StrAppend(&text, "output %", output.node, alignment_text(output.alignment), "\n");
  }
  return text;
}

}  // namespace plait::ir
