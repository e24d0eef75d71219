// The text that explain returns.
#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>

#include "runtime/inspect/account.h"
#include "runtime/inspect/documents.h"
#include "runtime/inspect/outline.h"

namespace plait::runtime {
namespace {

// Each is a paragraph, and those inside it are indented further.
void append_paragraphs(std::string& text, const std::vector<OutlineItem>& items, const Account& account,
                       const std::string& indent) {
  const auto title = [&](const std::string& words) { absl::StrAppend(&text, "\n", indent, words, "\n"); };
  const auto fact = [&](const std::string& heading, const std::string& words) {
    absl::StrAppendFormat(&text, "%s  %-9s %s\n", indent, heading, words);
  };
  for (const OutlineItem& item : items) {
    if (item.launch) {
      const LaunchAccount launch = account.of_launch(*item.launch);
      title(launch.title);
      fact("source", launch.source);
      fact("ops", launch.ops);
      fact("reads", launch.reads);
      fact("writes", launch.writes);
      fact("schedule", launch.schedule);
      for (const std::string& reason : launch.reasons) absl::StrAppend(&text, indent, "  ", reason, "\n");
    } else {
      title(item.title);
      if (item.line != nullptr) fact("source", account.place(*item.line));
      for (const auto& [heading, words] : item.facts) fact(heading, words);
      append_paragraphs(text, item.inside, account, indent + "    ");
    }
  }
}

}  // namespace

std::string explain(const Subject& subject) {
  if (subject.plan.steps.empty()) return "There is nothing to compute.\n";
  const Account account(subject);
  std::string text = account.summary() + "\n";
  append_paragraphs(text, outline(subject, account), account, "");
  return text;
}

}  // namespace plait::runtime
