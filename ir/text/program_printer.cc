// Writes a graph file.
#include <algorithm>
#include <cstring>

#include <absl/strings/escaping.h>
#include <absl/strings/str_cat.h>

#include "ir/text/graph_printer.h"
#include "ir/text/program_text.h"

namespace plait::ir {
namespace {

constexpr size_t kMostListedElements = 64;

std::string string_text(const std::string& text) { return "\"" + absl::Utf8SafeCEscape(text) + "\""; }

std::string elements_text(const std::vector<std::byte>& bytes, DType dtype) {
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

std::string preamble(const Program& program, const Names& names) {
  std::string text = absl::StrCat("plait ", kGraphFileVersion, "\n");
  if (program.gpu) absl::StrAppend(&text, "device cuda ", *program.gpu, "\n");
  for (size_t index = 0; index < program.sizes.size(); ++index) {
    const std::optional<int64_t> typical = program.sizes[index].typical;
    absl::StrAppend(&text, "size ", names.sizes[index], typical ? absl::StrCat(" typical ", *typical) : "",
                    "\n");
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
  }
  std::vector<std::string> labels;
  for (const Node& node : graph.nodes)
    labels.push_back(node.op == Op::input ? program.inputs[node.as<Input>().index].name : "");
  const Names names{labels, sizes};

  std::string text = preamble(program, names);
  const std::string* file = nullptr;
  for (NodeId id = 0; id < graph.size(); ++id) {
    const SourceLine* source = source_of(program, graph[id]);
    if (source != nullptr && (file == nullptr || *file != source->file)) {
      file = &source->file;
      absl::StrAppend(&text, "source ", string_text(*file), "\n");
    }
    absl::StrAppend(&text, node_text(graph, id, names), value_text(program, graph[id]),
                    source == nullptr ? "" : absl::StrCat(" line ", source->line), "\n");
  }
  for (const Output& output : graph.outputs) absl::StrAppend(&text, output_text(output, names), "\n");
  return text;
}

}  // namespace plait::ir
