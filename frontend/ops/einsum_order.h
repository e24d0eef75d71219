// Chooses the order in which an einsum contracts its operands, two at a time.
#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <vector>

namespace plait::detail {

// The product of two factors takes the place of the first, which is the earlier.
struct ContractionStep {
  size_t first;
  size_t second;
  std::string labels;  // of the product: those that other factors or the result still need
};

struct ContractionOrder {
  // For each operand, its labels that anything else has, each once. The others are summed over first.
  std::vector<std::string> operands;
  std::vector<ContractionStep> steps;  // the last gives the result, in place of operand 0
};

// A greedy order, for two or more operands. Those with the same labels are multiplied as they come, and the
// time is n^2 log n in the number of the others.
ContractionOrder order_contractions(const std::vector<std::string>& operands, const std::string& result,
                                    const std::map<char, double>& extents);

// `labels`, and then those of `more` that it lacks, each once.
std::string united(std::string labels, const std::string& more);

}  // namespace plait::detail
