// A linalg node as one launch, which reads its operands where they lie in memory.
#pragma once

#include <optional>
#include <vector>

#include "ir/algebra/size_oracle.h"
#include "ir/linalg.h"
#include "ir/plan/plan.h"
#include "ir/target.h"

namespace plait::passes {

// Where an operand's elements lie in a buffer. The offset and the strides count elements, and have any sign.
struct StridedOperand {
  ir::Expr offset;
  ir::Exprs strides;  // for each axis. A broadcast has 0
  int alignment = 1;  // of the buffer, in bytes, as in ir::Input
};

struct LinalgProblem {
  ir::Linalg linalg;
  ir::DType dtype = ir::DType::f32;
  ir::MatrixExtents extents;
  std::vector<StridedOperand> operands;
  // Each is row-major, in a buffer of its own, with ir::kBufferAlignment.
  std::vector<ir::LinalgResult> results;

  // The memories that a launch may take: the operands' buffers, the results', and then the status.
  int result_memory(int result) const { return static_cast<int>(operands.size()) + result; }
  int status_memory() const { return result_memory(static_cast<int>(results.size())); }
};

struct LinalgLaunch {
  std::optional<ir::Kernel> kernel;  // none for a call of LAPACK
  // Its buffers are numbers of the problem's memories. That of the status has the offset of the node's word.
  // The planner fills in its nodes, its origins, its stored values and its reason.
  ir::Launch launch;
};

LinalgLaunch plan_linalg(const LinalgProblem& problem, const ir::Target& target, ir::SizeOracle& sizes);

}  // namespace plait::passes
