// A task's buffer of vectors, in which each lane is a column that is sorted by itself. So every comparison is
// between whole vectors, and needs no shuffle.
#pragma once

#include "passes/strategies/sort/items.h"

namespace plait::passes {

class Columns {
 public:
  // The height is at most `highest`.
  Columns(const Scope& task, const SortItems& items, int lanes, Expr height, int64_t highest);

  void put(const Scope& scope, const Expr& place, const State& item) const;
  State get(const Scope& scope, const Expr& place) const;
  // Every place below the height has been put.
  void sort(Scope& scope) const;

  // For each item, in additions.
  static int cost(const SortItems& items, int64_t height);

 private:
  ir::Access at(const Expr& place, std::optional<ValueId> offset = std::nullopt) const;
  void sort_in_registers(const Scope& scope, const Expr& first, int count) const;
  void run_three_stages(Scope& scope, ValueId distance, bool mirrors) const;

  const SortItems& items_;
  int lanes_;
  Expr height_;
  int64_t capacity_;
  int memory_;  // of the first word
};

}  // namespace plait::passes
