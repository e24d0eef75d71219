// Discrete Fourier transforms in long double, with bounds that hold for any stable algorithm.
#pragma once

#include <complex>
#include <cstdint>
#include <span>
#include <vector>

#include "ir/graph/graph.h"
#include "runtime/interpreter/estimate.h"

namespace plait::runtime::interpreter {

class Dft {
 public:
  Dft(const ir::Fourier& fourier, ir::DType dtype);

  // Of one line. A complex element is two numbers in a row, here and in the result.
  std::vector<Estimate> estimate(std::span<const Estimate> operand) const;

 private:
  using Complex = std::complex<long double>;

  // Of every stride-th element of the signal, from `first` on.
  std::vector<Complex> transform(const std::vector<Complex>& signal, int64_t first, int64_t stride) const;

  ir::Fourier fourier_;
  ir::DType dtype_;
  std::vector<Complex> roots_;  // of unity, in the transform's direction
};

}  // namespace plait::runtime::interpreter
