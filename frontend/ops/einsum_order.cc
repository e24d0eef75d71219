#include "frontend/ops/einsum_order.h"

#include <algorithm>
#include <array>
#include <functional>
#include <queue>
#include <tuple>
#include <utility>

namespace plait::detail {
namespace {

bool has(const std::string& labels, char label) { return labels.find(label) != std::string::npos; }

// Labels are ASCII characters.
template <class T>
using ByLabel = std::array<T, 128>;

class Planner {
 public:
  Planner(const std::vector<std::string>& operands, const std::string& result,
          const std::map<char, double>& extents) {
    for (const auto& [label, extent] : extents) extents_[label] = extent;
    count_users(result, 1);
    for (const std::string& labels : operands) {
      factors_.push_back({united("", labels)});
      count_users(factors_.back().labels, 1);
    }
    for (Factor& factor : factors_) {
      std::erase_if(factor.labels, [&](char label) { return users_[label] == 1; });
      order_.operands.push_back(factor.labels);
    }
  }

  ContractionOrder run() && {
    multiply_equal_shapes();
    for (size_t k = 0; k < factors_.size(); ++k) {
      if (factors_[k].is_live) propose_pairs(k, k);
    }
    // A step keeps each label that another factor has, so it changes the cost of no pair but its own
    // factors'.
    while (order_.steps.size() + 1 < factors_.size()) {
      const Pair pair = pairs_.top();
      pairs_.pop();
      if (!is_current(pair.first, pair.steps_before) || !is_current(pair.second, pair.steps_before)) continue;
      contract(pair.first, pair.second);
      propose_pairs(pair.first, factors_.size());
    }
    return std::move(order_);
  }

 private:
  struct Factor {
    std::string labels;
    bool is_live = true;
    size_t steps_before = 0;  // the number of steps when it was last changed
  };

  // An outer product is cheap itself but makes all that follows dear, so the size of the result comes first.
  struct Pair {
    double growth;
    double work;
    size_t first;
    size_t second;
    size_t steps_before;

    auto key() const { return std::tie(growth, work, first, second); }
    bool operator>(const Pair& other) const { return key() > other.key(); }
  };

  void count_users(const std::string& labels, int change) {
    for (const char label : labels) users_[label] += change;
  }

  bool is_current(size_t factor, size_t steps_before) const {
    return factors_[factor].is_live && factors_[factor].steps_before <= steps_before;
  }

  double positions_in(const std::string& labels) const {
    double count = 1;
    for (const char label : labels) count *= extents_[label];
    return count;
  }

  std::string needed_after(const std::string& a, const std::string& b) const {
    std::string labels = united(a, b);
    std::erase_if(labels,
                  [&](char label) { return users_[label] == (has(a, label) && has(b, label) ? 2 : 1); });
    return labels;
  }

  // Of the factor with each other one before `end`.
  void propose_pairs(size_t factor, size_t end) {
    for (size_t other = 0; other < end; ++other) {
      if (other == factor || !factors_[other].is_live) continue;
      const auto [first, second] = std::minmax(factor, other);
      const std::string &a = factors_[first].labels, &b = factors_[second].labels;
      pairs_.push({positions_in(needed_after(a, b)) - positions_in(a) - positions_in(b),
                   positions_in(united(a, b)), first, second, order_.steps.size()});
    }
  }

  void contract(size_t first, size_t second) {
    const std::string labels = needed_after(factors_[first].labels, factors_[second].labels);
    count_users(factors_[first].labels + factors_[second].labels, -1);
    count_users(labels, 1);
    order_.steps.push_back({first, second, labels});
    factors_[first] = {.labels = labels, .steps_before = order_.steps.size()};
    factors_[second].is_live = false;
  }

  // Such a product is no larger than either of its factors, so it needs no search.
  void multiply_equal_shapes() {
    std::map<std::string, size_t> earliest;
    for (size_t k = 0; k < factors_.size(); ++k) {
      std::string sorted = factors_[k].labels;
      std::ranges::sort(sorted);
      const auto [entry, is_new] = earliest.try_emplace(std::move(sorted), k);
      if (!is_new) contract(entry->second, k);
    }
  }

  ByLabel<double> extents_{};
  ByLabel<int> users_{};  // the live factors that have the label, and the result
  std::vector<Factor> factors_;
  std::priority_queue<Pair, std::vector<Pair>, std::greater<>> pairs_;
  ContractionOrder order_;
};

}  // namespace

ContractionOrder order_contractions(const std::vector<std::string>& operands, const std::string& result,
                                    const std::map<char, double>& extents) {
  ContractionOrder order = Planner(operands, result, extents).run();
  order.steps.back().labels = result;
  return order;
}

std::string united(std::string labels, const std::string& more) {
  for (const char label : more) {
    if (!has(labels, label)) labels.push_back(label);
  }
  return labels;
}

}  // namespace plait::detail
