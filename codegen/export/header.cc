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

std::string declare_index_error() {
  constexpr const char* kText = R"(
#ifndef PLAIT_EXPORT_INDEX_1
#define PLAIT_EXPORT_INDEX_1
// An index was out of range. The outputs were written, but are not valid. No other memory was touched.
enum { PLAIT_ERROR_INDEX = $0 };
#endif
)";
  return absl::Substitute(kText, int{kPlaitBadIndex});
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

std::string declare_weights_errors() {
  constexpr const char* kText = R"(
#ifndef PLAIT_EXPORT_WEIGHTS_1
#define PLAIT_EXPORT_WEIGHTS_1
enum {
  PLAIT_ERROR_NO_WEIGHTS = $0,  // a call found no weights open, and wrote nothing
  // Why a weights file was refused.
  PLAIT_ERROR_UNREADABLE = $1,       // it cannot be opened or mapped, and errno says why
  PLAIT_ERROR_NOT_SAFETENSORS = $2,  // it has another format
  PLAIT_ERROR_TRUNCATED = $3,        // it ends too soon
  PLAIT_ERROR_OTHER_TENSORS = $4,    // it is not of an export with these tensors
  PLAIT_ERROR_OTHER_VALUES = $5,     // it is of an export with these tensors, but with other values
  PLAIT_ERROR_CORRUPT = $6           // its data is not what was written
};
// How much of a weights file to check.
enum {
  PLAIT_CHECK_QUICK = 0,  // its length, its header, and a sample of its data
  PLAIT_CHECK_FULL = 1    // every byte
};
#endif
)";
  return absl::Substitute(kText, int{kPlaitNoWeights}, int{kPlaitUnreadableWeights},
                          int{kPlaitNotSafetensors}, int{kPlaitTruncatedWeights}, int{kPlaitOtherTensors},
                          int{kPlaitOtherValues}, int{kPlaitCorruptWeights});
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

std::string describe_target(const Library& library) {
  std::vector<std::string> names;
  if (!library.is_gpu()) {
    for (const NamedTarget& each : library.targets) names.push_back(each.target.processor);
    const std::string& triple = library.best_target().triple;
    return StrCat(triple.substr(0, triple.find('-')), " Linux (", absl::StrJoin(names, ", "),
                  "). Link with -l", library.name, " -lm");
  }
  for (const GpuImage& image : library.gpu_images)
    names.push_back(
        StrCat(image.build.code == GpuCode::ptx ? "PTX for sm_" : "sm_", image.build.architecture));
  return StrCat("CUDA (", absl::StrJoin(names, ", "), "). Link with -l", library.name);
}

std::string operand_table(const EntryPoint& entry) {
  size_t width = 0;
  for (const Operand& operand : entry.arrays()) width = std::max(width, operand.name.size());
  const auto append_extent = [&](std::string* text, const ir::Expr& extent) {
    *text += to_string(extent, entry.sizes);
  };
  const auto row = [&](const char* role, const Operand& operand) {
    return absl::StrFormat("//   %-6s  %-*s  %s[%s]%s%s", role, width, operand.name,
                           std::string(name(operand.dtype)),
                           absl::StrJoin(operand.shape, ", ", append_extent),
                           is_complex(operand.dtype) ? ", as pairs of a real and an imaginary part" : "",
                           operand.pitch ? ", whose rows start " + operand.pitch->name + " bytes apart" : "");
  };
  std::string text;
  for (const Operand& parameter : entry.parameters) StrAppend(&text, row("input", parameter), "\n");
  for (int result = 0; result < std::ssize(entry.results); ++result) {
    const auto alias = std::ranges::find(entry.aliases, result, &Alias::result);
    const std::string note =
        alias == entry.aliases.end() ? "" : ", which may alias " + entry.parameters[alias->parameter].name;
    StrAppend(&text, row("output", entry.results[result]), note, "\n");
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

std::string describe_requirements(const EntryPoint& entry) {
  const ir::Conditions requirements = without_implied(entry.requirements);
  if (requirements.empty()) return "";
  std::string text = "//\n// The sizes must meet these requirements, in which division rounds down:\n";
  for (const ir::Expr& requirement : requirements)
    StrAppend(&text, "//   ", to_string(requirement, entry.sizes), " >= 0\n");
  return text;
}

bool any_specialization(const EntryPoint& entry, bool (*has)(const Specialization&)) {
  return std::ranges::any_of(entry.plans, [&](const TargetPlans& plans) {
    return std::ranges::any_of(plans.apart, has) || std::ranges::any_of(plans.in_place, has);
  });
}

bool calls_library(const Specialization& specialization) { return !routines_of(specialization.plan).empty(); }

bool streams(const Specialization& specialization) {
  return std::ranges::any_of(specialization.kernels,
                             [](const KernelChoice& each) { return each.streaming.has_value(); });
}

bool needs_lapack(const EntryPoint& entry, const ir::Target& target) {
  return !target.is_gpu() && any_specialization(entry, calls_library);
}

constexpr const char* kLapackNote = R"(//
// It needs LAPACK, which its first call loads: the file that PLAIT_LAPACK names in the environment, or else
// libopenblas.so.0 or liblapack.so.3. Before glibc 2.34, link with -ldl -lpthread too. Beside the workspace,
// LAPACK takes memory from malloc. For a matrix of 65,536 elements or more it may start as many threads of its
// own as max_parts allows, and the last bits of its results then depend on that number.
)";

bool reads_a_condition(const Specialization& specialization) {
  const ir::Plan& plan = specialization.plan;
  bool reads = ir::has_step<ir::BranchStep>(plan.steps);
  for_each_step(plan.steps, [&](const ir::Step& step) {
    const auto* loop = std::get_if<ir::LoopStep>(&step.variant());
    reads = reads || (loop != nullptr && loop->condition);
  });
  return reads;
}

std::string describe_contract(const EntryPoint& entry, const ir::Target& target) {
  std::string text = "//\n";
  if (entry.gap_count > 0) {
    text +=
        "// A row is all that has one index along the first axis. A pitch is a whole number of elements, and "
        "at\n"
        "// least a row. What lies between rows is neither read nor written, but counts in tests for "
        "overlap.\n";
  }
  StrAppend(&text, "// Arrays are ", entry.gap_count > 0 ? "otherwise " : "", "row-major with no gaps. ");
  if (target.is_gpu()) {
    StrAppend(&text, "They are device memory, aligned to ", target.vector_bytes, " bytes.\n");
  } else {
    text += "They need only the alignment of their elements.\n";
    if (any_specialization(entry, streams))
      StrAppend(&text, "// Large outputs bypass the cache if every output is aligned to ",
                ir::kBufferAlignment, " bytes.\n");
  }
  text +=
      entry.aliases.empty()
          ? "// Inputs may overlap each other. Nothing else may overlap.\n"
          : "// Inputs may overlap each other, and an output may have the very address of the input that it "
            "may alias.\n// Nothing else may overlap.\n";
  StrAppend(&text, "//\n// The workspace has at least ", entry.workspace_symbol(),
            "() bytes, at any alignment. Its contents do not matter.\n"
            "// Calls may run at the same time if each has its own.\n");
  if (!target.is_gpu())
    return StrCat(
        text, "// With null for threads, it runs on the calling thread. It returns PLAIT_OK or an error.\n",
        needs_lapack(entry, target) ? kLapackNote : "");
  if (any_specialization(entry, calls_library))
    text += "// Large products go to cuBLASLt if the loader finds it, and to slower kernels if not.\n";
  return StrCat(
      text, "// It queues kernels on the stream, which belongs to the calling thread's current context, and ",
      any_specialization(entry, reads_a_condition)
          ? "waits\n// only to read the condition of a loop or a branch"
          : "does not wait",
      ".\n// It returns PLAIT_OK, one of the errors above, or the driver's CUresult negated.\n");
}

std::string declaration(const std::string& start, const std::vector<std::string>& parameters) {
  if (parameters.empty()) return start + "(void);\n";
  const std::string on_one_line = StrCat(start, "(", absl::StrJoin(parameters, ", "), ");\n");
  if (on_one_line.size() <= kLineWidth) return on_one_line;
  return StrCat(start, "(\n    ", absl::StrJoin(parameters, ",\n    "), ");\n");
}

std::string declare_index_check(const EntryPoint& entry, const ir::Target& target) {
  if (!entry.has_checks() || !target.is_gpu()) return "";
  return StrCat(
      "\n// Waits for the stream, and returns PLAIT_ERROR_INDEX if the last call that was queued with this "
      "workspace\n"
      "// met an index out of range. Otherwise it returns as that call does.\n",
      entry.matrix_words.empty() ? ""
                                 : "// It returns PLAIT_ERROR_LINALG for a bad matrix in the same way.\n",
      declaration("PLAIT_NODISCARD int " + entry.check_symbol(),
                  {"const void* workspace", "struct CUstream_st* stream"}));
}

std::string declare_functions(const EntryPoint& entry, const ir::Target& target) {
  std::vector<std::string> sizes;
  for (const std::string& size : entry.sizes) sizes.push_back("int64_t " + size);
  std::vector<std::string> all;
  for (const Operand& each : entry.parameters)
    all.push_back(StrCat("const ", c_type(each.dtype), "* ", each.name));
  for (const Operand& each : entry.results) all.push_back(StrCat(c_type(each.dtype), "* ", each.name));
  all.insert(all.end(), sizes.begin(), sizes.end());
  for (const Operand& each : entry.arrays()) {
    if (each.pitch) all.push_back("int64_t " + each.pitch->name);
  }
  all.push_back(StrCat("void* ", kWorkspaceName));
  all.push_back(StrCat(target.is_gpu() ? "struct CUstream_st* " : "const plait_threads* ",
                       last_parameter_name(target)));

  return StrCat(
      "// Enough workspace for every call with these sizes or smaller ones. It never falls as a size "
      "grows.\n",
      declaration("size_t " + entry.workspace_symbol(), sizes), "\n// The arguments:\n", operand_table(entry),
      describe_requirements(entry), describe_contract(entry, target),
      declaration("PLAIT_NODISCARD int " + entry.name, all));
}

constexpr const char* kWeightsOnCpu = R"(// It is mapped, so replace it only by renaming another file onto it.
)";
constexpr const char* kWeightsOnGpu =
    R"(// These three act on the device of the current context, which gets a copy.
)";

std::string declare_weights_functions(const Library& library) {
  constexpr const char* kText = R"(// Open the weights before the first call. They are in $0, of $1 bytes.
$2// Any thread may open or close them at any time, which waits for the calls that use the earlier weights.
// A file that is refused leaves those open. `check` is PLAIT_CHECK_QUICK or PLAIT_CHECK_FULL.
PLAIT_NODISCARD int $3(const char* path, int check);
// The same for the whole file in host memory, aligned to $4 bytes. $5
PLAIT_NODISCARD int $6(const void* file, size_t bytes, int check);
int $7(void);

)";
  if (!library.weights) return "";
  return absl::Substitute(
      kText, weights_file_name(library.name), library.weights->header.size() + library.weights->data_bytes,
      library.is_gpu() ? kWeightsOnGpu : kWeightsOnCpu, library.open_symbol(), int{kPlaitAlignment},
      library.is_gpu() ? "It is not needed afterwards." : "It must stay as it is while it is open.",
      library.use_symbol(), library.close_symbol());
}

std::string declare_target_functions(const Library& library) {
  constexpr const char* kText = R"(// Calls run the first of these targets that the CPU supports: $0.
// This gives its name, or null if there is none.
const char* $1(void);
// Makes later calls run that target, or the best again for null. It returns PLAIT_ERROR_TARGET, and changes
// nothing, if there is no such target or the CPU does not support it.
PLAIT_NODISCARD int $2(const char* name);

)";
  if (!library.has_choice_of_targets()) return "";
  std::vector<std::string> names;
  for (const NamedTarget& each : library.targets) names.push_back(each.name);
  return absl::Substitute(kText, absl::StrJoin(names, ", "), library.target_symbol(),
                          library.set_target_symbol());
}

std::string declare_statuses(const Library& library) {
  const auto has_linalg_errors = [&](const EntryPoint& entry) {
    return needs_lapack(entry, library.best_target()) || !entry.matrix_words.empty();
  };
  return StrCat(
      shared_declarations(),
      std::ranges::any_of(library.entry_points, &EntryPoint::has_checks) ? declare_index_error() : "",
      std::ranges::any_of(library.entry_points, has_linalg_errors) ? declare_linalg_errors() : "",
      library.weights ? declare_weights_errors() : "", kStatusAttribute);
}

}  // namespace

std::string to_c_header(const Library& library) {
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
  const char* stream = library.is_gpu() ? "struct CUstream_st;  // of CUstream and cudaStream_t\n\n" : "";
  std::vector<std::string> functions;
  for (const EntryPoint& entry : library.entry_points) {
    functions.push_back(declare_functions(entry, library.best_target()) +
                        declare_index_check(entry, library.best_target()));
  }
  return absl::Substitute(kText, library.name, describe_target(library), declare_statuses(library), stream,
                          StrCat(declare_weights_functions(library), declare_target_functions(library),
                                 absl::StrJoin(functions, "\n")));
}

bool is_c_header_of(std::string_view text, const std::string& name) {
  return text.starts_with("// Exported by plait for ") &&
         text.find(StrCat("#ifndef PLAIT_EXPORTED_", name, "_H")) != std::string_view::npos;
}

}  // namespace plait::codegen::exporting
