// The forms that a computation takes on its way to machine code.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace plait::runtime {

enum class Stage : uint8_t { graph, optimized, kernels, plan, llvm, assembly };

inline constexpr auto kStageNames =
    std::to_array<std::string_view>({"graph", "optimized", "kernels", "plan", "llvm", "assembly"});

constexpr std::string_view name(Stage stage) { return kStageNames[static_cast<size_t>(stage)]; }

}  // namespace plait::runtime
