// Graph files: the text form of a Program. docs/graph-files.md is its definition.
#pragma once

#include <string>
#include <string_view>

#include "ir/graph/program.h"
#include "ir/text/parse_error.h"

namespace plait::ir {

// The latest. This release reads every earlier one too.
inline constexpr int kGraphFileVersion = 2;

// It reads every constant's data. Each scalar has one node. A size with no name is called n0, n1, ...
std::string to_string(const Program& program);

// The text is not trusted. The result is verified, and has implied requirements that keep every access inside
// its buffer. If the text has no source lines and `file` is given, each node's is its own line in that file.
// Throws ParseError.
Program parse_program(std::string_view text, std::string_view file = {});

}  // namespace plait::ir
