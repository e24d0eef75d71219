// The lines of the user's program that one run comes from. A cached plan is shared by all code with the same
// graph structure, so it holds no lines, and each run passes its own.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "ir/graph/program.h"

namespace plait::runtime {

// It is indexed by a node's origin, and is empty unless something will report the lines.
using SourceLines = std::span<const ir::SourceLine>;

// Returns a name such as "model.cc:41", or the item's own, or an empty string if the line is not known.
std::string short_name(const ir::SourceLine& line);

// Returns the short names of the origins' known lines, sorted and without duplicates.
std::vector<std::string> short_names(SourceLines lines, std::span<const int32_t> origins);

}  // namespace plait::runtime
