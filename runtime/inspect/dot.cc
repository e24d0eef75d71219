// The diagram in Graphviz's language, with a cluster for each launch.
#include <absl/strings/str_cat.h>
#include <absl/strings/str_replace.h>

#include "runtime/inspect/diagram.h"
#include "runtime/inspect/documents.h"
#include "runtime/inspect/printable.h"

namespace plait::runtime {
namespace {

// Graphviz refuses a string of 16 KiB.
constexpr size_t kMaxLineBytes = 240;

// In a label, Graphviz expands HTML's entities as well as its own escapes.
std::string label(const std::vector<std::string>& lines, const char* line_end) {
  std::string text;
  for (const std::string& line : lines) {
    // Quoted pieces that are joined by + count apart toward the limit.
    absl::StrAppend(
        &text, text.empty() ? "\"" : " + \"",
        absl::StrReplaceAll(printable(line, kMaxLineBytes), {{"\\", "\\\\"}, {"\"", "\\\""}, {"&", "&amp;"}}),
        line_end, "\"");
  }
  return "label=" + text;
}

std::string heading_of(const LaunchAccount& launch) {
  std::vector<std::string> lines = {absl::StrCat(launch.title, ", ", launch.source),
                                    absl::StrCat("reads ", launch.reads, ", writes ", launch.writes)};
  lines.insert(lines.end(), launch.reasons.begin(), launch.reasons.end());
  return label(lines, "\\l");
}

std::string box_text(const Box& box, const ir::Node& node, const Account& account) {
  std::vector<std::string> lines = {box.label, account.type_of(node)};
  if (box.line != nullptr) lines.push_back(account.place(*box.line));
  const char* look = box.is_stored              ? ", fillcolor=\"#d8f3e4\", penwidth=2"
                     : node.op == ir::Op::input ? ", fillcolor=\"#dde9fb\""
                                                : "";
  return absl::StrCat("[", label(lines, "\\n"), look, "]");
}

}  // namespace

std::string to_dot(const Subject& subject) {
  const Account account(subject);
  const std::vector<Box> boxes = draw(subject, account);
  std::string text =
      "digraph plait {\n"
      "  graph [fontname=Helvetica, fontsize=11, labeljust=l];\n"
      "  node [fontname=Helvetica, fontsize=10, shape=box, style=\"rounded,filled\", fillcolor=white];\n"
      "  edge [color=\"#6b7280\", arrowsize=0.6];\n";
  size_t next = 0;
  for (int launch = 0; launch < std::ssize(subject.plan.launches); ++launch) {
    absl::StrAppend(&text, "  subgraph cluster_", launch, " {\n    ", heading_of(account.of_launch(launch)),
                    ";\n    style=\"rounded,filled\"; color=\"#c9ced6\"; fillcolor=\"#f6f7f9\";\n");
    for (; next < boxes.size() && boxes[next].launch == launch; ++next)
      absl::StrAppend(&text, "    n", next, " ",
                      box_text(boxes[next], subject.graph[boxes[next].node], account), ";\n");
    text += "  }\n";
  }
  for (size_t box = 0; box < boxes.size(); ++box) {
    for (const int source : boxes[box].sources) {
      const bool through_memory = boxes[source].launch != boxes[box].launch;
      absl::StrAppend(&text, "  n", source, " -> n", box, through_memory ? " [style=dashed]" : "", ";\n");
    }
  }
  return text + "}\n";
}

}  // namespace plait::runtime
