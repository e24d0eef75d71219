// The routines of ir/linalg.h on one matrix in each lane, with their loops unrolled. A lane's choices, such
// as its pivots, are selects. So no result depends on the other lanes, or on how many there are.
#pragma once

#include "passes/strategies/small_matrices/number.h"

namespace plait::passes::small {

struct Outcome {
  std::vector<Matrix> results;  // A vector is one row, and a number is a row of one.
  std::optional<Real> fails = {};
};

// elimination.cc
Outcome solve(Matrix a, Matrix b);
Outcome solve_triangular(const Matrix& a, Matrix b, bool is_upper);
Outcome inverse(Matrix a);
Outcome determinant(Matrix a);
Outcome sign_and_log_of_determinant(Matrix a);
Outcome cholesky(Matrix a);

// householder.cc
Outcome qr(Matrix a, bool is_complete);

// jacobi.cc
Outcome eigh(const Matrix& a, bool wants_vectors);

}  // namespace plait::passes::small
