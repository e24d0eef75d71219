// Why a template gives no text.
#pragma once

#include <stdexcept>
#include <string>

namespace models::jinja {

class Error : public std::runtime_error {
 public:
  using runtime_error::runtime_error;
  int line = 0;  // of the template, from 1
};

[[noreturn]] inline void fail(const std::string& problem, int line = 0) {
  Error error(problem);
  error.line = line;
  throw error;
}

// For what Jinja may well do, but this code does not.
[[noreturn]] inline void refuse(const std::string& feature, int line = 0) {
  fail(feature + " is not implemented", line);
}

}  // namespace models::jinja
