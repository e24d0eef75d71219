// The elements of one node, in row-major order.
#pragma once

#include <cstdint>
#include <vector>

#include "runtime/interpreter/estimate.h"

namespace plait::runtime::interpreter {

// Exact elements take no room for a spread.
class Column {
 public:
  Column(ir::DType dtype, int64_t count) : dtype_(dtype), bits_(count) {}

  int64_t size() const { return std::ssize(bits_); }

  Estimate get(int64_t element) const {
    const bool exact = spreads_.empty() || spreads_[element].empty();
    return {{dtype_, bits_[element]}, exact ? std::nullopt : std::optional(spreads_[element])};
  }

  void set(int64_t element, const Estimate& estimate) {
    bits_[element] = estimate.value.bits;
    if (!estimate.spread && spreads_.empty()) return;
    spreads_.resize(bits_.size());
    spreads_[element] = estimate.spread.value_or(Range());
  }

 private:
  ir::DType dtype_;
  std::vector<uint64_t> bits_;
  std::vector<Range> spreads_;
};

using Columns = std::vector<Column>;

}  // namespace plait::runtime::interpreter
