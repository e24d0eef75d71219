// The forms that a computation takes on its way to machine code.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "ir/target.h"

namespace plait::runtime {

enum class Stage : uint8_t { graph, optimized, kernels, plan, llvm, assembly, cuda, ptx };

inline constexpr auto kStageNames = std::to_array<std::string_view>(
    {"graph", "optimized", "kernels", "plan", "llvm", "assembly", "cuda", "ptx"});

constexpr std::string_view name(Stage stage) { return kStageNames[static_cast<size_t>(stage)]; }

inline bool has_stage(const ir::Target& target, Stage stage) {
  if (stage == Stage::llvm || stage == Stage::assembly) return !target.is_gpu();
  return target.is_gpu() || (stage != Stage::cuda && stage != Stage::ptx);
}

}  // namespace plait::runtime
