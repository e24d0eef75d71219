// Programs as files that need no part of plait.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "ir/graph/program.h"
#include "ir/target.h"
#include "runtime/export/constant_pool.h"
#include "runtime/export/weights_file.h"

namespace plait::runtime {

struct ExportedFunction {
  std::string key;  // It is NAME_KEY in C. The key of an export's only function may be empty: then it is NAME
  ir::Program program;
  ir::Target own_target;
};

struct ExportRequest {
  std::string name;
  std::string target;  // as in ExportOptions; if empty, the functions' own
  bool shared_library = true;
  std::string linker;
  std::vector<std::string> row_pitch;  // as in ExportOptions
  // Set if the constants go to a file of their own, and not into the libraries.
  HeaderEncoder encode_weights_header = {};
};

struct ExportedFile {
  std::string name;
  std::string bytes;
  ConstantPool rest = {};  // what follows those bytes, which may be too much to hold in memory
};

// The header comes last. Throws std::invalid_argument for a bad request, and std::runtime_error if a tool
// that it takes is missing or fails.
std::vector<ExportedFile> export_programs(std::vector<ExportedFunction> functions,
                                          const ExportRequest& request);

// Whether an export of that name may replace a file of its own name that has these contents: whether an
// export wrote them. Cubins and PTX bear no sign of that, and always may be replaced.
bool may_replace(const std::string& name, std::string_view file_name, std::string_view contents);

inline std::string shared_library_name(const std::string& name) { return "lib" + name + ".so"; }

}  // namespace plait::runtime
