// Loops, branches, calls and maps, each around an operation from the other tables.
#include <array>

#include <absl/strings/substitute.h>
#include <plait/plait.h>

#include "tests/random/operation.h"

namespace plait::fuzz {
namespace {

using absl::Substitute;

// The interpreter's bounds widen with each step.
constexpr int64_t kMostSteps = 40;

// An operation of one operand, which makes the same choices whenever it is recorded.
class Inner {
 public:
  explicit Inner(Call& call) : call_(call), operation_(choose(call.random)) {}

  Tensor operator()(const Tensor& x) {
    const Value operand{.tensor = x, .name = "x"};
    Call call = call_;
    call.result_name = "y";
    call.operands = {&operand};
    const Value value = operation_.record(call);
    require(count_of(value.shape()) <= 4 * call_.count() + 64);
    code_ = value.code;
    depends_on_order_ = value.depends_on_order;
    return value.tensor;
  }

  // `format` has $0 for the operand, and $1 for this as a lambda.
  Value result(Tensor tensor, const char* format) const {
    return {.tensor = std::move(tensor),
            .code = Substitute(format, call_.name(), absl::StrCat("[&](Tensor x) { return ", code_, "; }")),
            .depends_on_order = depends_on_order_};
  }

  bool depends_on_order() const { return depends_on_order_; }

 private:
  static const Operation& choose(Random& random) {
    const std::array tables = {
        movements(), elementwise_operations(), reductions(), contractions(), orderings(), updates(),
        lookups()};
    while (true) {
      const Operation& operation = random.pick(random.pick(tables));
      if (operation.arity == Arity::one) return operation;
    }
  }

  const Call& call_;
  const Operation& operation_;
  std::string code_;
  bool depends_on_order_ = false;
};

// It keeps the dtype, and rounds at most once.
Tensor mixed(const Tensor& a, const Tensor& b) { return a.dtype() == boolean ? a != b : b - a; }

Tensor any_slice(const Call& call) {
  require(call.rank() > 0 && call.size(0) > 0 && call.size(0) <= kMostSteps);
  return call.tensor()[0];
}

Value scanned_by(Call& call) {
  const Tensor first = any_slice(call);
  const bool reverse = call.random.one_in(3);
  Inner inner(call);
  const auto step = [&](const Tensor& state, const Tensor& x) {
    const Tensor next = mixed(state, x);
    return std::pair(next, inner(next));
  };
  return inner.result(
      scan(step, first, call.tensor(), {.reverse = reverse}).second,
      reverse ? "scan(/* state = x - state; y = ($1)(state) */, $0[0], $0, {.reverse = true}).second"
              : "scan(/* state = x - state; y = ($1)(state) */, $0[0], $0).second");
}

// Each slice follows from the one before, in place.
Value recurred(Call& call) {
  any_slice(call);
  const auto step = [](const Tensor& i, Tensor x) {
    x.set(i, mixed(x[i - 1], x[i]));
    return x;
  };
  return {fori_loop(1, call.tensor().extent(0), step, call.tensor()),
          Substitute("fori_loop(1, $0.extent(0), /* x.set(i, x[i] - x[i - 1]) */, $0)", call.name())};
}

// The state moves along an axis, so a large one takes a loop of launches.
Value iterated(Call& call) {
  const int axis = call.any_axis();
  const int64_t count = call.numbers.between(0, 5);
  const Tensor x = call.tensor();
  const auto step = [&](const Tensor& /*i*/, const Tensor& state) { return mixed(state.flip(axis), x); };
  return {fori_loop(0, count, step, x),
          Substitute("fori_loop(0, $1, /* $0 - state.flip($2) */, $0)", call.name(), count, axis)};
}

Value branched(Call& call) {
  const int axis = call.any_axis();
  const bool is_true = call.numbers.one_in(2);
  Inner inner(call);
  const Tensor result = cond(
      full({}, is_true, boolean, call.device), std::ref(inner),
      [&](const Tensor& x) { return inner(x.flip(axis)); }, call.tensor());
  return inner.result(result, is_true ? "cond(/* true */, $1, /* the same of a flip */, $0)"
                                      : "cond(/* false */, $1, /* the same of a flip */, $0)");
}

// In eager code a call is computed at once, so its sums could not be held to the bounds of the whole program.
Value called(Call& call) {
  const Tensor& x = call.tensor();
  Inner inner(call);
  const Function function =
      trace([&](const Tensor& parameter) { return inner(parameter); }, {{x.dtype(), x.shape(), x.device()}});
  require(!inner.depends_on_order());
  return inner.result(function(x).front(), "trace($1, {/* as $0 */})($0)[0]");
}

Value mapped(Call& call) {
  const int axis = call.any_axis();
  Inner inner(call);
  const Tensor result =
      vmap([&](const Tensor& x) { return inner(x); }, {.in_axes = {axis}})({call.tensor()}).front();
  Value value = inner.result(result, "vmap($1, ");
  absl::StrAppend(&value.code, "{.in_axes = {", axis, "}})({", call.name(), "})[0]");
  return value;
}

}  // namespace

std::span<const Operation> regions() {
  static const std::vector<Operation> table = {
      {"scan with a body", Arity::one, 4, scanned_by},
      {"recurrence", Arity::one, 2, recurred},
      {"iteration", Arity::one, 2, iterated},
      {"cond", Arity::one, 2, branched},
      {"call", Arity::one, 2, called},
      {"vmap", Arity::one, 4, mapped},
  };
  return table;
}

}  // namespace plait::fuzz
