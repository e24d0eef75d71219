// Choices that a seed fixes on every machine, which the standard's distributions and shuffle do not.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <numeric>
#include <utility>
#include <vector>

namespace plait::fuzz {

class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}

  uint64_t seed() { return next() % 1'000'000; }
  // Both ends are included.
  int64_t between(int64_t low, int64_t high) { return low + static_cast<int64_t>(next() % (high - low + 1)); }
  int below(int64_t count) { return static_cast<int>(between(0, count - 1)); }
  bool one_in(int64_t count) { return below(count) == 0; }

  template <class Choices>
  const auto& pick(const Choices& choices) {
    return std::data(choices)[below(std::ssize(choices))];
  }
  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[below(std::ssize(choices))];
  }

  std::vector<int> permutation(int count) {
    std::vector<int> order(count);
    std::iota(order.begin(), order.end(), 0);
    for (int i = 1; i < count; ++i) std::swap(order[i], order[below(i + 1)]);
    return order;
  }
  // In any order, and not empty unless `count` is 0.
  std::vector<int> subset(int count) {
    std::vector<int> members = permutation(count);
    if (count > 0) members.resize(one_in(2) ? 1 : between(1, count));
    return members;
  }

 private:
  // SplitMix64. Every step seeds generators of its own, which would take a Mersenne twister far longer.
  uint64_t next() {
    uint64_t word = state_ += 0x9e3779b97f4a7c15;
    word = (word ^ (word >> 30)) * 0xbf58476d1ce4e5b9;
    word = (word ^ (word >> 27)) * 0x94d049bb133111eb;
    return word ^ (word >> 31);
  }

  uint64_t state_;
};

}  // namespace plait::fuzz
