// Derivatives and maps of loops and branches. EXPECT_DERIVATIVES also takes each through the transformations,
// and puts it inside a scan.
#include <gmock/gmock.h>

#include "tests/frontend/costs.h"
#include "tests/frontend/expectations.h"
#include "tests/gradients/derivatives.h"

namespace plait {
namespace {

using Step = std::pair<Tensor, Tensor>;

Tensors recurrent(const Tensor& first, const Tensor& xs, const Tensor& w, const Tensor& u, const Tensor& bias,
                  bool reverse = false) {
  const auto step = [&](const Tensor& h, const Tensor& x) {
    const Tensor next = tanh((matmul(h, w) + matmul(x, u)) * 0.2 + bias);
    return Step(next, next * h);
  };
  const auto [last, ys] = scan(step, first, xs, {.reverse = reverse});
  return {last, ys};
}

TEST(LoopGradients, OfStatesSlicesAndCapturedTensors) {
  EXPECT_DERIVATIVES(random_point({{3}, {4, 2}, {3, 3}, {2, 3}, {3}}), recurrent(a, b, c, d, e));
  EXPECT_DERIVATIVES(random_point({{3}, {1, 2}, {3, 3}, {2, 3}, {3}}), recurrent(a, b, c, d, e, true)[0]);
}

TEST(LoopGradients, OfProductsThatAreTakenOutOfTheLoop) {
  EXPECT_DERIVATIVES(random_point({{2, 32}, {3, 2, 40}, {32, 32}, {40, 32}, {32}}),
                     recurrent(a, b, c, d, e, true));
}

TEST(LoopGradients, OfFormulasOfSlicesThatAreComputedAhead) {
  const Tensors at = random_point({{7, 40}, {40, 30}, {30}});
  const auto step = [](const Tensor& x, const Tensor& w, const Tensor& i, const Tensor& h) {
    return sin(h) + matmul(relu(layer_norm(x[{5 - 2 * i}]) + x[{i}]), w);
  };
  const TensorFunction loop =
      FUNCTION(fori_loop(0, 3, [&](const Tensor& i, const Tensor& h) { return step(a, b, i, h); }, c));
  Tensor unrolled = at[2];
  for (int i = 0; i < 3; ++i) unrolled = step(at[0], at[1], tensor(i), unrolled);
  EXPECT_TRUE(are_close(loop(at), {unrolled}));
  EXPECT_TRUE(has_its_derivatives(loop, at));
}

TEST(LoopGradients, OfStatesThatPassSwapOrAreIgnored) {
  const auto shuffle = [](const Tensor& x, const Tensor& y, const Tensor& z) {
    const auto body = [&](const Tensor& i, const Tensors& s) {
      return Tensors{s[1], sin(s[0]) * s[2], s[2], z, s[4] + i};
    };
    const Tensors last = fori_loop(0, 3, body, {x, y, x, y, zeros({}, i64)});
    return Tensors{last[0] * last[4], last[3]};
  };
  EXPECT_DERIVATIVES(random_point({{2}, {2}, {2}}), shuffle(a, b, c));
}

TEST(LoopGradients, OfIndexingByTheCounter) {
  const auto indexes = [](const Tensor& x, const Tensor& first) {
    const auto body = [&](const Tensor& i, const Tensor& y) {
      const Extent k = as_extent(i);
      const Tensor read =
          x[{i}] * x[{2 * i + 1}] + x[{i % 2}] + x[Slice(k, k + 3)].prod() + take(x, (i * i) % 7);
      return with(y, {i}, sin(y[{i - 1}]) * read);
    };
    return fori_loop(1, 4, body, first);
  };
  EXPECT_DERIVATIVES(random_point({{8}, {5}}), indexes(a, b));
}

Tensor forward_substitution(const Tensor& lower, const Tensor& right) {
  const auto body = [&](const Tensor& i, const Tensor& x) {
    const Slice before(none, as_extent(i));
    return with(x, {i}, (x[{i}] - matmul(lower[{i, before}], sin(x[before]))) / (lower[{i, i}] + 4));
  };
  return fori_loop(0, right.extent(0), body, right);
}

TEST(LoopGradients, OfShapesThatChangeWithTheCounter) {
  EXPECT_DERIVATIVES(random_point({{4, 4}, {4}}), forward_substitution(a, b));
}

TEST(LoopGradients, OfNestedLoops) {
  const auto triangle = [](const Tensor& x, const Tensor& first) {
    const auto row = [&](const Tensor& i, const Tensor& total) {
      return fori_loop(
          0, i, [&](const Tensor& j, const Tensor& s) { return sin(s) * x[{i, j}] + first; }, total);
    };
    return fori_loop(0, 4, row, first);
  };
  EXPECT_DERIVATIVES(random_point({{4, 4}, {}}), triangle(a, b));
}

TEST(LoopGradients, OfCompositeOpsOnCapturedTensors) {
  const auto decode = [](const Tensor& first, const Tensor& keys, const Tensor& logits) {
    const auto body = [&](const Tensor& i, const Tensor& q) {
      return layer_norm(attention(q, keys, keys)) * cross_entropy(logits, i);
    };
    return fori_loop(0, 2, body, first);
  };
  EXPECT_DERIVATIVES(random_point({{2, 3}, {4, 3}, {3}}), decode(a, b, c));
}

TEST(LoopGradients, KeepTheRulesAtKinks) {
  const auto body = [](const Tensor& /*i*/, const Tensor& x) { return relu(x) + 2 * stop_gradient(x); };
  EXPECT_TRUE(
      holds(grad([&](const Tensor& x) { return fori_loop(0, 3, body, x).sum(); }, tensor({0., 1.})), {0, 1}));
}

TEST(LoopGradients, HaveNamedCountsInATrace) {
  const TensorFunction gradients = [](const Tensors& at) {
    return grad([](const Tensors& in) { return recurrent(in[0], in[1], in[2], in[3], in[4])[1].sum(); }, at);
  };
  const Function traced = trace(gradients, {Spec{f64, {"b", 32}}, Spec{f64, {"t", "b", 40}},
                                            Spec{f64, {32, 32}}, Spec{f64, {40, 32}}, Spec{f64, {32}}});
  for (const int steps : {5, 1, 0}) {
    const Tensors at = random_point({{3, 32}, {steps, 3, 40}, {32, 32}, {40, 32}, {32}});
    EXPECT_TRUE(are_close(traced(at), gradients(at))) << steps;
  }
}

// Stacking the state, or padding each step's gradient, would take 2,000 times its size.
TEST(LoopGradients, StackOnlyTheSlicesOfALargeState) {
  const Tensor x = random_tensor({2000, 8}, f64);
  const auto total = [](const Tensor& input) {
    const auto body = [&](const Tensor& i, const Tensor& y) {
      return with(y, {i}, sin(y[{i - 1}]) * input[{i % 7}]);
    };
    return fori_loop(1, 2000, body, input).sum();
  };
  const Tensor gradient = grad(total, x);
  EXPECT_LT(cost_of([&] { gradient.eval(); }).bytes_allocated, 10 * x.nbytes());
}

TEST(LoopGradients, StackOnlyTheSlicesThatABranchReads) {
  const Tensor x = random_tensor({2000, 8}, f64);
  const auto total = [](const Tensor& input) {
    const auto body = [&](const Tensor& i, const Tensor& y) {
      const auto update = [&](const Tensor& old) { return with(old, {i}, sin(old[{i - 1}]) * input[{i}]); };
      return cond(y[{i, 0}] > 0, update, [](const Tensor& old) { return old; }, y);
    };
    return fori_loop(1, input.extent(0), body, input).sum();
  };
  const Tensor gradient = grad(total, x);
  EXPECT_LT(cost_of([&] { gradient.eval(); }).bytes_allocated, 12 * x.nbytes());
  EXPECT_DERIVATIVES({x[Slice(none, 6)]}, total(a));
}

// A sum across the ensemble at each step would take launches at each step.
TEST(LoopGradients, OfWhatAnEnsembleSharesAreSummedAfterTheLoop) {
  const auto member = [](const Tensor& start, const Tensor& rate, const Tensor& mixing,
                         const Tensor& forces) {
    const auto step = [&](const Tensor& s, const Tensor& force) {
      return Step(sin(s * rate + matmul(mixing, s) * 0.1) * force, s.sum());
    };
    return scan(step, start, forces).first;
  };
  const TensorFunction ensemble = vmap(member, {{0, none, none, none}});
  EXPECT_TRUE(has_its_derivatives(ensemble, random_point({{20, 2}, {}, {2, 2}, {3}})));
  const Tensors at = random_point({{1000, 2}, {}, {2, 2}, {100}});
  const Tensors gradients = grad([&](const Tensors& in) { return ensemble(in)[0].sum(); }, at);
  EXPECT_LT(cost_of([&] { eval(gradients); }).kernels_launched, 12);
}

// A step has one product each way. The other four are outside the loops.
TEST(LoopGradients, LeaveOnlyTheRecurrentProductsInTheLoops) {
  const auto launches = [](int steps) {
    const Tensors at =
        random_point({{8, 512}, {steps, 8, 256}, {512, 512}, {256, 512}, {512}}, Elements::ordinary, f32);
    Profiler profiler;
    eval(grad([](const Tensors& in) { return recurrent(in[0], in[1], in[2], in[3], in[4])[1].sum(); }, at));
    int64_t products = 0;
    for (const KernelProfile& kernel : profiler.kernels())
      products += kernel.name.find("dot") != std::string::npos ? kernel.calls : 0;
    return products;
  };
  EXPECT_EQ(launches(30) - launches(20), 2 * 10);
}

TEST(LoopGradients, RunTheForwardLoopOnce) {
  const Tensors at =
      random_point({{64, 256}, {20, 64, 256}, {256, 256}, {256, 256}, {256}}, Elements::ordinary, f32);
  const Loss loss = [](const Tensors& in) { return recurrent(in[0], in[1], in[2], in[3], in[4])[1].sum(); };
  const int64_t alone = cost_of([&] { eval(grad(loss, at)); }).kernels_launched;
  auto [value, results] = value_and_grad(loss, at);
  results.push_back(value);
  EXPECT_LT(cost_of([&] { eval(results); }).kernels_launched, alone + 20);
}

TEST(LoopGradients, AreRightAfterTheResultsWereRead) {
  const Tensors at = random_point({{3}, {4, 2}, {3, 3}, {2, 3}, {3}});
  const TensorFunction f = FUNCTION(recurrent(a, b, c, d, e));
  auto [results, pullback] = vjp(f, at);
  results[0].eval();
  const Tensors wanted = vjp(f, at, results).second;
  EXPECT_TRUE(are_close(pullback(results), wanted));
  EXPECT_TRUE(are_close(pullback(results), wanted));
}

TEST(LoopGradients, OfARematerializedBodyStackOnlyItsState) {
  const Tensors at = random_point({{64, 16}, {16, 1024}}, Elements::ordinary, f32);
  const auto bytes = [&](const TensorFunction& block) {
    const auto loss = [&](const Tensor& x, const Tensor& w) {
      return fori_loop(
                 0, 100, [&](const Tensor& /*i*/, const Tensor& h) { return block({h, w})[0]; }, x)
          .sum();
    };
    return cost_of([&] { eval(grad(loss, at)); }).bytes_allocated;
  };
  const TensorFunction block = FUNCTION(matmul(tanh(matmul(a, b)), b.t()) * 1e-3);
  EXPECT_LT(5 * bytes(remat(block)), bytes(block));
}

Tensor root_or_square(const Tensor& x, const Tensor& scale) {
  return cond(
      x > 0, [&](const Tensor& y) { return sqrt(y) * scale; }, [](const Tensor& y) { return y * y; }, x);
}

TEST(BranchGradients, FollowTheTakenBranch) {
  for (const double x : {2., -2.}) EXPECT_DERIVATIVES((Tensors{tensor(x), tensor(3.)}), root_or_square(a, b));
}

TEST(BranchGradients, InsideALoop) {
  const auto total = [](const Tensor& xs, const Tensor& scale) {
    return fori_loop(
        0, 5, [&](const Tensor& i, const Tensor& s) { return root_or_square(xs[{i}], scale) + sin(s); },
        scale);
  };
  EXPECT_DERIVATIVES((Tensors{tensor({1., -2., 3., -0.5, 2.}), tensor(0.7)}), total(a, b));
}

TEST(MappedBranches, LeakNoNanIntoAnyGradient) {
  const TensorFunction mapped =
      vmap([](const Tensor& x, const Tensor& s) { return root_or_square(x, s); }, {{0, none}});
  for (const Tensor& x : {tensor({4., -3., 9.}), tensor({-1., -2., -3.})}) {
    EXPECT_DERIVATIVES((Tensors{x, tensor(3.)}), mapped({a, b}));
    EXPECT_DERIVATIVES({x}, mapped({a, tensor(3.)}));
  }
}

TEST(MappedBranches, CheckIndicesAndLoopOnlyWhereTheyAreTaken) {
  const Tensor table = tensor({10, 20, 30});
  const auto guarded = [&](const Tensor& i, const Tensor& shared) {
    const auto inside = [&](const Tensor& k) {
      const auto down_to_zero = [](const Tensor& n) {
        return while_loop([](const Tensor& m) { return m != 0; }, [](const Tensor& m) { return m - 1; }, n);
      };
      return take(table, k) + take(table, shared) + down_to_zero(k) + down_to_zero(shared);
    };
    return cond((i >= 0) & (i < 3), inside, [](const Tensor& k) { return k; }, i);
  };
  const TensorFunction mapped = vmap(guarded, {{0, none}});
  EXPECT_TRUE(holds(mapped({tensor({2, 99, -7}), tensor(1)})[0], {50, 99, -7}));
  EXPECT_TRUE(holds(mapped({tensor({5, 99, -7}), tensor(-50)})[0], {5, 99, -7}));
  EXPECT_THROW(mapped({tensor({2, 99}), tensor(50)})[0].to_vector<int32_t>(), IndexError);
}

// The sum of the table from a position to its end, where a further step would be out of range.
Tensor rest_of(const Tensor& table, const Tensor& start) {
  const auto goes_on = [&](const Tensors& s) { return s[0] < table.size(0); };
  const auto step = [&](const Tensors& s) { return Tensors{s[0] + 1, s[1] + take(table, s[0])}; };
  return while_loop(goes_on, step, {start, zeros({}, table.dtype())})[1];
}

TEST(MappedLoops, LetEachElementLeaveByItself) {
  const auto f = [](const Tensor& table, const Tensor& start) { return rest_of(table, start); };
  const Tensor tables = tensor({{1, 2, 4}, {10, 20, 40}}), starts = tensor({0, 2, 3});
  EXPECT_TRUE(holds(vmap(f, {{none, 0}})({tables[0], starts})[0], {7, 4, 0}));
  EXPECT_TRUE(holds(vmap(f, {{0, none}})({tables, tensor(1)})[0], {6, 60}));
  EXPECT_TRUE(holds(vmap(vmap(f, {{none, 0}}), {{0, none}})({tables, starts})[0], {7, 4, 0, 70, 40, 0}));
  EXPECT_TRUE(holds(vmap(vmap(f, {{0, none}}), {{none, 0}})({tables, starts})[0], {7, 70, 4, 40, 0, 0}));
}

TEST(MappedLoops, DoNotRunAnInnerLoopForAnElementThatHasLeft) {
  const auto triangular = [](const Tensor& n) {
    const auto outer = [](const Tensors& s) {
      const Tensors inner = while_loop([](const Tensors& t) { return t[0] != 0; },
                                       [](const Tensors& t) { return Tensors{t[0] - 1, t[1] + 1}; }, s);
      return Tensors{s[0] - 1, inner[1]};
    };
    return while_loop([](const Tensors& s) { return s[0] >= 0; }, outer, {n, n * 0})[1];
  };
  EXPECT_TRUE(holds(vmap(triangular)({tensor({4, -1, 0, 2}).astype(i64)})[0], {10, 0, 0, 3}));
}

TEST(WhileLoops, HaveNoGradientInReverseMode) {
  const auto total = [](const Tensor& table) { return rest_of(table * table, tensor(1)); };
  const Tensor table = tensor({1., 2., 3.});
  EXPECT_REFUSED(Error, "jvp or jacobian", grad(total, table));
  EXPECT_TRUE(holds(jacobian(total, table), {0, 4, 6}));
  EXPECT_TRUE(holds(hessian(total, table), {0, 0, 0, 0, 2, 0, 0, 0, 2}));
  EXPECT_TRUE(holds(jacobian(remat(total), {table})[0][0], {0, 4, 6}));
  EXPECT_TRUE(
      holds(grad([&](const Tensor& x) { return x.sum() * stop_gradient(total(x)); }, table), {13, 13, 13}));
}

}  // namespace
}  // namespace plait
