// Writes a graph file.
#include <algorithm>
#include <cstring>

#include <absl/strings/escaping.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include "ir/graph/regions.h"
#include "ir/text/graph_printer.h"
#include "ir/text/line_reader.h"
#include "ir/text/program_text.h"

namespace plait::ir {
namespace {

constexpr size_t kMostListedElements = 64;

std::string string_text(const std::string& text) { return "\"" + absl::Utf8SafeCEscape(text) + "\""; }

// A complex number is listed as its two parts.
std::string elements_text(const std::vector<std::byte>& bytes, DType whole) {
  const DType dtype = part_dtype(whole);
  const size_t width = byte_size(dtype);
  // Any byte but 0 is true, and "true" would not say which.
  const bool has_odd_truths = dtype == DType::boolean &&
                              std::ranges::any_of(bytes, [](std::byte each) { return each > std::byte{1}; });
  if (bytes.size() > kMostListedElements * width || has_odd_truths)
    return "base64 " + absl::Base64Escape({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
  std::string text;
  for (size_t offset = 0; offset + width <= bytes.size(); offset += width) {
    Literal element{dtype, 0};
    std::memcpy(&element.bits, bytes.data() + offset, width);
    absl::StrAppend(&text, offset == 0 ? "" : ", ", to_string(element));
  }
  return "[" + text + "]";
}

// What a Program knows of a node, and its Graph does not.
std::string value_text(const Program& program, const Node& node) {
  if (node.op == Op::scalar) return " value " + to_string(program.scalars[node.as<Scalar>().index]);
  if (node.op != Op::input) return "";
  const std::optional<Data>& data = program.inputs[node.as<Input>().index].data;
  if (!data) return "";
  return absl::StrCat(data->first == 0 ? "" : absl::StrCat(" offset ", data->first / byte_size(node.dtype)),
                      " data ", elements_text(data->read(), node.dtype));
}

const SourceLine* source_of(const Program& program, const Node& node) {
  if (node.origin.id < 0 || node.origin.id >= std::ssize(program.origins)) return nullptr;
  const SourceLine& source = program.origins[node.origin.id];
  return source.line > 0 ? &source : nullptr;
}

// A file has the first version that can say all that is in it.
bool needs_version_2(const Program& program) {
  const auto is_new = [&](const Node& node) {
    if (const auto* sorting = std::get_if<Sorting>(&node.attributes)) {
      return sorting->gives_elements || sorting->axis + 1 < node.rank() ||
             is_half(program.graph[node.operands[0]].dtype);
    }
    return has_results(node.op) || is_marker(node.op) || node.op == Op::measure || node.op == Op::fourier;
  };
  const auto is_named = [](const SourceLine& source) { return !source.name.empty(); };
  return program.knows_gradients || !program.result_names.empty() ||
         std::ranges::any_of(program.origins, is_named) || !program.graph.rules.empty() ||
         std::ranges::any_of(program.graph.nodes, is_new);
}

std::string preamble(const Program& program, const Names& names) {
  std::string text = needs_version_2(program) ? "plait 2\n" : "plait 1\n";
  if (needs_version_2(program) && !program.knows_gradients) text += "gradients unknown\n";
  if (program.gpu) absl::StrAppend(&text, "device cuda ", *program.gpu, "\n");
  for (size_t index = 0; index < program.sizes.size(); ++index) {
    const std::optional<int64_t> typical = program.sizes[index].typical;
    absl::StrAppend(&text, "size ", names.sizes[index], program.sizes[index].is_measured ? " measured" : "",
                    typical ? absl::StrCat(" typical ", *typical) : "", "\n");
  }
  for (const Program::Requirement& requirement : program.requirements) {
    if (requirement.is_implied) continue;
    absl::StrAppend(&text, "require ", to_string(requirement.nonnegative, names.sizes), " >= 0 else ",
                    string_text(requirement.complaint), "\n");
  }
  return text;
}

}  // namespace

std::string to_string(const Program& program) {
  const Graph& graph = program.graph;
  std::vector<std::string> sizes = program.size_names();
  for (size_t index = 0; index < sizes.size(); ++index) {
    if (sizes[index].empty()) sizes[index] = absl::StrCat("n", index);
    if (counter_called(sizes[index]) && has_regions(graph)) sizes[index].insert(0, "$");
  }
  std::vector<std::string> labels;
  for (const Node& node : graph.nodes)
    labels.push_back(node.op == Op::input ? program.inputs[node.as<Input>().index].name : "");
  const Names names{labels, sizes};

  const std::string* file = nullptr;
  const auto annotate = [&](const Node& node, bool is_in_region) {
    NodeNotes notes{.ending = is_in_region ? "" : value_text(program, node)};
    const SourceLine* source = source_of(program, node);
    if (source == nullptr) return notes;
    if (file == nullptr || *file != source->file)
      notes.statement_above = "source " + string_text(source->file);
    file = &source->file;
    absl::StrAppend(&notes.ending, " line ", source->line);
    if (!source->name.empty()) absl::StrAppend(&notes.ending, " named ", string_text(source->name));
    return notes;
  };
  std::string text = preamble(program, names) + statements_text(graph, names, annotate);
  if (!program.result_names.empty())
    absl::StrAppend(&text, "results ", absl::StrJoin(program.result_names, ", "), "\n");
  return text;
}

}  // namespace plait::ir
