// Options that are enums in C++ and strings in Python.
#pragma once

#include <initializer_list>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

namespace plait::python {

// Raises ValueError, with the parameter's name and the choices, unless `given` is one of them.
template <class Enum>
Enum choice(std::string_view parameter, std::string_view given,
            std::initializer_list<std::pair<std::string_view, Enum>> choices) {
  std::string known;
  for (const auto& [name, value] : choices) {
    if (name == given) return value;
    known.append(known.empty() ? "'" : ", '").append(name).append("'");
  }
  throw std::invalid_argument(std::string(parameter) + " is one of " + known + ", not '" +
                              std::string(given) + "'");
}

}  // namespace plait::python
