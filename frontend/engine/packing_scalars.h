// A user's numbers are arguments of a launch, with one exception. The masks, shifts and zero points that
// unpack the integer weights of a large product are compiled in, since the passes must see which bits a
// weight takes. Only the few numbers that packed formats use are, so a loop over other numbers still compiles
// once.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <span>
#include <vector>

#include "frontend/engine/node.h"

namespace plait::detail {

// A power of two, a run of ones in a byte, or a shift by an even number of bits in a word.
inline bool is_packing_number(const ir::Literal& literal) {
  const double magnitude = std::abs(literal.to_double());
  if (magnitude != std::floor(magnitude) || magnitude > 256) return false;
  const auto number = static_cast<uint32_t>(magnitude);
  return (number < 32 && number % 2 == 0) || std::has_single_bit((number >> std::countr_zero(number)) + 1);
}

// For each of the entries, which are a walk's or a part of one: whether it is such a scalar. It is empty if
// there is no large product of integers' elements.
template <class Entry, class OperandsOf>
std::vector<bool> find_packing_scalars(std::span<const Entry> entries, OperandsOf operands_of) {
  constexpr int64_t kMinPackedElements = 1 << 10;
  const auto is_dot = [](const Entry& entry) {
    return entry.node->form == Form::reduce && !entry.is_input &&
           std::get<Reduce>(entry.node->attributes).reduction.combiner == ir::Combiner::dot;
  };
  const auto is_packed = [](const Entry& entry) {
    return entry.is_input && entry.node->numel >= kMinPackedElements && is_integer(to_ir(entry.node->dtype));
  };
  if (std::ranges::none_of(entries, is_dot) || std::ranges::none_of(entries, is_packed)) return {};

  const auto passes_elements_on = [](const Entry& entry) {
    const Form form = entry.node->form;
    return !entry.is_input && (form == Form::elementwise || form == Form::affine || form == Form::reshape ||
                               form == Form::concat || form == Form::indexed);
  };
  // Codes stay codes until a float multiplies or divides them.
  std::vector<bool> is_code;
  for (const Entry& entry : entries) {
    const bool scales = (entry.node->op == ir::Op::mul || entry.node->op == ir::Op::div) &&
                        !is_integer(to_ir(entry.node->dtype));
    is_code.push_back(
        is_packed(entry) ||
        (passes_elements_on(entry) && !scales &&
         std::ranges::any_of(operands_of(entry), [&](uint32_t place) -> bool { return is_code[place]; })));
  }
  std::vector<bool> feeds_dot(entries.size());
  std::vector<bool> found(entries.size());
  for (size_t place = entries.size(); place-- > 0;) {
    if (!is_dot(entries[place]) && !(feeds_dot[place] && passes_elements_on(entries[place]))) continue;
    for (const uint32_t operand : operands_of(entries[place])) {
      const Entry& entry = entries[operand];
      feeds_dot[operand] = true;
      if (is_code[place] && !entry.is_input && entry.node->form == Form::scalar &&
          is_packing_number(std::get<Filling>(entry.node->attributes).value))
        found[operand] = true;
    }
  }
  return found;
}

}  // namespace plait::detail
