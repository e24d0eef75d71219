#include "ir/target.h"

#include <algorithm>
#include <array>
#include <utility>

#include <absl/strings/numbers.h>
#include <absl/strings/strip.h>

namespace plait::ir {
namespace {

struct Architecture {
  int number;
  int multiprocessors;
  int threads;  // these three are of each one
  int blocks;
  int shared_kib;
};

// One that is not here takes after the one before it.
constexpr auto kArchitectures = std::to_array<Architecture>({
    {0, 80, 2048, 32, 96},      // V100
    {75, 40, 1024, 16, 64},     // T4
    {80, 108, 2048, 32, 164},   // A100
    {86, 82, 1536, 16, 100},    // RTX 3090
    {89, 128, 1536, 24, 100},   // RTX 4090
    {90, 132, 2048, 32, 228},   // H100
    {100, 148, 2048, 32, 228},  // B200
    {120, 170, 1536, 24, 100},  // RTX 5090
});

}  // namespace

Target gpu_target(std::string architecture) {
  int number = 0;
  if (!absl::SimpleAtoi(absl::StripPrefix(architecture, "sm_"), &number) || number < 0) number = 0;
  const Architecture& known = std::ranges::upper_bound(kArchitectures, number, {}, &Architecture::number)[-1];
  Target target;
  target.kind = Target::Kind::gpu;
  target.processor = std::move(architecture);
  target.vector_registers = 64;
  target.has_fma = true;
  target.has_f16_conversion = true;
  target.warp_size = 32;
  target.multiprocessors = known.multiprocessors;
  target.multiprocessor = {known.threads, known.blocks, 1 << 16, int64_t{known.shared_kib} << 10};
  target.has_tensor_cores = number >= 80;
  return target;
}

}  // namespace plait::ir
