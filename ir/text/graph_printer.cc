#include "ir/text/graph_printer.h"

#include <utility>

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include "ir/graph/fourier.h"
#include "ir/graph/graph_verifier.h"
#include "ir/graph/regions.h"
#include "ir/overloaded.h"

namespace plait::ir {
namespace {

std::string label(NodeId id, const Names& names) {
  const bool is_named = id >= 0 && id < std::ssize(names.nodes) && !names.nodes[id].empty();
  return is_named ? "%" + names.nodes[id] : absl::StrCat("%", id);
}

std::string list_text(const Exprs& exprs, const Names& names) {
  const auto append = [&](std::string* text, const Expr& expr) { *text += to_string(expr, names.sizes); };
  return absl::StrCat("[", absl::StrJoin(exprs, ", ", append), "]");
}

std::string operands_text(std::span<const NodeId> operands, const Names& names) {
  std::string text;
  for (const NodeId operand : operands)
    absl::StrAppend(&text, text.empty() ? " " : ", ", label(operand, names));
  return text;
}

std::string alignment_text(int alignment) {
  return alignment == kBufferAlignment ? "" : absl::StrCat(" align ", alignment);
}

std::string input_text(const Node& node, const Input& input, const Names& names) {
  const bool row_major = input.strides == row_major_strides(node.shape);
  return absl::StrCat(" ", input.index, row_major ? "" : " strides " + list_text(input.strides, names),
                      alignment_text(input.alignment), input.donated ? " expendable" : "",
                      input.view_of ? absl::StrCat(" view_of ", *input.view_of) : "");
}

std::string view_text(std::span<const NodeId> operands, const IndexMap& map, const Names& names) {
  const size_t sources = operands.empty() ? 0 : 1;
  std::string text = operands_text(operands.first(sources), names) + list_text(map.source_index, names);
  if (!map.conditions.empty()) absl::StrAppend(&text, " if ", to_string(map.conditions, names.sizes));
  if (operands.size() > sources)
    absl::StrAppend(&text, " else", operands_text(operands.subspan(sources), names));
  return text;
}

std::string reduction_text(const Reduction& reduction, const std::string& operands) {
  std::vector<int> axes;
  for (const int axis : reduction.axes) axes.push_back(axis);
  return absl::StrCat(" ", std::string(name(reduction.combiner)), operands, " axes [",
                      absl::StrJoin(axes, ", "), "]", reduction.fixed_order ? " fixed_order" : "");
}

std::string loop_text(const Iteration& loop, const Names& names) {
  const std::string range = loop.count ? absl::StrCat(" for ", to_string(Expr::size(loop.counter)), " below ",
                                                      to_string(*loop.count, names.sizes))
                                       : " while";
  return absl::StrCat(" carry ", loop.carried, range);
}

std::string arguments_text(const Node& node, const Names& names) {
  const std::string operands = operands_text(node.operands, names);
  return std::visit(
      Overloaded{
          [&](std::monostate) { return std::string(operands); },
          [&](const Input& input) { return input_text(node, input, names); },
          [&](const Scalar& scalar) { return absl::StrCat(" ", scalar.index); },
          [&](const Literal& literal) { return absl::StrCat(" ", to_string(literal)); },
          [&](const IndexMap& map) { return view_text(node.operands, map, names); },
          [&](const Concatenation& join) { return absl::StrCat(operands, " axis ", join.axis); },
          [&](const Placement& placement) {
            return operands + " at " + list_text(placement.base_index, names);
          },
          [&](const IndexCheck& check) {
            return absl::StrCat(" ", check.word, operands, " extent ", to_string(check.extent, names.sizes));
          },
          [&](const Lookup& lookup) {
            return absl::StrCat(operands, " at ", list_text(lookup.index, names), " below ",
                                list_text(lookup.limits, names));
          },
          [&](const Reduction& reduction) { return reduction_text(reduction, operands); },
          [&](const Scan& scan) {
            return absl::StrCat(" ", std::string(name(scan.combiner)), operands, " axis ", scan.axis);
          },
          [&](const Sorting& sorting) {
            return absl::StrCat(
                operands, sorting.axis + 1 < node.rank() ? absl::StrCat(" axis ", sorting.axis) : "",
                sorting.descending ? " descending" : "", sorting.gives_elements ? " elements" : "");
          },
          [&](const Fourier& fourier) {
            return absl::StrCat(" ", std::string(name(fourier.kind)), operands, " axis ", fourier.axis,
                                " length ", fourier.length);
          },
          [&](const Iteration& loop) { return operands + loop_text(loop, names); },
          [&](const Branches&) { return std::string(operands); },
          [&](const Linalg& linalg) {
            return absl::StrCat(" ", std::string(name(linalg.routine)), operands,
                                linalg.is_complex ? " complex" : "",
                                linalg.word ? absl::StrCat(" check ", *linalg.word) : "");
          },
          [&](const Projection& result) { return absl::StrCat(" ", result.index, operands); },
          [&](const Measurement& measured) {
            return absl::StrCat(operands, " as ", to_string(Expr::size(measured.size), names.sizes));
          },
      },
      node.attributes);
}

std::string node_text(const Graph& graph, NodeId id, const Names& names) {
  const Node& node = graph[id];
  const std::string type = absl::StrCat(": ", std::string(name(node.dtype)), list_text(node.shape, names));
  return absl::StrCat(label(id, names), has_results(node.op) ? "" : type, " = ", std::string(name(node.op)),
                      arguments_text(node, names));
}

std::string rule_text(const CompositeRule& rule, const Names& names) {
  const auto append = [](std::string* text, double number) {
    *text += to_string(Literal::from_double(number, DType::f64));
  };
  return absl::StrCat("gradient ", rule.name,
                      rule.arguments.empty() ? "" : " [" + absl::StrJoin(rule.arguments, ", ", append) + "]",
                      " of", operands_text(rule.outputs, names), " by", operands_text(rule.inputs, names));
}

std::string output_text(const Output& output, const Names& names) {
  return absl::StrCat("output ", label(output.node, names),
                      output.strides.empty() ? "" : " strides " + list_text(output.strides, names),
                      alignment_text(output.alignment));
}

void append_statements(std::string& text, const Graph& graph, const Names& names,
                       const NodeAnnotator& annotate, size_t depth) {
  const std::string indent(2 * depth, ' ');
  for (NodeId id = 0; id < graph.size(); ++id) {
    const NodeNotes notes = annotate ? annotate(graph[id], depth > 0) : NodeNotes();
    if (!notes.statement_above.empty()) absl::StrAppend(&text, indent, notes.statement_above, "\n");
    absl::StrAppend(&text, indent, node_text(graph, id, names), notes.ending);
    const char* opening = " {\n";
    for (const Region* region : regions_of(graph[id])) {
      text += std::exchange(opening, " else {\n");
      append_statements(text, **region, {.sizes = names.sizes}, annotate, depth + 1);
      absl::StrAppend(&text, indent, "}");
    }
    text += '\n';
  }
  for (const CompositeRule& rule : graph.rules) absl::StrAppend(&text, indent, rule_text(rule, names), "\n");
  for (const Output& output : graph.outputs) absl::StrAppend(&text, indent, output_text(output, names), "\n");
}

}  // namespace

std::string statements_text(const Graph& graph, const Names& names, const NodeAnnotator& annotate) {
  std::string text;
  append_statements(text, graph, names, annotate, 0);
  return text;
}

std::string to_string(const Graph& graph) {
  std::string text;
  if (parameters_needed(graph) != ParameterCounts{graph.input_count, graph.scalar_count, graph.size_count}) {
    absl::StrAppend(&text, "parameters inputs ", graph.input_count, " scalars ", graph.scalar_count,
                    " sizes ", graph.size_count, "\n");
  }
  return text + statements_text(graph);
}

}  // namespace plait::ir
