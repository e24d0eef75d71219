// A program as files that need no part of plait.
#pragma once

#include <string>
#include <vector>

#include "ir/program.h"
#include "ir/target.h"

namespace plait::runtime {

struct ExportRequest {
  std::string name;
  std::string target;  // as in ExportOptions; if empty, `own_target`
  ir::Target own_target;
  bool shared_library = true;
  std::string linker;
};

struct ExportedFile {
  std::string name;
  std::string bytes;
};

// The header comes last. Throws std::invalid_argument for a bad request, and std::runtime_error if a tool
// that it takes is missing or fails.
std::vector<ExportedFile> export_program(const ir::Program& program, const ExportRequest& request);

inline std::string shared_library_name(const std::string& name) { return "lib" + name + ".so"; }

}  // namespace plait::runtime
