// The diagram in Graphviz's language, with a cluster for each launch, loop, branch and arm.
#include <algorithm>

#include <absl/strings/str_cat.h>
#include <absl/strings/str_replace.h>

#include "runtime/inspect/diagram.h"
#include "runtime/inspect/documents.h"
#include "runtime/inspect/outline.h"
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

class ClusterWriter {
 public:
  ClusterWriter(const Subject& subject, const Account& account, const std::vector<Box>& boxes,
                std::string& text)
      : subject_(subject), account_(account), boxes_(boxes), text_(text) {}

  void write(const std::vector<OutlineItem>& items, const std::string& indent) {
    for (const OutlineItem& item : items) {
      if (item.launch) {
        write_launch(*item.launch, indent);
      } else {
        write_step(item, indent);
      }
    }
  }

 private:
  void write_launch(int launch, const std::string& indent) {
    absl::StrAppend(&text_, indent, "subgraph cluster_", launch, " {\n", indent, "  ",
                    heading_of(account_.of_launch(launch)), ";\n", indent,
                    "  style=\"rounded,filled\"; color=\"#c9ced6\"; fillcolor=\"#f6f7f9\";\n");
    for (const Box& box : std::ranges::equal_range(boxes_, launch, {}, &Box::launch))
      absl::StrAppend(&text_, indent, "  n", &box - boxes_.data(), " ",
                      box_text(box, subject_.graph[box.node], account_), ";\n");
    absl::StrAppend(&text_, indent, "}\n");
  }

  // Graphviz draws no empty cluster, so a step with nothing inside it is a node.
  void write_step(const OutlineItem& item, const std::string& indent) {
    std::vector<std::string> lines = {item.title};
    if (item.line != nullptr) absl::StrAppend(&lines.front(), ", ", account_.place(*item.line));
    for (const auto& [heading, words] : item.facts) lines.push_back(absl::StrCat(heading, ": ", words));
    const int number = step_count_++;
    if (item.inside.empty())
      return absl::StrAppend(&text_, indent, "step", number, " [", label(lines, "\\l"), ", style=dashed];\n");
    absl::StrAppend(&text_, indent, "subgraph cluster_step", number, " {\n", indent, "  ",
                    label(lines, "\\l"), ";\n", indent, "  style=rounded; color=\"#4353d8\";\n");
    write(item.inside, indent + "  ");
    absl::StrAppend(&text_, indent, "}\n");
  }

  const Subject& subject_;
  const Account& account_;
  const std::vector<Box>& boxes_;
  std::string& text_;
  int step_count_ = 0;
};

}  // namespace

std::string to_dot(const Subject& subject) {
  const Account account(subject);
  const std::vector<Box> boxes = draw(subject, account);
  std::string text =
      "digraph plait {\n"
      "  graph [fontname=Helvetica, fontsize=11, labeljust=l];\n"
      "  node [fontname=Helvetica, fontsize=10, shape=box, style=\"rounded,filled\", fillcolor=white];\n"
      "  edge [color=\"#6b7280\", arrowsize=0.6];\n";
  ClusterWriter(subject, account, boxes, text).write(outline(subject, account), "  ");
  for (size_t box = 0; box < boxes.size(); ++box) {
    for (const int source : boxes[box].sources) {
      const bool through_memory = boxes[source].launch != boxes[box].launch;
      absl::StrAppend(&text, "  n", source, " -> n", box, through_memory ? " [style=dashed]" : "", ";\n");
    }
  }
  return text + "}\n";
}

}  // namespace plait::runtime
