#include "passes/fusion/indexed_values.h"

#include <utility>

namespace plait::passes {
namespace {

using ir::Op;
using Kind = Nest::Value::Kind;
using ValueId = Nest::ValueId;

ValueId number(NestBuilder& builder, const Expr& expr) {
  return builder.add(Nest::Value{.kind = Kind::index, .dtype = DType::i64, .index = expr});
}

// As unsigned, a negative position is above every limit.
ValueId compare_unsigned(NestBuilder& builder, Op op, ValueId a, ValueId b) {
  const ValueId left = builder.compute(Op::bitcast, DType::u64, {a});
  return builder.compute(op, DType::boolean, {left, builder.compute(Op::bitcast, DType::u64, {b})});
}

}  // namespace

ValueId add_index_check(NestBuilder& builder, ValueId index, const Expr& extent, int status,
                        const Conditions& conditions) {
  const ValueId end = number(builder, extent);
  const ValueId zero = number(builder, 0);
  const ValueId is_negative = builder.compute(Op::less, DType::boolean, {index, zero});
  const ValueId shift = builder.compute(Op::select, DType::i64, {is_negative, end, zero});
  const ValueId position = builder.compute(Op::add, DType::i64, {index, shift});
  const ValueId is_bad = compare_unsigned(builder, Op::less_equal, end, position);
  const ValueId result = builder.compute(Op::select, DType::i64, {is_bad, number(builder, -1), position});
  return builder.add(Nest::Value{.kind = Kind::mark,
                                 .dtype = DType::i64,
                                 .slot = status,
                                 .conditions = conditions,
                                 .operands = {result, is_bad, index}});
}

ValueId add_gather(NestBuilder& builder, Nest::Value value, const Subscripts& subscripts) {
  value.kind = Kind::gather;
  for (const Subscript& subscript : subscripts) {
    const ValueId raised = builder.compute(Op::maximum, DType::i64, {subscript.operand, number(builder, 0)});
    value.operands.push_back(
        builder.compute(Op::minimum, DType::i64, {raised, number(builder, subscript.limit - 1)}));
    value.operands.push_back(number(builder, subscript.stride));
  }
  return builder.add(std::move(value));
}

ValueId add_search(NestBuilder& builder, Nest::Value value, const Subscript& subscript) {
  value.kind = Kind::search;
  value.operands = {subscript.operand, number(builder, subscript.limit), number(builder, subscript.stride)};
  return builder.add(std::move(value));
}

ValueId add_scatter(NestBuilder& builder, Op op, DType dtype, ValueId element, const Subscripts& subscripts) {
  Nest::Value value{.kind = Kind::scatter, .dtype = dtype, .op = op, .operands = {element, -1}};
  for (const Subscript& subscript : subscripts) {
    const ValueId is_inside =
        compare_unsigned(builder, Op::less, subscript.operand, number(builder, subscript.limit));
    const ValueId so_far = value.operands[1];
    value.operands[1] =
        so_far < 0 ? is_inside : builder.compute(Op::bit_and, DType::boolean, {so_far, is_inside});
    value.operands.push_back(subscript.operand);
    value.operands.push_back(number(builder, subscript.stride));
  }
  return builder.add(std::move(value));
}

}  // namespace plait::passes
