#include "passes/strategies/linalg/linalg.h"

#include <algorithm>
#include <utility>

#include <absl/strings/str_cat.h>

#include "ir/graph/lookup.h"
#include "passes/strategies/small_matrices/small_matrices.h"

namespace plait::passes {
namespace {

using ir::Expr;
using Use = ir::LibraryCall::Use;

constexpr double kMostCostPerElement = 1e6;

// In the order that ir::LapackRoutine describes.
std::vector<Expr> sizes_of_call(const LinalgProblem& problem) {
  const auto& [batch, rows, columns, right_columns] = problem.extents;
  std::vector<Expr> sizes = {rows, columns, right_columns};
  sizes.insert(sizes.end(), batch.begin(), batch.end());
  for (const StridedOperand& operand : problem.operands)
    sizes.insert(sizes.end(), operand.strides.begin(), operand.strides.end());
  return sizes;
}

ir::Launch call_of_lapack(const LinalgProblem& problem, const ir::SizeOracle& sizes) {
  const auto& [routine, is_complex, word] = problem.linalg;
  const auto& [batch, rows, columns, right_columns] = problem.extents;
  const int real_bytes = byte_size(problem.dtype);
  ir::LibraryCall call{
      ir::LapackRoutine{routine, problem.dtype, is_complex, word.has_value(), static_cast<int>(batch.size())},
      {}};
  ir::Launch launch{.kernel = ir::kNoKernel, .sizes = sizes_of_call(problem), .tasks = product(batch)};
  const auto add_buffer = [&](Use use, const Expr& byte_offset) {
    launch.buffers.push_back({static_cast<int>(launch.buffers.size()), byte_offset});
    call.uses.push_back(use);
  };
  for (const StridedOperand& operand : problem.operands) add_buffer(Use::read, operand.offset * real_bytes);
  for (const ir::LinalgResult& result : problem.results) {
    add_buffer(Use::write, 0);
    launch.bytes_written = launch.bytes_written + product(result.shape) * real_bytes;
  }
  if (word) add_buffer(Use::write, int64_t{*word} * ir::kStatusWordBytes);

  launch.work = launch.tasks * rows * columns;
  const double cost = static_cast<double>(sizes.sample(min(rows, columns))) * info(routine).cost +
                      static_cast<double>(sizes.sample(right_columns));
  launch.cost_per_element =
      static_cast<int>(std::clamp(is_complex ? 4 * cost : cost, 1.0, kMostCostPerElement));
  launch.bytes_read = launch.tasks * rows * (columns + right_columns) * (is_complex ? 2 : 1) * real_bytes;
  launch.call = std::move(call);
  launch.strategy = "lapack";
  launch.schedule = absl::StrCat(std::string(name(routine)), " by LAPACK, a matrix at a time");
  return launch;
}

}  // namespace

LinalgLaunch plan_linalg(const LinalgProblem& problem, const ir::Target& target, ir::SizeOracle& sizes) {
  if (std::optional<LinalgLaunch> small = plan_small_matrices(problem, target, sizes))
    return *std::move(small);
  return {std::nullopt, call_of_lapack(problem, sizes)};
}

}  // namespace plait::passes
