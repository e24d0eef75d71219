// Stands in front of the real NVRTC, which compiles every kernel. In place of its result, this gives an
// Image.
#include <dlfcn.h>

#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <string>
#include <vector>

#include "tests/fake_cuda/control.h"
#include "tests/fake_cuda/fault.h"
#include "tests/fake_cuda/image.h"

namespace plait::fake_cuda {
namespace {

constexpr int kInternalError = 11;

void* open_real_nvrtc() {
  if (const char* file = std::getenv("PLAIT_TEST_NVRTC"); file != nullptr && *file != '\0') {
    for (const auto& sibling :
         std::filesystem::directory_iterator(std::filesystem::path(file).parent_path())) {
      if (sibling.path().filename().string().starts_with("libnvrtc-builtins.so"))
        dlopen(sibling.path().c_str(), RTLD_NOW);
    }
    return dlopen(file, RTLD_NOW);
  }
  void* newest = dlopen("libnvrtc.so.13", RTLD_NOW);
  return newest != nullptr ? newest : dlopen("libnvrtc.so.12", RTLD_NOW);
}

template <class... Arguments>
int real(const char* name, Arguments... arguments) {
  static void* const library = open_real_nvrtc();
  if (library == nullptr) return kInternalError;
  return reinterpret_cast<int (*)(Arguments...)>(dlsym(library, name))(arguments...);
}

struct Program {
  void* real = nullptr;
  Image image;
};

int size_of(const Program& program, size_t* size) {
  *size = program.image.encode().size() + 1;
  return 0;
}

int copy_out(const Program& program, bool wants_cubin, char* out) {
  if (wants_cubin && !program.image.is_cubin) fault("a virtual architecture has no cubin");
  const std::string text = Image{wants_cubin, program.image.architecture, program.image.source}.encode();
  std::memcpy(out, text.c_str(), text.size() + 1);
  return 0;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming,misc-use-internal-linkage): NVRTC's names
extern "C" {

int nvrtcVersion(int* major, int* minor) {
  const int result = real("nvrtcVersion", major, minor);
  if (machine().nvrtc_poses_as_12) *major = 12;
  return result;
}
const char* nvrtcGetErrorString(int /*result*/) { return "a failure of the real NVRTC, or its absence"; }
int nvrtcGetNumSupportedArchs(int* count) {
  const int result = real("nvrtcGetNumSupportedArchs", count);
  if (machine().nvrtc_poses_as_12) ++*count;
  return result;
}
int nvrtcGetSupportedArchs(int* all) {
  if (machine().nvrtc_poses_as_12) *all++ = 70;
  return real("nvrtcGetSupportedArchs", all);
}

int nvrtcCreateProgram(Program** program, const char* source, const char* name, int count,
                       const char* const* headers, const char* const* names) {
  *program = new Program{.image = {.source = source}};
  return real("nvrtcCreateProgram", &(*program)->real, source, name, count, headers, names);
}

int nvrtcDestroyProgram(Program** program) {
  const int result = real("nvrtcDestroyProgram", &(*program)->real);
  delete *program;
  return result;
}

int nvrtcCompileProgram(Program* program, int count, const char* const* options) {
  std::vector<const char*> passed_on(options, options + count);
  bool contracts = true;
  for (int index = 0; index < count; ++index) {
    const std::string option = options[index];
    if (option == "--fmad=false") contracts = false;
    if (!option.starts_with("-arch=")) continue;
    program->image.is_cubin = option.starts_with("-arch=sm_");
    program->image.architecture = std::stoi(option.substr(option.find('_') + 1));
    if (machine().nvrtc_poses_as_12 && program->image.architecture == 70) passed_on[index] = "-arch=sm_75";
  }
  if (contracts)
    fault("a real device would contract multiplies and adds, and the host shim would not show it");
  return real("nvrtcCompileProgram", program->real, count, passed_on.data());
}

int nvrtcGetProgramLogSize(Program* program, size_t* size) {
  return real("nvrtcGetProgramLogSize", program->real, size);
}
int nvrtcGetProgramLog(Program* program, char* log) { return real("nvrtcGetProgramLog", program->real, log); }
int nvrtcGetPTXSize(Program* program, size_t* size) { return size_of(*program, size); }
int nvrtcGetPTX(Program* program, char* out) { return copy_out(*program, false, out); }
int nvrtcGetCUBINSize(Program* program, size_t* size) { return size_of(*program, size); }
int nvrtcGetCUBIN(Program* program, char* out) { return copy_out(*program, true, out); }
}
// NOLINTEND(readability-identifier-naming,misc-use-internal-linkage)

}  // namespace plait::fake_cuda
