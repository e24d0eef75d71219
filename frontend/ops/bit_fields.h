// Terms for codes that are packed several to a byte.
#pragma once

#include "frontend/ops/term.h"

namespace plait::detail {

inline Term shifted_left(const Term& x, int bits) { return x.apply(ir::Op::shift_left, x.constant(bits)); }
inline Term shifted_right(const Term& x, int bits) { return x.apply(ir::Op::shift_right, x.constant(bits)); }
inline Term low_bits_of(const Term& x, int bits) { return x & x.constant((1 << bits) - 1); }

// Unsigned codes as i8, less the bias that they were stored with.
inline Term unbiased(const Term& codes, int bias) {
  const Term narrow = codes.cast(i8);
  return narrow - narrow.constant(bias);
}

// The fields of `bits` bits in each unsigned word, from the lowest up, along a new axis at this place in the
// result.
Term bit_fields(const Term& words, int bits, int axis);

}  // namespace plait::detail
