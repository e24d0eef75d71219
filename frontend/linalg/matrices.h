// The notation that the formulas of linear algebra are written in. A matrix is a term's last two axes.
#pragma once

#include "frontend/ops/term.h"

namespace plait::detail {

inline Extent rows_of(const Term& a) { return a.shape().extent(-2); }
inline Extent columns_of(const Term& a) { return a.shape().extent(-1); }

Term transposed(const Term& a);
// The conjugate transpose.
inline Term adjoint(const Term& a) { return conj(transposed(a)); }

// Matrix products. That of three takes the cheaper order.
Term times(const Term& a, const Term& b);
Term times(const Term& a, const Term& b, const Term& c);

// The last axis of v as a matrix of one row or of one column, and a number for each matrix as one of 1 x 1.
Term as_row(const Term& v);
Term as_column(const Term& v);
inline Term as_matrix(const Term& number) { return as_row(as_column(number)); }
// The other way, from a matrix of one column.
Term as_vector(const Term& column);

Term columns_from(const Term& a, Extent first, Extent count);
Term rows_from(const Term& a, Extent first, Extent count);

// i64[rows, columns]: the row less the column. So it is 0 on the diagonal, and positive below it.
Term depth_below_diagonal(const Term& a);
Term is_on_diagonal(const Term& a);
// Of the same type as a.
Term identity_like(const Term& a);
// a, with zeros where the mask is false.
inline Term only_where(const Term& mask, const Term& a) { return where(mask, a, a.constant(0)); }

}  // namespace plait::detail
