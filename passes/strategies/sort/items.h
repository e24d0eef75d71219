// What a CPU's sort moves: items, which are one or two signed integers and rise in the wanted order.
#pragma once

#include <array>

#include "ir/graph/graph.h"
#include "passes/lower/scope.h"

namespace plait::passes {

// If a sort gives positions, an item is an element's key and its position. They share a word if they fit. No
// two items of a row are equal, so any method is stable.
//
// If it gives elements, an item is a key alone, which keeps all of the element's bits. So -0 and +0 have
// different keys, as NaNs may, although they tie: see cpu/ties.h.
class SortItems {
 public:
  // No row is longer than `longest`.
  SortItems(const ir::Sorting& sorting, DType element, int64_t longest);

  DType word() const { return word_; }
  int words() const { return is_pair_ ? 2 : 1; }
  int bytes() const { return words() * byte_size(word_); }
  bool descends() const { return sorting_.descending; }
  bool splits_ties() const { return sorting_.gives_elements && is_float(element_); }

  State make(Scope& scope, ValueId element, const Expr& position, int lanes) const;
  // Its element or its position.
  ValueId result(Scope& scope, const State& item) const;
  // No item follows it, so it fills the places that have no element.
  State filler(Scope& scope, int lanes) const;

  ValueId precedes(const Scope& scope, const State& a, const State& b) const;
  State first_of(const Scope& scope, const State& a, const State& b) const;
  // In each lane, `a` gets the first of the two and `b` the other.
  void order(const Scope& scope, State& a, State& b) const;

  // Each word has a memory, and these have consecutive numbers from that of the access.
  State load(const Scope& scope, ir::Access access, int lanes) const;
  void store(const Scope& scope, ir::Access access, const State& item, int lanes) const;

  // If it splits ties: the first key of a zero, that of the other zero, the one after those, and the lowest
  // key above the border between numbers and NaNs.
  std::array<int64_t, 4> borders_of_ties() const;

 private:
  int position_bits() const { return bit_size(word_) - bit_size(element_); }
  bool has_extremes() const { return !is_pair_ && word_ != DType::i64; }
  ValueId key_of(Scope& scope, ValueId element) const;

  ir::Sorting sorting_;
  DType element_;
  DType word_;
  bool is_pair_ = false;
};

// Of 1, 2, 4 or 8 bytes.
DType signed_dtype_of(int bytes);
// The highest magnitude of a float that is no NaN, as an integer.
int64_t infinity_bits(DType dtype);

}  // namespace plait::passes
