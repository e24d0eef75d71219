#include "runtime/export/export.h"

#include <algorithm>
#include <functional>
#include <set>
#include <stdexcept>
#include <utility>

#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>

#include "codegen/cuda/nvrtc.h"
#include "codegen/export/cpu_features.h"
#include "codegen/export/cuda_module.h"
#include "codegen/export/header.h"
#include "codegen/export/linker.h"
#include "codegen/export/names.h"
#include "codegen/export/object.h"
#include "runtime/cpu/compiler_use.h"
#include "runtime/cuda/devices.h"
#include "runtime/execute/source_lines.h"
#include "runtime/export/build_library.h"
#include "runtime/export/shared_layouts.h"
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

std::vector<std::string> split_list(const std::string& list) {
  std::vector<std::string> names;
  for (const absl::string_view part : absl::StrSplit(list, ',')) {
    const std::string name(absl::StripAsciiWhitespace(part));
    if (std::ranges::count(names, name) == 0) names.push_back(name);
  }
  return names;
}

const ir::Target& common_target(const std::vector<ExportedFunction>& functions) {
  const ExportedFunction& first = functions.front();
  for (const ExportedFunction& function : functions) {
    if (function.own_target.processor == first.own_target.processor) continue;
    throw std::invalid_argument(absl::StrCat("the functions '", first.key, "' and '", function.key,
                                             "' are for different kinds of device, so name the target"));
  }
  return first.own_target;
}

ir::Target usual_gpu(int architecture) { return ir::gpu_target(absl::StrCat("sm_", architecture)); }

// The architectures that share plans: those with tensor cores, and then those without. None, if the list is
// of CPUs.
std::vector<Architectures> gpu_groups(const std::string& list) {
  if (!list.starts_with("sm_")) return {};
  std::vector<Architectures> groups(2);
  for (const std::string& name : split_list(list)) {
    const int architecture = codegen::architecture_number(name);
    groups[usual_gpu(architecture).has_tensor_cores ? 0 : 1].insert(architecture);
  }
  std::erase_if(groups, [](const Architectures& group) { return group.empty(); });
  return groups;
}

// From the best.
std::vector<exporting::NamedTarget> cpu_targets(const std::string& list) {
  const CompilerUse use;
  const ir::Target& machine = settings().cpu->target();
  const auto architecture_of = [](const exporting::NamedTarget& each) {
    return each.target.triple.substr(0, each.target.triple.find('-'));
  };
  std::vector<exporting::NamedTarget> targets;
  for (const std::string& name : split_list(list)) {
    targets.push_back({name, exporting::cpu_named(name)});
    // As for a Function. They enter the plans' guards, and so may choose the plan that serves a call.
    targets.back().target.cores = machine.cores;
    targets.back().target.caches = machine.caches;
    if (architecture_of(targets.back()) == architecture_of(targets.front())) continue;
    throw std::invalid_argument(absl::StrCat("the targets ", targets.front().name, " and ", name,
                                             " have different architectures, so no library can hold both"));
  }
  std::ranges::stable_sort(targets, exporting::is_preferred, &exporting::NamedTarget::target);
  return targets;
}

std::string c_name_of(const ExportedFunction& function, const std::string& export_name) {
  return function.key.empty() ? export_name : absl::StrCat(export_name, "_", function.key);
}

// The same keys are refused whatever the options are, so that adding one never breaks an export.
void check_names(const std::vector<ExportedFunction>& functions, const std::string& name) {
  exporting::check_function_name(name);
  if (functions.empty()) throw std::invalid_argument("there is no function to export");
  const exporting::Library library{.name = name};
  std::set<std::string> symbols = {library.open_symbol(),       library.use_symbol(),
                                   library.close_symbol(),      library.target_symbol(),
                                   library.set_target_symbol(), library.constants_symbol()};
  for (const ExportedFunction& function : functions) {
    const exporting::EntryPoint entry{.name = c_name_of(function, name)};
    exporting::check_function_name(entry.name);
    for (const std::string& symbol : {entry.name, entry.workspace_symbol(), entry.check_symbol()}) {
      if (symbols.insert(symbol).second) continue;
      throw std::invalid_argument(
          absl::StrCat("'", function.key, "' cannot name an entry point: the library has another ", symbol));
    }
  }
}

// An array of a function that has a key is named KEY.ARRAY.
std::vector<std::vector<std::string>> pitches_by_function(const std::vector<ExportedFunction>& functions,
                                                          const std::vector<std::string>& row_pitch) {
  std::vector<std::vector<std::string>> arrays(functions.size());
  const auto prefix_of = [](const ExportedFunction& each) { return each.key.empty() ? "" : each.key + "."; };
  for (const std::string& name : row_pitch) {
    const auto owner = std::ranges::find_if(
        functions, [&](const ExportedFunction& each) { return name.starts_with(prefix_of(each)); });
    if (owner == functions.end()) {
      throw std::invalid_argument(absl::StrCat("row_pitch names '", name,
                                               "', and must name a function and its array, as in ",
                                               functions.front().key, ".out0"));
    }
    arrays[owner - functions.begin()].push_back(name.substr(prefix_of(*owner).size()));
  }
  return arrays;
}

// Whether a library has NAME_workspace_bytes, or some NAME_KEY_workspace_bytes.
bool has_workspace_symbol(std::string_view contents, const std::string& name) {
  const std::string suffix = exporting::workspace_symbol_of("");
  for (size_t at = contents.find(suffix); at != std::string_view::npos; at = contents.find(suffix, at + 1)) {
    size_t start = at;
    while (start > 0 && (absl::ascii_isalnum(contents[start - 1]) || contents[start - 1] == '_')) --start;
    const std::string_view function = contents.substr(start, at - start);
    if (function.ends_with(name) || function.starts_with(name + "_")) return true;
  }
  return false;
}

// The code of one target. Its PTX is for the oldest architecture, so that it serves every later device that
// has no cubin. The source and the PTX of a second target have that architecture in their names.
void add_gpu_images(exporting::Library& library, int target, const Architectures& architectures,
                    std::vector<ExportedFile>& files) {
  const auto name_for = [&](int architecture) { return absl::StrCat(library.name, ".sm_", architecture); };
  const int oldest = *architectures.rbegin();
  const std::string stem = target == 0 ? library.name : name_for(oldest);
  const std::string source = exporting::to_cuda_module(library, target);
  files.push_back({stem + ".cu", source});
  const auto add = [&](codegen::GpuBuild build, std::string file) {
    const CompilerUse use;
    library.gpu_images.push_back({build, nvrtc_for(build.architecture).compile(source, build), target});
    files.push_back({std::move(file), library.gpu_images.back().bytes});
  };
  for (const int architecture : architectures)
    add({architecture, GpuCode::cubin}, name_for(architecture) + ".cubin");
  add({oldest, GpuCode::ptx}, stem + ".ptx");
}

}  // namespace

std::vector<ExportedFile> export_programs(std::vector<ExportedFunction> functions,
                                          const ExportRequest& request) {
  check_names(functions, request.name);
  for (const ExportedFunction& function : functions) refuse_measured_sizes(function.program);
  const std::vector<std::vector<std::string>> pitched = pitches_by_function(functions, request.row_pitch);
  const std::string list = request.target.empty() ? common_target(functions).processor : request.target;
  const std::vector<Architectures> groups = gpu_groups(list);
  exporting::Library library{.name = request.name};
  if (request.target.empty()) {
    library.targets = {{list, common_target(functions)}};
  } else if (groups.empty()) {
    library.targets = cpu_targets(list);
  } else {
    for (const Architectures& group : groups) library.targets.push_back({list, usual_gpu(*group.rbegin())});
  }

  std::vector<ir::Program*> programs;
  for (ExportedFunction& function : functions) programs.push_back(&function.program);
  share_layouts(programs);
  ConstantPool constants;
  for (size_t k = 0; k < functions.size(); ++k) {
    add_entry_point(library, constants, c_name_of(functions[k], request.name),
                    std::move(functions[k].program), settings().plan_options(), pitched[k]);
  }
  if (request.encode_weights_header) {
    library.weights = describe_weights(constants, request.encode_weights_header);
  } else {
    embed_constants(library, constants);
  }
  std::vector<ExportedFile> files;
  for (int target = 0; target < std::ssize(groups); ++target)
    add_gpu_images(library, target, groups[target], files);
  if (library.weights)
    files.push_back(
        {exporting::weights_file_name(library.name), library.weights->header, std::move(constants)});

  exporting::LinkOptions link{.soname = shared_library_name(library.name), .driver = request.linker};
  std::string object;
  {
    const CompilerUse use;
    link.triple = exporting::baseline_cpu(library.best_target()).triple;
    object = exporting::to_object(library);
    files.push_back({"lib" + library.name + ".a", exporting::to_archive(object, library.name + ".o")});
  }
  if (request.shared_library) files.push_back({link.soname, exporting::link_shared_library(object, link)});
  files.push_back({library.name + ".h", exporting::to_c_header(library)});
  return files;
}

bool may_replace(const std::string& name, std::string_view file_name, std::string_view contents) {
  if (file_name.ends_with(".h")) return exporting::is_c_header_of(contents, name);
  if (file_name.ends_with(".cu")) return exporting::is_cuda_module_of(contents, name);
  if (file_name.ends_with(".a") || file_name.ends_with(".so")) return has_workspace_symbol(contents, name);
  if (file_name.ends_with(".safetensors")) return is_weights_file(contents);
  return true;
}

}  // namespace plait::runtime
