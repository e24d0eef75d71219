// The `plait` command. Its status is 1 if the work failed, and 2 if the command line is wrong.
#include <algorithm>
#include <iomanip>
#include <iostream>
#include <new>

#include <plait/engine.h>

#include "ir/text/program_text.h"
#include "tools/plait/command.h"

namespace plait::command {
namespace {

void print_overview(std::ostream& out, const std::vector<Command>& commands) {
  out << "usage: plait COMMAND [ARGUMENT]...\n\n"
         "Works on graph files: the text that dump() and Function::dump() give.\n"
         "A FILE whose name ends in .onnx is an ONNX model.\n\n";
  for (const Command& command : commands)
    out << "  " << std::left << std::setw(10) << command.name << command.summary << "\n";
  out << "\n'plait COMMAND --help' describes a command, and 'plait --version' prints the version.\n";
}

// `caller` names, for messages, as much of the command as has been recognized.
void dispatch(std::span<const std::string> words, std::string& caller) {
  const std::vector<Command> commands = {opt_command(),  run_command(),    explain_command(),
                                         view_command(), export_command(), cache_command()};
  if (words.empty()) throw UsageError("expected a command");
  if (words[0] == "-h" || words[0] == "--help") return print_overview(std::cout, commands);
  if (words[0] == "--version") {
    std::cout << "plait " << version() << " (graph files up to version " << ir::kGraphFileVersion << ")\n";
    return;
  }
  const auto command = std::ranges::find(commands, words[0], &Command::name);
  if (command == commands.end()) throw UsageError("there is no command '" + words[0] + "'");
  caller += " " + command->name;
  const Arguments arguments(*command, words.subspan(1));
  if (arguments.asks_for_help()) {
    std::cout << help_text(*command);
  } else {
    command->run(arguments);
  }
}

}  // namespace
}  // namespace plait::command

int main(int count, char** words) {
  std::string caller = "plait";
  try {
    plait::command::dispatch(std::vector<std::string>(words + std::min(count, 1), words + count), caller);
    if (!std::cout.flush()) throw std::runtime_error("cannot write to standard output");
    return 0;
  } catch (const plait::command::UsageError& error) {
    std::cerr << caller << ": " << error.what() << "\nSee '" << caller << " --help'.\n";
    return 2;
  } catch (const std::bad_alloc&) {
    std::cerr << caller << ": out of memory\n";
  } catch (const std::exception& error) {
    std::cerr << caller << ": " << error.what() << "\n";
  }
  return 1;
}
