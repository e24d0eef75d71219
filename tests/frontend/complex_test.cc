// What is particular to C++. tests/python/complex_test.py holds the values against NumPy's.
#include <complex>
#include <sstream>

#include "tests/frontend/expectations.h"
#include "tests/support/matchers.h"
#include "tests/support/random_tensor.h"

namespace plait {
namespace {

using namespace std::complex_literals;
using Complex = std::complex<double>;
using testing::AllOf, testing::ElementsAre, testing::HasSubstr;

TEST(Complex, ComesFromAndGoesToTheStandardTypes) {
  const Tensor z = tensor({1.0 + 2i, -3i});
  EXPECT_EQ(z.dtype(), c128);
  EXPECT_EQ(tensor(std::vector{1.0F + 2if}).dtype(), c64);
  EXPECT_THAT(z.data<Complex>(), ElementsAre(1.0 + 2i, -3i));
  EXPECT_THAT((z * 1i).to_vector<std::complex<float>>(), ElementsAre(-2.0F + 1if, 3.0F));
  EXPECT_EQ(z[0].item<std::complex<float>>(), 1.0F + 2if);
  EXPECT_EQ(tensor(7).item<Complex>(), 7.0);
  EXPECT_TRUE(z[1].item<bool>());
  EXPECT_REFUSED(DTypeError, "use real, imag or abs", z[0].item<double>());
  EXPECT_REFUSED(DTypeError, "use real, imag or abs", z.to_vector<float>());
  std::ostringstream text;
  text << z;
  EXPECT_EQ(text.str(), "[ 1.+2.j -0.-3.j]");
}

TEST(Complex, AnOperandKeepsBothParts) {
  std::optional<Operand> kept = Operand(0);
  kept = Operand(2.0 - 1i);
  EXPECT_EQ(full({}, *kept).item<Complex>(), 2.0 - 1i);
  EXPECT_TRUE(equal(tensor(1i), tensor(1i)));
  EXPECT_FALSE(equal(tensor(1i), tensor(2i)));
}

// C++ aligns a complex number only as its parts.
TEST(Complex, MemoryNeedsOnlyTheAlignmentOfAPart) {
  alignas(16) const std::array<double, 5> numbers = {0, 1, 2, 3, 4};
  const Tensor z = borrow(&numbers[1], c128, {2}, {1});
  EXPECT_THAT(z.data<Complex>(), ElementsAre(1.0 + 2i, 3.0 + 4i));
  EXPECT_EQ(z.sum().item<Complex>(), 4.0 + 6i);
}

TEST(Complex, AnUpdateWritesInPlace) {
  Tensor z = random_tensor({100, 100}, c64);
  const void* before = z.data<std::complex<float>>().data();
  z.set(3, 1i);
  EXPECT_THAT(z, AllOf(RunsInKernels(1), MatchesInterpreter()));
  EXPECT_EQ(z.data<std::complex<float>>().data(), before);
}

TEST(Complex, ProductsTakeTheKernelsOfRealOnes) {
  const Tensor a = random_tensor({300, 300}, c64), b = random_tensor({300, 300}, c64, 1);
  EXPECT_THAT(explain(matmul(a, b)),
              AllOf(HasSubstr("packed blocks"), testing::Not(HasSubstr("blocks of 1 x"))));
  EXPECT_THAT(matmul(a, b[0]), AllOf(RunsInKernels(1), MatchesInterpreter()));
}

TEST(Complex, ThePartsTakeTheLastOfTheAxes) {
  EXPECT_EQ((ones(std::vector<int>(31, 1), c64) * 1i).sum().item<Complex>(), 1i);
  EXPECT_REFUSED(ShapeError, "limit of 31", ones(std::vector<int>(32, 1)) * 1i);
}

}  // namespace
}  // namespace plait
