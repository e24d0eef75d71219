// What the subcommands read and write.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <plait/function.h>

#include "ir/graph/program.h"
#include "tools/plait/command.h"

namespace plait::command {

// "--size NAME=N", and the values that were given with it.
Option size_option(const std::string& help = "tune for this value of a named extent; may be repeated");
Sizes given_sizes(const Arguments& arguments);

// For a graph that names no source lines of its own.
enum class Attribution : uint8_t { none, to_graph_file };

// The first operand, or standard input if that is "-". The given sizes become its typical ones.
ir::Program read_program(const Arguments& arguments, Attribution attribution = Attribution::none);
// The same for every operand. A given size need only be one of some program.
std::vector<ir::Program> read_programs(const Arguments& arguments);

// To standard output if the path is "-". A file is replaced as a whole, like any that plait saves.
void write_text(const std::string& path, std::string_view text);

}  // namespace plait::command
