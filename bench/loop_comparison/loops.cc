// The loops of programs.py as plain C++. Each function takes its inputs, and then the memory for its result.
#include <Eigen/Dense>
#include <cstdint>
#include <vector>

namespace {

struct Point {
  double x, y, z;
};

Point slope(Point s) { return {10 * (s.y - s.x), s.x * (28 - s.z) - s.y, s.x * s.y - 8.0 / 3 * s.z}; }
Point moved(Point s, double h, Point k) { return {s.x + h * k.x, s.y + h * k.y, s.z + h * k.z}; }

Point integrate(Point s, int steps) {
  constexpr double kStep = 0.001;
  for (int step = 0; step < steps; ++step) {
    const Point k1 = slope(s);
    const Point k2 = slope(moved(s, kStep / 2, k1));
    const Point k3 = slope(moved(s, kStep / 2, k2));
    const Point k4 = slope(moved(s, kStep, k3));
    s = moved(s, kStep / 6, moved(moved(moved(k1, 2, k2), 2, k3), 1, k4));
  }
  return s;
}

template <int kRows, int kColumns>
using Matrix = Eigen::Matrix<double, kRows, kColumns>;

template <int kRows, int kColumns>
Matrix<kRows, kColumns> from_rows(const double* elements) {
  return Eigen::Map<const Matrix<kColumns, kRows>>(elements).transpose();
}

}  // namespace

extern "C" {

void biquad(const float* __restrict x, float* __restrict y) {
  constexpr int kChannels = 8;
  float first[kChannels] = {};
  float second[kChannels] = {};
  for (int t = 0; t < 48000; ++t) {
    for (int c = 0; c < kChannels; ++c) {
      const float v = x[t * kChannels + c];
      const float out = y[t * kChannels + c] = 0.2F * v + first[c];
      first[c] = 0.4F * v + 0.37F * out + second[c];
      second[c] = 0.2F * v - 0.2F * out;
    }
  }
}

void lorenz(const Point* start, Point* end) { *end = integrate(*start, 10000); }

void kalman(const double* motion, const double* sensor, const double* drift, const double* noise,
            const double* observations, double* estimates) {
  const Matrix<4, 4> f = from_rows<4, 4>(motion);
  const Matrix<2, 4> h = from_rows<2, 4>(sensor);
  const Matrix<4, 4> q = from_rows<4, 4>(drift);
  const Matrix<2, 2> r = from_rows<2, 2>(noise);
  Matrix<4, 1> x = Matrix<4, 1>::Zero();
  Matrix<4, 4> p = q;
  for (int64_t t = 0; t < 1000; ++t) {
    x = f * x;
    p = f * p * f.transpose() + q;
    const Matrix<4, 2> cross = p * h.transpose();
    const Matrix<4, 2> gain = cross * (h * cross + r).inverse();
    x += gain * (Eigen::Map<const Matrix<2, 1>>(observations + 2 * t) - h * x);
    p -= gain * (h * p);
    Eigen::Map<Matrix<4, 1>>(estimates + 4 * t) = x;
  }
}

void ensemble(const Point* start, Point* end) {
#pragma omp parallel for simd
  for (int k = 0; k < 10000; ++k) end[k] = integrate(start[k], 1000);
}

void mandelbrot(const double* real, const double* imaginary, int32_t* counts) {
#pragma omp parallel for schedule(dynamic)
  for (int row = 0; row < 768; ++row) {
    for (int column = 0; column < 1024; ++column) {
      double x = real[column];
      double y = imaginary[row];
      int32_t count = 0;
      for (; x * x + y * y < 4 && count < 256; ++count) {
        const double next = x * x - y * y + real[column];
        y = 2 * x * y + imaginary[row];
        x = next;
      }
      counts[row * 1024 + column] = count;
    }
  }
}

void tridiagonal(const double* lower, const double* middle, const double* upper, const double* right,
                 double* x) {
  constexpr int64_t kRows = 256;
#pragma omp parallel
  {
    std::vector<double> ratios(kRows);
#pragma omp for
    for (int64_t first = 0; first < 4096 * kRows; first += kRows) {
      double ratio = 0;
      double value = 0;
      for (int64_t k = first; k < first + kRows; ++k) {
        const double scale = 1 / (middle[k] - lower[k] * ratio);
        ratio = ratios[k - first] = upper[k] * scale;
        value = x[k] = (right[k] - lower[k] * value) * scale;
      }
      value = 0;
      for (int64_t k = first + kRows; k-- > first;) value = x[k] -= ratios[k - first] * value;
    }
  }
}

}  // extern "C"
