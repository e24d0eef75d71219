#include "passes/nest/register_tables.h"

#include <algorithm>

#include <absl/container/flat_hash_map.h>

#include "passes/nest/integer_ranges.h"
#include "passes/nest/nest_builder.h"

namespace plait::passes {
namespace {

using ir::Op;
using Kind = Nest::Value::Kind;
using Id = Nest::ValueId;

constexpr int kBits = 4;
constexpr int kEntries = 1 << kBits;

// For each value, the code through which alone it varies along the lanes, or one of these.
constexpr Id kUniform = -1;
constexpr Id kNoCode = -2;

std::vector<Id> find_codes(const Nest& nest, const IntegerRanges& ranges, VariableSet lanes) {
  std::vector<Id> codes;
  for (const Nest::Value& value : nest.values) {
    const auto id = static_cast<Id>(codes.size());
    VariableSet own = value.index.variables();
    for (const Expr& condition : value.conditions) own |= condition.variables();
    // A table computes entries that no code may ever choose, so it can hold only a check that never fails.
    const bool is_pure = value.kind == Kind::compute || value.kind == Kind::gather ||
                         (value.kind == Kind::mark && known_integer(ranges, value.operands[1]) == 0);
    Id code = is_pure && !own.intersects(lanes) && value.op != Op::philox ? kUniform : kNoCode;
    for (const Id operand : value.operands) {
      if (codes[operand] != kUniform)
        code = code == kUniform || code == codes[operand] ? codes[operand] : kNoCode;
    }
    const bool is_code = is_integer(value.dtype) && ranges[id] && ranges[id]->count() <= kEntries;
    codes.push_back(!value.variables.intersects(lanes) ? kUniform : code == kNoCode && is_code ? id : code);
  }
  return codes;
}

// Builds the look-ups. It takes the values of the old nest, of which the builder has copies.
class Tabulator {
 public:
  Tabulator(const Nest& nest, const IntegerRanges& ranges, const std::vector<Id>& codes,
            const std::vector<Id>& copies, NestBuilder& builder)
      : nest_(nest),
        ranges_(ranges),
        codes_(codes),
        copies_(copies),
        builder_(builder),
        entry_(nest.variable_count()) {}

  Id look_up(Id root) {
    const Id code = codes_[root];
    const Index index = low_bits(code, 0);
    const IntegerRange range = ranges_[code].value();
    const Expr number =
        min(range.low + mod(Expr::variable(entry_) + (index.rotation - range.low), kEntries), range.high);
    const Id position = builder_.add(Nest::Value{.kind = Kind::index, .dtype = DType::i32, .index = number});
    entries_[code] = builder_.compute(Op::cast, nest_.values[code].dtype, {position});
    return builder_.add(Nest::Value{
        .kind = Kind::lookup, .dtype = DType::f32, .slot = entry_, .operands = {entry_of(root), index.word}});
  }

 private:
  // A 32-bit value whose low bits, plus the rotation, are those of a code.
  struct Index {
    Id word;
    int64_t rotation = 0;
  };

  Id entry_of(Id id) {
    if (codes_[id] == kUniform) return copies_[id];
    if (const auto known = entries_.find(id); known != entries_.end()) return known->second;
    Nest::Value value = nest_.values[id];
    if (value.kind == Kind::mark) return entry_of(value.operands[0]);
    for (Id& operand : value.operands) operand = entry_of(operand);
    return entries_[id] = builder_.add(std::move(value));
  }

  // Of the value's bits from `first` on. The permutation ignores the higher ones, so masks are left out.
  Index low_bits(Id id, int64_t first) {
    const Nest::Value& value = nest_.values[id];
    if (value.kind == Kind::compute && first + kBits <= bit_size(value.dtype)) {
      if (const std::optional<Index> simpler = see_through(value, first)) return *simpler;
    }
    const DType wide = byte_size(value.dtype) == 8 ? value.dtype : DType::u32;
    Id word = builder_.compute(Op::cast, wide, {copies_[id]});
    if (first > 0)
      word = builder_.compute(Op::shift_right, wide,
                              {word, builder_.constant(ir::Literal::from_int(first, wide))});
    return {builder_.compute(Op::cast, DType::u32, {word})};
  }

  std::optional<Index> see_through(const Nest::Value& value, int64_t first) {
    const Id operand = value.operands.front();
    const DType from = nest_.values[operand].dtype;
    if (value.op == Op::select) {
      const Index a = low_bits(value.operands[1], first);
      const Index b = low_bits(value.operands[2], first);
      if ((a.rotation - b.rotation) % kEntries != 0) return std::nullopt;
      return Index{builder_.compute(Op::select, DType::u32, {copies_[operand], a.word, b.word}), a.rotation};
    }
    if (value.op == Op::cast || value.op == Op::bitcast)
      return is_integer(from) && first + kBits <= bit_size(from) ? std::optional(low_bits(operand, first))
                                                                 : std::nullopt;
    const std::optional<int64_t> number =
        value.operands.size() == 2 ? known_integer(ranges_, value.operands[1]) : std::nullopt;
    if (!number && value.op == Op::shift_right && first == 0 && byte_size(from) < 4) {
      const DType wide = is_signed(from) ? DType::i32 : DType::u32;
      const auto widened = [&](Id narrow) { return builder_.compute(Op::cast, wide, {copies_[narrow]}); };
      const Id word = widened(operand);
      const Id shifted = builder_.compute(Op::shift_right, wide, {word, widened(value.operands[1])});
      return Index{builder_.compute(Op::cast, DType::u32, {shifted})};
    }
    if (!number) return std::nullopt;
    const int64_t field = *number >> first & (kEntries - 1);
    if (value.op == Op::bit_and && field == kEntries - 1) return low_bits(operand, first);
    if (value.op == Op::shift_right && *number >= 0 && first + *number + kBits <= bit_size(from))
      return low_bits(operand, first + *number);
    if (value.op == Op::shift_left && *number >= 0 && *number <= first)
      return low_bits(operand, first - *number);
    const bool adds = first == 0 && (value.op == Op::add || value.op == Op::sub);
    if (!adds && (value.op != Op::bit_xor || field != kEntries / 2)) return std::nullopt;
    Index index = low_bits(operand, first);
    index.rotation += value.op == Op::sub ? -field : field;
    return index;
  }

  const Nest& nest_;
  const IntegerRanges& ranges_;
  const std::vector<Id>& codes_;
  const std::vector<Id>& copies_;
  NestBuilder& builder_;
  int entry_;  // the variable
  absl::flat_hash_map<Id, Id> entries_;
};

}  // namespace

bool use_register_tables(Nest& nest, Product& product, VariableSet lanes, const ir::Target& target,
                         ir::SizeOracle& sizes) {
  if (target.permuted_lanes != kEntries || nest.values[product.value].dtype != DType::f32) return false;
  const IntegerRanges ranges = integer_ranges(nest);
  const std::vector<Id> codes = find_codes(nest, ranges, lanes);
  const std::vector<bool> in_operands = needed_by(nest, {&product.value, 1});
  // The left operand and the epilogue choose their own vectors, which may run along any loop but the batch.
  std::vector<Id> other_users = {product.left};
  for (const Nest::Store& store : nest.stores) other_users.push_back(store.value);
  const bool suits_any_vectors = lanes.includes(product.rows | product.columns | product.depth);
  const std::vector<bool> used_elsewhere = needed_by(nest, other_users, {&product.value, 1});
  std::vector<bool> is_root(nest.values.size());
  for (Id id = 0; id < nest.value_count(); ++id) {
    for (const Id operand : nest.values[id].operands) {
      if (in_operands[id] && codes[operand] >= 0 && codes[operand] != codes[id] &&
          nest.values[operand].dtype == DType::f32 && (suits_any_vectors || !used_elsewhere[operand]))
        is_root[operand] = true;
    }
  }
  if (std::ranges::count(is_root, true) == 0) return false;

  Exprs extents = nest.extents;
  extents.emplace_back(kEntries);
  std::vector<Id> copies;
  Nest result = rewrite(
      nest, std::move(extents), same_variables(nest), sizes,
      [&](NestBuilder& builder, Id id, Nest::Value value) {
        return copies.emplace_back(is_root[id] ? Tabulator(nest, ranges, codes, copies, builder).look_up(id)
                                               : builder.add(std::move(value)));
      });
  product = renamed(product, nest, result, same_variables(nest));
  nest = std::move(result);
  return true;
}

}  // namespace plait::passes
