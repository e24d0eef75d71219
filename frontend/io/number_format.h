// Elements as text, in NumPy's default format.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "ir/literal.h"

namespace plait::detail {

// As NumPy prints a scalar: True, 3, 0.1, 2.0, 1e+20.
std::string format_scalar(ir::Literal element);

// As NumPy prints an array's elements: in one notation and at one width, with the points lined up.
std::vector<std::string> format_column(std::span<const ir::Literal> elements);

// The same for complex numbers. `parts` has the real and the imaginary part of each.
std::string format_complex_scalar(ir::Literal re, ir::Literal im);
std::vector<std::string> format_complex_column(std::span<const ir::Literal> parts);

}  // namespace plait::detail
