// A mistake in the text of a graph, and where it is.
#pragma once

#include <cstddef>
#include <stdexcept>
#include <string_view>

namespace plait::ir {

struct TextPlace {
  std::string_view line_text;
  int line = 1;
  size_t offset = 0;  // in bytes, from the start of the line
};

// Its message is three lines. Of a long line it shows the part around the place.
//
//   line 3, column 10: expected ']', found '='
//     %y: f32[2 = input
//               ^
class ParseError : public std::runtime_error {
 public:
  ParseError(const TextPlace& place, std::string_view problem);
};

}  // namespace plait::ir
