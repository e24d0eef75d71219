#include <cstdint>
#include <string>
#include <utility>

#include "tests/frontend/expectations.h"

namespace plait {
namespace {

template <class T>
concept CanTakeMaxWith = requires(Tensor x, T other) { max(x, other); };
template <class T>
concept CanBeAssigned = requires(Tensor x) { std::declval<T>() = x; };
template <class T>
concept HasData = requires { std::declval<T>().template data<float>(); };

template <class T>
concept CanSumOver = requires(Tensor x, T axis) { x.sum(axis); };
template <class T>
concept CanSortAlong = requires(Tensor x, T axis) { sort(x, axis); };
template <class T>
concept CanNameAnAxis = requires(Tensor x, T axis) { softmax(x, axis), cumsum(x, axis), x.unsqueeze(axis); };
template <class T>
concept CanListAnAxis = requires(Tensor x, T axis) { x.sum({0, axis}); };

static_assert(CanSumOver<int> && !CanSumOver<bool> && CanSortAlong<int> && !CanSortAlong<bool>);
static_assert(CanNameAnAxis<size_t> && !CanNameAnAxis<bool> && !CanNameAnAxis<double>);
static_assert(CanListAnAxis<int> && !CanListAnAxis<bool>);
static_assert(!CanTakeMaxWith<int> && !CanTakeMaxWith<Tensor> && CanTakeMaxWith<Axes>);
static_assert(CanBeAssigned<Tensor&> && !CanBeAssigned<Tensor>);
static_assert(HasData<const Tensor&> && !HasData<Tensor>);
static_assert(!std::is_convertible_v<bool, Index> && !std::is_convertible_v<Tensor, bool>);

std::string message_of(const std::function<void()>& call) {
  try {
    call();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

std::string here(Caller caller = Caller::current()) {
  return "arguments_test.cc:" + std::to_string(caller.line()) + ": ";
}

TEST(Errors, NameTheLineTheOpAndTheShapes) {
  const Tensor x = zeros({2, 3, 4});
  const Tensor y = zeros({2, 3});
  const auto [sum_message, sum_line] = std::pair(message_of([&] { x + y; }), here());
  EXPECT_EQ(sum_message,
            sum_line + "add: cannot broadcast f32[2, 3, 4] with f32[2, 3]: the last axes are 4 and 3");
  const auto [axis_message, axis_line] = std::pair(message_of([&] { y.flip(2); }), here());
  EXPECT_EQ(axis_message, axis_line + "flip: axis 2 is out of range for f32[2, 3]");
  const auto [index_message, index_line] = std::pair(message_of([&] { y[2]; }), here());
  EXPECT_EQ(index_message, index_line + "index: 2 is out of range for axis 0 of f32[2, 3]");
  EXPECT_REFUSED(ShapeError, "greater: cannot broadcast f32[2, 3] with i64[4, 1]: axes -2 are 2 and 4",
                 y > zeros({4, 1}, i64));
  EXPECT_REFUSED(ShapeError, "where: cannot broadcast f32[3] with f32[2]",
                 where(ones({2, 1}, boolean), y[0], ones({2})));
}

TEST(Errors, EveryOpRefusesAnUndefinedTensor) {
  const Tensor u;
  const Tensor x = ones({2});
  const std::vector<std::function<void()>> calls = {[&] { u + 1; },
                                                    [&] { x* u; },
                                                    [&] { exp(u); },
                                                    [&] { floor(u); },
                                                    [&] { abs(u); },
                                                    [&] { gelu(u); },
                                                    [&] { pow(u, 2); },
                                                    [&] { logical_or(x, u); },
                                                    [&] { where(u, 1, 2); },
                                                    [&] { clip(x, u); },
                                                    [&] { u.astype(f32); },
                                                    [&] { u.sum(); },
                                                    [&] { u.var(0); },
                                                    [&] { softmax(u); },
                                                    [&] { layer_norm(x, u); },
                                                    [&] { u.reshape({1}); },
                                                    [&] { u.flatten(); },
                                                    [&] { u.permute(0); },
                                                    [&] { u.t(); },
                                                    [&] { u.flip(0); },
                                                    [&] { u.expand({2}); },
                                                    [&] { u.broadcast_to({2}); },
                                                    [&] { u[0]; },
                                                    [&] { u.contiguous(); },
                                                    [&] { concat({x, u}); },
                                                    [&] { stack({u, x}); },
                                                    [&] { unstack(u); },
                                                    [&] { split(u, 1); },
                                                    [&] { pad(x, {{1, 1}}, u); },
                                                    [&] { tile(u, {2}); },
                                                    [&] { tril(u); },
                                                    [&] { meshgrid({x, u}); },
                                                    [&] { full({2}, u); },
                                                    [&] { full({2}, u, f32); },
                                                    [&] { zeros_like(u); },
                                                    [&] { arange(0, u); },
                                                    [&] { u.item<int>(); },
                                                    [&] { u.to_vector<int>(); },
                                                    [&] { u.to_bytes(); },
                                                    [&] { equal(x, u); },
                                                    [&] { allclose(x, u); },
                                                    [&] { save_npy("never.npy", u); }};
  for (size_t i = 0; i < calls.size(); ++i)
    EXPECT_TRUE(is_refused(calls[i], typeid(Error), "holds nothing", __FILE__)) << i;
}

TEST(Errors, RankAndSizeAreLimited) {
  const Tensor deepest = ones(std::vector<int64_t>(32, 1));
  EXPECT_TRUE(holds((deepest + deepest).sum(), {2}));
  EXPECT_REFUSED(ShapeError, "zeros: rank 33 is above the limit of 32", zeros(std::vector<int64_t>(33, 1)));
  EXPECT_REFUSED(ShapeError, "rank 33", deepest.unsqueeze(0));
  EXPECT_REFUSED(ShapeError, "rank 33", deepest[newaxis]);
  EXPECT_REFUSED(ShapeError, "rank 33", stack({deepest}));
  EXPECT_REFUSED(ShapeError, "the shape [2, -1] has a negative extent", ones({2, -1}));

  constexpr int64_t kHuge = int64_t{1} << 62;
  const Tensor widest = zeros({kHuge}, u8);
  EXPECT_REFUSED(ShapeError, "63 bits", zeros({kHuge}));
  EXPECT_REFUSED(ShapeError, "63 bits", zeros({kHuge, 0, kHuge}));
  EXPECT_REFUSED(ShapeError, "63 bits", widest.astype(f32));
  EXPECT_REFUSED(ShapeError, "63 bits", exp(widest));
  EXPECT_REFUSED(ShapeError, "63 bits", widest + widest.unsqueeze(1));
  EXPECT_REFUSED(ShapeError, "63 bits", widest.expand({4, kHuge}));
  EXPECT_REFUSED(ShapeError, "63 bits", concat({widest, widest}));
  EXPECT_REFUSED(ShapeError, "63 bits", zeros({0}).reshape({kHuge, 4}));
  EXPECT_REFUSED(ShapeError, "63 bits", eye(kHuge));
}

TEST(Errors, OnlyTheCpuIsAvailable) {
  const Device gpu{Device::Kind::cuda, 1};
  EXPECT_REFUSED(DeviceError, "zeros: cuda:1 is not available", zeros({1}, f32, gpu));
  EXPECT_REFUSED(DeviceError, "cuda:1", full({1}, 2, none, gpu));
  EXPECT_REFUSED(DeviceError, "cuda:1", arange(0, 2, 1, none, gpu));
  EXPECT_REFUSED(DeviceError, "cuda:1", linspace(0, 1, 2, f32, gpu));
}

TEST(Shapes, AreValuesAtAnyRank) {
  for (const size_t rank : {0, 1, 5, 6, 40}) {
    const std::vector<int64_t> extents(rank, 3);
    Shape original = extents;
    const Shape copied = original;
    const Shape moved = std::move(original);
    original = {1, 2, 3, 4, 5, 6, 7};
    EXPECT_EQ(std::vector(copied.begin(), copied.end()), extents);
    EXPECT_EQ(moved, copied);
    EXPECT_NE(original, copied);
    original = copied;
    EXPECT_EQ(original, copied);
  }
  const Shape shape = {2, 3};
  EXPECT_EQ(shape[-1], 3);
  EXPECT_THROW(shape[2], ShapeError);
  EXPECT_THROW(shape[-3], ShapeError);
}

TEST(Shapes, OutliveTheirTensor) {
  Tensor x = zeros({2, 3});
  const auto& shape = x.shape();
  const auto& of_a_temporary = (x + 1).t().shape();
  x = ones({5, 6, 7}).eval();
  EXPECT_EQ(shape, Shape({2, 3}));
  EXPECT_EQ(of_a_temporary, Shape({3, 2}));
  EXPECT_EQ(std::vector<int64_t>(x.shape().begin(), x.shape().end()), std::vector<int64_t>({5, 6, 7}));
}

TEST(Operands, KeepTheirTensor) {
  Tensor bound = tensor(2.f);
  const std::optional<Operand> low = bound - 1, high = bound;
  const Operand fill = bound * 10;
  bound = tensor(100.f);
  EXPECT_TRUE(holds(clip(counting({4}), low, high), {1, 1, 2, 2}));
  EXPECT_TRUE(holds(full({1}, fill), {20}));
}

TEST(Creation, CopiesASpan) {
  std::vector<int16_t> buffer = {1, 2, 3, 4};
  const Tensor sum = tensor(std::span(buffer), {2, 2}).sum(0), row = tensor(buffer);
  buffer.assign(4, 0);
  EXPECT_TRUE(holds(sum, {4, 6}));
  EXPECT_TRUE(holds(row, i16, {1, 2, 3, 4}));
  EXPECT_REFUSED(ShapeError, "", tensor(buffer, {3}));
}

TEST(Extents, HaveCheckedArithmetic) {
  const Extent n = 7;
  EXPECT_EQ(Shape({n + 1, 1 - n, n * 2, n / 2, -n / 2, n / -1}), Shape({8, -6, 14, 3, -4, -7}));
  EXPECT_THROW(n + INT64_MAX, ShapeError);
  EXPECT_THROW(n - INT64_MIN, ShapeError);
  EXPECT_THROW(n * INT64_MAX, ShapeError);
  EXPECT_THROW(n / 0, ShapeError);
  EXPECT_THROW(Extent(INT64_MIN) / -1, ShapeError);
  EXPECT_THROW(Extent{UINT64_MAX}, ShapeError);
}

}  // namespace
}  // namespace plait
