#include "runtime/export/export.h"

#include <functional>
#include <set>
#include <stdexcept>

#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>

#include "codegen/cuda/nvrtc.h"
#include "codegen/export/cuda_module.h"
#include "codegen/export/header.h"
#include "codegen/export/linker.h"
#include "codegen/export/names.h"
#include "codegen/export/object.h"
#include "runtime/cpu/compiler_use.h"
#include "runtime/cuda/devices.h"
#include "runtime/execute/source_lines.h"
#include "runtime/export/build_unit.h"
#include "runtime/settings.h"

namespace plait::runtime {
namespace {

namespace exporting = codegen::exporting;
using codegen::GpuCode;

// From the newest, which a device should prefer.
using Architectures = std::set<int, std::greater<>>;

void refuse_measured_sizes(const ir::Program& program) {
  for (const ir::Node& node : program.graph.nodes) {
    if (node.op != ir::Op::measure) continue;
    const std::vector<std::string> lines = short_names(program.origins, {&node.origin.id, 1});
    throw std::invalid_argument(absl::StrCat(
        "the extent '", program.sizes[node.as<ir::Measurement>().size].name, "'",
        lines.empty() ? "" : " of " + lines.front(),
        " depends on the elements of a tensor, and the caller of an export must know every shape in advance: "
        "use where, or sort and keep a fixed number"));
  }
}

// None, if the request is for a CPU.
Architectures gpu_architectures(const ExportRequest& request) {
  const std::string& list = request.target.empty() ? request.own_target.processor : request.target;
  Architectures architectures;
  if (!list.starts_with("sm_")) return architectures;
  for (const absl::string_view name : absl::StrSplit(list, ','))
    architectures.insert(codegen::architecture_number(std::string(absl::StripAsciiWhitespace(name))));
  return architectures;
}

// All GPU architectures get the same plans.
ir::Target target_of(const ExportRequest& request, const Architectures& architectures) {
  if (!architectures.empty()) return ir::gpu_target(absl::StrCat("sm_", *architectures.rbegin()));
  const CompilerUse use;
  if (request.target.empty()) return request.own_target;
  ir::Target target = exporting::cpu_named(request.target);
  // As for a Function. They enter the plans' guards, and so may choose the plan that serves a call.
  const ir::Target& machine = settings().cpu->target();
  target.cores = machine.cores;
  target.caches = machine.caches;
  return target;
}

// The PTX is for the oldest architecture, so that it serves every later device that has no cubin.
std::vector<ExportedFile> add_gpu_images(exporting::Unit& unit, const Architectures& architectures) {
  const std::string source = exporting::to_cuda_module(unit);
  std::vector<ExportedFile> files = {{unit.name + ".cu", source}};
  const auto add = [&](codegen::GpuBuild build, const std::string& suffix) {
    const CompilerUse use;
    unit.gpu_images.push_back({build, newest_nvrtc().compile(source, build)});
    files.push_back({unit.name + suffix, unit.gpu_images.back().bytes});
  };
  for (const int architecture : architectures)
    add({architecture, GpuCode::cubin}, absl::StrCat(".sm_", architecture, ".cubin"));
  add({*architectures.rbegin(), GpuCode::ptx}, ".ptx");
  return files;
}

}  // namespace

std::vector<ExportedFile> export_program(const ir::Program& program, const ExportRequest& request) {
  exporting::check_function_name(request.name);
  refuse_measured_sizes(program);
  const Architectures architectures = gpu_architectures(request);
  exporting::Unit unit = build_unit(program, request.name, target_of(request, architectures),
                                    settings().plan_options(), request.row_pitch);
  std::vector<ExportedFile> files;
  if (!architectures.empty()) files = add_gpu_images(unit, architectures);

  exporting::LinkOptions link{.soname = shared_library_name(unit.name), .driver = request.linker};
  std::string object;
  {
    const CompilerUse use;
    link.triple = exporting::baseline_cpu(unit.target).triple;
    object = exporting::to_object(unit);
    files.push_back({"lib" + unit.name + ".a", exporting::to_archive(object, unit.name + ".o")});
  }
  if (request.shared_library) files.push_back({link.soname, exporting::link_shared_library(object, link)});
  files.push_back({unit.name + ".h", exporting::to_c_header(unit)});
  return files;
}

bool may_replace(const std::string& name, std::string_view file_name, std::string_view contents) {
  if (file_name.ends_with(".h")) return exporting::is_c_header_of(contents, name);
  if (file_name.ends_with(".cu")) return exporting::is_cuda_module_of(contents, name);
  if (file_name.ends_with(".a") || file_name.ends_with(".so"))
    return contents.find(exporting::workspace_symbol_of(name)) != std::string_view::npos;
  return true;
}

}  // namespace plait::runtime
