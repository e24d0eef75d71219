#include "codegen/export/cuda_module.h"

#include <algorithm>
#include <cstring>

#include <absl/strings/str_cat.h>

#include "codegen/cuda/source.h"

namespace plait::codegen::exporting {
namespace {

// In words, because a compiler's time goes by the number of initialisers.
std::string define_constants(const Library& library) {
  constexpr size_t kBytesPerLine = 40;
  std::string text = absl::StrCat("\nextern \"C\" {\n__device__ __align__(", ir::kBufferAlignment,
                                  ") unsigned long long ", library.constants_symbol(), "[] = {");
  for (size_t offset = 0; offset < library.constants.size(); offset += sizeof(uint64_t)) {
    uint64_t word = 0;
    std::memcpy(&word, &library.constants[offset], std::min(sizeof word, library.constants.size() - offset));
    absl::StrAppend(&text, offset % kBytesPerLine == 0 ? "\n  0x" : " 0x", absl::Hex(word, absl::kZeroPad16),
                    ",");
  }
  return text + "\n};\n}\n";
}

std::string banner(const std::string& name) {
  return absl::StrCat("// Exported by plait: the kernels that ", name, " launches.");
}

}  // namespace

std::string to_cuda_module(const Library& library, int target) {
  std::string text = banner(library.name) + "\n";
  for (int kernel = 0; kernel < std::ssize(library.kernels); ++kernel) {
    if (library.kernels[kernel].target != target) continue;
    absl::StrAppend(&text, "\n",
                    to_cuda_source(library.kernels[kernel].kernel, library.kernel_symbol(kernel)));
  }
  return library.constants.empty() ? text : text + define_constants(library);
}

bool is_cuda_module_of(std::string_view text, const std::string& name) {
  return text.starts_with(banner(name));
}

}  // namespace plait::codegen::exporting
