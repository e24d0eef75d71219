#include "passes/strategies/small_matrices/small_matrices.h"

#include <algorithm>
#include <utility>

#include <absl/strings/str_cat.h>

#include "ir/check.h"
#include "ir/graph/lookup.h"
#include "passes/lower/kernel_name.h"
#include "passes/lower/loops.h"
#include "passes/lower/number_sizes.h"
#include "passes/strategies/small_matrices/batch.h"
#include "passes/strategies/small_matrices/factorizations.h"

namespace plait::passes {
namespace {

using Routine = ir::LinalgRoutine;
using small::Layout, small::Matrix;

// The code grows with the cube of the extent, and so does the time to compile it.
constexpr int kLargestSide = 8;
constexpr int kLargestComplexSide = 6;
constexpr int kMatricesInABlock = 64;  // of a GPU

bool has_kernel(Routine routine) {
  using enum ir::LinalgRoutine;
  return std::ranges::count(std::array{eig, eigvals, svd, svd_complete, svdvals}, routine) == 0;
}

small::Outcome compute(Routine routine, Matrix a, Matrix b) {
  switch (routine) {
    case Routine::solve:
      return small::solve(std::move(a), std::move(b));
    case Routine::solve_lower:
    case Routine::solve_upper:
      return small::solve_triangular(a, std::move(b), routine == Routine::solve_upper);
    case Routine::inv:
      return small::inverse(std::move(a));
    case Routine::cholesky:
      return small::cholesky(std::move(a));
    case Routine::det:
      return small::determinant(std::move(a));
    case Routine::slogdet:
      return small::sign_and_log_of_determinant(std::move(a));
    case Routine::eigh:
    case Routine::eigvalsh:
      return small::eigh(a, routine == Routine::eigh);
    case Routine::qr:
    case Routine::qr_complete:
      return small::qr(std::move(a), routine == Routine::qr_complete);
    default:
      ir::fail("the routine has a kernel");
  }
}

// A tiny matrix has too little independent work to hide the latency of its divisions, so it gets two vectors.
// From 4 x 4 on, the second one's spills cost more than that gains.
int most_lanes(const ir::Target& target, DType dtype, int reals_in_a_matrix) {
  if (target.is_gpu()) return 1;
  return (reals_in_a_matrix <= 9 ? 2 : 1) * target.vector_bytes / byte_size(dtype);
}

// The extent as a number that a guard holds it to, if it is from 1 to the limit.
std::optional<int> pinned(const Expr& extent, int limit, ir::SizeOracle& sizes) {
  if (!sizes.is_at_most(extent, limit)) return std::nullopt;
  const int64_t value = sizes.sample(extent);
  return value > 0 && sizes.assume_equal(extent, value) ? std::optional(static_cast<int>(value))
                                                        : std::nullopt;
}

// `strides` has those of the batch, then one for each of `sides`, and then that of the parts if there are
// any.
Layout layout_of(int memory, const Expr& offset, const Exprs& strides, std::span<const int> sides,
                 bool is_complex) {
  const auto* next = strides.end() - (is_complex ? 1 : 0);
  Layout layout{
      .memory = memory, .is_complex = is_complex, .offset = offset, .part_stride = is_complex ? *next : 0};
  if (!sides.empty()) std::tie(layout.columns, layout.column_stride) = std::pair(sides.back(), *--next);
  if (sides.size() > 1) std::tie(layout.rows, layout.row_stride) = std::pair(sides.front(), *--next);
  layout.batch_strides.assign(strides.begin(), next);
  return layout;
}

// For each operand, and then each result. The extents are numbers.
std::vector<Layout> layouts_of(const LinalgProblem& problem, int rows, int columns, int right_columns,
                               ir::SizeOracle& sizes) {
  std::vector<Layout> layouts;
  for (const StridedOperand& operand : problem.operands) {
    const std::array sides = {rows, layouts.empty() ? columns : right_columns};
    layouts.push_back(layout_of(static_cast<int>(layouts.size()), operand.offset, operand.strides, sides,
                                problem.linalg.is_complex));
  }
  for (const auto& [shape, is_complex] : problem.results) {
    std::vector<int> sides;
    for (size_t axis = problem.extents.batch.size(); axis + (is_complex ? 1 : 0) < shape.size(); ++axis)
      sides.push_back(static_cast<int>(sizes.sample(shape[axis])));
    if (problem.operands.size() > 1) sides.back() = right_columns;
    layouts.push_back(
        layout_of(static_cast<int>(layouts.size()), 0, row_major_strides(shape), sides, is_complex));
  }
  return layouts;
}

void declare_memories(const LinalgProblem& problem, LinalgLaunch& result) {
  const auto declare = [&](ir::Memory memory, const Expr& byte_offset = 0) {
    result.launch.buffers.push_back({static_cast<int>(result.launch.buffers.size()), byte_offset});
    result.kernel.value().memories.push_back(memory);
  };
  for (const StridedOperand& operand : problem.operands)
    declare({.dtype = problem.dtype, .alignment = operand.alignment});
  for (const ir::LinalgResult& each : problem.results) {
    declare({.dtype = problem.dtype, .alignment = ir::kBufferAlignment, .written = true});
    result.launch.bytes_written =
        result.launch.bytes_written + product(each.shape) * byte_size(problem.dtype);
  }
  if (const std::optional<int> word = problem.linalg.word)
    declare({.dtype = DType::i64, .alignment = ir::kStatusWordBytes, .written = true},
            int64_t{*word} * ir::kStatusWordBytes);
}

// Returns the cost for each matrix.
int write_unit(const LinalgProblem& problem, const small::Batch& batch, std::span<const Layout> layouts,
               Scope& scope, const Expr& unit) {
  scope.set_lanes(batch.lanes());
  small::Writer writer{&scope, batch.lanes()};
  Matrix a = batch.load(writer, layouts[0], unit);
  Matrix b = problem.operands.size() > 1 ? batch.load(writer, layouts[1], unit) : Matrix();
  const small::Outcome outcome = compute(problem.linalg.routine, std::move(a), std::move(b));
  for (int k = 0; k < std::ssize(outcome.results); ++k)
    batch.store(writer, layouts[problem.result_memory(k)], unit, outcome.results[k]);
  if (problem.linalg.word) {
    scope.add(ir::Store{.access = {.memory = problem.status_memory(), .mask = outcome.fails.value().id()},
                        .value = scope.constant(1, DType::i64),
                        .lanes = batch.lanes(),
                        .is_mark = true});
  }
  return writer.cost;
}

}  // namespace

std::optional<LinalgLaunch> plan_small_matrices(const LinalgProblem& problem, const ir::Target& target,
                                                ir::SizeOracle& sizes) {
  const auto& [routine, is_complex, word] = problem.linalg;
  const ir::MatrixExtents& extents = problem.extents;
  if (!has_kernel(routine)) return std::nullopt;
  const int limit = is_complex ? kLargestComplexSide : kLargestSide;
  const std::optional<int> rows = pinned(extents.rows, limit, sizes);
  const std::optional<int> columns = rows ? pinned(extents.columns, limit, sizes) : std::nullopt;
  if (!columns) return std::nullopt;
  const std::optional<int> right_columns =
      problem.operands.size() > 1 ? pinned(extents.right_columns, limit, sizes) : 0;

  std::vector<Layout> layouts = layouts_of(problem, *rows, *columns, right_columns.value_or(1), sizes);
  Exprs batch_extents = extents.batch;
  if (!right_columns) {
    // Many right-hand sides are one more axis of the batch, and each factors the matrix again.
    batch_extents.push_back(extents.right_columns);
    for (Layout& layout : layouts)
      layout.batch_strides.push_back(layout.memory == 0 ? 0 : layout.column_stride);
  }
  const small::Batch batch(batch_extents, layouts,
                           most_lanes(target, problem.dtype, *rows * *columns * (is_complex ? 2 : 1)), sizes);

  LinalgLaunch result{ir::Kernel()};
  declare_memories(problem, result);
  ir::Kernel& kernel = result.kernel.value();
  ir::Launch& launch = result.launch;
  const int threads = target.is_gpu() ? kMatricesInABlock : 1;
  launch.tasks = ceil_div(batch.units(), threads);
  Scope root(kernel, target);
  for_each_task(root, launch.tasks, threads, 1, [&](Scope& task, const Expr& number) {
    const Expr unit = number * threads + task.thread_number;
    const Expr count = is_multiple_of(batch.units(), threads) ? 1 : min(batch.units() - unit, 1);
    task.repeat(ir::LoopKind::serial, 0, count, [&](Scope& wanted, const Expr& /*once*/) {
      launch.cost_per_element = write_unit(problem, batch, layouts, wanted, unit);
    });
  });
  launch.sizes = number_sizes(kernel);
  kernel.name =
      kernel_symbol(absl::StrCat(std::string(name(routine)), "_", *rows, "x", *columns), to_string(kernel));
  launch.work = product(batch_extents);
  launch.bytes_read = product(extents.batch) * extents.rows * (extents.columns + extents.right_columns) *
                      (is_complex ? 2 : 1) * byte_size(problem.dtype);
  launch.strategy = "small_matrices";
  launch.schedule =
      absl::StrCat(std::string(name(routine)), " of small matrices in registers, ",
                   target.is_gpu() ? "with a thread for each" : absl::StrCat(batch.lanes(), " at a time"));
  return result;
}

}  // namespace plait::passes
