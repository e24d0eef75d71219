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
  if (call.random.one_in(2))
    result = {result.tensor.eval(), Substitute("($0).eval()", result.code), {}, result.depends_on_order};
  const bool takes_real = call.random.one_in(2);
  result.tensor = takes_real ? real(result.tensor) : imag(result.tensor);
  result.code = Substitute("$0($1)", takes_real ? "real" : "imag", result.code);
  // The interpreter is given the graph after its complex numbers are split, so only the model checks that.
  if (takes_real && only_moves) result.model = inner.record(twin).model;
  return result;
}

std::vector<Operation> make_table() {
  std::vector<Operation> table;
  const auto add = [&](std::span<const Operation> others, bool only_moves) {
    for (const Operation& inner : others) {
      table.push_back({"complex " + inner.name, inner.arity, inner.weight, [&inner, only_moves](Call& call) {
                         return record_on_complex(inner, only_moves, call);
                       }});
    }
  };
  for (const auto others : {movements(), updates(), lookups()}) add(others, true);
  for (const auto others : {elementwise_operations(), reductions(), contractions(), orderings(), regions()})
    add(others, false);
  return table;
}

}  // namespace

std::span<const Operation> complex_operations() {
  static const std::vector<Operation> table = make_table();
  return table;
}

}  // namespace plait::fuzz
