#include "runtime/export/build_unit.h"

#include <algorithm>
#include <stdexcept>
#include <utility>
#include <vector>

#include <absl/container/flat_hash_map.h>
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

class UnitBuilder {
 public:
  UnitBuilder(ir::Program program, std::string name, const ir::Target& target, const passes::Options& options)
      : program_(std::move(program)), options_(options), unit_{.name = std::move(name), .target = target} {}

  exporting::Unit run(const std::vector<std::string>& pitched) && {
    describe_signature();
    exporting::ParameterNames names = name_arguments();
    add_pitches(pitched, names);
    unit_.specializations = adopt(passes::build_specializations(program_, unit_.target, options_));
    add_in_place_specializations();
    add_constants();
    return std::move(unit_);
  }

 private:
  exporting::Operand operand(ir::NodeId id, std::string name) const {
    const ir::Node& node = program_.graph[id];
    return {std::move(name), node.dtype, node.shape, passes::parameter_alignment(node.dtype, unit_.target)};
  }

  void describe_signature() {
    const std::vector<ir::NodeId> nodes = program_.input_nodes();
    unit_.inputs.resize(nodes.size());
    for (int input = 0; input < std::ssize(nodes); ++input) {
      if (program_.inputs[input].data) continue;
      unit_.inputs[input].parameter = static_cast<int>(unit_.parameters.size());
      unit_.parameters.push_back(operand(nodes[input], program_.inputs[input].name));
      parameter_inputs_.push_back(input);
    }
    for (const ir::Output& output : program_.graph.outputs) unit_.results.push_back(operand(output.node, ""));
    unit_.bounded = bounded_expressions(program_);
    for (const ir::Program::Requirement& each : program_.requirements)
      unit_.requirements.push_back(each.nonnegative);
    unit_.scalars = program_.scalars;
    for (const ir::Node& node : program_.graph.nodes) {
      for_each_nested_node(node, [&](const ir::Node& each, auto /*counters*/) {
        if (each.op == ir::Op::check_index) unit_.checks_indices = true;
        if (each.op == ir::Op::linalg && status_word(each)) unit_.matrix_words.push_back(*status_word(each));
      });
    }
  }

  // The user's own names come before the numbered ones.
  exporting::ParameterNames name_arguments() {
    exporting::ParameterNames names;
    names.claim(exporting::kWorkspaceName);
    names.claim(exporting::last_parameter_name(unit_.target));
    for (const std::string& size : program_.size_names()) unit_.sizes.push_back(names.claim(size));
    for (exporting::Operand& parameter : unit_.parameters) {
      if (!parameter.name.empty()) parameter.name = names.claim(parameter.name);
    }
    const auto number = [&](std::vector<exporting::Operand>& operands, const char* stem) {
      for (size_t position = 0; position < operands.size(); ++position) {
        if (operands[position].name.empty())
          operands[position].name = names.claim(absl::StrCat(stem, position));
      }
    };
    number(unit_.parameters, "in");
    number(unit_.results, "out");
    return names;
  }

  void add_pitches(const std::vector<std::string>& pitched, exporting::ParameterNames& names) {
    const std::vector<exporting::Operand> arrays = unit_.arrays();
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
      ++unit_.gap_count;
      strides = ir::row_major_strides(array.shape);
      strides.front() = strides.front() + ir::Expr::size(array.pitch->gap);
      unit_.bounded.push_back(max(array.shape.front(), 1) * strides.front() * int64_t{sizeof(double)});
    };
    for (size_t k = 0; k < unit_.parameters.size(); ++k)
      add(unit_.parameters[k], program_.inputs[parameter_inputs_[k]].strides);
    for (size_t k = 0; k < unit_.results.size(); ++k)
      add(unit_.results[k], program_.graph.outputs[k].strides);
  }

  int add_kernel(ir::Kernel kernel) {
    kernel.name = unit_.name;  // so that names make no two differ
    const auto [entry, is_new] = kernel_numbers_.try_emplace(to_string(kernel), unit_.kernels.size());
    if (is_new) unit_.kernels.push_back(std::move(kernel));
    return entry->second;
  }

  // A caller's pointers have only a parameter's alignment. More is worth a second kernel only for streaming.
  std::vector<exporting::Specialization> adopt(const std::vector<passes::Specialization>& specializations) {
    std::vector<exporting::Specialization> adopted;
    for (const passes::Specialization& specialization : specializations) {
      refuse_calls_without_fallback(specialization.plan, unit_.target);
      ir::Plan plan = passes::without_buffer_alignment(specialization.plan, unit_.target);
      std::vector<exporting::KernelChoice> choices;
      for (size_t kernel = 0; kernel < plan.kernels.size(); ++kernel) {
        choices.push_back({add_kernel(std::move(plan.kernels[kernel]))});
        const ir::Kernel& aligned = specialization.plan.kernels[kernel];
        if (has_streaming_store(aligned.body)) choices.back().streaming = add_kernel(aligned);
      }
      plan.kernels.clear();
      adopted.push_back({std::move(plan), std::move(choices)});
    }
    return adopted;
  }

  std::vector<Alias> aliases_of(const ir::Plan& plan) const {
    std::vector<Alias> aliases;
    for (const ir::PlanBuffer& buffer : plan.buffers) {
      if (buffer.left_in) aliases.push_back({buffer.index, unit_.inputs[*buffer.left_in].parameter.value()});
    }
    return aliases;
  }

  // The header's promise cannot depend on the sizes, and a parameter that holds no result must stay as it
  // was. So the parameters that may be overwritten are narrowed down until each holds the same result in
  // every specialization.
  void add_in_place_specializations() {
    std::vector<int> donated = parameter_inputs_;
    std::erase_if(donated, [&](int input) { return !program_.inputs[input].strides.empty(); });
    while (!donated.empty()) {
      const std::vector<passes::Specialization> specializations =
          passes::build_specializations(program_, unit_.target, options_, donated);
      std::vector<Alias> agreed = aliases_of(specializations.back().plan);
      for (const passes::Specialization& specialization : specializations) {
        const std::vector<Alias> own = aliases_of(specialization.plan);
        std::erase_if(agreed, [&](const Alias& alias) { return std::ranges::count(own, alias) == 0; });
      }
      const size_t dropped = std::erase_if(donated, [&](int input) {
        return std::ranges::count(agreed, unit_.inputs[input].parameter, &Alias::parameter) == 0;
      });
      if (dropped > 0) continue;
      unit_.aliases = std::move(agreed);
      unit_.in_place_specializations = adopt(specializations);
      return;
    }
  }

  // The first element of each is as aligned as any input may claim to be.
  void add_constants() {
    const size_t limit = unit_.target.is_gpu() ? kMaxGpuConstantBytes : kMaxCpuConstantBytes;
    std::string& constants = unit_.constants;
    for (size_t input = 0; input < program_.inputs.size(); ++input) {
      const std::optional<ir::Data>& data = program_.inputs[input].data;
      if (!data) continue;
      const std::vector<std::byte> bytes = data->read();
      if (constants.size() + bytes.size() > limit) {
        throw std::invalid_argument(absl::StrCat("the captured tensors take more than ", limit >> 20,
                                                 " MiB, the most for this target: make them parameters"));
      }
      constants.append(-(constants.size() + data->first) % ir::kBufferAlignment, '\0');
      unit_.inputs[input].offset = static_cast<int64_t>(constants.size() + data->first);
      constants.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
    }
  }

  ir::Program program_;
  const passes::Options& options_;
  exporting::Unit unit_;
  std::vector<int> parameter_inputs_;
  absl::flat_hash_map<std::string, int> kernel_numbers_;
};

}  // namespace

exporting::Unit build_unit(const ir::Program& program, std::string name, const ir::Target& target,
                           const passes::Options& options, const std::vector<std::string>& pitched) {
  return UnitBuilder(program, std::move(name), target, options).run(pitched);
}

}  // namespace plait::runtime
