// What a sort moves: items, each of an element's key and its position. A key is a signed integer in the
// wanted order, and no two items of a row are equal, so any method is stable.
#pragma once

#include "passes/lower/scope.h"

namespace plait::passes {

// An item is one i64 with the key above the position, if each fits 32 bits. Else it is two.
class SortItems {
 public:
  explicit SortItems(bool is_packed) : is_packed_(is_packed) {}

  int words() const { return is_packed_ ? 1 : 2; }

  State make(Scope& scope, ValueId element, ValueId position, bool descending) const;
  ValueId position(Scope& scope, const State& item) const;
  ValueId precedes(const Scope& scope, const State& a, const State& b) const;

  // Each word has a memory, and these have consecutive numbers from that of the access.
  State load(const Scope& scope, ir::Access access, int lanes) const;
  void store(const Scope& scope, ir::Access access, const State& item, int lanes) const;

 private:
  bool is_packed_;
};

}  // namespace plait::passes
