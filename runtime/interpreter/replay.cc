#include "runtime/interpreter/replay.h"

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <system_error>

#include <absl/strings/str_cat.h>

#include "ir/text/program_text.h"
#include "runtime/cache/cache_folder.h"

namespace plait::runtime {
namespace {

ir::Program program_of(const ir::Graph& graph, const GraphArguments& arguments, bool on_gpu,
                       SourceLines lines) {
  ir::Program program{.graph = graph, .origins = {lines.begin(), lines.end()}};
  if (on_gpu) program.gpu = 0;
  program.inputs.resize(graph.input_count);
  program.scalars.resize(graph.scalar_count);
  for (const int64_t size : arguments.sizes) program.sizes.push_back({"", size});
  for (const ir::Node& node : graph.nodes) {
    if (const auto* measured = std::get_if<ir::Measurement>(&node.attributes)) {
      program.sizes[measured->size].is_measured = true;
    } else if (const auto* scalar = std::get_if<ir::Scalar>(&node.attributes)) {
      program.scalars[scalar->index] = {node.dtype, arguments.scalars[scalar->index]};
    } else if (const auto* input = std::get_if<ir::Input>(&node.attributes)) {
      const std::span<const std::byte> bytes = memory_of(node, arguments);
      program.inputs[input->index].data =
          ir::Data::of(static_cast<size_t>(arguments.inputs[input->index] - bytes.data()), bytes);
    }
  }
  return program;
}

}  // namespace

std::string write_replay(const ir::Graph& graph, const Snapshot& snapshot, bool on_gpu, SourceLines lines) {
  const std::string suffix = ".plait";
  std::error_code failure;
  std::string path = std::filesystem::temp_directory_path(failure) / ("plait-check-XXXXXX" + suffix);
  if (!failure) {
    const Descriptor file(mkstemps(path.data(), static_cast<int>(suffix.size())));
    if (file && file.append(to_string(program_of(graph, snapshot.arguments(), on_gpu, lines))))
      return "To replay it: PLAIT_CHECK=1 plait run " + path;
    failure.assign(errno, std::generic_category());
  }
  return "No file to replay it could be written: " + failure.message();
}

}  // namespace plait::runtime
