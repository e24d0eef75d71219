// The parts of a source file that a page quotes.
#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>

#include "runtime/inspect/subject.h"

namespace plait::runtime {

struct Excerpt {
  // Printable, by number. Every wanted line is here, and is empty if it could not be read.
  std::map<int, std::string> lines;
  std::string trouble;  // why some could not
};

// The wanted lines and a few around each. A page gets passed on, so a graph file must not be able to have
// just any file quoted: its paths are read only if they lead to C++ or CUDA sources inside the current
// folder.
Excerpt excerpt(std::string_view path, const std::set<int>& wanted, Provenance provenance);

}  // namespace plait::runtime
