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

// Eigen 3.4 gives a view by seq() the flag, but no pointer.
template <class Derived>
concept IsInMemory =
    (int{Derived::Flags} & int{Eigen::DirectAccessBit}) != 0 && requires(const Derived& m) { m.data(); };

template <class Derived>
void accept_dense(const Eigen::DenseBase<Derived>& /*matrix*/) {}
template <class T>
concept IsEigenDense = requires(T& matrix) { accept_dense(matrix); };

template <class Derived>
Shape shape_of_eigen(const Derived& matrix, bool as_vector) {
  return as_vector ? Shape{matrix.size()} : Shape{matrix.rows(), matrix.cols()};
}

template <class Derived>
Strides strides_of_eigen(const Derived& matrix, bool as_vector) {
  if (as_vector) return {matrix.cols() == 1 ? matrix.rowStride() : matrix.colStride()};
  return {matrix.rowStride(), matrix.colStride()};
}

}  // namespace detail

// A view of a matrix, a block or a map, with no copy. Keep its memory alive and unchanged until the results
// that read it are computed, and the view is gone.
template <class Derived>
[[nodiscard]] Tensor borrow(const Eigen::DenseBase<Derived>& matrix, Caller caller = Caller::current()) {
  static_assert(detail::IsInMemory<Derived>, "this Eigen expression has no memory to borrow: use from_eigen");
  constexpr bool kIsVector = Derived::IsVectorAtCompileTime;
  return borrow(matrix.derived().data(), detail::dtype_of_eigen<typename Derived::Scalar>(),
                detail::shape_of_eigen(matrix.derived(), kIsVector),
                detail::strides_of_eigen(matrix.derived(), kIsVector), {}, caller);
}
// A temporary matrix would be gone before it is read.
template <class Derived>
void borrow(const Eigen::PlainObjectBase<Derived>&& matrix) = delete;

// A Ref of const may hold a copy of its own, which would be gone too. So it is copied.
template <class Plain, int kOptions, class Stride>
[[nodiscard]] Tensor borrow(const Eigen::Ref<const Plain, kOptions, Stride>& matrix,
                            Caller caller = Caller::current()) {
  const Eigen::DenseBase<Eigen::Ref<const Plain, kOptions, Stride>>& dense = matrix;
  return copy({borrow(dense, caller), caller});
}

// A row-major copy of any dense expression.
template <class Derived>
[[nodiscard]] Tensor from_eigen(const Eigen::DenseBase<Derived>& matrix, Caller caller = Caller::current()) {
  if constexpr (detail::IsInMemory<Derived>) {
    return copy({borrow(matrix, caller), caller});
  } else {
    return from_eigen(typename Derived::PlainObject(matrix), caller);
  }
}

// Computes x straight into a matrix, a block or a map that has its shape and dtype. A vector may go into a
// single row or column.
template <detail::IsEigenDense Destination>
void copy_to(const Tensor& x, Destination&& matrix, Caller caller = Caller::current()) {
  using Type = std::remove_cvref_t<Destination>;
  static_assert(detail::IsInMemory<Type>,
                "this Eigen expression is not strided memory: assign to_eigen(x) to it");
  static_assert(requires(void* first) { first = matrix.data(); }, "the destination is const");
  static_assert(std::is_reference_v<Destination> || !std::is_same_v<Type, typename Type::PlainObject>,
                "the destination is a temporary matrix");
  const bool as_vector = x.ndim() == 1 && (matrix.rows() == 1 || matrix.cols() == 1);
  detail::check_destination("copy_to", x, detail::shape_of_eigen(matrix, as_vector), caller);
  x.copy_to(matrix.data(), detail::dtype_of_eigen<typename Type::Scalar>(),
            detail::strides_of_eigen(matrix, as_vector), caller);
}

// A new matrix or array, as in to_eigen<Eigen::MatrixXd>(x). The elements are converted as by astype. A
// vector becomes a column, unless the type has one row.
template <class Matrix>
[[nodiscard]] Matrix to_eigen(const Tensor& x, Caller caller = Caller::current()) {
  detail::check_constant("to_eigen", x, caller);
  const auto fits = [](int64_t length, int fixed, int most) {
    return (fixed == Eigen::Dynamic || length == fixed) && (most == Eigen::Dynamic || length <= most);
  };
  const bool is_row = x.ndim() == 1 && Matrix::RowsAtCompileTime == 1;
  const int64_t rows = is_row || x.ndim() == 0 ? 1 : x.size(0, caller);
  const int64_t columns = is_row || x.ndim() > 1 ? x.size(-1, caller) : 1;
  if (x.ndim() < 1 || x.ndim() > 2 || !fits(rows, Matrix::RowsAtCompileTime, Matrix::MaxRowsAtCompileTime) ||
      !fits(columns, Matrix::ColsAtCompileTime, Matrix::MaxColsAtCompileTime))
    detail::throw_error<ShapeError>("to_eigen", caller, "this Eigen type cannot have the shape ", x.shape());
  Matrix matrix;
  matrix.resize(rows, columns);
  copy_to(x.astype(detail::dtype_of_eigen<typename Matrix::Scalar>(), caller), matrix, caller);
  return matrix;
}

}  // namespace plait
