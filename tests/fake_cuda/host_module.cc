#include "tests/fake_cuda/host_module.h"

#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <filesystem>
#include <sstream>

#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/substitute.h>

#include "ir/literal.h"
#include "tests/fake_cuda/block.h"
#include "tests/fake_cuda/fault.h"
#include "tests/fake_cuda/inline_ptx.h"

namespace plait::fake_cuda {
namespace {

constexpr char kSharedMemory[] = "extern __shared__ __align__(16) u8 shared[];";

// What lies between the first `open` at or after `position` and the next `close`. `position` moves past it.
std::string between(const std::string& text, size_t& position, const std::string& open, char close) {
  const size_t begin = text.find(open, position) + open.size();
  position = text.find(close, begin);
  return text.substr(begin, position - begin);
}

// Gives each kernel an entry that takes words, and notes its name and launch bounds.
std::string for_the_host(const std::string& source, std::map<std::string, HostKernel>& kernels) {
  std::string text = "namespace device {\n";
  std::string entries;
  std::istringstream lines(
      absl::StrReplaceAll(without_asm(source), {{kSharedMemory, "u8* const shared = hooks.shared;"}}));
  for (std::string line; std::getline(lines, line);) {
    absl::StrAppend(&text, line, "\n");
    if (!line.starts_with("extern \"C\" __global__")) continue;
    size_t position = 0;
    const unsigned max_threads = std::stoi(between(line, position, "__launch_bounds__(", ')'));
    std::getline(lines, line);
    absl::StrAppend(&text, line, "\n");
    const std::string name = line.substr(0, line.find('('));
    kernels[name].max_threads = max_threads;
    absl::SubstituteAndAppend(&entries,
                              "extern \"C\" void enter_$0(const Word* words) { call(for_$0::$0, words); }\n"
                              "extern \"C\" const int arity_$0 = arity(for_$0::$0);\n",
                              name);
  }
  return text + entries + "}\n";
}

// ThreadSanitizer's instrumentation calls the prelude for each access, and its own runtime is not linked.
void* compile_and_load(const std::string& text, int architecture, bool watches_accesses) {
  static std::atomic<int> count = 0;
  const std::string file =
      std::filesystem::temp_directory_path() / absl::StrCat("plait-shim-", getpid(), "-", ++count, ".so");
  const std::string command = absl::StrCat(
      "'" PLAIT_HOST_COMPILER
      "' -std=c++17 -w -pipe -fPIC -shared -nostdlib -fno-exceptions -ffp-contract=off "
      "-fno-strict-aliasing -fsanitize=alignment,bounds,shift,integer-divide-by-zero,signed-integer-overflow,"
      "float-cast-overflow -fsanitize-undefined-trap-on-error -Wl,-Bsymbolic -include '" PLAIT_SHIM_PRELUDE
      "' "
      "-x c++ - -D__CUDA_ARCH__=",
      10 * architecture, watches_accesses ? " -fsanitize=thread" : "", " -o '", file, "'");
  FILE* compiler = popen(command.c_str(), "we");
  if (compiler == nullptr || fputs(text.c_str(), compiler) < 0 || pclose(compiler) != 0)
    fault("the host's compiler refused this:\n" + text);
  void* library = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) fault(dlerror());
  std::filesystem::remove(file);
  return library;
}

unsigned short to_half(float value, bool is_bf16) {
  const ir::Literal wide{ir::DType::f32, std::bit_cast<uint32_t>(value)};
  return wide.cast(is_bf16 ? ir::DType::bf16 : ir::DType::f16).bits;
}

float from_f16(unsigned short bits) {
  return static_cast<float>(ir::Literal{ir::DType::f16, bits}.to_double());
}

}  // namespace

// The last block goes first, as a real device promises no order.
void HostKernel::launch(unsigned blocks, Position block_shape, unsigned shared_bytes,
                        std::span<const uint64_t> words) const {
  hooks->grid = {blocks, 1};
  for (unsigned block = blocks; block-- > 0;) {
    hooks->block = {block, 0};
    if (cooperates) {
      run_block(*hooks, block_shape, shared_bytes, block % 2 == 0, [&] { entry(words.data()); });
      continue;
    }
    for (unsigned thread = block_shape.x * block_shape.y; thread-- > 0;) {
      hooks->thread = {thread % block_shape.x, thread / block_shape.x};
      entry(words.data());
    }
  }
}

HostModule::HostModule(const std::string& source, int architecture) {
  library_ = compile_and_load(for_the_host(source, kernels_), architecture,
                              absl::StrContains(source, kSharedMemory));
  auto* hooks = static_cast<Hooks*>(dlsym(library_, "hooks"));
  hooks->to_half = to_half;
  hooks->from_f16 = from_f16;
  for (auto& [name, kernel] : kernels_) {
    kernel.hooks = hooks;
    kernel.entry = reinterpret_cast<void (*)(const uint64_t*)>(dlsym(library_, ("enter_" + name).c_str()));
    kernel.arity = *static_cast<const int*>(dlsym(library_, ("arity_" + name).c_str()));
    kernel.cooperates = absl::StrContains(source, "__sync") || absl::StrContains(source, "_sync(") ||
                        absl::StrContains(source, ".sync.") || absl::StrContains(source, kSharedMemory);
  }
}

HostModule::~HostModule() { dlclose(library_); }

const HostKernel* HostModule::find(const std::string& name) const {
  const auto found = kernels_.find(name);
  return found == kernels_.end() ? nullptr : &found->second;
}

const void* HostModule::find_variable(const std::string& name) const { return dlsym(library_, name.c_str()); }

}  // namespace plait::fake_cuda
