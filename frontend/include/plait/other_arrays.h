// What the headers for other libraries' arrays share. Programs have no use for it.
#pragma once

#include <sstream>
#include <string>

#include <plait/tensor.h>

#pragma GCC visibility push(default)
namespace plait::detail {

// Throws if a gradient is being taken of x, since another library would lose it.
void check_constant(const char* op, const Tensor& x, Caller caller);
// The same, and unless x has the shape of the array that it is to be copied to.
void check_destination(const char* op, const Tensor& x, const Shape& shape, Caller caller);

// Stores x, and returns the address of its element (0, ..., 0). Throws unless that is aligned CPU memory of
// the expected dtype.
const void* first_element(const char* op, const Tensor& x, DType expected, Caller caller);

// "model.cc:41: op: problem", as in every error.
std::string message_of(const char* op, Caller caller, const std::string& problem);

template <class E, class... Parts>
[[noreturn]] void throw_error(const char* op, Caller caller, const Parts&... parts) {
  std::ostringstream problem;
  (problem << ... << parts);
  throw E(message_of(op, caller, problem.str()));
}

}  // namespace plait::detail
#pragma GCC visibility pop
