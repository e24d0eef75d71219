#include "runtime/inspect/describe.h"

#include <stdexcept>

#include <absl/strings/str_cat.h>

#include "codegen/cuda/source.h"
#include "codegen/llvm/compile.h"
#include "ir/text/program_text.h"
#include "passes/program/specializations.h"
#include "runtime/cpu/compiler_use.h"
#include "runtime/cuda/devices.h"
#include "runtime/settings.h"

namespace plait::runtime {
namespace {

std::string gpu_text(const ir::Kernel& kernel, const std::string& name, const ir::Target& target,
                     Stage stage) {
  std::string source = codegen::to_cuda_source(kernel, name);
  if (stage == Stage::cuda) return source;
  const CompilerUse use;
  const int architecture = codegen::architecture_number(target.processor);
  return nvrtc_for(architecture).compile(source, {architecture, codegen::GpuCode::ptx});
}

// A heading is a comment in the language of the text under it.
std::string kernel_text(const ir::Kernel& kernel, size_t index, const ir::Target& target, Stage stage) {
  const std::string heading = absl::StrCat(" kernel ", index, "\n");
  if (stage == Stage::kernels) return "#" + heading + to_string(kernel);
  if (target.is_gpu())
    return "//" + heading + gpu_text(kernel, absl::StrCat("kernel_", index), target, stage);
  const CompilerUse use;
  if (stage == Stage::llvm) return ";" + heading + codegen::to_llvm_text(kernel, target);
  return "#" + heading + codegen::to_assembly(kernel, target);
}

passes::Options options_for(Stage stage) {
  passes::Options options = settings().plan_options();
  options.prints_schedules = stage == Stage::schedules;
  return options;
}

std::string plan_text(const ir::Plan& plan, const ir::Target& target, Stage stage) {
  if (stage == Stage::plan) return to_string(plan);
  std::string text;
  if (stage == Stage::schedules) {
    for (size_t index = 0; index < plan.launches.size(); ++index) {
      const ir::Launch& launch = plan.launches[index];
      absl::StrAppend(&text, index == 0 ? "" : "\n", "# launch ", index,
                      launch.kernel == ir::kNoKernel ? "" : absl::StrCat(", kernel ", launch.kernel),
                      ", by the strategy ", launch.strategy, "\n", launch.loop_tree);
    }
    return text;
  }
  for (size_t index = 0; index < plan.kernels.size(); ++index)
    absl::StrAppend(&text, index == 0 ? "" : "\n", kernel_text(plan.kernels[index], index, target, stage));
  return text;
}

}  // namespace

ir::Target named_target(const std::string& name) {
  if (name.starts_with("sm_")) return ir::gpu_target(absl::StrCat("sm_", codegen::architecture_number(name)));
  const NoFork no_fork;
  return codegen::cpu_target(name);
}

ir::Target target_to_describe(Stage stage, const std::string& name, const ir::Target& own) {
  ir::Target target = name.empty() ? own : named_target(name);
  if (has_stage(target, stage)) return target;
  if (!name.empty()) throw std::invalid_argument(name + " has no stage " + std::string(runtime::name(stage)));
  return own.is_gpu() ? settings().cpu->target() : ir::gpu_target(kUsualGpu);
}

std::string describe(const ir::Kernel& kernel, size_t index, const ir::Target& target, Stage stage) {
  return kernel_text(kernel, index, target, stage);
}

std::string describe(const ir::Graph& graph, const std::vector<int64_t>& sizes, const ir::Target& target,
                     Stage stage) {
  if (stage == Stage::graph) return to_string(graph);
  ir::SizeOracle oracle(sizes);
  if (stage == Stage::optimized)
    return to_string(passes::optimize(passes::as_computed(graph, target, settings().plan_options()), oracle));
  return plan_text(passes::build_plan(graph, target, options_for(stage), oracle), target, stage);
}

std::string describe(const ir::Program& program, const ir::Target& target, Stage stage) {
  if (stage == Stage::graph) return to_string(program);
  const passes::Specialization specialization =
      passes::typical_specialization(program, target, options_for(stage));
  if (stage == Stage::optimized) return describe(specialization.graph, specialization.sizes, target, stage);
  return plan_text(specialization.plan, target, stage);
}

}  // namespace plait::runtime
