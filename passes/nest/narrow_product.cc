#include "passes/nest/narrow_product.h"

#include <algorithm>
#include <limits>

#include "passes/nest/integer_ranges.h"
#include "passes/nest/nest_builder.h"

namespace plait::passes {
namespace {

using ir::Op;
using Kind = Nest::Value::Kind;
using Id = Nest::ValueId;

// Of the depth that shares its scales. With fewer elements the scaling would cost what the dots save. A
// longer group would not fit in a block of the depth.
constexpr int64_t kMinGroup = 16;
constexpr int64_t kMaxGroup = 512;
// A loop at least this long may end in a word that is not full. A shorter one is joined with the next.
constexpr int64_t kLongLoop = 32;

// An operand as its narrow elements, times a scale.
struct Factors {
  Id elements;
  std::optional<Id> scale;
};

struct Instruction {
  DType left;
  DType right;
  int64_t offset = 0;  // to add to the right elements
};

bool is_op(const Nest::Value& value, Op op) { return value.kind == Kind::compute && value.op == op; }

Factors factors_of(const Nest& nest, const IntegerRanges& ranges, Id id) {
  const Nest::Value& value = nest.values[id];
  if (!is_op(value, Op::mul) || value.dtype != DType::f32 || (ranges[id] && ranges[id]->fits(DType::i8)))
    return {id, {}};
  const auto is_codes = [&](Id operand) {
    return ranges[operand] && nest.values[operand].variables == value.variables;
  };
  if (is_codes(value.operands[0])) return {value.operands[0], value.operands[1]};
  return is_codes(value.operands[1]) ? Factors{value.operands[1], value.operands[0]} : Factors{id, {}};
}

std::optional<Instruction> integer_instruction(IntegerRange left, IntegerRange right,
                                               const ir::DotInstructions& dots) {
  for (const bool may_move : {false, true}) {
    for (const DType a : {DType::i8, DType::u8}) {
      const DType b = (a == DType::i8) == dots.like_bytes ? DType::i8 : DType::u8;
      const int64_t offset = may_move ? (b == DType::i8 ? -128 : 0) - right.low : 0;
      if ((dots.mixed_bytes || dots.like_bytes) && left.fits(a) && IntegerRange{offset, offset}.fits(b) &&
          IntegerRange{right.low + offset, right.high + offset}.fits(b))
        return Instruction{a, b, offset};
    }
  }
  if (dots.i16 && left.fits(DType::i16) && right.fits(DType::i16)) return Instruction{DType::i16, DType::i16};
  return std::nullopt;
}

bool holds_bf16(const Nest& nest, const IntegerRanges& ranges, Id id) {
  const Nest::Value& value = nest.values[id];
  if (value.dtype == DType::bf16 || (ranges[id] && ranges[id]->fits(DType::bf16))) return true;
  if (is_op(value, Op::select))
    return holds_bf16(nest, ranges, value.operands[1]) && holds_bf16(nest, ranges, value.operands[2]);
  return is_op(value, Op::cast) && nest.values[value.operands[0]].dtype == DType::bf16;
}

// The new variables are the old ones outside the depth, the loops over groups, the rest of the depth but for
// the innermost loops, one loop over the words that those fill, and the position in a word.
struct Loops {
  Exprs extents;
  Renaming renaming;
  VariableSet groups;
  VariableSet depth;
  int field = 0;
  Conditions is_filled;  // under which a position in a word has an element
};

// A chunk's extent is min(a whole chunk, what is left), and must keep that form.
Expr words_in(const Expr& extent, const Expr& inner, int fields) {
  if (extent.variables().empty()) return ceil_div(extent * inner, fields);
  const ir::Atom& choice = extent.terms()[0].factors[0];
  return min(ceil_div(choice.left() * inner, fields), ceil_div(choice.right() * inner, fields));
}

Loops arrange_loops(const Nest& nest, VariableSet groups, VariableSet depth, std::optional<int> along,
                    int fields, ir::SizeOracle& sizes) {
  VariableSet joined = VariableSet::of(along.value_or(depth.last()));
  const auto fills_words = [&] {
    const Expr count = iterations_of(nest, joined);
    return count.as_constant().value_or(kLongLoop) >= kLongLoop ||
           (count.constant_term() % fields == 0 && count.constant_term() > fields);
  };
  while (!along && joined != depth && !fills_words() && nest.extents[joined.first()].variables().empty())
    joined.insert((depth - joined).last());

  Loops loops;
  loops.renaming = same_variables(nest);
  const auto keep = [&](VariableSet variables) {
    VariableSet kept;
    for (const int variable : variables) {
      const auto number = static_cast<int>(loops.extents.size());
      loops.extents.push_back(nest.extents[variable]);
      loops.renaming.values[variable] = Expr::variable(number);
      loops.renaming.loops[variable] = VariableSet::of(number);
      kept.insert(number);
    }
    return kept;
  };
  keep(VariableSet::below((groups | depth).first()));
  loops.groups = keep(groups);
  const VariableSet before = depth & VariableSet::below(joined.first());
  loops.depth = keep(before);

  const auto words = static_cast<int>(loops.extents.size());
  const Expr& outermost = nest.extents[joined.first()];
  const Expr inner = iterations_of(nest, joined - VariableSet::of(joined.first()));
  loops.depth.insert(words);
  loops.extents.push_back(words_in(outermost, inner, fields));
  loops.depth |= keep(depth - before - joined);
  loops.field = static_cast<int>(loops.extents.size());
  loops.extents.emplace_back(fields);
  Expr position = Expr::variable(words) * fields + Expr::variable(loops.field);
  const Expr count = outermost * inner;
  if (!ir::is_multiple_of(count, fields) &&
      !(count.variables().empty() && sizes.assume_divisible(count, fields)))
    loops.is_filled = {count - 1 - position};
  for (; !joined.empty(); joined.erase(joined.last())) {
    const Expr& extent = nest.extents[joined.last()];
    loops.renaming.values[joined.last()] = joined.size() == 1 ? position : mod(position, extent);
    loops.renaming.loops[joined.last()] = VariableSet::of(words);
    if (joined.size() > 1) position = floor_div(position, extent);
  }
  const ir::Bounds bounds(loops.extents, &sizes);
  for (Expr& value : loops.renaming.values)
    value = value.variables().empty() ? value : bounds.simplify(value);
  return loops;
}

// Builds what takes the dot's place. It takes the values of the old nest, of which the builder has copies.
class DotBuilder {
 public:
  DotBuilder(const Nest& nest, const IntegerRanges& ranges, const std::vector<Id>& copies, const Loops& loops,
             NestBuilder& builder)
      : nest_(nest), ranges_(ranges), copies_(copies), loops_(loops), builder_(builder) {}

  Id build(const Nest::Value& old, const Product& product, Factors left, Factors right,
           const Instruction& instruction) {
    const DType dtype = instruction.left == DType::bf16 ? DType::f32 : DType::i32;
    const Id offset = builder_.constant(ir::Literal::from_int(instruction.offset, instruction.right));
    const Id lefts = packed(left.elements, instruction.left);
    Id rights = narrowed(right.elements, instruction.right);
    if (instruction.offset != 0) rights = builder_.compute(Op::add, instruction.right, {rights, offset});
    const VariableSet within = old.reduction.within | loops_.groups;
    Id sum = dot(dtype, lefts, pack(rights), loops_.depth, within);
    if (instruction.offset != 0)
      sum = builder_.compute(Op::sub, dtype,
                             {sum, dot(dtype, lefts, pack(offset), loops_.depth, within - product.columns)});
    sum = builder_.compute(Op::cast, old.dtype, {sum});

    // One scale after the other, since their product could overflow or underflow where no term does.
    const auto scale_of = [&](const Factors& factors) {
      return factors.scale ? copies_[*factors.scale] : builder_.constant(ir::Literal::from_int(1, old.dtype));
    };
    if (right.scale || !loops_.groups.empty())
      sum = builder_.compute(Op::mul, old.dtype, {sum, scale_of(right)});
    if (!loops_.groups.empty())
      return dot(old.dtype, sum, scale_of(left), loops_.groups, old.reduction.within);
    if (left.scale) sum = builder_.compute(Op::mul, old.dtype, {sum, scale_of(left)});
    // A sum of terms is never -0, which a negative scale makes of 0.
    return left.scale || right.scale
               ? builder_.compute(Op::add, old.dtype, {sum, builder_.constant({old.dtype, 0})})
               : sum;
  }

  Id packed(Id elements, DType dtype) { return pack(narrowed(elements, dtype)); }

 private:
  Id pack(Id element) {
    return builder_.add(Nest::Value{.kind = Kind::pack,
                                    .dtype = DType::u32,
                                    .slot = loops_.field,
                                    .conditions = loops_.is_filled,
                                    .operands = {element}});
  }

  Id dot(DType dtype, Id left, Id right, VariableSet loops, VariableSet within) {
    return builder_.add(
        Nest::Value{.kind = Kind::reduce,
                    .dtype = dtype,
                    .reduction = {.combiner = ir::Combiner::dot, .loops = loops, .within = within},
                    .operands = {left, right}});
  }

  // The value in the narrow dtype, without the detour through a wide one. Integers wrap.
  Id narrowed(Id id, DType dtype) {
    const Nest::Value& value = nest_.values[id];
    if (const std::optional<int64_t> number = known_integer(ranges_, id))
      return builder_.constant(ir::Literal::from_int(*number, dtype));
    if (value.kind == Kind::compute && byte_size(value.dtype) > byte_size(dtype)) {
      const auto is_whole = [&](Id operand) {
        return ranges_[operand] || is_integer(nest_.values[operand].dtype);
      };
      const Id first = value.operands.front();
      const bool keeps_value =
          nest_.values[first].dtype == dtype || (ranges_[id] && ranges_[id] == ranges_[first]);
      if (value.op == Op::cast && keeps_value) return narrowed(first, dtype);
      if (value.op == Op::select) {
        return builder_.compute(
            Op::select, dtype,
            {copies_[first], narrowed(value.operands[1], dtype), narrowed(value.operands[2], dtype)});
      }
      if ((value.op == Op::add || value.op == Op::sub) && is_integer(dtype) &&
          std::ranges::all_of(value.operands, is_whole))
        return builder_.compute(value.op, dtype,
                                {narrowed(first, dtype), narrowed(value.operands[1], dtype)});
    }
    // A float would saturate.
    const bool takes_a_step = is_float(value.dtype) && is_integer(dtype);
    return builder_.compute(
        Op::cast, dtype,
        {takes_a_step ? builder_.compute(Op::cast, DType::i32, {copies_[id]}) : copies_[id]});
  }

  const Nest& nest_;
  const IntegerRanges& ranges_;
  const std::vector<Id>& copies_;
  const Loops& loops_;
  NestBuilder& builder_;
};

// Whether sums over `depth` are long enough to be worth scaling, and none can overflow.
bool can_sum_as_integers(const Nest& nest, VariableSet depth, bool has_groups, int64_t largest_term,
                         ir::SizeOracle& sizes) {
  const Expr count = iterations_of(nest, depth);
  if (has_groups && count.as_constant().value_or(kMaxGroup + 1) > kMaxGroup) return false;
  return count.as_constant().value_or(kMinGroup) >= kMinGroup &&
         sizes.is_at_most(count, std::numeric_limits<int32_t>::max() / std::max<int64_t>(largest_term, 1));
}

}  // namespace

std::optional<NarrowProduct> narrow_product(const Nest& nest, const Product& product,
                                            const ir::Target& target, ir::SizeOracle& sizes,
                                            std::optional<int> along) {
  const DType dtype = nest.values[product.value].dtype;
  if (byte_size(dtype) != 4 || product.columns.empty() ||
      product.depth != VariableSet::below(nest.variable_count()) - VariableSet::below(product.depth.first()))
    return std::nullopt;
  const IntegerRanges ranges = integer_ranges(nest);
  Factors left = factors_of(nest, ranges, product.left);
  Factors right = factors_of(nest, ranges, product.right);
  VariableSet groups;
  for (const std::optional<Id> scale : {left.scale, right.scale}) {
    if (scale) groups |= nest.values[*scale].variables & product.depth;
  }

  if (along && !groups.empty()) return std::nullopt;

  std::optional<Instruction> instruction;
  if (const auto &a = ranges[left.elements], &b = ranges[right.elements]; a && b) {
    instruction = integer_instruction(*a, *b, target.dots);
    if (instruction && is_float(dtype) &&
        !can_sum_as_integers(nest, product.depth - groups, !groups.empty(), a->magnitude() * b->magnitude(),
                             sizes))
      instruction.reset();
  }
  if (!instruction) {
    if (!target.dots.bf16 || dtype != DType::f32 || !holds_bf16(nest, ranges, product.left) ||
        !holds_bf16(nest, ranges, product.right))
      return std::nullopt;
    instruction = {DType::bf16, DType::bf16};
    left = {product.left, {}};
    right = {product.right, {}};
    groups = {};
  }

  const Loops loops =
      arrange_loops(nest, groups, product.depth - groups, along, 4 / byte_size(instruction->left), sizes);
  std::vector<Id> copies;
  Nest rewritten = rewrite(
      nest, loops.extents, loops.renaming, sizes, [&](NestBuilder& builder, Id id, Nest::Value value) {
        return copies.emplace_back(id == product.value ? DotBuilder(nest, ranges, copies, loops, builder)
                                                             .build(value, product, left, right, *instruction)
                                                       : builder.add(std::move(value)));
      });
  NarrowProduct narrow{.nest = std::move(rewritten), .product = product};
  narrow.product.depth = loops.depth;
  if (instruction->offset != 0) narrow.correction = 0;
  if (!groups.empty()) narrow.groups = {.loops = loops.groups};
  narrow.find_values();
  return narrow;
}

void NarrowProduct::find_values() {
  std::vector<Id> dots;
  for (Id id = 0; id < nest.value_count(); ++id) {
    if (nest.values[id].is_loop()) dots.push_back(id);
  }
  product.value = dots.front();
  product.left = nest.values[product.value].operands[0];
  product.right = nest.values[product.value].operands[1];
  if (nest.values[product.left].variables.intersects(product.columns)) std::swap(product.left, product.right);
  if (correction) correction = dots[1];
  if (!groups) return;
  const auto& factors = nest.values[dots.back()].operands;
  groups = {groups->loops, dots.back(), factors[1], nest.values[factors[0]].operands[1]};
}

std::optional<Nest> pack_bf16_dots(const Nest& nest, std::span<const Id> dots, const ir::Target& target,
                                   ir::SizeOracle& sizes) {
  if (!target.dots.bf16) return std::nullopt;
  const IntegerRanges ranges = integer_ranges(nest);
  VariableSet paired;
  VariableSet others;  // that some reduction must take one by one
  for (Id id = 0; id < nest.value_count(); ++id) {
    const Nest::Value& value = nest.values[id];
    const VariableSet loops = value.reduction.loops;
    const bool suits =
        std::ranges::count(dots, id) > 0 && value.dtype == DType::f32 && loops.size() == 1 &&
        std::ranges::all_of(value.operands, [&](Id operand) { return holds_bf16(nest, ranges, operand); }) &&
        nest.extents[loops.first()].variables().empty() &&
        sizes.assume_divisible(nest.extents[loops.first()], 2);
    (suits ? paired : others) |= loops;
  }
  for (const Nest::Store& store : nest.stores) others |= store.loops;
  paired = paired - others;
  if (paired.empty()) return std::nullopt;

  Loops loops{.extents = nest.extents, .renaming = same_variables(nest), .field = nest.variable_count()};
  loops.extents.emplace_back(2);
  for (const int variable : paired) {
    loops.extents[variable] = floor_div(nest.extents[variable], 2);
    loops.renaming.values[variable] = Expr::variable(variable) * 2 + Expr::variable(loops.field);
  }
  std::vector<Id> copies;
  return rewrite(
      nest, loops.extents, loops.renaming, sizes, [&](NestBuilder& builder, Id id, Nest::Value value) {
        for (size_t k = 0; k < value.operands.size() && value.reduction.loops.intersects(paired); ++k)
          value.operands[k] = DotBuilder(nest, ranges, copies, loops, builder)
                                  .packed(nest.values[id].operands[k], DType::bf16);
        return copies.emplace_back(builder.add(std::move(value)));
      });
}

std::string describe_dots(const NarrowProduct& narrow) {
  const std::vector<Nest::Value>& values = narrow.nest.values;
  if (values[narrow.product.left].kind != Kind::pack) return "";
  const std::string left(name(packed_dtype(narrow.nest, narrow.product.left)));
  const std::string right(name(packed_dtype(narrow.nest, narrow.product.right)));
  return ", with dot instructions on " + (left == right ? left : left + " and " + right) +
         (narrow.groups ? " in scaled groups" : "");
}

}  // namespace plait::passes
