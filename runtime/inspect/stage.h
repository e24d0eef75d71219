// The forms that a computation takes on its way to machine code.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "ir/target.h"

namespace plait::runtime {

enum class Stage : uint8_t {
  graph,
  optimized,
  schedules,
  kernels,
  plan,
  llvm,
  assembly,
  cuda,
  ptx,
  dot,
  html
};

inline constexpr auto kStageNames = std::to_array<std::string_view>(
    {"graph", "optimized", "schedules", "kernels", "plan", "llvm", "assembly", "cuda", "ptx", "dot", "html"});

// Those that PLAIT_DUMP can print come first. The rest are whole documents, and need source lines.
inline constexpr auto kLoggedStages = std::span(kStageNames).first<static_cast<size_t>(Stage::dot)>();

constexpr std::string_view name(Stage stage) { return kStageNames[static_cast<size_t>(stage)]; }

inline bool has_stage(const ir::Target& target, Stage stage) {
  if (stage == Stage::llvm || stage == Stage::assembly) return !target.is_gpu();
  return target.is_gpu() || (stage != Stage::cuda && stage != Stage::ptx);
}

}  // namespace plait::runtime
