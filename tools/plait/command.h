// A subcommand of `plait`, and its command line.
#pragma once

#include <map>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace plait::command {

// The command line is wrong, whatever the files hold.
class UsageError : public std::runtime_error {
 public:
  using runtime_error::runtime_error;
};

struct Option {
  std::string name;   // such as "--output"
  std::string value;  // what the help calls it. Empty if the option takes none
  std::string help;
  bool repeats = false;
  std::string short_name = {};
};

class Arguments;

struct Command {
  std::string name;
  std::string operands;  // as the help shows them
  std::string summary;
  std::string details;
  std::vector<Option> options;
  void (*run)(const Arguments&);
};

std::string help_text(const Command& command);

// Options and operands come in any order. A value follows its option, or an "=". After "--" all are operands.
class Arguments {
 public:
  // Throws UsageError.
  Arguments(const Command& command, std::span<const std::string> words);

  bool asks_for_help() const { return asks_for_help_; }
  const std::vector<std::string>& operands() const { return operands_; }
  // Throws UsageError if there are more.
  void expect_operands_up_to(size_t count) const;

  bool has(const std::string& option) const { return values_.contains(option); }
  std::string value(const std::string& option, const std::string& otherwise = "") const;
  std::vector<std::string> values(const std::string& option) const;

 private:
  std::vector<std::string> operands_;
  std::map<std::string, std::vector<std::string>> values_;
  bool asks_for_help_ = false;
};

Command opt_command();
Command run_command();
Command explain_command();
Command view_command();
Command export_command();
Command cache_command();

}  // namespace plait::command
