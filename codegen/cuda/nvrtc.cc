#include "codegen/cuda/nvrtc.h"

#include <dlfcn.h>

#include <algorithm>
#include <filesystem>
#include <new>
#include <stdexcept>
#include <utility>

#include <absl/cleanup/cleanup.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include "codegen/build_id.h"
#include "codegen/cuda/spills.h"
#include "codegen/cuda/toolkit.h"
#include "codegen/shared_library.h"
#include "ir/check.h"

namespace plait::codegen {
namespace {

using Program = struct NvrtcProgram*;
using Result = int;
constexpr Result kOutOfMemory = 1;

}  // namespace

struct Nvrtc::Functions {
  explicit Functions(const SharedLibrary& library) {
    library.bind(version, "nvrtcVersion");
    library.bind(error_string, "nvrtcGetErrorString");
    library.bind(architecture_count, "nvrtcGetNumSupportedArchs");
    library.bind(architectures, "nvrtcGetSupportedArchs");
    library.bind(create, "nvrtcCreateProgram");
    library.bind(destroy, "nvrtcDestroyProgram");
    library.bind(compile, "nvrtcCompileProgram");
    library.bind(log.size, "nvrtcGetProgramLogSize");
    library.bind(log.get, "nvrtcGetProgramLog");
    library.bind(ptx.size, "nvrtcGetPTXSize");
    library.bind(ptx.get, "nvrtcGetPTX");
    library.bind(cubin.size, "nvrtcGetCUBINSize");
    library.bind(cubin.get, "nvrtcGetCUBIN");
  }

  struct Product {
    Result (*size)(Program, size_t*) = nullptr;
    Result (*get)(Program, char*) = nullptr;
  };

  void check(Result result) const {
    if (result == kOutOfMemory) throw std::bad_alloc();
    if (result != 0) throw std::runtime_error(absl::StrCat("NVRTC failed with ", error_string(result)));
  }

  std::string bytes_of(Program program, const Product& product) const {
    size_t size = 0;
    check(product.size(program, &size));
    std::string bytes(size, '\0');
    check(product.get(program, bytes.data()));
    return bytes;
  }

  std::string text_of(Program program, const Product& product) const {
    std::string text = bytes_of(program, product);
    text.resize(std::min(text.size(), text.find('\0')));
    return text;
  }

  Result (*version)(int* major, int* minor) = nullptr;
  const char* (*error_string)(Result) = nullptr;
  Result (*architecture_count)(int*) = nullptr;
  Result (*architectures)(int*) = nullptr;
  Result (*create)(Program*, const char* source, const char* name, int headers, const char* const*,
                   const char* const*) = nullptr;
  Result (*destroy)(Program*) = nullptr;
  Result (*compile)(Program, int count, const char* const* options) = nullptr;
  Product log, ptx, cubin;
};

Nvrtc::Nvrtc(const std::string& file, int newest_major) {
  try {
    const SharedLibrary library(file.empty() ? toolkit_files("nvrtc", newest_major) : std::vector{file});
    functions_ = std::make_unique<Functions>(library);
    functions_->check(functions_->version(&major_, &minor_));
    int count = 0;
    functions_->check(functions_->architecture_count(&count));
    architectures_.resize(count);
    functions_->check(functions_->architectures(architectures_.data()));

    // NVRTC opens this by its bare name, which finds it outside the loader's path only if it is loaded.
    const std::filesystem::path folder = std::filesystem::path(library.file()).parent_path();
    if (!folder.empty()) dlopen((folder / ("libnvrtc-builtins.so." + release())).c_str(), RTLD_NOW);
  } catch (const std::runtime_error& failure) {
    throw MissingLibrary(
        absl::StrCat("NVRTC ", newest_major > kOldestToolkit ? "12 or 13" : "12", " is missing (",
                     failure.what(), "): install CUDA's toolkit or PyPI's ",
                     newest_major > kOldestToolkit ? "nvidia-cuda-nvrtc" : "nvidia-cuda-nvrtc-cu12",
                     ", or set PLAIT_NVRTC to its file"));
  }
}

Nvrtc::~Nvrtc() = default;

std::string Nvrtc::release() const { return absl::StrCat(major_, ".", minor_); }

std::string Nvrtc::identity() const {
  return absl::StrCat("NVRTC ", release(), " ", build_id(reinterpret_cast<const void*>(functions_->compile)));
}

bool Nvrtc::serves(int architecture) const {
  return !architectures_.empty() && architectures_.front() <= architecture;
}

GpuBuild Nvrtc::build_for_device(int architecture) const {
  if (!serves(architecture)) {
    throw std::invalid_argument(absl::StrCat(
        "sm_", architecture, " is too old for NVRTC ", release(),
        major_ > kOldestToolkit ? ". NVRTC 12 starts at sm_50, and PyPI's nvidia-cuda-nvrtc-cu12 has it"
                                : ""));
  }
  const auto newer = std::ranges::upper_bound(architectures_, architecture);
  // A generation's first architecture runs on all its devices. One between may be an embedded chip's.
  const int first = newer[-1] / 10 * 10;
  const bool takes_first = newer[-1] != architecture && std::ranges::binary_search(architectures_, first);
  const int nearest = takes_first ? first : newer[-1];
  return {nearest, nearest / 10 == architecture / 10 ? GpuCode::cubin : GpuCode::ptx};
}

std::string Nvrtc::compile(const std::string& source, GpuBuild build, std::string* report) const {
  std::string log;
  std::string code = compile_once(source, build, log);
  if (const std::optional<std::string> roomier = with_registers_for_spills(source, log))
    code = compile_once(*roomier, build, log);
  if (report != nullptr) *report = std::move(log);
  return code;
}

std::string Nvrtc::compile_once(const std::string& source, GpuBuild build, std::string& report) const {
  if (!std::ranges::binary_search(architectures_, build.architecture)) {
    throw std::invalid_argument(absl::StrCat("NVRTC ", release(), " does not know sm_", build.architecture,
                                             ". It knows sm_", absl::StrJoin(architectures_, ", sm_")));
  }
  const Functions& nvrtc = *functions_;
  Program program = nullptr;
  nvrtc.check(nvrtc.create(&program, source.c_str(), "plait.cu", 0, nullptr, nullptr));
  const absl::Cleanup destroy = [&] { nvrtc.destroy(&program); };

  const bool is_cubin = build.code == GpuCode::cubin;
  const std::string architecture = absl::StrCat("-arch=", is_cubin ? "sm_" : "compute_", build.architecture);
  // Contracting a multiply and an add would make a result depend on what was fused.
  std::vector options = {architecture.c_str(), "--fmad=false", "--std=c++17"};
  if (is_cubin) options.push_back("--ptxas-options=-v");
  // NVRTC's own cache might give a cubin without its report.
  if (major_ >= 13) options.push_back("--no-cache");
  const Result result = nvrtc.compile(program, static_cast<int>(options.size()), options.data());
  constexpr Result kBadSource = 6;
  if (result == kBadSource)
    ir::fail("NVRTC refused a kernel:\n" + nvrtc.text_of(program, nvrtc.log) + source);
  nvrtc.check(result);
  report = nvrtc.text_of(program, nvrtc.log);
  return is_cubin ? nvrtc.bytes_of(program, nvrtc.cubin) : nvrtc.text_of(program, nvrtc.ptx);
}

int architecture_number(const std::string& name) {
  int number = 0;
  if (!name.starts_with("sm_") || !absl::SimpleAtoi(name.substr(3), &number) || number < 10) {
    throw std::invalid_argument("'" + name + "' is not a GPU architecture such as sm_90");
  }
  return number;
}

}  // namespace plait::codegen
