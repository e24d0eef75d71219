// Conversions to and from Eigen's matrices and arrays. <plait/plait.h> leaves this header out, and only a
// program that includes it needs Eigen.
//
// A type that is a vector at compile time, such as VectorXd or m.col(0), has rank 1. Any other has rank 2,
// and m(i, j) is x[{i, j}] in either storage order.
#pragma once

#include <Eigen/Core>
#include <type_traits>

#include <plait/creation.h>
#include <plait/other_arrays.h>
#include <plait/tensor.h>

namespace plait {

namespace detail {

template <class Scalar>
constexpr DType dtype_of_eigen() {
  if constexpr (std::is_same_v<Scalar, Eigen::half>) {
    return f16;
  } else if constexpr (std::is_same_v<Scalar, Eigen::bfloat16>) {
    return bf16;
  } else {
    static_assert(Element<Scalar>, "plait has no dtype for this Eigen scalar");
    return dtype_of<Scalar>();
  }
}

template <class Derived>
inline constexpr bool kIsInMemory = (int{Derived::Flags} & int{Eigen::DirectAccessBit}) != 0;

template <class Derived>
Shape shape_of_eigen(const Derived& matrix, bool as_vector) {
  return as_vector ? Shape{matrix.size()} : Shape{matrix.rows(), matrix.cols()};
}

template <class Derived>
Strides strides_of_eigen(const Derived& matrix, bool as_vector) {
  static_assert(kIsInMemory<Derived>,
                "this Eigen expression has no memory of its own: use from_eigen, or eval it");
  if (as_vector) return {matrix.cols() == 1 ? matrix.rowStride() : matrix.colStride()};
  return {matrix.rowStride(), matrix.colStride()};
}

}  // namespace detail

// A view of a matrix, a block or a map, with no copy. Keep its memory alive and unchanged until the results
// that read it are computed, and the view is gone.
template <class Derived>
[[nodiscard]] Tensor borrow(const Eigen::DenseBase<Derived>& matrix, Caller caller = Caller::current()) {
  constexpr bool kIsVector = Derived::IsVectorAtCompileTime;
  return borrow(matrix.derived().data(), detail::dtype_of_eigen<typename Derived::Scalar>(),
                detail::shape_of_eigen(matrix.derived(), kIsVector),
                detail::strides_of_eigen(matrix.derived(), kIsVector), {}, caller);
}
// A temporary matrix would be gone before it is read.
template <class Derived>
void borrow(const Eigen::PlainObjectBase<Derived>&& matrix) = delete;

// A row-major copy of any dense expression.
template <class Derived>
[[nodiscard]] Tensor from_eigen(const Eigen::DenseBase<Derived>& matrix, Caller caller = Caller::current()) {
  if constexpr (detail::kIsInMemory<Derived>) {
    return copy({borrow(matrix, caller), caller});
  } else {
    return from_eigen(matrix.eval(), caller);
  }
}

// Computes x straight into a matrix, a block or a map that has its shape and dtype. A vector may go into a
// single row or column.
template <class Destination>
  requires std::is_base_of_v<Eigen::DenseBase<std::remove_cvref_t<Destination>>,
                             std::remove_cvref_t<Destination>>
void copy_to(const Tensor& x, Destination&& matrix, Caller caller = Caller::current()) {
  const bool as_vector = x.ndim() == 1 && (matrix.rows() == 1 || matrix.cols() == 1);
  detail::check_destination(x, detail::shape_of_eigen(matrix, as_vector), caller);
  x.copy_to(matrix.data(), detail::dtype_of_eigen<typename std::remove_cvref_t<Destination>::Scalar>(),
            detail::strides_of_eigen(matrix, as_vector), caller);
}

// A new matrix or array, as in to_eigen<Eigen::MatrixXd>(x). The elements are converted as by astype. A
// vector becomes a column, unless the type has one row.
template <class Matrix>
[[nodiscard]] Matrix to_eigen(const Tensor& x, Caller caller = Caller::current()) {
  const auto extent = [&](int fixed, int most, int64_t wanted) {
    return fixed != Eigen::Dynamic ? fixed : most != Eigen::Dynamic && wanted > most ? most : wanted;
  };
  const bool is_row = x.ndim() == 1 && Matrix::RowsAtCompileTime == 1;
  const int64_t rows = is_row || x.ndim() == 0 ? 1 : x.size(0, caller);
  const int64_t columns = is_row || x.ndim() > 1 ? x.size(-1, caller) : 1;
  Matrix matrix;
  // A shape that the type cannot have is refused by copy_to.
  matrix.resize(extent(Matrix::RowsAtCompileTime, Matrix::MaxRowsAtCompileTime, rows),
                extent(Matrix::ColsAtCompileTime, Matrix::MaxColsAtCompileTime, columns));
  copy_to(x.astype(detail::dtype_of_eigen<typename Matrix::Scalar>(), caller), matrix, caller);
  return matrix;
}

}  // namespace plait
