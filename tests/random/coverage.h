// Counts which schedules the programs reached, on which machines and in which modes.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "tests/random/checks.h"

namespace plait::fuzz {

class Coverage {
 public:
  void add(const Program& program, const Outcome& outcome, bool was_threaded);

  // The schedules that no program reached, and the launches that have none of the known schedules.
  std::vector<std::string> missed() const;
  // Each schedule that was not reached with some kind of vectors, or in some mode.
  std::vector<std::string> missed_combinations() const;

  // How many programs reached each schedule.
  std::string table() const;

 private:
  int64_t count(const std::string& schedule, const std::string& column) const;

  std::map<std::pair<std::string, std::string>, int64_t> counts_;  // by schedule and column of the table
  std::set<std::string> unknown_;
};

}  // namespace plait::fuzz
