#include "runtime/interpreter/linalg.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <vector>

#include "ir/graph/linalg_node.h"
#include "ir/graph/lookup.h"
#include "runtime/cpu/lapack.h"
#include "runtime/interpreter/evaluator.h"

namespace plait::runtime::interpreter {
namespace {

using ir::LinalgRoutine, ir::Literal;
using Reals = std::vector<double>;

// A stable algorithm gives the exact results of a matrix that differs from the given one by a few roundings
// for each row. This many also cover those of the reference, and the growth of an LU's elements.
constexpr double kRoundingsPerRow = 16;
// First-order bounds are trusted only up to this relative error.
constexpr double kLargestTrustedError = 0.125;

// One row-major matrix, with its parts adjacent.
struct Matrix {
  int64_t rows = 0;
  int64_t columns = 0;
  Reals reals;
  double uncertainty = 0;  // the Frobenius norm of how much it may differ from that
};

double norm_of(const Reals& reals) {
  return std::accumulate(reals.begin(), reals.end(), 0.0,
                         [](double a, double b) { return std::hypot(a, b); });
}

class MatrixEvaluator {
 public:
  MatrixEvaluator(const ir::Linalg& linalg, ir::DType dtype) : linalg_(linalg), dtype_(dtype) {}

  // Returns the part of it that the routine reads, completed as the routine takes it.
  Matrix read(const Column& operand, int64_t number, int64_t rows, int64_t columns, bool is_first) const {
    using enum LinalgRoutine;
    const LinalgRoutine routine = is_first ? linalg_.routine : solve;
    const bool is_hermitian = routine == cholesky || routine == eigh || routine == eigvalsh;
    Matrix matrix{rows, columns, Reals(rows * columns * parts())};
    for (int64_t place = 0; place < std::ssize(matrix.reals); ++place) {
      const int64_t row = place / parts() / columns, column = place / parts() % columns,
                    part = place % parts();
      if ((routine == solve_lower && column > row) || (routine == solve_upper && column < row) ||
          (is_hermitian && row == column && part == 1))
        continue;
      const bool is_mirrored = is_hermitian && column > row;
      const Estimate element = operand.get(number * std::ssize(matrix.reals) +
                                           (is_mirrored ? (column * columns + row) * parts() + part : place));
      const double value = element.value.to_double();
      matrix.reals[place] = is_mirrored && part == 1 ? -value : value;
      const Range range = element.range();
      const bool is_finite = std::isfinite(value) && !range.has_nan;
      matrix.uncertainty = std::hypot(
          matrix.uncertainty, is_finite ? std::max(range.high - value, value - range.low) : kInfinity);
    }
    return matrix;
  }

  // Appends to each result. Returns whether the routine may fail.
  bool evaluate(const Matrix& a, const Matrix& b, std::vector<std::vector<Estimate>>& results) const {
    const std::vector<Reals> values = by_lapack(linalg_.routine, a, b);
    const std::vector<double> errors = error_bounds(a, b, values);
    for (size_t result = 0; result < values.size(); ++result) {
      for (const double value : values[result]) results[result].push_back(within(value, errors[result]));
    }
    return !a.reals.empty() && !std::isfinite(errors.front());
  }

 private:
  int64_t parts() const { return linalg_.is_complex ? 2 : 1; }
  bool is_f32() const { return dtype_ == ir::DType::f32; }
  double epsilon() const {
    return is_f32() ? std::numeric_limits<float>::epsilon() : std::numeric_limits<double>::epsilon();
  }
  // Whether neither it nor its square comes near an overflow or an underflow.
  bool is_moderate(double magnitude) const { return std::abs(std::log2(magnitude)) < (is_f32() ? 48 : 470); }

  std::vector<Reals> by_lapack(LinalgRoutine routine, const Matrix& a, const Matrix& b) const {
    const bool has_b = info(routine).arity == 2;
    std::vector<Reals> results;
    for (const ir::LinalgResult& result :
         ir::linalg_results({routine, linalg_.is_complex}, {{}, a.rows, a.columns, b.columns}))
      results.emplace_back(product(result.shape).constant_term());
    const std::vector<const Matrix*> operands = has_b ? std::vector{&a, &b} : std::vector{&a};
    std::vector<uint64_t> arguments;
    for (const Matrix* operand : operands)
      arguments.push_back(reinterpret_cast<uintptr_t>(operand->reals.data()));
    for (Reals& result : results) arguments.push_back(reinterpret_cast<uintptr_t>(result.data()));
    for (const int64_t extent : {a.rows, a.columns, has_b ? b.columns : 0}) arguments.push_back(extent);
    for (const Matrix* operand : operands) {
      for (const int64_t stride : {operand->columns * parts(), parts()}) arguments.push_back(stride);
      if (linalg_.is_complex) arguments.push_back(1);
    }
    load_lapack_routine({routine, ir::DType::f64, linalg_.is_complex})->try_call(arguments, nullptr);
    return results;
  }

  // For each result, how far any of its elements may be from the reference.
  std::vector<double> error_bounds(const Matrix& a, const Matrix& b, const std::vector<Reals>& values) const {
    using enum LinalgRoutine;
    std::vector<double> errors(values.size(), a.reals.empty() ? 0 : kInfinity);
    const double norm = norm_of(a.reals);
    if (a.reals.empty() || !std::isfinite(a.uncertainty + b.uncertainty) || !is_moderate(norm)) return errors;
    const auto order = static_cast<double>(std::max(a.rows, a.columns));
    const double rounding = kRoundingsPerRow * order * epsilon();
    const double change = a.uncertainty + rounding * norm;
    const LinalgRoutine routine = linalg_.routine;
    // No eigenvalue of a Hermitian matrix, and no singular value, moves by more than the matrix does.
    if (routine == eigh || routine == eigvalsh || routine == svdvals) errors[0] = change;
    if (routine == svd || routine == svd_complete) errors[1] = change;
    if (routine > slogdet) return errors;

    const Reals singular_values = by_lapack(svdvals, a, {}).front();
    const double least = singular_values.back();
    const double relative = change / least * (routine == det || routine == slogdet ? order : 1);
    if (!(relative < kLargestTrustedError) || !is_moderate(least)) return errors;
    const double size = norm_of(values.front());
    if (routine == slogdet) {
      const double logarithms = order * std::max(std::abs(std::log(norm)), std::abs(std::log(least)));
      return {linalg_.is_complex ? 2 * relative : 0, 2 * relative + rounding * logarithms};
    }
    if (routine == det &&
        !(is_moderate(std::pow(norm, order / 2)) && is_moderate(std::pow(least, order / 2))))
      return errors;
    // An element that underflows loses no more than this.
    const double tiny = is_f32() ? 0x1p-120 : 0x1p-1016;
    if (size == 0 || is_moderate(size) || routine == det)
      errors[0] = 2 * (relative * size + (b.uncertainty + order * tiny) / least) + tiny;
    return errors;
  }

  Estimate within(double value, double error) const {
    const Literal rounded = Literal::from_double(value, dtype_);
    if (!std::isfinite(error) || !std::isfinite(value)) return Estimate::unknown(rounded);
    return error == 0 ? Estimate{rounded} : Estimate::within(rounded, {value - error, value + error});
  }

  ir::Linalg linalg_;
  ir::DType dtype_;
};

}  // namespace

Columns compute_linalg(const ir::Graph& graph, const ir::Node& node, const Columns& operands,
                       const GraphArguments& arguments) {
  const auto& linalg = node.as<ir::Linalg>();
  const ir::DType dtype = graph[node.operands.front()].dtype;
  const ir::MatrixExtents extents = matrix_extents(graph, node);
  const auto value_of = [&](const ir::Expr& extent) { return extent.evaluate(arguments.sizes); };
  const int64_t rows = value_of(extents.rows);
  const MatrixEvaluator evaluator(linalg, dtype);
  std::vector<std::vector<Estimate>> results(linalg_results(graph, node).size());
  for (int64_t number = 0, count = value_of(product(extents.batch)); number < count; ++number) {
    const bool may_fail = evaluator.evaluate(
        evaluator.read(operands.front(), number, rows, value_of(extents.columns), true),
        evaluator.read(operands.back(), number, rows, value_of(extents.right_columns), false), results);
    if (may_fail && linalg.word && arguments.status != nullptr)
      store(arguments.status + std::ptrdiff_t{ir::kStatusWordBytes} * *linalg.word,
            Literal::from_int(1, ir::DType::i64));
  }
  Columns columns;
  for (const std::vector<Estimate>& result : results) {
    Column& column = columns.emplace_back(dtype, std::ssize(result));
    for (int64_t element = 0; element < column.size(); ++element) column.set(element, result[element]);
  }
  return columns;
}

}  // namespace plait::runtime::interpreter
