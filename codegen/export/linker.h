// Makes a shared library with the system's linker.
#pragma once

#include <string>
#include <string_view>

namespace plait::codegen::exporting {

struct LinkOptions {
  std::string soname;
  std::string triple;  // of the object
  std::string driver;  // a C compiler; if empty, the usual ones for the triple are tried
};

// The library's bytes. Throws std::runtime_error, with what the linker said.
std::string link_shared_library(std::string_view object, const LinkOptions& options);

}  // namespace plait::codegen::exporting
