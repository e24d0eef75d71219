// Library: all that an export is made from. The header and the object file are two views of it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "codegen/cuda/nvrtc.h"
#include "codegen/export/weights_file.h"
#include "ir/graph/program.h"
#include "ir/plan/plan.h"
#include "ir/target.h"

namespace plait::codegen::exporting {

// The caller passes the bytes from one row to the next. Plans know the gap between rows instead, in elements,
// because any size that is not negative is a valid gap.
struct RowPitch {
  std::string name;  // in C
  int gap = 0;       // the number of that size
};

// A parameter or a result, as the caller passes it: row-major, unless it has a pitch. A row is all that has
// one index along the first axis.
struct Operand {
  std::string name;  // in C
  ir::DType dtype = ir::DType::f32;
  ir::Exprs shape;
  int alignment = 1;
  std::optional<RowPitch> pitch = {};

  ir::Expr row_elements() const { return ir::row_major_strides(shape).front(); }
  // From its first element to the end of its last. It is 0 if there are none.
  ir::Expr bytes() const {
    const ir::Expr elements = product(shape);
    const ir::Expr gaps = pitch ? min(elements, 1) * (shape.front() - 1) * ir::Expr::size(pitch->gap) : 0;
    return (elements + gaps) * byte_size(dtype);
  }
};

// The two may be the same memory.
struct Alias {
  int result = 0;
  int parameter = 0;
  bool operator==(const Alias&) const = default;
};

// Which of the library's kernels stands for one of a plan's.
struct KernelChoice {
  int usual = 0;
  std::optional<int> streaming;  // instead, if every result has ir::kBufferAlignment
  bool operator==(const KernelChoice&) const = default;
};

struct Specialization {
  ir::Plan plan;  // without its kernels
  std::vector<KernelChoice> kernels;
};

// Where one of the graph's inputs is found.
struct InputPlace {
  std::optional<int> parameter;
  int64_t offset = 0;  // among the constants, if it is no parameter
};

struct GpuImage {
  GpuBuild build;
  std::string bytes;
  int target = 0;  // its position among the library's. It has only the kernels of that one
};

inline std::string workspace_symbol_of(const std::string& name) { return name + "_workspace_bytes"; }

// An entry point's plans for one target.
struct TargetPlans {
  // A call runs the first specialization whose guards hold, and the last has none.
  std::vector<Specialization> apart;
  // These leave the result of every alias in its parameter's memory.
  std::vector<Specialization> in_place;
};

// One exported function.
struct EntryPoint {
  std::string name;  // in C

  std::vector<Operand> parameters;
  std::vector<Operand> results;
  std::vector<std::string> sizes;  // their names in C
  int gap_count = 0;               // the sizes after those, which are the gaps of the pitches
  std::vector<ir::Expr> bounded;   // see ir::bounded_expressions
  ir::Conditions requirements;

  std::vector<TargetPlans> plans;  // for each of the library's targets
  std::vector<Alias> aliases;

  // All checks of indices mark one word: the first of the workspace that has ir::kBufferAlignment. All checks
  // of matrices, which have these numbers in the plans, mark the next.
  bool checks_indices = false;
  std::vector<int> matrix_words;

  std::vector<InputPlace> inputs;
  std::vector<ir::Literal> scalars;

  bool has_checks() const { return checks_indices || !matrix_words.empty(); }
  size_t size_count() const { return sizes.size() + gap_count; }
  // The parameters, and then the results.
  std::vector<Operand> arrays() const {
    std::vector<Operand> all = parameters;
    all.insert(all.end(), results.begin(), results.end());
    return all;
  }
  std::string workspace_symbol() const { return workspace_symbol_of(name); }
  std::string check_symbol() const { return name + "_check_indices"; }
};

struct NamedTarget {
  std::string name;  // as the user gave it
  ir::Target target;
};

struct TargetKernel {
  ir::Kernel kernel;
  int target = 0;  // its position among the library's
};

struct Library {
  std::string name;
  // From the best: CPUs of one architecture, or the GPUs that have tensor cores and those that have none.
  std::vector<NamedTarget> targets;
  std::vector<EntryPoint> entry_points;

  std::vector<TargetKernel> kernels;
  // By a kernel's target and its text, so that entry points share equal kernels.
  absl::flat_hash_map<std::pair<int, std::string>, int> kernel_numbers;
  std::vector<GpuImage> gpu_images;  // a device takes the first that it can run

  std::optional<WeightsFile> weights;
  std::string constants;  // if there is no such file. To be aligned to ir::kBufferAlignment

  const ir::Target& best_target() const { return targets.front().target; }
  bool is_gpu() const { return best_target().is_gpu(); }
  bool has_choice_of_targets() const { return !is_gpu() && targets.size() > 1; }

  std::string kernel_symbol(int kernel) const { return name + "_kernel_" + std::to_string(kernel); }
  std::string constants_symbol() const { return name + "_constants"; }
  std::string open_symbol() const { return name + "_open_weights"; }
  std::string use_symbol() const { return name + "_use_weights"; }
  std::string close_symbol() const { return name + "_close_weights"; }
  std::string target_symbol() const { return name + "_target"; }
  std::string set_target_symbol() const { return name + "_set_target"; }
};

}  // namespace plait::codegen::exporting
