// The shapes and the limits of Op::fourier.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "ir/graph/graph.h"

namespace plait::ir {

// The square of a position fits an i64, and so does every index of a longer transform that computes this one.
inline constexpr int64_t kMaxFourierLength = int64_t{1} << 30;
// Of the operand and the result. Splitting a long transform adds axes.
inline constexpr int kMaxFourierRank = 24;

struct FourierKindInfo {
  std::string_view name;
};
inline constexpr auto kFourierKinds =
    std::to_array<FourierKindInfo>({{"forward"}, {"backward"}, {"from_real"}, {"to_real"}});

constexpr std::string_view name(Fourier::Kind kind) { return kFourierKinds[static_cast<size_t>(kind)].name; }

// One side of a transform: how many elements lie along its axis, and whether a last axis of 2 follows.
struct FourierSide {
  int64_t extent;
  bool is_complex;

  int parts() const { return is_complex ? 2 : 1; }
};

constexpr FourierSide operand_side(const Fourier& fourier) {
  return {fourier.kind == Fourier::Kind::to_real ? fourier.length / 2 + 1 : fourier.length,
          fourier.kind != Fourier::Kind::from_real};
}

constexpr FourierSide result_side(const Fourier& fourier) {
  return {fourier.kind == Fourier::Kind::from_real ? fourier.length / 2 + 1 : fourier.length,
          fourier.kind != Fourier::Kind::to_real};
}

constexpr bool is_real(const Fourier& fourier) {
  return fourier.kind == Fourier::Kind::from_real || fourier.kind == Fourier::Kind::to_real;
}

// For a list of Exprs, or of the frontend's extents.
template <class Extents>
Extents result_shape(const Fourier& fourier, Extents operand) {
  if (operand_side(fourier).is_complex) operand.pop_back();
  operand[fourier.axis] = result_side(fourier).extent;
  if (result_side(fourier).is_complex) operand.push_back(2);
  return operand;
}

}  // namespace plait::ir
