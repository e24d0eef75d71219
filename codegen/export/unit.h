// Unit: all that one exported function is made from. The header and the libraries are two views of it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "codegen/cuda/nvrtc.h"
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

// Which of the unit's kernels stands for one of a plan's.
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
};

inline std::string workspace_symbol_of(const std::string& name) { return name + "_workspace_bytes"; }

struct Unit {
  std::string name;
  ir::Target target;

  std::vector<Operand> parameters;
  std::vector<Operand> results;
  std::vector<std::string> sizes;  // their names in C
  int gap_count = 0;               // the sizes after those, which are the gaps of the pitches
  std::vector<ir::Expr> bounded;   // see ir::bounded_expressions
  ir::Conditions requirements;

  // A call runs the first specialization whose guards hold, and the last has none.
  std::vector<Specialization> specializations;
  // These leave the result of every alias in its parameter's memory.
  std::vector<Specialization> in_place_specializations;
  std::vector<Alias> aliases;

  // All checks of indices mark one word: the first of the workspace that has ir::kBufferAlignment. All checks
  // of matrices, which have these numbers in the plans, mark the next.
  bool checks_indices = false;
  std::vector<int> matrix_words;

  std::vector<ir::Kernel> kernels;  // no two alike
  std::vector<InputPlace> inputs;
  std::string constants;  // to be aligned to ir::kBufferAlignment
  std::vector<ir::Literal> scalars;
  std::vector<GpuImage> gpu_images;  // a device takes the first that it can run

  bool has_checks() const { return checks_indices || !matrix_words.empty(); }
  size_t size_count() const { return sizes.size() + gap_count; }
  // The parameters, and then the results.
  std::vector<Operand> arrays() const {
    std::vector<Operand> all = parameters;
    all.insert(all.end(), results.begin(), results.end());
    return all;
  }
  std::string kernel_symbol(int kernel) const { return name + "_kernel_" + std::to_string(kernel); }
  std::string constants_symbol() const { return name + "_constants"; }
  std::string workspace_symbol() const { return workspace_symbol_of(name); }
  std::string check_symbol() const { return name + "_check_indices"; }
};

}  // namespace plait::codegen::exporting
