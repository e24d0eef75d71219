#include "codegen/llvm/identity.h"

#include <llvm-c/Core.h>

#include <bit>
#include <cstdint>
#include <tuple>

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <llvm/Support/BLAKE3.h>

#include "codegen/build_id.h"

namespace plait::codegen {

Digest digest(std::initializer_list<std::string_view> parts) {
  llvm::BLAKE3 hasher;
  for (const std::string_view part : parts) {
    hasher.update(std::bit_cast<std::array<uint8_t, sizeof(size_t)>>(part.size()));
    hasher.update(llvm::StringRef(part));
  }
  return std::bit_cast<Digest>(hasher.final());
}

std::string target_identity(const ir::Target& target) {
  // A binding, so that a new field does not compile until it is here too. The caches and cores are left out:
  // they show in a kernel's text if they matter, and a process with another quota can share the rest. So is
  // what only a GPU has.
  const auto& [kind, triple, processor, features, vector_bytes, vector_registers, fma, f16, bf16_rounding,
               avx2, avx512, streaming, masked_bytes, gathered_bytes, permuted_lanes, dots, caches, cores,
               warp_size, multiprocessors, multiprocessor, has_tensor_cores] = target;
  const auto& [bf16, i16, mixed_bytes, like_bytes, are_emulated] = dots;
  return absl::StrJoin(
      std::make_tuple(static_cast<int>(kind), triple, processor, features, vector_bytes, vector_registers,
                      fma, f16, bf16_rounding, avx2, avx512, streaming, masked_bytes, gathered_bytes,
                      permuted_lanes, bf16, i16, mixed_bytes, like_bytes, are_emulated, warp_size),
      " ");
}

std::string llvm_identity() {
  unsigned major = 0;
  unsigned minor = 0;
  unsigned patch = 0;
  LLVMGetVersion(&major, &minor, &patch);
  return absl::StrCat("LLVM ", major, ".", minor, ".", patch, " ",
                      build_id(reinterpret_cast<const void*>(&LLVMGetVersion)));
}

}  // namespace plait::codegen
