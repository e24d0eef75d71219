// The C header of an exported function, which is also its documentation.
#pragma once

#include <string>
#include <string_view>

#include "codegen/export/library.h"

namespace plait::codegen::exporting {

// The names of the parameters that every exported function has.
inline constexpr const char* kWorkspaceName = "workspace";
inline const char* last_parameter_name(const ir::Target& target) {
  return target.is_gpu() ? "stream" : "threads";
}

// C99, and C++ too. The headers of any exported functions may be included together.
std::string to_c_header(const Library& library);

// Whether some release wrote the text for a function of that name.
bool is_c_header_of(std::string_view text, const std::string& name);

}  // namespace plait::codegen::exporting
