#include <cstdint>
#include <sstream>
#include <string>

#include "tests/frontend/expectations.h"

namespace plait {
namespace {

template <class T>
std::string printed(const T& value) {
  std::ostringstream stream;
  stream << value;
  return stream.str();
}

TEST(Reading, ConvertsAsAstypeDoes) {
  // The longer one is converted by a kernel.
  for (const int copies : {1, 20000}) {
    const Tensor x = tile(vector_of({-1.5, 300, kNan, 0}), {copies});
    const auto first_four = [](auto values) { return Values(values.begin(), values.begin() + 4); };
    EXPECT_EQ(first_four(x.to_vector<uint8_t>()), Values({0, 255, 0, 0}));
    EXPECT_EQ(first_four(x.to_vector<long long>()), Values({-1, 300, 0, 0}));
    EXPECT_EQ(first_four(x.to_vector<bool>()), Values({1, 1, 1, 0}));
  }
  for (const DType dtype : kAllDTypes) {
    EXPECT_EQ(vector_of({1}, dtype).item<long double>(), 1);
    EXPECT_EQ(vector_of({1}, dtype).item<char>(), 1);
    EXPECT_TRUE(static_cast<bool>(vector_of({1}, dtype)));
    EXPECT_FALSE(static_cast<bool>(vector_of({0}, dtype)));
  }
}

TEST(Reading, GivesRowMajorOrder) {
  const Tensor x = counting({2, 2}, u8).t();
  EXPECT_EQ(x.to_bytes(), std::vector({std::byte{0}, std::byte{2}, std::byte{1}, std::byte{3}}));
  std::vector<uint8_t> copied(4);
  x.copy_to(std::span(copied));
  EXPECT_EQ(copied, std::vector<uint8_t>({0, 2, 1, 3}));
}

TEST(Reading, RefusesWhatItCannotGive) {
  EXPECT_REFUSED(ShapeError, "item: f32[2] does not have exactly one element", ones({2}).item<float>());
  EXPECT_REFUSED(ShapeError, "exactly one element", ones({0}).item<float>());
  EXPECT_THROW((void)static_cast<bool>(ones({2})), ShapeError);
  EXPECT_REFUSED(MemoryError, "to_vector", zeros({int64_t{1} << 62}, u8).to_vector<double>());
}

TEST(Reading, EqualComparesBytes) {
  for (const DType dtype : kAllDTypes) {
    const Tensor x = vector_of({0, 1, 0, 0}, dtype).reshape({2, 2});
    EXPECT_TRUE(equal(x.t(), x.t().contiguous()));
    EXPECT_FALSE(equal(x.t(), x));
  }
  EXPECT_TRUE(equal(vector_of({kNan}), vector_of({kNan})));
  EXPECT_FALSE(equal(vector_of({0}), vector_of({-0.0})));
  EXPECT_FALSE(equal(ones({1}), ones({1}, f64)));
  EXPECT_FALSE(equal(ones({1}), ones({})));
  EXPECT_TRUE(equal(ones({0}), zeros({0})));
}

TEST(Reading, Allclose) {
  const auto close = [](double a, double b) { return allclose(tensor(a), tensor(b), 0.1, 1); };
  EXPECT_TRUE(close(111, 100));
  EXPECT_FALSE(close(111.5, 100));
  EXPECT_TRUE(close(100, 111.5));
  EXPECT_TRUE(close(kInf, kInf));
  EXPECT_FALSE(close(1, kInf));
  EXPECT_FALSE(close(-kInf, kInf));
  EXPECT_FALSE(close(kNan, kNan));
  EXPECT_TRUE(allclose(ones({2, 3}, u64), ones({3}, i8)));
  EXPECT_REFUSED(ShapeError, "allclose: cannot broadcast", allclose(ones({2}), ones({3})));
}

TEST(Printing, Vocabulary) {
  EXPECT_EQ(printed(Shape{2, 3}) + printed(Shape{}) + printed(bf16) + printed(boolean) + printed(cpu),
            "[2, 3][]bf16boolcpu");
}

TEST(Printing, Scalars) {
  EXPECT_EQ(printed(tensor(true)), "True");
  EXPECT_EQ(printed(tensor(UINT64_MAX)), "18446744073709551615");
  EXPECT_EQ(printed(tensor(2.F)), "2.0");
  EXPECT_EQ(printed(tensor(0.1F)), "0.1");
  EXPECT_EQ(printed(tensor(0.1 + 0.2)), "0.30000000000000004");
  EXPECT_EQ(printed(tensor(1e20)), "1e+20");
  EXPECT_EQ(printed(tensor(-kInf)), "-inf");
}

TEST(Printing, LinesUpColumns) {
  EXPECT_EQ(printed(tensor({true, false})), "[ True False]");
  EXPECT_EQ(printed(tensor({{1, -20}, {300, 4}})), "[[  1 -20]\n [300   4]]");
  EXPECT_EQ(printed(vector_of({1, -2.5, 10.125})), "[ 1.    -2.5   10.125]");
  EXPECT_EQ(printed(vector_of({1.0 / 3}, f64)), "[0.33333333]");
  EXPECT_EQ(printed(vector_of({0.1, 2}, f16)), "[0.1 2. ]");
  EXPECT_EQ(printed(vector_of({kNan, -kInf, -0.0})), "[ nan -inf  -0.]");
  EXPECT_EQ(printed(vector_of({1.5e-5, 1, kInf})), "[1.5e-05 1.0e+00     inf]");
  EXPECT_EQ(printed(vector_of({1e100, 1}, f64)), "[1.e+100 1.e+000]");
  EXPECT_EQ(printed(counting({2, 1, 2}, u8)), "[[[0 1]]\n\n [[2 3]]]");
  EXPECT_EQ(printed(zeros({2, 0})), "[]");
}

TEST(Printing, WrapsLongRows) {
  EXPECT_EQ(printed(counting({26}, i32)),
            "[ 0  1  2  3  4  5  6  7  8  9 10 11 12 13 14 15 16 17 18 19 20 21 22 23\n 24 25]");
}

TEST(Printing, ElidesLongAxesAndComputesOnlyWhatItShows) {
  const Tensor x = arange(int64_t{1} << 40) + 1;
  EXPECT_EQ(printed(x),
            "[            1             2             3 ... 1099511627774 1099511627775\n 1099511627776]");
  EXPECT_FALSE(x.is_evaluated());
  EXPECT_EQ(printed(arange(2000).reshape({1000, 2})),
            "[[   0    1]\n [   2    3]\n [   4    5]\n ...\n [1994 1995]\n [1996 1997]\n [1998 1999]]");
}

}  // namespace
}  // namespace plait
