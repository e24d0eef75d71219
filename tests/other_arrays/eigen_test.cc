#include <plait/eigen.h>

#include "tests/frontend/expectations.h"

namespace plait {
namespace {

using RowMajor = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

template <class T>
concept CanBeBorrowed = requires { borrow(std::declval<T>()); };
static_assert(CanBeBorrowed<Eigen::MatrixXd&> && !CanBeBorrowed<Eigen::MatrixXd>);

// Element (i, j) is 10 i + j.
template <class Matrix>
Matrix numbered(int rows, int columns) {
  return Matrix::NullaryExpr(rows, columns, [](Eigen::Index i, Eigen::Index j) {
    return static_cast<typename Matrix::Scalar>(10 * i + j);
  });
}

template <class Matrix>
class EigenOrders : public testing::Test {};
using Orders = testing::Types<Eigen::MatrixXf, RowMajor, Eigen::ArrayXXf>;
TYPED_TEST_SUITE(EigenOrders, Orders, );

TYPED_TEST(EigenOrders, PositionsAgreeInEveryLayout) {
  auto m = numbered<TypeParam>(3, 4);
  EXPECT_TRUE(holds(borrow(m), Shape{3, 4}, {0, 1, 2, 3, 10, 11, 12, 13, 20, 21, 22, 23}));
  EXPECT_EQ(borrow(m).storage().data(), m.data());
  EXPECT_TRUE(holds(borrow(m.block(1, 1, 2, 2)), Shape{2, 2}, {11, 12, 21, 22}));
  EXPECT_TRUE(holds(borrow(m.transpose().topRows(1)), Shape{1, 3}, {0, 10, 20}));
  EXPECT_TRUE(holds(borrow(m.row(1)), Shape{4}, {10, 11, 12, 13}));
  EXPECT_TRUE(holds(borrow(m.col(2)), Shape{3}, {2, 12, 22}));
  EXPECT_TRUE(holds(borrow(m.matrix().diagonal()), Shape{3}, {0, 11, 22}));
  EXPECT_TRUE(holds(from_eigen((m + m).topRows(1)), Shape{1, 4}, {0, 2, 4, 6}));
  EXPECT_TRUE(holds(from_eigen(m.col(1).reverse()), Shape{3}, {21, 11, 1}));
  EXPECT_EQ(from_eigen(TypeParam(0, 4)).shape(), (Shape{0, 4}));

  const Tensor own = from_eigen(m);
  m(0, 0) = 99;
  EXPECT_EQ(own.template data<float>()[0], 0);
  EXPECT_EQ(own.template data<float>()[1], 1);
}

TYPED_TEST(EigenOrders, ResultsGoIntoMatricesAndTheirParts) {
  const auto m = numbered<TypeParam>(80, 70);
  EXPECT_EQ(to_eigen<TypeParam>(borrow(m) * 2).matrix(), (m * 2).matrix());
  EXPECT_EQ(to_eigen<Eigen::MatrixXd>(borrow(m).t()), m.matrix().transpose().template cast<double>());

  TypeParam canvas = TypeParam::Zero(90, 90), expected = canvas;
  copy_to(borrow(m) + 1, canvas.block(3, 5, 80, 70));
  copy_to(arange(90, f32), canvas.row(0));
  copy_to(-arange(90, f32), canvas.col(89));
  expected.block(3, 5, 80, 70) = m.array() + 1;
  expected.row(0).matrix() = Eigen::RowVectorXf::LinSpaced(90, 0, 89);
  expected.col(89).matrix() = -Eigen::VectorXf::LinSpaced(90, 0, 89);
  EXPECT_EQ(canvas.matrix(), expected.matrix());
}

TEST(Eigen, MapsVectorsAndOtherScalars) {
  std::vector<int32_t> memory = {1, 0, 2, 0, 3, 0};
  Eigen::Map<Eigen::VectorXi, 0, Eigen::InnerStride<2>> every_other(memory.data(), 3);
  copy_to(borrow(every_other).flip(0) * 2, every_other);
  EXPECT_EQ(memory, (std::vector{6, 0, 4, 0, 2, 0}));

  EXPECT_EQ(to_eigen<Eigen::Vector3d>(arange(3)), Eigen::Vector3d(0, 1, 2));
  EXPECT_EQ(to_eigen<Eigen::RowVectorXd>(arange(2)), Eigen::RowVector2d(0, 1));
  EXPECT_EQ(to_eigen<Eigen::MatrixXd>(arange(2)).rows(), 2);
  EXPECT_EQ(to_eigen<Eigen::VectorXd>(linspace(0, 1, 11))[1], 0.1);  // a default float is computed in f64
  EXPECT_TRUE(holds(from_eigen(Eigen::Vector2f(1.5, 2).cast<Eigen::half>()), f16, {1.5, 2}));
  EXPECT_TRUE(holds(from_eigen(Eigen::Array2f(1, 2) > 1), boolean, {0, 1}));
}

TEST(Eigen, SegmentsSequencesAndRefs) {
  Eigen::VectorXd v = Eigen::VectorXd::Zero(5);
  copy_to(arange(1, 3, 1, f64), v.head(2));
  copy_to(arange(7, 9, 1, f64), v.segment<2>(3));
  EXPECT_TRUE(holds(from_eigen(v(Eigen::seq(0, Eigen::last, 2))), {1, 0, 8}));

  // The Ref holds a column-major copy, which is gone when the sum is computed.
  const auto total = [](const Eigen::Ref<const Eigen::MatrixXf>& m) { return borrow(m).sum(); };
  const Tensor pending = total(RowMajor::Ones(8, 8).eval());
  const Eigen::MatrixXf next_in_its_place = Eigen::MatrixXf::Constant(8, 8, -1);
  EXPECT_TRUE(holds(pending, {64}));
}

TEST(Eigen, NoGradientIsLostInIt) {
  const auto through_eigen = [](const Tensor& x) {
    return from_eigen(to_eigen<Eigen::VectorXf>(x * x)).sum();
  };
  EXPECT_REFUSED(Error, "would be lost", grad(through_eigen, ones(2)));
}

TEST(Eigen, WrongShapesAndDTypesAreRefused) {
  Eigen::MatrixXf m = Eigen::MatrixXf::Zero(2, 3);
  EXPECT_REFUSED(ShapeError, "the shape of the destination, [2, 3]", copy_to(counting({3, 2}), m));
  EXPECT_REFUSED(ShapeError, "destination", copy_to(counting({6}), m));
  EXPECT_REFUSED(DTypeError, "are not f32", copy_to(counting({2, 3}, f64), m));
  EXPECT_REFUSED(ShapeError, "to_eigen: this Eigen type cannot have",
                 to_eigen<Eigen::Matrix3f>(counting({2, 3})));
  EXPECT_REFUSED(ShapeError, "to_eigen: this Eigen type cannot have",
                 to_eigen<Eigen::VectorXf>(counting({2, 3})));
  EXPECT_REFUSED(ShapeError, "to_eigen: this Eigen type cannot have",
                 to_eigen<Eigen::MatrixXf>(counting({2, 3, 4})));
  EXPECT_TRUE(m.isZero(0));
}

}  // namespace
}  // namespace plait
