// Holds that the benchmarks' kernels keep their values in registers, on an A100 and on an H100. Compiling
// them all takes minutes, so only a sample is taken unless PLAIT_TEST_ALL_SPILLS is set.
#include "codegen/cuda/spills.h"

#include <algorithm>
#include <cstdlib>
#include <set>
#include <string>
#include <vector>

#include <absl/strings/str_cat.h>
#include <gmock/gmock.h>

#include "bench/programs.h"
#include "codegen/cuda/nvrtc.h"
#include "codegen/cuda/source.h"
#include "codegen/cuda/toolkit.h"
#include "codegen/shared_library.h"
#include "runtime/settings.h"
#include "tests/support/gpu.h"
#include "tests/workloads/gpu_programs.h"

namespace plait::bench {
namespace {

using testing::HasSubstr;

// CUDA reduces a huge angle in an array of its own, on a path that other angles never take.
constexpr const char* kWithoutAngles =
    "#define sinf expf\n#define cosf expf\n#define tanf expf\n"
    "#define sin exp\n#define cos exp\n#define tan exp\n";

// Throws codegen::MissingLibrary.
const codegen::Nvrtc& nvrtc() {
  static const codegen::Nvrtc kNvrtc(runtime::settings().nvrtc, codegen::kNewestToolkit);
  return kNvrtc;
}

std::string report_on(const std::string& source, const std::string& architecture) {
  std::string report;
  nvrtc().compile(source, {codegen::architecture_number(architecture)}, &report);
  EXPECT_FALSE(codegen::stack_frames(report).empty()) << report;
  return report;
}

bool has_any(int codegen::StackFrame::* bytes, const std::string& report) {
  return std::ranges::any_of(codegen::stack_frames(report),
                             [&](const auto& frame) { return frame.*bytes > 0; });
}

// Empty if the kernel needs no local memory.
std::string use_of_local_memory(const std::string& source, const std::string& architecture) {
  using codegen::StackFrame;
  const std::string report = report_on(source, architecture);
  if (has_any(&StackFrame::spilled_bytes, report)) return "it spills:\n" + report;
  if (has_any(&StackFrame::bytes, report) &&
      has_any(&StackFrame::bytes, report_on(kWithoutAngles + source, architecture)))
    return "it has an array in local memory:\n" + report;
  return "";
}

// Rows as long as a block can keep, whose passes share more than its registers hold.
std::vector<GpuProgram> long_rows() {
  const auto normalize = [](const Tensors& in) { return Tensors{softmax(layer_norm(in[0]))}; };
  const auto differentiate = [](const Tensors& in) {
    const auto forward = [](const Tensors& at) { return Tensors{layer_norm(at[0] * at[1])}; };
    return vjp(forward, {in[0], in[1]}, {in[2]}).second;
  };
  std::vector<GpuProgram> all;
  for (const auto& [dtype, name] : {std::pair(f32, "f32"), {bf16, "bf16"}, {f64, "f64"}}) {
    for (const int64_t length : {1024, 8192, 16384, 32768}) {
      const Input rows{{1024, length}, dtype};
      all.push_back({absl::StrCat("norm_", name, "_", length), {rows}, normalize});
      all.push_back({absl::StrCat("gradient_", name, "_", length), Inputs(3, rows), differentiate});
    }
  }
  return all;
}

std::vector<GpuProgram> programs_to_compile() {
  std::vector<GpuProgram> all = gpu_workloads();
  for (const Workload& program : whole_programs()) {
    if (!program.name.ends_with(kPlainSuffix))
      all.push_back({"program_" + program.name, program.inputs, program.run});
  }
  for (GpuProgram& program : long_rows()) all.push_back(std::move(program));
  if (std::getenv("PLAIT_TEST_ALL_SPILLS") != nullptr) return all;
  // One of each kind that comes near its limit of registers.
  const std::set<std::string> sample = {
      "layer_norm_backward", "gradient_f32_16384", "attention_bf16", "conv_bf16", "argsort", "cumsum"};
  std::erase_if(all, [&](const GpuProgram& program) { return !sample.contains(program.name); });
  return all;
}

class Ptxas : public testing::Test {
 protected:
  void SetUp() override {
    try {
      nvrtc();
    } catch (const codegen::MissingLibrary& missing) {
      excuse_from_cuda(missing.what());
    }
  }
};

TEST_F(Ptxas, TellsSpillsAndArraysFromTheSlowPathOfASine) {
  const auto use_of = [](const std::string& body) {
    return use_of_local_memory(
        "__global__ void __launch_bounds__(1024) f(volatile float* x, int n) {" + body + "}", "sm_90");
  };
  const std::string row = "float row[80];\n#pragma unroll\nfor (int i = 0; i < 80; ++i) row[i] = x[i];\n";
  EXPECT_THAT(use_of(row + "#pragma unroll\nfor (int i = 0; i < 80; ++i) x[i] = row[79 - i];"),
              HasSubstr("it spills"));
  EXPECT_THAT(use_of(row + "x[0] = sinf(row[n]);"), HasSubstr("an array"));
  EXPECT_EQ(use_of("x[0] = sinf(x[n]) + cos(double(x[1]));"), "");
}

TEST(MoreRegisters, GoOnlyToTheKernelsThatSpill) {
  const auto entry = [](const std::string& name, int bytes) {
    return absl::StrCat("ptxas info    : Function properties for ", name,
                        "\nptxas         .     32 bytes stack frame, ", bytes, " bytes spill stores, ", bytes,
                        " bytes spill loads\n");
  };
  const std::string source = "__launch_bounds__(64)\nk10(int n)\n__launch_bounds__(32)\nk1(int n)";
  EXPECT_EQ(codegen::with_registers_for_spills(source, entry("k10", 0) + entry("k1", 8)),
            "__launch_bounds__(64)\nk10(int n)\n__launch_bounds__(32, 1)\nk1(int n)");
  EXPECT_EQ(codegen::with_registers_for_spills(source, entry("k10", 0) + entry("k1", 0)), std::nullopt);
}

class Spills : public Ptxas, public testing::WithParamInterface<GpuProgram> {};

TEST_P(Spills, AreInNoKernel) {
  for (const char* architecture : {"sm_80", "sm_90"}) {
    const std::vector<LaunchedKernel> kernels = kernels_launched_by(GetParam(), architecture);
    EXPECT_FALSE(kernels.empty());
    for (const auto& [kernel, description, sizes] : kernels) {
      const std::string use = use_of_local_memory(codegen::to_cuda_source(kernel, kernel.name), architecture);
      if (!use.empty()) ADD_FAILURE() << kernel.name << " (" << description << "): " << use;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Ptxas, Spills, testing::ValuesIn(programs_to_compile()),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace plait::bench
