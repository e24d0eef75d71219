#include "runtime/export/build_library.h"

#include <algorithm>
#include <stdexcept>
#include <utility>
#include <vector>

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include "codegen/export/header.h"
#include "codegen/export/names.h"
#include "ir/graph/lookup.h"
#include "ir/graph/regions.h"
#include "passes/program/specializations.h"

namespace plait::runtime {
namespace {

namespace exporting = codegen::exporting;
using exporting::Alias;

// A CPU's code reaches its data by 32-bit offsets. A GPU's constants pass through NVRTC as text.
constexpr size_t kMaxCpuConstantBytes = size_t{1} << 30;
constexpr size_t kMaxGpuConstantBytes = size_t{16} << 20;

bool has_streaming_store(const std::vector<ir::Statement>& body) {
  return std::ranges::any_of(body, [](const ir::Statement& statement) {
    if (const auto* loop = std::get_if<ir::Loop>(&statement.variant()))
      return has_streaming_store(loop->body);
    const auto* store = std::get_if<ir::Store>(&statement.variant());
    return store != nullptr && store->streaming;
  });
}

// An export needs only libc and libm, and LAPACK if its header says so.
void refuse_calls_without_fallback(const ir::Plan& plan, const ir::Target& target) {
  for (const ir::Launch& launch : plan.launches) {
    if (launch.kernel != ir::kNoKernel) continue;
    const auto* lapack = std::get_if<ir::LapackRoutine>(&launch.call->routine);
    if (lapack != nullptr && target.is_gpu()) throw std::invalid_argument(refusal_on_gpu(*lapack));
    if (lapack == nullptr)
      throw std::invalid_argument(absl::StrCat("an export cannot depend on ",
                                               library_of(launch.call->routine), ", which computes ",
                                               name(launch.call->routine)));
  }
}

class EntryPointBuilder {
 public:
  EntryPointBuilder(exporting::Library& library, std::string name, ir::Program program,
                    const passes::Options& options)
      : library_(library), program_(std::move(program)), options_(options), entry_{.name = std::move(name)} {}

  exporting::EntryPoint run(const std::vector<std::string>& pitched, ConstantPool& constants) && {
    describe_signature();
    exporting::ParameterNames names = name_arguments();
    add_pitches(pitched, names);
    for (int target = 0; target < std::ssize(library_.targets); ++target)
      entry_.plans.push_back({.apart = adopt(specialize(target, {}), target)});
    add_in_place_specializations();
    add_constants(constants);
    return std::move(entry_);
  }

 private:
  exporting::Operand operand(ir::NodeId id, std::string name) const {
    const ir::Node& node = program_.graph[id];
    return {std::move(name), node.dtype, node.shape,
            passes::parameter_alignment(node.dtype, library_.best_target())};
  }

  void describe_signature() {
    const std::vector<ir::NodeId> nodes = program_.input_nodes();
    entry_.inputs.resize(nodes.size());
    for (int input = 0; input < std::ssize(nodes); ++input) {
      if (program_.inputs[input].data) continue;
      entry_.inputs[input].parameter = static_cast<int>(entry_.parameters.size());
      entry_.parameters.push_back(operand(nodes[input], program_.inputs[input].name));
      parameter_inputs_.push_back(input);
    }
    program_.result_names.resize(program_.graph.outputs.size());
    for (const ir::Output& output : program_.graph.outputs)
      entry_.results.push_back(operand(output.node, program_.result_names[entry_.results.size()]));
    entry_.bounded = bounded_expressions(program_);
    for (const ir::Program::Requirement& each : program_.requirements)
      entry_.requirements.push_back(each.nonnegative);
    entry_.scalars = program_.scalars;
    for (const ir::Node& node : program_.graph.nodes) {
      for_each_nested_node(node, [&](const ir::Node& each, auto /*counters*/) {
        if (each.op == ir::Op::check_index) entry_.checks_indices = true;
        if (each.op == ir::Op::linalg && status_word(each)) entry_.matrix_words.push_back(*status_word(each));
      });
    }
  }

  // The user's own names come before the numbered ones.
  exporting::ParameterNames name_arguments() {
    exporting::ParameterNames names;
    names.claim(exporting::kWorkspaceName);
    names.claim(exporting::last_parameter_name(library_.best_target()));
    for (const std::string& size : program_.size_names()) entry_.sizes.push_back(names.claim(size));
    for (std::vector<exporting::Operand>* arrays : {&entry_.parameters, &entry_.results}) {
      for (exporting::Operand& array : *arrays) {
        if (!array.name.empty()) array.name = names.claim(array.name);
      }
    }
    const auto number = [&](std::vector<exporting::Operand>& operands, const char* stem) {
      for (size_t position = 0; position < operands.size(); ++position) {
        if (operands[position].name.empty())
          operands[position].name = names.claim(absl::StrCat(stem, position));
      }
    };
    number(entry_.parameters, "in");
    number(entry_.results, "out");
    return names;
  }

  void add_pitches(const std::vector<std::string>& pitched, exporting::ParameterNames& names) {
    const std::vector<exporting::Operand> arrays = entry_.arrays();
    for (const std::string& name : pitched) {
      const auto array = std::ranges::find(arrays, name, &exporting::Operand::name);
      if (array == arrays.end()) {
        const auto append_name = [](std::string* text, const exporting::Operand& each) {
          *text += each.name;
        };
        throw std::invalid_argument(absl::StrCat("row_pitch names '", name, "', and the arrays are ",
                                                 absl::StrJoin(arrays, ", ", append_name)));
      }
      if (array->shape.empty())
        throw std::invalid_argument(name + " has rank 0, so it has no rows and no pitch");
    }
    const auto add = [&](exporting::Operand& array, ir::Exprs& strides) {
      if (std::ranges::count(pitched, array.name) == 0) return;
      array.pitch = {names.claim(array.name + "_pitch"), program_.graph.size_count++};
      program_.sizes.emplace_back();
      ++entry_.gap_count;
      strides = ir::row_major_strides(array.shape);
      strides.front() = strides.front() + ir::Expr::size(array.pitch->gap);
      entry_.bounded.push_back(max(array.shape.front(), 1) * strides.front() * int64_t{sizeof(double)});
    };
    for (size_t k = 0; k < entry_.parameters.size(); ++k)
      add(entry_.parameters[k], program_.inputs[parameter_inputs_[k]].strides);
    for (size_t k = 0; k < entry_.results.size(); ++k)
      add(entry_.results[k], program_.graph.outputs[k].strides);
  }

  std::vector<passes::Specialization> specialize(int target, const std::vector<int>& donated) const {
    return passes::build_specializations(program_, library_.targets[target].target, options_, donated);
  }

  int add_kernel(ir::Kernel kernel, int target) {
    kernel.name = library_.name;  // so that names make no two differ
    const auto [known, is_new] =
        library_.kernel_numbers.try_emplace(std::pair(target, to_string(kernel)), library_.kernels.size());
    if (is_new) library_.kernels.push_back({std::move(kernel), target});
    return known->second;
  }

  // A caller's pointers have only a parameter's alignment. More is worth a second kernel only for streaming.
  std::vector<exporting::Specialization> adopt(const std::vector<passes::Specialization>& specializations,
                                               int position) {
    const ir::Target& target = library_.targets[position].target;
    std::vector<exporting::Specialization> adopted;
    for (const passes::Specialization& specialization : specializations) {
      refuse_calls_without_fallback(specialization.plan, target);
      ir::Plan plan = passes::without_buffer_alignment(specialization.plan, target);
      std::vector<exporting::KernelChoice> choices;
      for (size_t kernel = 0; kernel < plan.kernels.size(); ++kernel) {
        choices.push_back({add_kernel(std::move(plan.kernels[kernel]), position)});
        const ir::Kernel& aligned = specialization.plan.kernels[kernel];
        if (has_streaming_store(aligned.body)) choices.back().streaming = add_kernel(aligned, position);
      }
      plan.kernels.clear();
      adopted.push_back({std::move(plan), std::move(choices)});
    }
    return adopted;
  }

  std::vector<Alias> aliases_of(const ir::Plan& plan) const {
    std::vector<Alias> aliases;
    for (const ir::PlanBuffer& buffer : plan.buffers) {
      if (buffer.left_in) aliases.push_back({buffer.index, entry_.inputs[*buffer.left_in].parameter.value()});
    }
    return aliases;
  }

  // The header's promise cannot depend on the sizes or the target, and a parameter that holds no result must
  // stay as it was. So the parameters that may be overwritten are narrowed down until each holds the same
  // result in every specialization.
  void add_in_place_specializations() {
    std::vector<int> donated = parameter_inputs_;
    std::erase_if(donated, [&](int input) { return !program_.inputs[input].strides.empty(); });
    while (!donated.empty()) {
      std::vector<std::vector<passes::Specialization>> families;
      for (int target = 0; target < std::ssize(library_.targets); ++target)
        families.push_back(specialize(target, donated));
      std::vector<Alias> agreed = aliases_of(families.front().back().plan);
      for (const std::vector<passes::Specialization>& family : families) {
        for (const passes::Specialization& specialization : family) {
          const std::vector<Alias> own = aliases_of(specialization.plan);
          std::erase_if(agreed, [&](const Alias& alias) { return std::ranges::count(own, alias) == 0; });
        }
      }
      const size_t dropped = std::erase_if(donated, [&](int input) {
        return std::ranges::count(agreed, entry_.inputs[input].parameter, &Alias::parameter) == 0;
      });
      if (dropped > 0) continue;
      entry_.aliases = std::move(agreed);
      for (int target = 0; target < std::ssize(families); ++target)
        entry_.plans[target].in_place = adopt(families[target], target);
      return;
    }
  }

  void add_constants(ConstantPool& constants) {
    const std::vector<ir::NodeId> nodes = program_.input_nodes();
    for (size_t input = 0; input < nodes.size(); ++input) {
      if (!program_.inputs[input].data) continue;
      entry_.inputs[input].offset =
          static_cast<int64_t>(constants.add(program_.inputs[input], program_.graph[nodes[input]]));
    }
  }

  exporting::Library& library_;
  ir::Program program_;
  const passes::Options& options_;
  exporting::EntryPoint entry_;
  std::vector<int> parameter_inputs_;
};

}  // namespace

void add_entry_point(exporting::Library& library, ConstantPool& constants, std::string name,
                     ir::Program program, const passes::Options& options,
                     const std::vector<std::string>& pitched) {
  library.entry_points.push_back(
      EntryPointBuilder(library, std::move(name), std::move(program), options).run(pitched, constants));
}

void embed_constants(exporting::Library& library, const ConstantPool& constants) {
  const size_t limit = library.is_gpu() ? kMaxGpuConstantBytes : kMaxCpuConstantBytes;
  if (constants.bytes() > limit) {
    throw std::invalid_argument(
        absl::StrCat("the captured tensors take more than ", limit >> 20,
                     " MiB, the most that a library for this target holds: ask for a weights file"));
  }
  library.constants.resize(constants.bytes());
  constants.copy(0, std::as_writable_bytes(std::span(library.constants)));
}

}  // namespace plait::runtime
