// A call of LAPACK, as the runner takes it.
#pragma once

#include "ir/plan/library_call.h"
#include "runner/lapack/routines.h"

namespace plait::codegen {

inline PlaitLapackRoutine describe_for_lapack(const ir::LapackRoutine& call) {
  static_assert(static_cast<int>(ir::LinalgRoutine::eigh) == kPlaitEigh &&
                static_cast<int>(ir::LinalgRoutine::qr) == kPlaitQr &&
                ir::kLinalgRoutines.size() == kPlaitSvdvals + 1);
  return {.routine = static_cast<int32_t>(call.routine),
          .type = (call.is_complex ? kPlaitC64 : kPlaitF32) + int{call.dtype == ir::DType::f64},
          .operand_count = info(call.routine).arity,
          .result_count = call.result_count(),
          .is_checked = call.is_checked,
          .batch_rank = call.batch_rank,
          .cost = info(call.routine).cost};
}

}  // namespace plait::codegen
