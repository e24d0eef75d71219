// A typed value in LLVM IR whose operators emit instructions, so that formulas read like formulas. Everything
// here works lane by lane, and nothing carries a fast-math flag. This header needs none of LLVM's.
#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string_view>
#include <variant>
#include <vector>

#include <absl/functional/function_ref.h>

#include "ir/dtype.h"
#include "ir/literal.h"
#include "ir/target.h"

namespace llvm {
class IRBuilderBase;
class LLVMContext;
class Type;
class Value;
}  // namespace llvm

namespace plait::codegen::math {

using ir::DType;

// What the values of one formula share. It outlives them.
struct Context {
  llvm::IRBuilderBase& builder;
  const ir::Target& target;
  int lanes;
};

llvm::Type* llvm_type(llvm::LLVMContext& context, DType dtype, int lanes);

class Value {
 public:
  Value(const Context& context, llvm::Value* value, DType dtype)
      : context_(&context), value_(value), dtype_(dtype) {}

  const Context& context() const { return *context_; }
  const ir::Target& target() const { return context_->target; }
  llvm::Value* get() const { return value_; }
  DType dtype() const { return dtype_; }

  // The literal in every lane, in this value's context.
  Value splat(ir::Literal literal) const;
  Value like(double number) const { return splat(ir::Literal::from_double(number, dtype_)); }
  // What every lane holds, if that is known already.
  std::optional<ir::Literal> constant() const;

  Value reinterpret(DType to) const;
  Value bits() const;  // as the unsigned integer of the same size
  // The machine's own conversion, to neither a boolean nor a half type. A float that becomes an integer must
  // fit in it.
  Value convert(DType to) const;

 private:
  const Context* context_;
  llvm::Value* value_;
  DType dtype_;
};

// A value, or a number that takes the dtype of the value beside it.
class Operand {
 public:
  // NOLINTBEGIN(google-explicit-constructor)
  Operand(Value value) : content_(value) {}
  Operand(double number) : content_(ir::Literal::from_double(number, DType::f64)) {}
  Operand(std::integral auto number)
      : content_(ir::Literal{DType::i64, static_cast<uint64_t>(static_cast<int64_t>(number))}) {}
  // NOLINTEND(google-explicit-constructor)

  const Value* value() const { return std::get_if<Value>(&content_); }
  Value beside(const Value& other) const;

 private:
  std::variant<Value, ir::Literal> content_;
};

// Integers wrap. An integer division truncates and must not trap, and a shift count must be below the width.
Value operator-(Value x);
Value operator~(Value x);
Value operator+(Operand a, Operand b);
Value operator-(Operand a, Operand b);
Value operator*(Operand a, Operand b);
Value operator/(Operand a, Operand b);
Value operator&(Operand a, Operand b);
Value operator|(Operand a, Operand b);
Value operator^(Operand a, Operand b);
Value operator<<(Operand a, Operand b);
Value operator>>(Operand a, Operand b);

// As in C++: with a NaN, only != holds.
Value operator==(Operand a, Operand b);
Value operator!=(Operand a, Operand b);
Value operator<(Operand a, Operand b);
Value operator<=(Operand a, Operand b);
inline Value operator>(Operand a, Operand b) { return b < a; }
inline Value operator>=(Operand a, Operand b) { return b <= a; }

Value select(Value condition, Operand if_true, Operand if_false);
inline Value is_nan(Value x) { return x != x; }  // NOLINT(misc-redundant-expression)

// One instruction each. They give `x` when the two are equal or unordered, so a NaN in `x` passes through.
inline Value at_least(Value x, Operand bound) { return select(bound > x, bound, x); }
inline Value at_most(Value x, Operand bound) { return select(bound < x, bound, x); }
inline Value clamp(Value x, Operand low, Operand high) { return at_most(at_least(x, low), high); }

// On f32 and f64. Where the target has no instruction, LLVM calls libm.
Value abs(Value x);
Value copysign(Operand magnitude, Operand sign);
Value floor(Value x);
Value ceil(Value x);
Value round(Value x);  // ties to even
Value trunc(Value x);
Value sqrt(Value x);
Value fma(Operand a, Operand b, Operand c);

// Between f32 and f16, for a target that has the instructions.
Value native_from_f16(Value x);
Value native_to_f16(Value x);
// Likewise from f32 to bf16. It gives zero for a subnormal.
Value native_to_bf16(Value x);
// Joins each lane of a 16-bit value and 16 zeros below it into a u32, by one shuffle.
Value in_high_halves(Value x);

// function(x), lane by lane. If `x` is one number in every lane, LLVM sees that the result is too.
Value keeping_uniform(Value x, absl::FunctionRef<Value(Value)> function);

// Calls a function of libm on each lane. `name` is that of the f64 function.
Value call_libm(std::string_view name, std::span<const Value> arguments);

// A value, an integer parameter, or a table of floats, which is repeated to fill a register.
using IntrinsicArgument = std::variant<Value, int, std::span<const double>>;

// Calls a target's intrinsic, which has a fixed number of lanes, as often as it takes to cover the values.
// It must work lane by lane, as the lanes left over hold anything.
Value call_intrinsic(const Context& context, std::string_view name, DType result,
                     std::initializer_list<IntrinsicArgument> arguments);

// The f64 table[index]. The index is an i32, and inside the table in every lane.
Value gather(std::span<const double> table, Value index);

// formula(arguments), by calls to a function that takes a register of each. A kernel compiles that once,
// however many lanes and places use it. The name stands for the formula, which captures nothing. The
// arguments and the result have one dtype.
using Formula = Value (*)(std::span<const Value>);
Value out_of_line(std::string_view name, Formula formula, std::initializer_list<Value> arguments);

// select(condition, rare(), usual), but the code of rare() runs only when some lane needs it.
Value select_rarely(Value condition, absl::FunctionRef<Value()> rare, Value usual);

// Steps once, and again for as long as `unfinished` holds in any lane.
using State = std::vector<Value>;
State iterate(const State& initial, absl::FunctionRef<State(const State&)> step,
              absl::FunctionRef<Value(const State&)> unfinished);

}  // namespace plait::codegen::math
