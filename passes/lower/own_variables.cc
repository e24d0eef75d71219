#include "passes/lower/own_variables.h"

#include <algorithm>

#include "ir/check.h"
#include "passes/nest/nest_builder.h"

namespace plait::passes {
namespace {

using ir::Op;

class PackLowering {
 public:
  PackLowering(Scope& scope, const Nest::Value& pack, Values& values)
      : scope_(scope),
        pack_(pack),
        values_(values),
        element_(values.nest().values[pack.operands[0]]),
        fields_(4 / byte_size(element_.dtype)),
        words_(scope.lanes_of(pack.variables)) {}

  ValueId run() {
    std::optional<ValueId> result;
    scope_.nest([&](Scope& wide) {
      open_a_lane_for_each_element(wide);
      if (reads_nearby(wide))
        result = wide.reinterpret(wide.widen(element_in(wide), words_ * fields_), DType::u32);
    });
    return result ? *result : field_by_field();
  }

 private:
  Conditions conditions_in(const Scope& scope) const {
    Conditions conditions;
    for (const Expr& condition : pack_.conditions)
      conditions.push_back(scope.bounds().substitute(condition, scope.positions));
    return scope.bounds().simplify(conditions);
  }

  void bind_field(Scope& scope, const Expr& position) const {
    scope.positions[pack_.slot] = position;
    scope.bind(pack_.slot, position, 1, conditions_in(scope));
  }

  void open_a_lane_for_each_element(Scope& wide) const {
    const Expr lane = Expr::variable(ir::kLane);
    wide.set_lanes(words_ * fields_);
    const auto spread = [&](const Expr& expr) {
      return wide.bounds().simplify(expr.substitute(ir::kLane, floor_div(lane, fields_)));
    };
    if (words_ > 1) {
      const Scope& binder = scope_.binder(scope_.vector.last());
      Conditions guard;
      for (const Expr& condition : binder.guard) guard.push_back(spread(condition));
      for (const int variable : binder.binds)
        wide.bind(variable, spread(scope_.positions[variable]), 1, std::exchange(guard, {}));
    }
    wide.vector = (words_ > 1 ? scope_.vector : VariableSet()) | VariableSet::of(pack_.slot);
    bind_field(wide, wide.bounds().simplify(mod(lane, fields_)));
  }

  // Whether each load then takes its lanes from a few vectors' worth of memory.
  bool reads_nearby(const Scope& wide) const {
    const Nest& nest = values_.nest();
    const std::vector<bool> needed = needed_by(nest, pack_.operands);
    for (Nest::ValueId id = 0; id < nest.value_count(); ++id) {
      if (!needed[id] || !nest.values[id].reads_memory()) continue;
      const Expr index = wide.bounds().substitute(nest.values[id].index, wide.positions);
      const auto is_near = [&](int lane) {
        const Expr distance = index.substitute(ir::kLane, lane) - index.substitute(ir::kLane, 0);
        return distance.is_constant() && std::abs(distance.constant_term()) <= 2 * wide.lanes();
      };
      if (!is_near(fields_ - 1) || !is_near(wide.lanes() - 1)) return false;
    }
    return true;
  }

  ValueId element_in(Scope& scope) const {
    const ValueId element = values_.evaluate(scope, pack_.operands[0]);
    const Conditions conditions = conditions_in(scope);
    const bool is_masked_load =
        element_.kind == Nest::Value::Kind::load && element_.variables.contains(pack_.slot);
    if (conditions.empty() || is_masked_load) return element;
    return scope.select(scope.predicate(conditions), element, scope.constant(0, element_.dtype));
  }

  ValueId field_by_field() {
    const DType bits = fields_ == 2 ? DType::u16 : DType::u8;
    ValueId word = scope_.constant(ir::Literal{DType::u32, 0}, words_);
    for (int field = 0; field < fields_; ++field) {
      scope_.nest([&](Scope& own) {
        bind_field(own, field);
        const ValueId part = own.compute(Op::cast, DType::u32, {own.reinterpret(element_in(own), bits)});
        const ValueId place = own.constant(field * bit_size(bits), DType::u32);
        word =
            own.compute(Op::bit_or, {word, field == 0 ? part : own.compute(Op::shift_left, {part, place})});
      });
    }
    return word;
  }

  Scope& scope_;
  const Nest::Value& pack_;
  Values& values_;
  const Nest::Value& element_;
  int fields_;  // the elements of a word
  int words_;
};

// The value with a lane for each position of the variable. Each step of it is hoisted as far as its other
// variables allow.
ValueId table_of(Scope& scope, Nest::ValueId id, int variable, Values& values) {
  const Nest& nest = values.nest();
  const Nest::Value& value = nest.values[id];
  Scope& home = scope.home_of(value.variables);
  if (const auto known = home.values.find(id); known != home.values.end()) return known->second;
  absl::flat_hash_map<Nest::ValueId, ValueId> operands;
  for (const Nest::ValueId operand : value.operands) {
    if (nest.values[operand].variables.contains(variable))
      operands[operand] = table_of(scope, operand, variable, values);
  }
  ValueId table = 0;
  home.nest([&](Scope& entries) {
    entries.bind(variable, Expr::variable(ir::kLane),
                 static_cast<int>(nest.extents[variable].constant_term()));
    entries.values = operands;
    table = values.evaluate(entries, id);
  });
  return home.values[id] = table;
}

}  // namespace

ValueId lower_pack(Scope& scope, const Nest::Value& pack, Values& values) {
  return PackLowering(scope, pack, values).run();
}

ValueId lower_at(Scope& scope, const Nest::Value& at, Values& values) {
  ValueId result = 0;
  scope.nest([&](Scope& there) {
    const VariableSet variables = at.index.variables();
    there.bind(at.slot, scope.bounds().substitute(at.index, scope.positions), 1, scope.guards_of(variables));
    if (variables.intersects(scope.vector)) there.vector.insert(at.slot);
    result = values.evaluate(there, at.operands[0]);
  });
  return result;
}

ValueId lower_lookup(Scope& scope, const Nest::Value& lookup, Values& values) {
  ir::check(!values.nest().values[lookup.operands[0]].variables.intersects(scope.vector),
            "all lanes look their codes up in the same table");
  const ValueId table = table_of(scope, lookup.operands[0], lookup.slot, values);
  const ValueId index = values.evaluate(scope, lookup.operands[1]);
  const ValueId result = scope.add_value({lookup.dtype, scope.type_of(index).lanes});
  scope.add(ir::Permute{result, table, index});
  return result;
}

}  // namespace plait::passes
