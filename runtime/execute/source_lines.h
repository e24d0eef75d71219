// The user's lines behind one run. A plan serves every place with its structure, so each run brings its own.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "ir/graph/program.h"

namespace plait::runtime {

// For each origin. Empty unless something will report them.
using SourceLines = std::span<const ir::SourceLine>;

// "model.cc:41", or nothing if the line is not known.
std::string short_name(const ir::SourceLine& line);

// Those of the known lines, in order and once each.
std::vector<std::string> short_names(SourceLines lines, std::span<const int32_t> origins);

}  // namespace plait::runtime
