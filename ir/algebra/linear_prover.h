// Proves that an inequality of untrusted expressions follows from others, at any sizes.
//
// Ranges lose the link between two occurrences of a loop's counter, as in the start and the length of
// x[t:t + 3]. This keeps it. Each product of atoms counts as an unknown integer, each min, max and division
// adds the facts that define it, and Fourier-Motzkin elimination looks for a contradiction in every case.
#pragma once

#include <cstdint>

#include "ir/algebra/checked_arithmetic.h"

namespace plait::ir {

class LinearProver {
 public:
  explicit LinearProver(CheckedArithmetic& arithmetic) : arithmetic_(arithmetic) {}

  // Whether the claim is at least 0 wherever the assumptions are, if nothing overflows. A no promises
  // nothing.
  bool proves(const Expr& claim, const Conditions& assumptions);

  // All its work is held to a multiple of the number of these calls. Once that is used up, it proves nothing.
  void allow_for_node() { allowance_ += 1 << 12; }

 private:
  CheckedArithmetic& arithmetic_;
  int64_t allowance_ = 1 << 23;  // in coefficients computed
};

}  // namespace plait::ir
