// ONNX models. <plait/plait.h> leaves this out, since it is a library of its own: link plait::onnx.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include <plait/function.h>

#pragma GCC visibility push(default)
namespace plait {

struct OnnxOptions {
  Sizes sizes = {};    // dimensions to fix, by name. The Function then takes no other value for them
  Sizes typical = {};  // as for trace
  Device device = cpu;
};

// The parameters, the results and the named extents have the model's names, with '_' for each sign that a
// name in C cannot hold. Throws FileError for a file that is not a valid model, and else one Error that lists
// all that plait lacks for it.
[[nodiscard]] Function load_onnx(const std::filesystem::path& path, const OnnxOptions& options = {},
                                 Caller = Caller::current());

// The operators that load_onnx takes, in order. Those of another domain are as "com.microsoft.Attention".
std::vector<std::string> onnx_operators();

}  // namespace plait
#pragma GCC visibility pop
