// A set of index variables, in one word.
#pragma once

#include <bit>
#include <cstdint>
#include <utility>

namespace plait::ir {

inline constexpr int kMaxVariables = 64;

class VariableSet {
 public:
  // Visits the members in increasing order.
  class Iterator {
   public:
    explicit Iterator(uint64_t rest) : rest_(rest) {}
    int operator*() const { return std::countr_zero(rest_); }
    Iterator& operator++() {
      rest_ &= rest_ - 1;
      return *this;
    }
    bool operator==(const Iterator&) const = default;

   private:
    uint64_t rest_;
  };

  constexpr VariableSet() = default;
  static constexpr VariableSet from_bits(uint64_t bits) { return VariableSet(bits); }
  static constexpr VariableSet of(int variable) { return VariableSet(uint64_t{1} << variable); }
  // The variables 0 to count - 1.
  static constexpr VariableSet below(int count) {
    return VariableSet(count >= kMaxVariables ? ~uint64_t{0} : (uint64_t{1} << count) - 1);
  }

  uint64_t bits() const { return bits_; }
  bool empty() const { return bits_ == 0; }
  int size() const { return std::popcount(bits_); }
  int first() const { return std::countr_zero(bits_); }
  int last() const { return kMaxVariables - 1 - std::countl_zero(bits_); }
  bool contains(int variable) const { return ((bits_ >> variable) & 1) != 0; }
  bool includes(VariableSet other) const { return (other.bits_ & ~bits_) == 0; }
  bool intersects(VariableSet other) const { return (bits_ & other.bits_) != 0; }

  Iterator begin() const { return Iterator(bits_); }
  static Iterator end() { return Iterator(0); }

  void insert(int variable) { *this |= of(variable); }
  void erase(int variable) { *this = *this - of(variable); }
  VariableSet& operator|=(VariableSet other) { return *this = *this | other; }
  friend VariableSet operator|(VariableSet a, VariableSet b) { return VariableSet(a.bits_ | b.bits_); }
  friend VariableSet operator&(VariableSet a, VariableSet b) { return VariableSet(a.bits_ & b.bits_); }
  friend VariableSet operator-(VariableSet a, VariableSet b) { return VariableSet(a.bits_ & ~b.bits_); }

  bool operator==(const VariableSet&) const = default;
  template <class Hash>
  friend Hash AbslHashValue(Hash hash, VariableSet set) {
    return Hash::combine(std::move(hash), set.bits_);
  }

 private:
  explicit constexpr VariableSet(uint64_t bits) : bits_(bits) {}
  uint64_t bits_ = 0;
};

}  // namespace plait::ir
