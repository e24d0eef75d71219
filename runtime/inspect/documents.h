// What explain, Stage::dot and Stage::html return. Each is valid UTF-8, whatever the program's names hold.
#pragma once

#include <string>

#include "runtime/inspect/subject.h"

namespace plait::runtime {

std::string explain(const Subject& subject);
std::string to_dot(const Subject& subject);
// Reads source files: see excerpt.h.
std::string to_html(const Subject& subject);

}  // namespace plait::runtime
