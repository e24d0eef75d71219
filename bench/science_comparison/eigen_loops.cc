// Loops over Eigen's matrices of fixed size, which bench/compare-science compiles for the host.
#include <Eigen/Core>
#include <Eigen/LU>
#include <cstdint>

namespace {

template <class T, int kSize>
using Matrix = Eigen::Matrix<T, kSize, kSize, Eigen::RowMajor>;

// Up to 4 x 4, Eigen inverts by cofactors, with no pivoting.
template <class T, int kSize>
void invert(const T* a, T* result, int64_t count) {
#pragma omp parallel for
  for (int64_t k = 0; k < count; ++k) {
    const Matrix<T, kSize> matrix(a + k * kSize * kSize);
    Eigen::Map<Matrix<T, kSize>>(result + k * kSize * kSize) = matrix.inverse();
  }
}

template <class T, int kSize>
void solve(const T* a, const T* b, T* result, int64_t count) {
  using Vector = Eigen::Matrix<T, kSize, 1>;
#pragma omp parallel for
  for (int64_t k = 0; k < count; ++k) {
    const Matrix<T, kSize> matrix(a + k * kSize * kSize);
    Eigen::Map<Vector>(result + k * kSize) = matrix.partialPivLu().solve(Vector(b + k * kSize));
  }
}

}  // namespace

extern "C" {

void inv_3_float32(const float* a, float* x, int64_t count) { invert<float, 3>(a, x, count); }
void inv_6_float32(const float* a, float* x, int64_t count) { invert<float, 6>(a, x, count); }
void inv_3_float64(const double* a, double* x, int64_t count) { invert<double, 3>(a, x, count); }
void inv_6_float64(const double* a, double* x, int64_t count) { invert<double, 6>(a, x, count); }

void solve_3_float32(const float* a, const float* b, float* x, int64_t count) {
  solve<float, 3>(a, b, x, count);
}
void solve_6_float32(const float* a, const float* b, float* x, int64_t count) {
  solve<float, 6>(a, b, x, count);
}
void solve_3_float64(const double* a, const double* b, double* x, int64_t count) {
  solve<double, 3>(a, b, x, count);
}
void solve_6_float64(const double* a, const double* b, double* x, int64_t count) {
  solve<double, 6>(a, b, x, count);
}
}
