// A program as files that need no part of plait.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "ir/graph/program.h"
#include "ir/target.h"

namespace plait::runtime {

struct ExportRequest {
  std::string name;
  std::string target;  // as in ExportOptions; if empty, `own_target`
  ir::Target own_target;
  bool shared_library = true;
  std::string linker;
  std::vector<std::string> row_pitch;  // as in ExportOptions
};

struct ExportedFile {
  std::string name;
  std::string bytes;
};

// The header comes last. Throws std::invalid_argument for a bad request, and std::runtime_error if a tool
// that it takes is missing or fails.
std::vector<ExportedFile> export_program(const ir::Program& program, const ExportRequest& request);

// Whether an export of that name may replace a file of its own name that has these contents: whether an
// export wrote them. Cubins and PTX bear no sign of that, and always may be replaced.
bool may_replace(const std::string& name, std::string_view file_name, std::string_view contents);

inline std::string shared_library_name(const std::string& name) { return "lib" + name + ".so"; }

}  // namespace plait::runtime
