#include "tools/plait/command.h"

#include <algorithm>
#include <utility>

namespace plait::command {
namespace {

std::string option_line(const std::string& spelling, const std::string& help) {
  constexpr size_t kHelpColumn = 26;
  std::string line = "  " + spelling;
  line.resize(std::max(kHelpColumn, line.size() + 2), ' ');
  for (const char letter : help)
    line += letter == '\n' ? "\n" + std::string(kHelpColumn, ' ') : std::string(1, letter);
  return line + "\n";
}

const Option& find_option(const Command& command, const std::string& name) {
  const auto option = std::ranges::find_if(
      command.options, [&](const Option& each) { return name == each.name || name == each.short_name; });
  if (option == command.options.end()) throw UsageError("there is no option " + name);
  return *option;
}

}  // namespace

std::string help_text(const Command& command) {
  std::string text = "usage: plait " + command.name + " " + command.operands +
                     (command.options.empty() ? "" : " [OPTION]...") + "\n\n" + command.summary + ".\n" +
                     command.details + "\n\n";
  for (const Option& option : command.options) {
    text += option_line((option.short_name.empty() ? "" : option.short_name + ", ") + option.name +
                            (option.value.empty() ? "" : " " + option.value),
                        option.help);
  }
  return text + option_line("-h, --help", "print this help");
}

Arguments::Arguments(const Command& command, std::span<const std::string> words) {
  for (auto word = words.begin(); word != words.end(); ++word) {
    if (*word == "--") {
      operands_.insert(operands_.end(), word + 1, words.end());
      return;
    }
    if (*word == "-h" || *word == "--help") {
      asks_for_help_ = true;
      return;
    }
    if (!word->starts_with('-') || *word == "-") {
      operands_.push_back(*word);
      continue;
    }
    const size_t equals = word->find('=');
    const Option& option = find_option(command, word->substr(0, equals));
    if (has(option.name) && !option.repeats) throw UsageError(option.name + " is given twice");
    std::string value;
    if (equals != std::string::npos) {
      if (option.value.empty()) throw UsageError(option.name + " takes no value");
      value = word->substr(equals + 1);
    } else if (!option.value.empty() && word + 1 != words.end()) {
      value = *++word;
    }
    if (value.empty() && !option.value.empty())
      throw UsageError(option.name + " needs a value: " + option.value);
    values_[option.name].push_back(std::move(value));
  }
}

void Arguments::expect_operands_up_to(size_t count) const {
  if (operands_.size() > count) throw UsageError("'" + operands_[count] + "' is one argument too many");
}

std::string Arguments::value(const std::string& option, const std::string& otherwise) const {
  return has(option) ? values_.at(option).front() : otherwise;
}

std::vector<std::string> Arguments::values(const std::string& option) const {
  return has(option) ? values_.at(option) : std::vector<std::string>();
}

}  // namespace plait::command
