#include "tests/random/generator.h"

#include <algorithm>

#include "tests/random/operation.h"

namespace plait::fuzz {
namespace {

constexpr int64_t kSmallLimit = 12'000;
constexpr int64_t kLargeLimit = 500'000;

class Generator {
 public:
  explicit Generator(uint64_t seed) : random_(seed) {}

  Program run() && {
    constexpr int kMaxAttempts = 200;
    const bool large = random_.one_in(16);
    program_.max_elements = large ? kLargeLimit : kSmallLimit;
    const int64_t length = large ? random_.between(1, 5) : random_.between(1, random_.one_in(8) ? 30 : 10);
    const std::vector<Kind> kinds = any_mix();
    for (int attempt = 0, added = 0; attempt < kMaxAttempts && added < length; ++attempt) {
      const size_t before = values_.size();
      try {
        if (values_.empty()) add_source(large ? large_shape() : small_shape(), common_dtype());
        add_operation(random_.pick(kinds));
        ++added;
      } catch (const Inapplicable&) {
        program_.steps.resize(before);
        values_.resize(before);
      } catch (const std::exception&) {
        break;
      }
    }
    choose_outputs();
    return std::move(program_);
  }

 private:
  // The eager model judges programs that only move, and unfused runs those that do not reduce.
  std::vector<Kind> any_mix() {
    using enum Kind;
    return random_.pick<std::vector<Kind>>({{movement},
                                            {movement, elementwise, elementwise},
                                            {movement, movement, elementwise, reduction},
                                            {movement, elementwise, elementwise, reduction},
                                            {elementwise, elementwise, reduction}});
  }

  DType common_dtype() {
    return random_.one_in(2) ? any_dtype(random_) : random_.pick({f32, f32, f32, f64, i32});
  }

  // Extents lie around the widths of vectors, and among the primes.
  Extents small_shape() {
    Extents shape(random_.pick({0, 1, 1, 1, 2, 2, 2, 2, 2, 2, 3, 3, 3, 3, 4, 5}));
    do {
      for (int64_t& extent : shape) {
        extent =
            random_.one_in(2)
                ? random_.between(1, 8)
                : random_.pick({2, 3, 4, 11, 13, 15, 16, 17, 24, 31, 32, 33, 64, 67, 128, 131, 257, 1000});
      }
    } while (count_of(shape) > kSmallLimit / 4);
    if (!shape.empty() && random_.one_in(30)) shape[random_.below(std::ssize(shape))] = 0;
    return shape;
  }

  Extents large_shape() {
    Extents shape(random_.pick({1, 2, 2, 2, 3}));
    for (int64_t& extent : shape) extent = random_.pick({2, 3, 7, 16, 37, 64, 129, 256, 389});
    int64_t& longest = shape[random_.below(std::ssize(shape))];
    longest = 1;
    longest = std::max<int64_t>(random_.between(kLargeLimit / 10, kLargeLimit * 3 / 5) / count_of(shape), 1);
    if (longest > 64 && random_.one_in(3)) longest -= longest % 64;
    return shape;
  }

  const Operation& choose(std::span<const Operation> table) {
    int total = 0;
    for (const Operation& operation : table) total += operation.weight;
    int rest = random_.below(total);
    return *std::ranges::find_if(table,
                                 [&](const Operation& operation) { return (rest -= operation.weight) < 0; });
  }

  int add(Step step) {
    program_.steps.push_back(std::move(step));
    record_next(program_, values_);
    return static_cast<int>(values_.size()) - 1;
  }

  int add_source(Extents shape, DType dtype) {
    return add(
        {.operation = &choose(sources()), .seed = random_.seed(), .shape = std::move(shape), .dtype = dtype});
  }

  // An earlier value that fits, which makes a shared subexpression, or else a new source.
  int partner_of(int first, bool may_broadcast) {
    Extents shape = values_[first].shape();
    std::vector<int> fitting;
    for (int other = 0; other < std::ssize(values_); ++other) {
      const Extents theirs = values_[other].shape();
      if (may_broadcast ? can_broadcast(shape, theirs) : shape == theirs) fitting.push_back(other);
    }
    if (!random_.one_in(fitting.size() == 1 ? 1 : 3) || random_.one_in(8)) return random_.pick(fitting);
    if (may_broadcast && random_.one_in(2)) {
      shape.erase(shape.begin(), shape.begin() + random_.pick({0, random_.below(std::ssize(shape) + 1)}));
      for (int64_t& extent : shape) extent = random_.one_in(3) ? 1 : extent;
    }
    return add_source(shape, random_.one_in(5) ? any_dtype(random_) : values_[first].tensor.dtype());
  }

  int operand_count(Arity arity) {
    if (arity == Arity::many_alike) return random_.pick({2, 2, 2, 3, 3, 4, 12, 19});
    if (arity == Arity::three_broadcast) return 3;
    return arity == Arity::one ? 1 : 2;
  }

  void add_operation(Kind kind) {
    const Operation& operation = choose(kind == Kind::movement    ? movements()
                                        : kind == Kind::reduction ? reductions()
                                                                  : elementwise_operations());
    const int count = static_cast<int>(values_.size());
    std::vector<int> operands = {random_.one_in(5) ? random_.below(count) : count - 1};
    const bool may_broadcast =
        operation.arity == Arity::two_broadcast || operation.arity == Arity::three_broadcast;
    for (int left = operand_count(operation.arity) - 1; left > 0; --left) {
      operands.push_back(partner_of(operands[0], may_broadcast));
    }
    if (operands.size() > 1 && random_.one_in(4)) std::swap(operands[0], operands[1]);
    add({.operation = &operation, .operands = operands, .seed = random_.seed()});
  }

  // Whatever nothing reads, and now and then a value that something does.
  void choose_outputs() {
    std::vector<bool> is_read(program_.steps.size());
    for (const Step& step : program_.steps) {
      for (const int operand : step.operands) is_read[operand] = true;
    }
    for (int step = 0; step < std::ssize(is_read); ++step) {
      if (!is_read[step] || random_.one_in(12)) program_.outputs.push_back(step);
    }
  }

  Random random_;
  Program program_;
  std::vector<Value> values_;
};

}  // namespace

Program generate(uint64_t seed) { return Generator(seed).run(); }

}  // namespace plait::fuzz
