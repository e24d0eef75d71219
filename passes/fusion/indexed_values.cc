#include "passes/fusion/indexed_values.h"

#include <limits>
#include <utility>

#include "ir/check.h"

namespace plait::passes {
namespace {

using ir::Op;
using Kind = Nest::Value::Kind;
using ValueId = Nest::ValueId;

// Arithmetic on a position that a tensor holds. It is in i32 if the position was widened from no more than
// that and its limit fits, since a vector then has twice the lanes.
class PositionArithmetic {
 public:
  PositionArithmetic(NestBuilder& builder, ValueId position, const Expr& limit, ir::SizeOracle& sizes)
      : builder_(builder), position_(position) {
    const Nest::Value& value = builder.nest().values[position];
    if (value.op != Op::cast) return;
    const ValueId source = value.operands[0];
    const DType dtype = builder.nest().values[source].dtype;
    const bool is_narrow = dtype == DType::i32 || (is_integer(dtype) && byte_size(dtype) < 4);
    if (!is_narrow || !sizes.assume_nonnegative(std::numeric_limits<int32_t>::max() - limit)) return;
    dtype_ = DType::i32;
    position_ = dtype == dtype_ ? source : builder.compute(Op::cast, dtype_, {source});
  }

  DType dtype() const { return dtype_; }
  ValueId position() const { return position_; }

  ValueId number(const Expr& expr) const {
    return builder_.add(Nest::Value{.kind = Kind::index, .dtype = dtype_, .index = expr});
  }
  ValueId compute(Op op, absl::InlinedVector<ValueId, 4> operands) const {
    return builder_.compute(op, dtype_, std::move(operands));
  }
  // As unsigned, a negative position is above every limit.
  ValueId compare_unsigned(Op op, ValueId a, ValueId b) const {
    const DType dtype = dtype_ == DType::i32 ? DType::u32 : DType::u64;
    const ValueId left = builder_.compute(Op::bitcast, dtype, {a});
    return builder_.compute(op, DType::boolean, {left, builder_.compute(Op::bitcast, dtype, {b})});
  }
  ValueId as_i64(ValueId value) const {
    return dtype_ == DType::i64 ? value : builder_.compute(Op::cast, DType::i64, {value});
  }

 private:
  NestBuilder& builder_;
  ValueId position_;
  DType dtype_ = DType::i64;
};

// Whether it is the result of add_index_check with this extent.
bool is_checked_against(const Nest& nest, ValueId position, const Expr& extent) {
  const Nest::Value& mark = nest.values[position];
  if (mark.kind != Kind::mark) return false;
  const Nest::Value& unsigned_end = nest.values[nest.values[mark.operands[1]].operands[0]];
  return nest.values[unsigned_end.operands[0]].index == extent;
}

ValueId number(NestBuilder& builder, const Expr& expr) {
  return builder.add(Nest::Value{.kind = Kind::index, .dtype = DType::i64, .index = expr});
}

}  // namespace

ValueId add_index_check(NestBuilder& builder, ValueId index, const Expr& extent, int status,
                        const Conditions& conditions, ir::SizeOracle& sizes) {
  const PositionArithmetic in(builder, index, extent, sizes);
  const ValueId end = in.number(extent);
  const ValueId zero = in.number(0);
  const ValueId is_negative = builder.compute(Op::less, DType::boolean, {in.position(), zero});
  const ValueId position =
      in.compute(Op::add, {in.position(), in.compute(Op::select, {is_negative, end, zero})});
  const ValueId is_bad = in.compare_unsigned(Op::less_equal, end, position);
  const ValueId result = in.compute(Op::select, {is_bad, in.number(-1), position});
  return in.as_i64(builder.add(Nest::Value{.kind = Kind::mark,
                                           .dtype = in.dtype(),
                                           .slot = status,
                                           .conditions = conditions,
                                           .operands = {result, is_bad, index}}));
}

ValueId add_gather(NestBuilder& builder, Nest::Value value, const Subscripts& subscripts,
                   ir::SizeOracle& sizes) {
  value.kind = Kind::gather;
  for (const Subscript& subscript : subscripts) {
    const PositionArithmetic in(builder, subscript.operand, subscript.limit, sizes);
    const ValueId raised = in.compute(Op::maximum, {in.position(), in.number(0)});
    const bool is_below = is_checked_against(builder.nest(), in.position(), subscript.limit);
    value.operands.push_back(
        in.as_i64(is_below ? raised : in.compute(Op::minimum, {raised, in.number(subscript.limit - 1)})));
    value.operands.push_back(number(builder, subscript.stride));
  }
  return builder.add(std::move(value));
}

ValueId add_search(NestBuilder& builder, Nest::Value value, const Subscript& subscript) {
  value.kind = Kind::search;
  value.operands = {subscript.operand, number(builder, subscript.limit), number(builder, subscript.stride)};
  return builder.add(std::move(value));
}

ValueId add_scatter(NestBuilder& builder, Op op, DType dtype, ValueId element, const Subscripts& subscripts,
                    ir::SizeOracle& sizes) {
  Nest::Value value{.kind = Kind::scatter, .dtype = dtype, .op = op, .operands = {element, -1}};
  for (const Subscript& subscript : subscripts) {
    const PositionArithmetic in(builder, subscript.operand, subscript.limit, sizes);
    const ValueId is_inside = in.compare_unsigned(Op::less, in.position(), in.number(subscript.limit));
    const ValueId so_far = value.operands[1];
    value.operands[1] =
        so_far < 0 ? is_inside : builder.compute(Op::bit_and, DType::boolean, {so_far, is_inside});
    value.operands.push_back(in.as_i64(in.position()));
    value.operands.push_back(number(builder, subscript.stride));
  }
  return builder.add(std::move(value));
}

Subscripts subscripts_of_scatter(const Nest& nest, const Nest::Value& scatter) {
  const auto operand = [&](ValueId id, int k) { return nest.values[id].operands[k]; };
  Subscripts subscripts(scatter.operands.size() / 2 - 1);
  ValueId are_inside = scatter.operands[1];
  for (size_t k = subscripts.size(); k-- > 0; are_inside = operand(are_inside, 0)) {
    const ValueId is_inside = k == 0 ? are_inside : operand(are_inside, 1);
    const Nest::Value& limit = nest.values[operand(operand(is_inside, 1), 0)];
    ir::check(limit.kind == Kind::index, "a scatter compares each position with its limit");
    subscripts[k] = {scatter.operands[2 * k + 2], limit.index,
                     nest.values[scatter.operands[2 * k + 3]].index};
  }
  return subscripts;
}

}  // namespace plait::passes
