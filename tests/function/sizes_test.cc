// A traced function gives what its C++ gives eagerly, at every size, and refuses the sizes that that refuses.
#include <algorithm>
#include <cmath>
#include <functional>
#include <optional>

#include <gtest/gtest.h>
#include <plait/plait.h>

#include "tests/support/random_tensor.h"

namespace plait {
namespace {

// Of a matrix, and of an extent that is given at the call.
struct Case {
  const char* name;
  std::function<Tensors(const Tensor& x, Extent k)> body;
};

Tensors slices(const Tensor& x, Extent /*k*/) {
  return {x[Slice(2)] + x[Slice(1, -1)] + x[Slice(none, -2)], x[{Slice(none, 3), Slice(-2)}],
          x[{Slice(none, none, -2), Slice(1, none, 3)}]};
}

Tensors stencil(const Tensor& x, Extent /*k*/) {
  const Tensor padded = pad(x, {{1, 1}, {1, 1}}, 7);
  const Slice before(none, -2), middle(1, -1), after(2);
  return {
      padded[{before, middle}] + padded[{after, middle}] + padded[{middle, before}] + padded[{middle, after}],
      padded};
}

Tensors updates(const Tensor& x, Extent k) {
  Tensor y = x;
  y.set(k, x[0] * 2);
  y.set({Slice(), Slice(k)}, k);
  y += 1;
  return {y};
}

const std::vector<Case>& cases() {
  static const std::vector<Case> kCases = {
      {"elementwise",
       [](const Tensor& x, Extent k) { return Tensors{gelu(x) * k - x.extent(0), x, x > (k - 2)}; }},
      {"sums", [](const Tensor& x,
                  Extent) { return Tensors{x.sum(), x.sum(0), x.mean(1), (x > 1).any(0), (x > 0).all(1)}; }},
      {"statistics",
       [](const Tensor& x, Extent) { return Tensors{x.var(0), x.stddev(1, keepdims, 1), logsumexp(x, 1)}; }},
      {"extremes", [](const Tensor& x, Extent) { return Tensors{x.max(1), x.argmin(1)}; }},
      {"norms",
       [](const Tensor& x, Extent) { return Tensors{softmax(x), layer_norm(x), log_softmax(x, 0)}; }},
      {"slices", slices},
      {"offsets", [](const Tensor& x,
                     Extent k) { return Tensors{x[Slice(k)], x[{Slice(none, k - 2), Slice(k, none, -1)}]}; }},
      {"positions", [](const Tensor& x,
                       Extent k) { return Tensors{x[k], x[-1], x.narrow(1, k - 1, 1), x[x.extent(0) - 2]}; }},
      {"stencil", stencil},
      {"borders",
       [](const Tensor& x, Extent k) {
         const Padding padding = {{k, 2}, {1, k}};
         return Tensors{pad(x, padding, PadMode::edge), pad(x, padding, PadMode::reflect),
                        pad(x, padding, PadMode::wrap), pad(x, padding, PadMode::symmetric)};
       }},
      {"reshapes",
       [](const Tensor& x, Extent) {
         return Tensors{x.t().flatten() + 1, x.reshape({x.extent(1), x.extent(0)}).t() - x,
                        x.unsqueeze(1).expand({-1, 2, -1}).flatten(0, 1)};
       }},
      {"halves",
       [](const Tensor& x, Extent) { return Tensors{x.reshape({-1, 2}).sum(1), split(x.flatten(), 2)[1]}; }},
      {"joins",
       [](const Tensor& x, Extent k) {
         return Tensors{concat({x, x[Slice(k)], ones({1, x.extent(1)})}), stack({x, -x}, 1)};
       }},
      {"many_parts",
       [](const Tensor& x, Extent k) {
         return Tensors{concat({x, x[Slice(k)], -x, x, x + 1, x, x, x * 2, x, x})};
       }},
      {"repeats",
       [](const Tensor& x, Extent k) {
         return Tensors{tile(x, {k, 2}), repeat(x, k, 1), roll(x, 5, 0), roll(x, -3)};
       }},
      {"empty_parts",
       [](const Tensor& x, Extent k) {
         const Extent rows = x.extent(0);
         return Tensors{repeat(x.sum(0), rows).narrow(0, rows * k * 100000000, rows).sum()};
       }},
      {"last_rows",
       [](const Tensor& x, Extent k) {
         return Tensors{stack({x[Slice(-1)], ones({1, x.extent(1)})}), logical_and(x, k), x.t().contiguous()};
       }},
      {"triangles",
       [](const Tensor& x, Extent) { return Tensors{tril(x, 1), diagonal(x, -1), x.flip({0, 1})}; }},
      {"windows", [](const Tensor& x, Extent) { return Tensors{x.unfold(1, 3, 2).sum(-1)}; }},
      {"formulas",
       [](const Tensor& x, Extent k) {
         const Extent rows = x.extent(0);
         return Tensors{arange(rows - 2), arange(k, rows, 2),  arange(rows, k, -3), linspace(1, 2, rows),
                        eye(k),           full({k}, rows / 2), zeros({0, rows})};
       }},
      {"updates", updates},
      {"gathers",
       [](const Tensor& x, Extent k) {
         const Tensor rows = arange(k) * 5 % x.extent(0) - x.extent(0);
         return Tensors{take(x * 2, rows).sum(1), x[{Slice(1), arange(k) % x.extent(1)}],
                        one_hot(rows, x.extent(0))};
       }},
      {"scatters",
       [](const Tensor& x, Extent k) {
         const Tensor rows = arange(k) * 2 % x.extent(0);
         Tensor y = x;
         y.set({rows, Slice(1)}, arange(k).unsqueeze(1));
         y.set(y > 1, 0);
         return Tensors{y, scatter_add(x, rows, x[rows])};
       }},
      {"searches", [](const Tensor& x,
                      Extent k) { return Tensors{searchsorted(arange(k), x * 4), searchsorted(x, -x)}; }},
      {"resamplings",
       [](const Tensor& x, Extent k) {
         return Tensors{interpolate(x, {k}), interpolate(x, {x.extent(0) * 2, k}, Interpolation::bilinear)};
       }},
      {"scans", [](const Tensor& x,
                   Extent) { return Tensors{cumsum(x, 0), cummax(x + 1, 1), cumsum(x.flatten(), 0)}; }},
      {"sorts", [](const Tensor& x, Extent k) { return Tensors{sort(x, 0), topk(x.flatten(), k).second}; }},
      {"draws",
       [](const Tensor& x, Extent k) {
         const Tensor key = random_key(1);
         return Tensors{rand(key, x.shape()), randperm(key, k), multinomial(key, x + 1, k, with_replacement)};
       }},
  };
  return kCases;
}

std::optional<Tensors> unless_refused(const std::function<Tensors()>& call) {
  try {
    return call();
  } catch (const ShapeError&) {
    return std::nullopt;
  } catch (const IndexError&) {
    return std::nullopt;
  }
}

// Sums may be in other orders.
void expect_alike(const Tensor& actual, const Tensor& expected) {
  ASSERT_EQ(actual.dtype(), expected.dtype());
  ASSERT_EQ(actual.shape(), expected.shape());
  const std::vector<double> got = actual.to_vector<double>(), wanted = expected.to_vector<double>();
  for (size_t i = 0; i < got.size(); ++i) {
    if (got[i] == wanted[i] || (std::isnan(got[i]) && std::isnan(wanted[i]))) continue;
    ASSERT_NEAR(got[i], wanted[i], 1e-5 * (1 + std::abs(wanted[i]))) << "at " << i;
  }
}

class TracedSizes : public testing::TestWithParam<size_t> {
 protected:
  void check(int64_t rows, int64_t columns, int64_t k) {
    SCOPED_TRACE(testing::Message() << rows << " rows, " << columns << " columns, k = " << k);
    const Tensor x = random_tensor({rows, columns}, f32, rows + k, Elements::few);
    const std::optional<Tensors> expected = unless_refused([&] { return body(x, k); });
    const std::optional<Tensors> actual = unless_refused([&] {
      return std::ranges::count(function.size_names(), "k") > 0 ? function({x}, {{"k", k}}) : function({x});
    });
    ASSERT_EQ(actual.has_value(), expected.has_value());
    if (!actual || !expected) return;
    eval(*expected);
    ASSERT_EQ(actual->size(), expected->size());
    for (size_t i = 0; i < actual->size(); ++i) {
      SCOPED_TRACE(testing::Message() << "result " << i);
      expect_alike((*actual)[i], (*expected)[i]);
    }
    ++accepted;
  }

  const std::function<Tensors(const Tensor&, Extent)> body = cases()[GetParam()].body;
  const Function function =
      trace([&](const Tensors& in) { return body(in[0], "k"); }, {{f32, {"rows", "columns"}}});
  int accepted = 0;
};

TEST_P(TracedSizes, AgreeWithEagerCode) {
  const std::vector<std::array<int64_t, 3>> sizes = {{0, 0, 0}, {0, 4, 1},   {5, 0, 2},  {1, 1, 0},
                                                     {1, 6, 3}, {6, 1, 1},   {2, 3, 1},  {7, 5, 9},
                                                     {4, 9, 0}, {32, 48, 2}, {37, 70, 5}};
  for (const auto& [rows, columns, k] : sizes) check(rows, columns, k);
  if (GetParam() % 3 == 1) check(301, 514, 3);
  EXPECT_GE(accepted, 3);
}

INSTANTIATE_TEST_SUITE_P(Ops, TracedSizes, testing::Range<size_t>(0, cases().size()),
                         [](const auto& instance) { return std::string(cases()[instance.param].name); });

// A short reduction in large work gets a kernel for its one extent, but the last plan must serve all sizes.
TEST(TracedFrames, HaveAMeanHoweverManyThereAre) {
  const Function mean =
      trace([](const Tensors& in) { return Tensors{in[0].mean(0)}; }, {{f32, {"n", 1024, 1024}}});
  for (const int64_t frames : {1, 2, 16}) {
    const Tensor counts = arange(frames, f32).reshape({frames, 1, 1}).broadcast_to({frames, 1024, 1024});
    EXPECT_TRUE(equal(mean({counts})[0], full({1024, 1024}, static_cast<float>(frames - 1) / 2))) << frames;
  }
}

}  // namespace
}  // namespace plait
