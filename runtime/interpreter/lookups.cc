#include "runtime/interpreter/lookups.h"

#include <algorithm>
#include <array>
#include <functional>
#include <numeric>
#include <vector>

#include "ir/check.h"
#include "ir/graph/lookup.h"
#include "runtime/interpreter/elementwise.h"
#include "runtime/interpreter/evaluator.h"
#include "runtime/interpreter/reductions.h"

namespace plait::runtime::interpreter {
namespace {

using ir::DType, ir::Literal, ir::Op;

int64_t count_of(const Index& shape) {
  return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies());
}

Estimate exact_if(bool is_sure, const Estimate& estimate) {
  return is_sure ? estimate : Estimate::unknown(estimate.value);
}

void check_indices(const ir::Node& node, const GraphArguments& arguments, const ElementAccess& access) {
  const auto& check = node.as<ir::IndexCheck>();
  const int64_t extent = check.extent.evaluate(arguments.sizes);
  for (int64_t element = 0, count = count_of(evaluate(node.shape, arguments.sizes)); element < count;
       ++element) {
    const Estimate given = access.read(node.operands[0], element);
    const int64_t index = given.value.to_int();
    const bool is_inside = index >= -extent && index < extent;
    const int64_t position = !is_inside ? -1 : index < 0 ? index + extent : index;
    access.write(element, exact_if(given.is_exact(), {Literal::from_int(position, DType::i64)}));
    if (arguments.status != nullptr && !(is_inside && given.is_exact())) {
      store(arguments.status + std::ptrdiff_t{ir::kStatusWordBytes} * check.word,
            Literal::from_int(is_inside ? extent : index, DType::i64));
    }
  }
}

// In the order that has NaN last.
Estimate is_below(const Estimate& a, const Estimate& b) {
  const auto apply = [](Op op, const Estimate& x, const Estimate& y) {
    return estimate_elementwise(op, DType::boolean, std::array{x, y});
  };
  return apply(Op::bit_or, apply(Op::less, a, b),
               apply(Op::bit_and, apply(Op::equal, a, a), apply(Op::not_equal, b, b)));
}

class LookupEvaluator {
 public:
  LookupEvaluator(const ir::Graph& graph, const ir::Node& node, const GraphArguments& arguments,
                  const ElementAccess& access)
      : graph_(graph),
        node_(node),
        sizes_(arguments.sizes),
        access_(access),
        shape_(evaluate(graph[node.operands[0]].shape, sizes_)),
        domain_(evaluate(domain_of(graph, node), sizes_)),
        limits_(evaluate(node.as<ir::Lookup>().limits, sizes_)) {}

  void gather() const {
    for (int64_t element = 0; element < count_of(domain_); ++element) {
      const Target target = target_of(element);
      access_.write(element, exact_if(target.is_sure, access_.read(node_.operands[0], target.element)));
    }
  }

  void scatter() const {
    std::vector<std::vector<int64_t>> arrivals(count_of(shape_));
    bool is_sure = true;
    for (int64_t element = 0; element < count_of(domain_); ++element) {
      const Target target = target_of(element);
      is_sure = is_sure && target.is_sure;
      if (target.is_inside) arrivals[target.element].push_back(element);
    }
    for (int64_t element = 0; element < std::ssize(arrivals); ++element)
      access_.write(element, exact_if(is_sure, combine(element, arrivals[element])));
  }

  void search() const {
    for (int64_t element = 0; element < count_of(domain_); ++element) {
      const Estimate value = access_.read(node_.operands[1], element);
      Index variables = unflatten(element, domain_);
      variables.push_back(0);
      bool is_sure = true;
      int64_t low = 0;
      for (int64_t high = limits_[0]; low < high;) {
        const int64_t middle = variables.back() = low + (high - low) / 2;
        const Estimate probe = access_.read(node_.operands[0], element_at(variables));
        const bool is_left = node_.op == Op::search_left;
        const Estimate below = is_left ? is_below(probe, value) : is_below(value, probe);
        is_sure = is_sure && below.is_exact();
        if ((below.value.bits != 0) == is_left) {
          low = middle + 1;
        } else {
          high = middle;
        }
      }
      access_.write(element, exact_if(is_sure, {Literal::from_int(low, DType::i64)}));
    }
  }

 private:
  struct Target {
    int64_t element = 0;  // of the first operand: the nearest, if an index is outside its limit
    bool is_inside = true;
    bool is_sure = true;
  };

  Target target_of(int64_t element) const {
    Target target;
    Index variables = unflatten(element, domain_);
    const int64_t* limit = limits_.data();
    for (const ir::NodeId operand : index_operands(node_)) {
      const Estimate index = access_.read(operand, graph_[operand].rank() == 0 ? 0 : element);
      variables.push_back(std::clamp<int64_t>(index.value.to_int(), 0, *limit++ - 1));
      target.is_inside = target.is_inside && variables.back() == index.value.to_int();
      target.is_sure = target.is_sure && index.is_exact();
    }
    target.element = element_at(variables);
    return target;
  }

  int64_t element_at(const Index& variables) const {
    int64_t element = 0;
    for (size_t axis = 0; axis < shape_.size(); ++axis) {
      const int64_t position = node_.as<ir::Lookup>().index[axis].evaluate(sizes_, variables);
      ir::check(position >= 0 && position < shape_[axis], "a look-up stays inside its first operand");
      element = element * shape_[axis] + position;
    }
    return element;
  }

  // An element of the base, and the values that go to it.
  Estimate combine(int64_t element, const std::vector<int64_t>& values) const {
    const Estimate base = access_.read(node_.operands[0], element);
    if (values.empty()) return base;
    if (node_.op == Op::scatter) return access_.read(node_.operands[1], values.back());
    if (const std::optional<Op> combiner = scatter_combiner(node_.op); combiner && combiner != Op::add) {
      Estimate extreme = base;
      for (const int64_t value : values) {
        extreme = estimate_elementwise(*combiner, node_.dtype,
                                       std::array{extreme, access_.read(node_.operands[1], value)});
      }
      return extreme;
    }
    const auto term = [&](int64_t k) {
      return k == 0 ? base : access_.read(node_.operands[1], values[k - 1]);
    };
    const Estimate sum = estimate_plain_sum({node_.dtype, std::ssize(values) + 1, term});
    if (!is_float(node_.dtype) || !base.range().contains(-0.0) || !sum.range().contains(0.0)) return sum;
    // Values that add up to zero may leave the base as it is.
    Range range = sum.range();
    range.include(-0.0);
    return Estimate::within(sum.value, range);
  }

  const ir::Graph& graph_;
  const ir::Node& node_;
  std::span<const int64_t> sizes_;
  const ElementAccess& access_;
  Index shape_;  // of the first operand
  Index domain_;
  Index limits_;
};

}  // namespace

void compute_indexed(const ir::Graph& graph, const ir::Node& node, const GraphArguments& arguments,
                     const ElementAccess& access) {
  if (node.op == Op::check_index) return check_indices(node, arguments, access);
  const LookupEvaluator lookup(graph, node, arguments, access);
  if (node.op == Op::gather) return lookup.gather();
  is_scatter(node.op) ? lookup.scatter() : lookup.search();
}

std::vector<int64_t> find_marks(const ir::Graph& graph, GraphArguments arguments) {
  std::vector<int64_t> words(status_words(graph));
  arguments.status = reinterpret_cast<std::byte*>(words.data());
  evaluate_graph(graph, arguments,
                 [](size_t /*output*/, int64_t /*element*/, const Estimate& /*estimate*/) {});
  return words;
}

}  // namespace plait::runtime::interpreter
