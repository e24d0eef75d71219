// A plan's tree of steps in the user's terms. A launch stands in it by its number: Account has its words.
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "runtime/inspect/account.h"

namespace plait::runtime {

// A step, or an arm of a branch.
struct OutlineItem {
  std::optional<int> launch;  // If so, the rest is empty.
  std::string title;          // loop 0: 100 iterations
  const ir::SourceLine* line = nullptr;
  std::vector<std::pair<std::string, std::string>>
      facts;  // {"in all", "200 launches, 1 MB read, 1 MB written"}
  std::vector<OutlineItem> inside;
};

std::vector<OutlineItem> outline(const Subject& subject, const Account& account);

}  // namespace plait::runtime
