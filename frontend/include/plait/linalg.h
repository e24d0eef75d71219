// Linear algebra, as the array API standard and NumPy have it. A matrix is the last two axes of a tensor, and
// the others are a batch, which broadcasts. Booleans and integers give the default float, and half types work
// in f32. NaN spreads to the results, and is no error.
#pragma once

#include <cstdint>
#include <optional>
#include <variant>

#include <plait/contractions.h>
#include <plait/tensor.h>
#include <plait/views.h>

#pragma GCC visibility push(default)
namespace plait {

// Each element of a times each of b, as a matrix. Both are flattened first.
[[nodiscard]] Tensor outer(Arg a, const Tensor& b);
// The cross product along an axis of extent 3. The other axes broadcast.
[[nodiscard]] Tensor cross(Arg a, const Tensor& b, Axis axis = -1);

namespace linalg {

// These four throw LinAlgError for a matrix that they cannot take. On the CPU they compute their result at
// once, to find that out. In a Function the call throws, and on a GPU or in a loop a read of the result does.

// x, where a x = b. A b of rank 1 is one vector for every matrix, and any other is [..., rows, columns].
[[nodiscard]] Tensor solve(Arg a, const Tensor& b);
enum class Triangle : uint8_t { lower, upper };
// The same for a triangular matrix, whose other triangle is not read.
[[nodiscard]] Tensor solve_triangular(Arg a, const Tensor& b, Triangle triangle);
[[nodiscard]] Tensor inv(Arg a);
// The lower l with l lᴴ = a, or the upper u with uᴴ u = a. Only that triangle of a is read.
[[nodiscard]] Tensor cholesky(Arg a, Triangle triangle = Triangle::lower);

[[nodiscard]] Tensor det(Arg a);
// The determinant is sign * exp(logabsdet). A singular matrix has 0 and -inf.
struct SignAndLog {
  Tensor sign;
  Tensor logabsdet;
};
[[nodiscard]] SignAndLog slogdet(Arg a);

// Each eigenvector is a column of length 1.
struct Eigensystem {
  Tensor eigenvalues;
  Tensor eigenvectors;
};
// Of a symmetric or Hermitian matrix, of which only the lower triangle is read. The eigenvalues are real, and
// ascend.
[[nodiscard]] Eigensystem eigh(Arg a);
[[nodiscard]] Tensor eigvalsh(Arg a);
// Of any square matrix. The results are complex, and in no particular order.
[[nodiscard]] Eigensystem eig(Arg a);
[[nodiscard]] Tensor eigvals(Arg a);

// For an m x n matrix, a reduced orthonormal factor has min(m, n) vectors. A complete one is square.
enum class Factors : uint8_t { reduced, complete };
struct Qr {
  Tensor q;
  Tensor r;
};
[[nodiscard]] Qr qr(Arg a, Factors factors = Factors::reduced);
// a = u diag(s) vh. The singular values descend.
struct Svd {
  Tensor u;
  Tensor s;
  Tensor vh;
};
[[nodiscard]] Svd svd(Arg a, Factors factors = Factors::complete);
[[nodiscard]] Tensor svdvals(Arg a);

// In these three, a singular value counts as 0 unless it is above `rtol` times the largest. That may be a
// tensor with the batch's shape. By default it is max(m, n) times the dtype's epsilon.
[[nodiscard]] Tensor matrix_rank(Arg a, const std::optional<Operand>& rtol = none);
[[nodiscard]] Tensor pinv(Arg a, const std::optional<Operand>& rtol = none);
struct LeastSquares {
  Tensor solution;   // of all that minimize the length of b - a x, the shortest
  Tensor residuals;  // the square of that length, for each column of b
  Tensor rank;
  Tensor singular_values;
};
// b is as for solve.
[[nodiscard]] LeastSquares lstsq(Arg a, const Tensor& b, const std::optional<Operand>& rtol = none);

// sum(abs(x) ^ ord) ^ (1 / ord), over the axes or over all. An infinite order gives the largest or the
// smallest magnitude, and 0 counts the elements that are not 0.
[[nodiscard]] Tensor vector_norm(Arg x, double ord = 2, const std::optional<Axes>& axes = none,
                                 KeepDims keep = {});

enum class NamedNorm : uint8_t { frobenius, nuclear };
struct NormOrder {
  NormOrder(double number) : value(number) {}
  NormOrder(NamedNorm name) : value(name) {}

  std::variant<double, NamedNorm> value;
};
// The orders 1, 2 and infinity give the largest column sum, singular value and row sum, and their negatives
// the smallest.
[[nodiscard]] Tensor matrix_norm(Arg x, NormOrder ord = NamedNorm::frobenius, KeepDims keep = {});
// NumPy's: a vector norm over one axis, or a matrix norm over two. With neither an order nor axes, it is the
// length of all the elements.
[[nodiscard]] Tensor norm(Arg x, std::optional<NormOrder> ord = none, const std::optional<Axes>& axes = none,
                          KeepDims keep = {});

// By repeated squaring. A negative power is one of inv(a), and the others keep an integer dtype.
[[nodiscard]] Tensor matrix_power(Arg a, int64_t power);
// The sum of a diagonal, in the dtype that sum gives unless one is named.
[[nodiscard]] Tensor trace(Arg a, int64_t offset = 0, std::optional<DType> dtype = none);
// Unlike plait::outer, it takes only vectors.
[[nodiscard]] Tensor outer(Arg a, const Tensor& b);
[[nodiscard]] Tensor matrix_transpose(Arg a);

// These are the same in both namespaces.
using plait::cross;
using plait::diagonal;
using plait::matmul;
using plait::tensordot;
using plait::vecdot;

}  // namespace linalg
}  // namespace plait
#pragma GCC visibility pop
