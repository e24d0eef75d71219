#include "codegen/export/header.h"

#include <algorithm>
#include <vector>

#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>
#include <absl/strings/substitute.h>

#include "ir/algebra/bounds.h"
#include "ir/plan/steps.h"
#include "runner/export/export.h"

namespace plait::codegen::exporting {
namespace {

using absl::StrAppend, absl::StrCat;

constexpr size_t kLineWidth = 110;

// Headers from different releases may meet in one program, so this part can never change.
std::string shared_declarations() {
  constexpr const char* kText = R"(#ifndef PLAIT_EXPORT_COMMON_1
#define PLAIT_EXPORT_COMMON_1

// What an exported function returns. After any of these errors, it has written nothing.
enum {
  PLAIT_OK = $0,
  PLAIT_ERROR_SIZE = $1,     // a size is negative, is too large, or fails a requirement
  PLAIT_ERROR_POINTER = $2,  // a pointer is misaligned, or is null and stands for one byte or more
  PLAIT_ERROR_OVERLAP = $3,  // an output or the workspace overlaps an argument that it may not
  PLAIT_ERROR_TARGET = $4,   // this CPU or GPU cannot run the code
  PLAIT_ERROR_DRIVER = $5    // there is no NVIDIA driver for CUDA 12.0 or later
};

// The caller's own threads. No result depends on them.
typedef struct plait_threads {
  // Calls run(job, part) once for each part from 0 to parts - 1, in any order and on any threads, and returns
  // when all have finished. No part waits for another.
  void (*parallel_for)(void* pool, int parts, void (*run)(void* job, int part), void* job);
  void* pool;     // passed on to parallel_for
  int max_parts;  // the most parts to split a kernel into: usually the number of threads
} plait_threads;

#endif
)";
  return absl::Substitute(kText, int{kPlaitOk}, int{kPlaitBadSize}, int{kPlaitBadPointer}, int{kPlaitOverlap},
                          int{kPlaitWrongTarget}, int{kPlaitNoDriver});
}

std::string declare_index_error(const Unit& unit) {
  constexpr const char* kText = R"(
#ifndef PLAIT_EXPORT_INDEX_1
#define PLAIT_EXPORT_INDEX_1
// An index was out of range. The outputs were written, but are not valid. No other memory was touched.
enum { PLAIT_ERROR_INDEX = $0 };
#endif
)";
  return unit.has_checks() ? absl::Substitute(kText, int{kPlaitBadIndex}) : "";
}

std::string declare_linalg_errors() {
  constexpr const char* kText = R"(
#ifndef PLAIT_EXPORT_LINALG_1
#define PLAIT_EXPORT_LINALG_1
// After these the outputs may have been written, but are not valid. No other memory was touched.
enum {
  PLAIT_ERROR_LINALG = $0,  // a matrix was singular, or was not positive definite
  PLAIT_ERROR_LAPACK = $1,  // no LAPACK was found that passes its test, or a matrix is too large for it
  PLAIT_ERROR_MEMORY = $2   // malloc had no memory for LAPACK
};
#endif
)";
  return absl::Substitute(kText, int{kPlaitBadMatrix}, int{kPlaitNoLapack}, int{kPlaitNoMemory});
}

constexpr const char* kStatusAttribute = R"(
#ifndef PLAIT_NODISCARD
#if defined(__cplusplus) && __cplusplus >= 201703L
#define PLAIT_NODISCARD [[nodiscard]]
#elif defined(__GNUC__)
#define PLAIT_NODISCARD __attribute__((__warn_unused_result__))
#else
#define PLAIT_NODISCARD
#endif
#endif
)";

// An array of complex numbers is one of their parts, which C and C++ both allow a pointer to be cast to.
std::string c_type(ir::DType element) {
  const ir::DType dtype = part_dtype(element);
  if (dtype == ir::DType::f32) return "float";
  if (dtype == ir::DType::f64) return "double";
  return StrCat(is_signed(dtype) ? "int" : "uint", bit_size(dtype), "_t");
}

std::string describe_target(const Unit& unit) {
  if (!unit.target.is_gpu()) {
    const std::string architecture = unit.target.triple.substr(0, unit.target.triple.find('-'));
    return StrCat(architecture, " Linux (", unit.target.processor, "). Link with -l", unit.name, " -lm");
  }
  std::vector<std::string> images;
  for (const GpuImage& image : unit.gpu_images)
    images.push_back(
        StrCat(image.build.code == GpuCode::ptx ? "PTX for sm_" : "sm_", image.build.architecture));
  return StrCat("CUDA (", absl::StrJoin(images, ", "), "). Link with -l", unit.name);
}

std::string operand_table(const Unit& unit) {
  size_t width = 0;
  for (const Operand& operand : unit.arrays()) width = std::max(width, operand.name.size());
  const auto append_extent = [&](std::string* text, const ir::Expr& extent) {
    *text += to_string(extent, unit.sizes);
  };
  const auto row = [&](const char* role, const Operand& operand) {
    return absl::StrFormat("//   %-6s  %-*s  %s[%s]%s%s", role, width, operand.name,
                           std::string(name(operand.dtype)),
                           absl::StrJoin(operand.shape, ", ", append_extent),
                           is_complex(operand.dtype) ? ", as pairs of a real and an imaginary part" : "",
                           operand.pitch ? ", whose rows start " + operand.pitch->name + " bytes apart" : "");
  };
  std::string text;
  for (const Operand& parameter : unit.parameters) StrAppend(&text, row("input", parameter), "\n");
  for (int result = 0; result < std::ssize(unit.results); ++result) {
    const auto alias = std::ranges::find(unit.aliases, result, &Alias::result);
    const std::string note =
        alias == unit.aliases.end() ? "" : ", which may alias " + unit.parameters[alias->parameter].name;
    StrAppend(&text, row("output", unit.results[result]), note, "\n");
  }
  return text;
}

// Each op adds its own, and most of them tell a reader nothing.
ir::Conditions without_implied(ir::Conditions requirements) {
  const ir::Bounds bounds;
  for (size_t index = requirements.size(); index-- > 0;) {
    const ir::Expr& own = requirements[index];
    const auto implies = [&](const ir::Expr& other) {
      return &other != &own && bounds.proves_nonnegative(own - other);
    };
    if (bounds.proves_nonnegative(own) || std::ranges::any_of(requirements, implies))
      requirements.erase(requirements.begin() + static_cast<std::ptrdiff_t>(index));
  }
  return requirements;
}

std::string describe_requirements(const Unit& unit) {
  const ir::Conditions requirements = without_implied(unit.requirements);
  if (requirements.empty()) return "";
  std::string text = "//\n// The sizes must meet these requirements, in which division rounds down:\n";
  for (const ir::Expr& requirement : requirements)
    StrAppend(&text, "//   ", to_string(requirement, unit.sizes), " >= 0\n");
  return text;
}

bool any_plan(const Unit& unit, bool (*has)(const ir::Plan&)) {
  return std::ranges::any_of(unit.specializations, has, &Specialization::plan) ||
         std::ranges::any_of(unit.in_place_specializations, has, &Specialization::plan);
}

bool calls_library(const ir::Plan& plan) { return !routines_of(plan).empty(); }

bool needs_lapack(const Unit& unit) { return !unit.target.is_gpu() && any_plan(unit, calls_library); }

constexpr const char* kLapackNote = R"(//
// It needs LAPACK, which its first call loads: the file that PLAIT_LAPACK names in the environment, or else
// libopenblas.so.0 or liblapack.so.3. Before glibc 2.34, link with -ldl -lpthread too. Beside the workspace,
// LAPACK takes memory from malloc. For a matrix of 65,536 elements or more it may start as many threads of its
// own as max_parts allows, and the last bits of its results then depend on that number.
)";

bool reads_a_condition(const ir::Plan& plan) {
  bool reads = ir::has_step<ir::BranchStep>(plan.steps);
  for_each_step(plan.steps, [&](const ir::Step& step) {
    const auto* loop = std::get_if<ir::LoopStep>(&step.variant());
    reads = reads || (loop != nullptr && loop->condition);
  });
  return reads;
}

std::string describe_contract(const Unit& unit) {
  std::string text = "//\n";
  if (unit.gap_count > 0) {
    text +=
        "// A row is all that has one index along the first axis. A pitch is a whole number of elements, and "
        "at\n"
        "// least a row. What lies between rows is neither read nor written, but counts in tests for "
        "overlap.\n";
  }
  StrAppend(&text, "// Arrays are ", unit.gap_count > 0 ? "otherwise " : "", "row-major with no gaps. ");
  if (unit.target.is_gpu()) {
    StrAppend(&text, "They are device memory, aligned to ", unit.target.vector_bytes, " bytes.\n");
  } else {
    text += "They need only the alignment of their elements.\n";
    const auto streams = [](const Specialization& specialization) {
      return std::ranges::any_of(specialization.kernels,
                                 [](const KernelChoice& each) { return each.streaming.has_value(); });
    };
    if (std::ranges::any_of(unit.specializations, streams))
      StrAppend(&text, "// Large outputs bypass the cache if every output is aligned to ",
                ir::kBufferAlignment, " bytes.\n");
  }
  text +=
      unit.aliases.empty()
          ? "// Inputs may overlap each other. Nothing else may overlap.\n"
          : "// Inputs may overlap each other, and an output may have the very address of the input that it "
            "may alias.\n// Nothing else may overlap.\n";
  StrAppend(&text, "//\n// The workspace has at least ", unit.workspace_symbol(),
            "() bytes, at any alignment. Its contents do not matter.\n"
            "// Calls may run at the same time if each has its own.\n");
  if (!unit.target.is_gpu())
    return StrCat(
        text, "// With null for threads, it runs on the calling thread. It returns PLAIT_OK or an error.\n",
        needs_lapack(unit) ? kLapackNote : "");
  if (any_plan(unit, calls_library))
    text += "// Large products go to cuBLASLt if the loader finds it, and to slower kernels if not.\n";
  return StrCat(
      text, "// It queues kernels on the stream, which belongs to the calling thread's current context, and ",
      any_plan(unit, reads_a_condition) ? "waits\n// only to read the condition of a loop or a branch"
                                        : "does not wait",
      ".\n// It returns PLAIT_OK, one of the errors above, or the driver's CUresult negated.\n");
}

std::string declaration(const std::string& start, const std::vector<std::string>& parameters) {
  if (parameters.empty()) return start + "(void);\n";
  const std::string on_one_line = StrCat(start, "(", absl::StrJoin(parameters, ", "), ");\n");
  if (on_one_line.size() <= kLineWidth) return on_one_line;
  return StrCat(start, "(\n    ", absl::StrJoin(parameters, ",\n    "), ");\n");
}

std::string declare_index_check(const Unit& unit) {
  if (!unit.has_checks() || !unit.target.is_gpu()) return "";
  return StrCat(
      "\n// Waits for the stream, and returns PLAIT_ERROR_INDEX if the last call that was queued with this "
      "workspace\n"
      "// met an index out of range. Otherwise it returns as that call does.\n",
      unit.matrix_words.empty() ? "" : "// It returns PLAIT_ERROR_LINALG for a bad matrix in the same way.\n",
      declaration("PLAIT_NODISCARD int " + unit.check_symbol(),
                  {"const void* workspace", "struct CUstream_st* stream"}));
}

std::string declare_functions(const Unit& unit) {
  std::vector<std::string> sizes;
  for (const std::string& size : unit.sizes) sizes.push_back("int64_t " + size);
  std::vector<std::string> all;
  for (const Operand& each : unit.parameters)
    all.push_back(StrCat("const ", c_type(each.dtype), "* ", each.name));
  for (const Operand& each : unit.results) all.push_back(StrCat(c_type(each.dtype), "* ", each.name));
  all.insert(all.end(), sizes.begin(), sizes.end());
  for (const Operand& each : unit.arrays()) {
    if (each.pitch) all.push_back("int64_t " + each.pitch->name);
  }
  all.push_back(StrCat("void* ", kWorkspaceName));
  all.push_back(StrCat(unit.target.is_gpu() ? "struct CUstream_st* " : "const plait_threads* ",
                       last_parameter_name(unit.target)));

  return StrCat(
      "// Enough workspace for every call with these sizes or smaller ones. It never falls as a size "
      "grows.\n",
      declaration("size_t " + unit.workspace_symbol(), sizes), "\n// The arguments:\n", operand_table(unit),
      describe_requirements(unit), describe_contract(unit),
      declaration("PLAIT_NODISCARD int " + unit.name, all));
}

}  // namespace

std::string to_c_header(const Unit& unit) {
  constexpr const char* kText = R"(// Exported by plait for $1.
#ifndef PLAIT_EXPORTED_$0_H
#define PLAIT_EXPORTED_$0_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

$2
$3$4
#ifdef __cplusplus
}
#endif

#endif
)";
  const char* stream = unit.target.is_gpu() ? "struct CUstream_st;  // of CUstream and cudaStream_t\n\n" : "";
  const bool has_linalg_errors = needs_lapack(unit) || !unit.matrix_words.empty();
  return absl::Substitute(kText, unit.name, describe_target(unit),
                          shared_declarations() + declare_index_error(unit) +
                              (has_linalg_errors ? declare_linalg_errors() : "") + kStatusAttribute,
                          stream, declare_functions(unit) + declare_index_check(unit));
}

bool is_c_header_of(std::string_view text, const std::string& name) {
  return text.starts_with("// Exported by plait for ") &&
         text.find(StrCat("#ifndef PLAIT_EXPORTED_", name, "_H")) != std::string_view::npos;
}

}  // namespace plait::codegen::exporting
