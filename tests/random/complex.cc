// The operations of other tables, on complex numbers that are made of their float operands.
#include <absl/strings/substitute.h>
#include <plait/plait.h>

#include "tests/random/operation.h"

namespace plait::fuzz {
namespace {

using absl::Substitute;

bool is_complex(const Tensor& x) { return ir::is_complex(static_cast<ir::DType>(x.dtype())); }

// Its real part is x. A stored one has its parts side by side.
Value made_complex(const Value& x, bool is_stored) {
  if (x.tensor.dtype() != f32 && x.tensor.dtype() != f64) return x;
  const Tensor z = make_complex(x.tensor, 1 - x.tensor);
  return {.tensor = is_stored ? z.eval() : z,
          .name = Substitute("make_complex($0, 1 - $0)$1", x.name, is_stored ? ".eval()" : "")};
}

Value record_on_complex(const Operation& inner, bool only_moves, Call& call) {
  Call twin = call;
  std::vector<Value> operands;
  for (const Value* x : call.operands) operands.push_back(made_complex(*x, call.random.one_in(2)));
  require(is_complex(operands.front().tensor));
  Call lifted = twin;
  for (size_t k = 0; k < operands.size(); ++k) lifted.operands[k] = &operands[k];
  Value result = inner.record(lifted);
  if (!is_complex(result.tensor)) return result;
  // A stored sum would count as exact, although a Function may add it up in another order.
  if (call.random.one_in(2) && !result.depends_on_order)
    result = {result.tensor.eval(), Substitute("($0).eval()", result.code)};
  const bool takes_real = call.random.one_in(2);
  result.tensor = takes_real ? real(result.tensor) : imag(result.tensor);
  result.code = Substitute("$0($1)", takes_real ? "real" : "imag", result.code);
  // The interpreter is given the graph after its complex numbers are split, so only the model checks that.
  if (takes_real && only_moves) result.model = inner.record(twin).model;
  return result;
}

// It stands for each of the table's operations that have this arity. Many of those refuse complex numbers.
Operation any_on_complex(const char* name, std::span<const Operation> table, Arity arity, int weight,
                         bool only_moves) {
  std::vector<const Operation*> choices;
  for (const Operation& inner : table) {
    if (inner.arity == arity) choices.insert(choices.end(), inner.weight, &inner);
  }
  return {absl::StrCat("complex ", name), arity, weight, [=](Call& call) {
            return record_on_complex(*choices.at(call.random.below(std::ssize(choices))), only_moves, call);
          }};
}

}  // namespace

std::span<const Operation> complex_operations() {
  using enum Arity;
  static const std::vector<Operation> table = {
      any_on_complex("movement", movements(), one, 6, true),
      any_on_complex("join", movements(), many_alike, 2, true),
      any_on_complex("update", updates(), one, 3, true),
      any_on_complex("look-up", lookups(), one, 3, true),
      any_on_complex("function", elementwise_operations(), one, 4, false),
      any_on_complex("arithmetic", elementwise_operations(), two_broadcast, 6, false),
      any_on_complex("reduction", reductions(), one, 4, false),
      any_on_complex("contraction", contractions(), two_alike, 4, false),
      any_on_complex("scan", orderings(), one, 2, false),
      any_on_complex("loop", regions(), one, 2, false),
  };
  return table;
}

}  // namespace plait::fuzz
