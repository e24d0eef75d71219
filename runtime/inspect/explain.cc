// The text that explain returns.
#include <absl/strings/str_cat.h>

#include "runtime/inspect/account.h"
#include "runtime/inspect/documents.h"

namespace plait::runtime {

std::string explain(const Subject& subject) {
  if (subject.plan.launches.empty()) return "There is nothing to compute.\n";
  const Account account(subject);
  std::string text = account.summary() + "\n";
  for (int index = 0; index < std::ssize(subject.plan.launches); ++index) {
    const LaunchAccount launch = account.of_launch(index);
    absl::StrAppend(&text, "\n", launch.title, "\n");
    absl::StrAppend(&text, "  source    ", launch.source, "\n");
    absl::StrAppend(&text, "  ops       ", launch.ops, "\n");
    absl::StrAppend(&text, "  reads     ", launch.reads, "\n");
    absl::StrAppend(&text, "  writes    ", launch.writes, "\n");
    absl::StrAppend(&text, "  schedule  ", launch.schedule, "\n");
    for (const std::string& reason : launch.reasons) absl::StrAppend(&text, "  ", reason, "\n");
  }
  return text;
}

}  // namespace plait::runtime
