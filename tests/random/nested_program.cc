#include "tests/random/nested_program.h"

#include <array>
#include <functional>

#include <absl/strings/str_cat.h>

#include "tests/random/random.h"
#include "tests/support/random_tensor.h"

namespace plait::fuzz {
namespace {

using Block = NestedProgram::Block;
using Statement = NestedProgram::Statement;
using Form = NestedProgram::Form;

// Those from kFor on have blocks.
enum Kind : uint8_t {
  kMultiply,
  kReadInput,
  kSwap,
  kRoll,
  kSum,
  kProduct,
  kSetElement,
  kSetAtCounter,
  kWriteHistory,
  kReadHistory,
  kGather,
  kScatter,
  kAddToHistory,
  kCumsum,
  kPad,
  kTriangle,
  kSearch,
  kFor,
  kCond,
  kScan,
  kCall,
  kMap,
  kWhile,
  kKindCount,
};
constexpr std::array<const char*, kKindCount> kKindNames = {
    "multiply",       "read input",     "swap",          "roll",         "sum",    "product",
    "set element",    "set at counter", "write history", "read history", "gather", "scatter",
    "add to history", "cumsum",         "pad",           "triangle",     "search", "for",
    "cond",           "scan",           "call",          "map",          "while"};

Block any_block(Random& random, int depth, int64_t width, bool is_differentiable) {
  Block block(random.between(1, 4));
  for (Statement& statement : block) {
    const bool nests = depth < 2 && random.one_in(3);
    statement = {nests ? static_cast<int>(random.between(kFor, is_differentiable ? kMap : kWhile))
                       : random.below(is_differentiable ? kSearch : kFor),
                 random.below(width),
                 random.below(4),
                 {}};
    for (int count = !nests ? 0 : statement.kind == kCond ? 2 : 1; count > 0; --count)
      statement.blocks.push_back(any_block(random, depth + 1, width, is_differentiable));
  }
  return block;
}

std::string block_text(const Block& block) {
  std::string text = "{";
  for (const Statement& statement : block) {
    absl::StrAppend(&text, " ", kKindNames[statement.kind], "(", statement.element, ", ", statement.variant,
                    ")");
    for (const Block& inner : statement.blocks) text += block_text(inner);
  }
  return text + " }";
}

// The constructs in either form. Unrolled, a counter is a stored tensor.
struct Constructs {
  using Step = std::function<Tensors(const Tensor&, Tensors)>;
  using Change = std::function<Tensors(Tensors)>;

  Form form;

  Tensors count(const Tensor& end, const Step& step, Tensors state) const {
    if (form == Form::recorded) return fori_loop(0, end, step, state);
    for (int64_t i = 0; i < end.item<int64_t>(); ++i)
      state = step(full({}, i, i64, end.device()), std::move(state));
    return state;
  }

  Tensors count(Extent end, const Step& step, const Tensors& state) const {
    return form == Form::recorded ? fori_loop(0, end, step, state)
                                  : count(full({}, end, i64, state[0].device()), step, state);
  }

  Tensors choose(const Tensor& predicate, const Change& yes, const Change& no, const Tensors& state) const {
    if (form == Form::recorded) return cond(predicate, yes, no, state);
    return predicate.item<bool>() ? yes(state) : no(state);
  }

  std::pair<Tensors, Tensor> scan_over(const std::function<Tensors(Tensors, const Tensor&)>& step,
                                       Tensors state, const Tensor& xs, bool reverse) const {
    if (form == Form::recorded) {
      const auto body = [&](Tensors current, const Tensors& x) {
        const Tensors next = step(std::move(current), x[0]);
        return std::pair(next, Tensors{next[0] - next[1]});
      };
      auto [last, ys] = scan(body, state, {xs}, {.reverse = reverse});
      return {last, ys[0]};
    }
    Tensors ys(xs.size(0));
    for (int64_t k = 0; k < xs.size(0); ++k) {
      const int64_t t = reverse ? xs.size(0) - 1 - k : k;
      state = step(std::move(state), xs[t]);
      ys[t] = state[0] - state[1];
    }
    return {state, stack(ys)};
  }

  Tensors call(const TensorFunction& function, const Tensors& arguments) const {
    if (form == Form::unrolled) return function(arguments);
    std::vector<Spec> specs;
    for (const Tensor& x : arguments) specs.push_back({x.dtype(), x.shape(), x.device()});
    return trace(function, specs)(arguments);
  }

  // Along the first axis of the first argument.
  Tensors map(const Change& change, const Tensors& state) const {
    if (form == Form::recorded) return vmap(TensorFunction(change), {.in_axes = {0, none, none}})(state);
    std::vector<Tensors> results(state.size());
    for (int64_t k = 0; k < state[0].size(0); ++k) {
      const Tensors own = change({state[0][k], state[1], state[2]});
      for (size_t part = 0; part < own.size(); ++part) results[part].push_back(own[part]);
    }
    return {stack(results[0]), stack(results[1]), stack(results[2])};
  }
};

// The state is {a, b, history}. A counter is always below `steps`.
struct Runner {
  Constructs constructs;
  int64_t steps;
  int64_t width;
  int axis;  // of the vectors
  Tensor x;
  Tensor weights;
  Tensor positions;
  bool counter_is_formula = true;

  std::vector<Index> along(const Index& index) const {
    return axis == 0 ? std::vector<Index>{index, ellipsis} : std::vector<Index>{ellipsis, index};
  }

  // It keeps floats from growing, and their rounding errors too.
  static Tensor squash(const Tensor& v) { return v.dtype() == f64 ? sin(0.1 * v) : (v % 101).astype(i32); }

  Tensors run(const Block& block, const Tensor& i, Tensors state) const {
    for (const Statement& statement : block) {
      if (statement.kind >= kFor) {
        state = nest(statement, i, state);
      } else if (statement.kind >= kSetElement && statement.kind <= kAddToHistory) {
        index(statement, i, state[0], state[1], state[2]);
      } else {
        compute(statement, i, state[0], state[1], state[2]);
      }
    }
    return state;
  }

  void compute(const Statement& statement, const Tensor& i, Tensor& a, Tensor& b,
               const Tensor& history) const {
    const auto& [kind, element, variant, blocks] = statement;
    if (kind == kMultiply) a = squash(a * b + element);
    if (kind == kReadInput) b = squash(b) + x[std::array{i, i + 1, steps - i, i - 1}[variant]];
    if (kind == kSwap) std::swap(a, b);
    if (kind == kRoll) a = squash(roll(a, element, axis)) - b;
    if (kind == kSum) b = squash(b - squash(a.sum(axis, keepdims)));
    if (kind == kProduct) a = squash(squash(moveaxis(matmul(moveaxis(a, axis, -1), weights), -1, axis)));
    if (kind == kCumsum) b = squash(squash(cumsum(b, axis)));
    if (kind == kPad) a = squash(a) + concat({b[along(Slice(1))], zeros_like(b[along(Slice(0, 1))])}, axis);
    if (kind == kSearch) a = squash(a) + searchsorted(sort(weights[0]), b).astype(a.dtype());
    if (kind == kTriangle && counter_is_formula) {
      const Extent end = i.is_traced() ? as_extent(i) : Extent(i.item<int64_t>());
      a = squash(a + squash(history[Slice(0, end + variant % 2)].sum(0)));
    }
  }

  void index(const Statement& statement, const Tensor& i, Tensor& a, Tensor& b, Tensor& history) const {
    const auto& [kind, element, variant, blocks] = statement;
    if (kind == kSetElement) a.set(along(element), b[along(width - 1 - element)]);
    if (kind == kSetAtCounter) b.set(along(i % width), a[along(element)]);
    if (kind == kWriteHistory) history.set(i + variant % 2, a + squash(history[i]));
    if (kind == kReadHistory)
      a = squash(a + history[std::array{i, i * 0, steps - i, floor_divide(i, 2)}[variant]]);
    if (kind == kGather) a = squash(a) + b[along(positions[i])][along(newaxis)];
    if (kind == kScatter) a.set(along(positions[i]), b[along(element)]);
    if (kind == kAddToHistory) history = scatter_add(history, positions[i] % (steps + 1), squash(b));
  }

  // Inside it, the counter is a tensor like any other.
  Runner with_opaque_counter() const {
    Runner inner = *this;
    inner.counter_is_formula = false;
    return inner;
  }

  Tensors nest(const Statement& statement, const Tensor& i, const Tensors& state) const {
    const auto& [kind, element, variant, blocks] = statement;
    const Block& block = blocks.front();
    const auto once = [&](Tensors current) { return run(block, i, std::move(current)); };
    if (kind == kFor) {
      const auto step = [&](const Tensor& j, Tensors current) { return run(block, j, std::move(current)); };
      if (variant < 2 || !counter_is_formula)
        return constructs.count(std::min<int64_t>(2 * (variant % 2), steps), step, state);
      return constructs.count(variant == 2 ? minimum(i, 3) : i % 3, step, state);
    }
    if (kind == kCond) {
      const Tensor predicate = std::array{i % 2 == 0, i > element, state[0].max() > 0.3, i < 0}[variant];
      const auto other = [&, second = &blocks.back()](Tensors current) {
        return run(*second, i, std::move(current));
      };
      return constructs.choose(predicate, once, other, state);
    }
    if (kind == kScan) {
      const auto step = [&](Tensors current, const Tensor& v) {
        return once({current[0] + v, current[1], current[2]});
      };
      auto [last, ys] = constructs.scan_over(step, state, x[Slice(0, 2)], variant % 2 == 0);
      return {last[0], squash(last[1] + ys[0]), last[2]};
    }
    if (kind == kMap) {
      const Tensors both = constructs.map(once, {stack({state[0], -state[1]}), state[1], state[2]});
      return {both[0][0] - both[0][1], both[1][1], both[2][0]};
    }
    if (kind == kCall) {
      const auto function = [&](const Tensors& in) {
        Runner inner = with_opaque_counter();
        std::tie(inner.x, inner.weights) = std::tuple(in[4], in[5]);
        return inner.run(block, in[3], {in[0], in[1], in[2]});
      };
      return constructs.call(function, {state[0], state[1], state[2], i, x, weights});
    }
    // Under a map, each problem has its own count.
    const Tensor end = minimum((state[0].max() > 0.3).astype(i64) + variant, steps);
    return constructs.count(
        end,
        [&](const Tensor& j, Tensors current) {
          return with_opaque_counter().run(block, j, std::move(current));
        },
        state);
  }
};

}  // namespace

NestedProgram::NestedProgram(uint64_t seed, bool is_differentiable) {
  Random random(seed);
  steps_ = is_differentiable ? random.pick({1, 3, 5}) : random.pick({1, 2, 3, 7, 18});
  width_ = random.pick({2, 3, 4, 4, 9, 40});
  is_batch_first_ = random.one_in(2);
  is_scan_ = random.one_in(3);
  using Extents = std::vector<int64_t>;
  Extents shape = random.pick<Extents>({{}, {}, {3}, {8}, {37}, {5, 19}, {64}});
  shape.insert(is_batch_first_ ? shape.end() : shape.begin(), width_);
  Extents sequence = shape;
  sequence.insert(sequence.begin(), steps_ + 1);
  const DType dtype = is_differentiable || random.one_in(2) ? f64 : i32;
  for (const Extents& extents : {shape, shape, sequence, sequence, Extents{width_, width_}})
    inputs_.push_back(random_tensor(extents, dtype, random.seed()));
  positions_ = (random_tensor({steps_}, i64, random.seed()) % (2 * width_) - width_).eval();
  body_ = any_block(random, 0, width_, is_differentiable);
}

Tensors NestedProgram::run(const Tensors& inputs, Form form) const {
  const Device device = inputs[0].device();
  const Runner runner{
      {form}, steps_, width_, is_batch_first_ ? -1 : 0, inputs[3], inputs[4], positions_.to(device)};
  const Tensors state(inputs.begin(), inputs.begin() + 3);
  if (!is_scan_) {
    const auto step = [&](const Tensor& i, Tensors current) {
      return runner.run(body_, i, std::move(current));
    };
    return runner.constructs.count(steps_, step, state);
  }
  const auto step = [&](Tensors current, const Tensor& v) {
    return runner.with_opaque_counter().run(body_, zeros({}, i64, device),
                                            {current[0], current[1] + v, current[2]});
  };
  auto [last, ys] = runner.constructs.scan_over(step, state, inputs[3][Slice(1)], false);
  return {last[1], ys};
}

std::string NestedProgram::text() const {
  std::string shape;
  for (const int64_t extent : inputs_[2].shape()) absl::StrAppend(&shape, " ", extent);
  return absl::StrCat(is_scan_ ? "scan" : "for", block_text(body_), ", with a history of", shape,
                      inputs_[0].dtype() == f64 ? " floats" : " integers",
                      is_batch_first_ ? ", batch first" : "");
}

}  // namespace plait::fuzz
