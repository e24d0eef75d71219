// Reductions: alone, broadcast back over their operands, and over tables of pairs.
#include <array>

#include <absl/strings/substitute.h>
#include <plait/plait.h>

#include "tests/random/operation.h"

namespace plait::fuzz {
namespace {

using absl::Substitute;

struct Reducer {
  const char* name;
  Tensor (*function)(Arg, const Axes&, KeepDims);
  bool takes_empty;
  bool rounds = false;
};

Tensor variance(Arg x, const Axes& axes, KeepDims keep) { return var(x, axes, keep); }
Tensor deviation(Arg x, const Axes& axes, KeepDims keep) { return stddev(x, axes, keep); }

// The commonest stand here several times.
constexpr auto kReducers = std::to_array<Reducer>({
    {"sum", sum, true, true},
    {"sum", sum, true, true},
    {"sum", sum, true, true},
    {"sum", sum, true, true},
    {"mean", mean, true, true},
    {"prod", prod, true, true},
    {"max", max, false},
    {"max", max, false},
    {"min", min, false},
    {"argmax", argmax, false},
    {"argmin", argmin, false},
    {"any", any, true},
    {"all", all, true},
    {"logsumexp", logsumexp, true, true},
    {"var", variance, true, true},
    {"stddev", deviation, true, true},
});

Value rounded(const Tensor& tensor, std::string code) {
  return {.tensor = tensor, .code = std::move(code), .depends_on_order = true};
}

Value reduce(Random& random, const Tensor& x, const std::string& code, const std::vector<int>& axes,
             bool keep) {
  const Reducer& reducer = random.pick(kReducers);
  for (const int axis : axes) require(reducer.takes_empty || number_behind(x.extent(axis)) > 0);
  const Tensor result = reducer.function(x, axes, keep ? keepdims : KeepDims::no);
  return {.tensor = result,
          .code = Substitute("$0($1, $2$3)", reducer.name, code,
                             axes.empty() ? "std::vector<int>()" : spell(axes), keep ? ", keepdims" : ""),
          .depends_on_order = reducer.rounds && is_inexact(result)};
}

Value reduced(Call& call) {
  require(call.rank() > 0 || call.random.one_in(8));
  const std::vector<int> axes = call.random.subset(call.rank());
  return reduce(call.random, call.tensor(), call.name(), axes, call.random.one_in(2));
}

Value centered(Call& call) {
  require(call.rank() > 0);
  const std::vector<int> axes = call.random.subset(call.rank());
  const Value statistic = reduce(call.random, call.tensor(), call.name(), axes, true);
  return {.tensor = call.tensor() - statistic.tensor,
          .code = Substitute("$0 - $1", call.name(), statistic.code),
          .depends_on_order = statistic.depends_on_order};
}

// As distances between two sets of points are: a table of differences, reduced along one axis.
Value pairwise(Call& call) {
  constexpr int64_t kMaxPairs = 400'000;
  require(call.shape() == call.operands[1]->shape());
  const int axis = call.any_axis();
  const int64_t count = call.numbers.between(call.shape()[axis] / 2, call.shape()[axis]);
  require(call.count() * count <= kMaxPairs);
  const Tensor table =
      call.tensor(0).unsqueeze(axis + 1) - call.tensor(1).narrow(axis, 0, count).unsqueeze(axis);
  const std::string code = Substitute("$0.unsqueeze($1) - $2.narrow($3, 0, $4).unsqueeze($3)", call.name(0),
                                      axis + 1, call.name(1), axis, count);
  return reduce(call.random, table, code, {call.random.below(table.ndim())}, false);
}

Value products(Call& call) {
  require(call.rank() == 2 && call.shape() == call.operands[1]->shape());
  return rounded((call.tensor(0).unsqueeze(1) * call.tensor(1).unsqueeze(0)).sum(2),
                 Substitute("($0.unsqueeze(1) * $1.unsqueeze(0)).sum(2)", call.name(0), call.name(1)));
}

Value softened(Call& call) {
  const int axis = call.any_axis();
  const bool logarithm = call.random.one_in(3);
  return rounded(logarithm ? log_softmax(call.tensor(), axis) : softmax(call.tensor(), axis),
                 Substitute("$0softmax($1, $2)", logarithm ? "log_" : "", call.name(), axis));
}

Value normalized(Call& call) {
  require(call.rank() > 0);
  if (call.random.one_in(2))
    return rounded(layer_norm(call.tensor()), Substitute("layer_norm($0)", call.name()));
  const int64_t width = call.shape().back();
  return rounded(rms_norm(call.tensor(), linspace(1, 2, call.tensor().extent(-1), f32, call.device)),
                 Substitute("rms_norm($0, linspace(1, 2, $1))", call.name(), width));
}

}  // namespace

std::span<const Operation> reductions() {
  static const std::vector<Operation> table = {
      {"reduce", Arity::one, 10, reduced},
      {"subtract a statistic", Arity::one, 4, centered},
      {"reduce pairs", Arity::two_alike, 2, pairwise},
      {"softmax", Arity::one, 2, softened},
      {"norm", Arity::one, 1, normalized},
  };
  return table;
}

const Operation& table_of_products() {
  static const Operation operation = {"table of products", Arity::two_alike, 1, products};
  return operation;
}

}  // namespace plait::fuzz
