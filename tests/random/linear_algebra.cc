// The routines of linalg, on a corner of their operand's last two axes.
#include <algorithm>
#include <array>
#include <string_view>

#include <absl/strings/substitute.h>
#include <plait/plait.h>

#include "tests/random/operation.h"

namespace plait::fuzz {
namespace {

using absl::Substitute;

// `apply` takes a matrix that is well conditioned, and the operand itself with as many rows.
struct MatrixFunction {
  const char* name;
  const char* code;
  Tensor (*apply)(const Tensor& a, const Tensor& b);

  bool can_fail() const {
    const std::string_view text = name;
    return text.starts_with("solve") || text == "inv" || text == "cholesky";
  }
};

// Each gives what the matrix determines, so no sign of a vector shows.
#define MATRIX_FUNCTION(name, expression) \
  {name, #expression,                     \
   []([[maybe_unused]] const Tensor& a, [[maybe_unused]] const Tensor& b) { return expression; }}

const auto kMatrixFunctions = std::to_array<MatrixFunction>({
    MATRIX_FUNCTION("solve", linalg::solve(a, b)),
    MATRIX_FUNCTION("solve transposed", linalg::solve(t(a), flip(b, -2))),
    MATRIX_FUNCTION("solve lower", linalg::solve_triangular(a, b, linalg::Triangle::lower)),
    MATRIX_FUNCTION("solve upper", linalg::solve_triangular(a, b, linalg::Triangle::upper)),
    MATRIX_FUNCTION("inv", linalg::inv(a)),
    MATRIX_FUNCTION("cholesky", linalg::cholesky(a + conj(t(a)))),
    MATRIX_FUNCTION("det", linalg::det(a)),
    MATRIX_FUNCTION("slogdet", linalg::slogdet(a).logabsdet),
    MATRIX_FUNCTION("eigh", linalg::eigh(a + conj(t(a))).eigenvalues),
    MATRIX_FUNCTION("eigvalsh", linalg::eigvalsh(a + conj(t(a)))),
    MATRIX_FUNCTION("qr", linalg::qr(a).r),
    MATRIX_FUNCTION("svdvals", linalg::svdvals(a)),
    MATRIX_FUNCTION("lstsq", linalg::lstsq(a, b).solution),
});

#undef MATRIX_FUNCTION

Value apply_to_corner(const MatrixFunction& function, Call& call) {
  constexpr int64_t kMostMatrices = 600;
  require(call.rank() >= 2 && is_float(call.tensor()) && call.count() > 0);
  const int64_t rows = call.size(-2), columns = call.size(-1);
  require(call.count() / (rows * columns) <= kMostMatrices);
  // The generated kernels take the smaller orders, and LAPACK the larger, which few operands have unless
  // padded.
  const int64_t added = call.random.pick({0, 0, 8});
  const int64_t order = std::min({rows, columns, call.random.pick<int64_t>({2, 3, 8, 12, 12})}) + added;
  Padding padding(call.rank(), {0, 0});
  padding.end()[-1].second = padding.end()[-2].second = added;
  const Tensor x = added == 0 ? call.tensor() : pad(call.tensor(), padding);
  const std::string name =
      added == 0
          ? call.name()
          : Substitute("pad($0, {$1{0, $2}, {0, $2}})", call.name(),
                       absl::StrJoin(std::vector<std::string>(call.rank() - 2, "{0, 0}, "), ""), added);
  const bool is_complex = call.random.one_in(4);
  const DType dtype = call.tensor().dtype() == f64 ? f64 : f32;

  // The diagonal dominates, and keeps the eigenvalues apart.
  const Tensor b = narrow(x.astype(dtype), -2, 0, order);
  const Tensor corner = tanh(narrow(b, -1, 0, order)) / (64 * order);
  const Tensor steps = arange(order, dtype, call.device) / 8 + 0.5;
  const Tensor a =
      (is_complex ? make_complex(corner, t(corner) / 2) : corner) + eye(order, dtype, call.device) * steps;
  return {.tensor = real(function.apply(a, b)),
          .code = Substitute("[&] { const Tensor b = narrow($0.astype($1), -2, 0, $2), "
                             "corner = tanh(narrow(b, -1, 0, $2)) / (64 * $2), "
                             "a = $3 + eye($2, $1) * (arange($2, $1) / 8 + 0.5); return real($4); }()",
                             name, spell(dtype), order,
                             is_complex ? "make_complex(corner, t(corner) / 2)" : "corner", function.code),
          .depends_on_order = true,
          .is_computed_at_once = function.can_fail()};
}

}  // namespace

std::span<const Operation> linear_algebra() {
  static const std::vector<Operation> table = [] {
    std::vector<Operation> rows;
    for (const MatrixFunction& function : kMatrixFunctions)
      rows.push_back({function.name, Arity::one, 1,
                      [&function](Call& call) { return apply_to_corner(function, call); }});
    return rows;
  }();
  return table;
}

}  // namespace plait::fuzz
