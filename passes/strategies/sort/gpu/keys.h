// The keys by which a GPU sorts: unsigned integers that rise in the wanted order, and are equal exactly if
// their elements tie. Every method there is stable, so nothing else has to break a tie.
#pragma once

#include "ir/graph/graph.h"
#include "passes/lower/scope.h"

namespace plait::passes {

// A digit is a byte of a key. The items with one value of it make a bin.
inline constexpr int kDigitBits = 8;
inline constexpr int kBins = 1 << kDigitBits;

// An item is a word and, if the sort gives positions, a position. The word is then the key. Otherwise it has
// the element's own bits, and the key is computed at each use, so -0 and +0 tie and yet stay apart.
class RadixKeys {
 public:
  RadixKeys(const ir::Sorting& sorting, DType element);

  // Of words and keys.
  DType dtype() const { return dtype_; }
  int digits() const { return byte_size(dtype_); }
  bool has_positions() const { return !sorting_.gives_elements; }

  ValueId word_of(Scope& scope, ValueId element) const;
  ValueId key_of(Scope& scope, ValueId word) const;
  // An i32. Digit 0 is the least significant.
  ValueId digit_of(Scope& scope, ValueId word, const Expr& digit) const;
  // The digit's lowest bit, in the keys' dtype.
  ValueId shift_of(const Scope& scope, const Expr& digit) const;
  // A word whose key has all bits set. It fills the places past the end of a row, and stays behind its items.
  ValueId filler(Scope& scope) const;
  // The item's element, or its position as an i64.
  ValueId result_of(const Scope& scope, const State& item) const;

 private:
  ValueId key_from_bits(Scope& scope, ValueId bits) const;

  ir::Sorting sorting_;
  DType element_;
  DType dtype_;
};

}  // namespace plait::passes
