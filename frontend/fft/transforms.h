// The transforms that the public functions of plait::fft are made of.
#pragma once

#include <cstdint>
#include <span>

#include <plait/fft.h>

#include "frontend/ops/term.h"
#include "ir/graph/graph.h"

namespace plait::detail {

struct TransformAxis {
  int axis;
  int64_t length;
};

// Throws unless it is a number that a transform can take.
int64_t transform_length(const Call& call, Extent length);

// In the dtype that transforms work in, which is complex only if x is.
Term transform_operand(const Term& x);

// Cut at its end, or padded there with zeros.
Term with_extent(const Term& x, int axis, Extent extent);
Term zero_padded(const Term& x, int axis, Extent before, Extent after);

// Along each of the axes, after fitting it to its length. A real kind applies to the last that is listed, and
// the others are complex transforms in the same direction.
Term transformed(const Term& x, ir::Fourier::Kind kind, std::span<const TransformAxis> axes, fft::Norm norm);

}  // namespace plait::detail
