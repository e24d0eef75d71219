// Records the routines of ir/linalg.h. One node of Form::linalg has the operands, and each of its results is
// a node of Form::result.
#pragma once

#include <span>
#include <vector>

#include "frontend/ops/term.h"
#include "frontend/transforms/batching.h"
#include "ir/linalg.h"

namespace plait::detail {

// The operands and the results are real, as the routine has them. It is checked if it has any word. A check
// on the CPU that is not traced runs now, and throws LinAlgError if it fails.
Tensors record_routine(const Call& call, const ir::Linalg& linalg, std::span<const Tensor> operands);

// The same for a Replay.
std::vector<Mapped> replay_routine(const Call& call, const ir::Linalg& linalg,
                                   std::span<const Mapped> operands, const Substitution& substitution);

// A complex term with a last axis for its parts, and back.
Term to_pairs(const Term& z);
Term from_pairs(const Term& pairs);

// These take terms of one dtype, which is f32, f64, c64 or c128, and whose batches broadcast. Other extents
// that must be equal are required to be already.
enum class Checked : uint8_t { no, yes };
std::vector<Term> apply_routine(ir::LinalgRoutine routine, const Term& a, Checked checked = Checked::no);
Term apply_solver(ir::LinalgRoutine routine, const Term& a, const Term& b, Checked checked = Checked::no);
// The conjugate transpose of the inverse, unchecked.
Term inverse_adjoint(const Term& a);

}  // namespace plait::detail
