#include "runtime/interpreter/control.h"

#include <algorithm>
#include <utility>

#include "ir/graph/regions.h"
#include "runtime/interpreter/evaluator.h"

namespace plait::runtime::interpreter {
namespace {

void forget(Column& column, int64_t first, int64_t count) {
  for (int64_t element = first; element < first + count; ++element)
    column.set(element, Estimate::unknown(column.get(element).value));
}

Columns choose_branch(const ir::Branches& branches, const Columns& operands,
                      const GraphArguments& arguments) {
  const Estimate predicate = operands.front().get(0);
  const bool is_true = predicate.value.bits != 0;
  Columns results = evaluate_region(is_true ? *branches.if_true : *branches.if_false, arguments, operands);
  if (predicate.is_exact()) return results;
  evaluate_region(is_true ? *branches.if_false : *branches.if_true, arguments, operands);  // for its marks
  for (Column& result : results) forget(result, 0, result.size());
  return results;
}

Columns run_counted(const ir::Node& node, Columns values, GraphArguments arguments) {
  const auto& loop = node.as<ir::Iteration>();
  const ir::Graph& body = *loop.body;
  Columns stacked;
  for (int k = loop.carried; k < std::ssize(body.outputs); ++k)
    stacked.emplace_back(body[body.outputs[k].node].dtype,
                         product(result_shape(node, k)).evaluate(arguments.sizes));
  const int64_t count = loop.count.value().evaluate(arguments.sizes);
  std::vector<int64_t> sizes(arguments.sizes.begin(), arguments.sizes.end());
  arguments.sizes = sizes;
  for (int64_t step = 0; step < count; ++step) {
    sizes[loop.counter] = step;
    Columns next = evaluate_region(body, arguments, values);
    std::move(next.begin(), next.begin() + loop.carried, values.begin());
    for (size_t k = 0; k < stacked.size(); ++k) {
      const Column& slice = next[loop.carried + k];
      for (int64_t element = 0; element < slice.size(); ++element)
        stacked[k].set(step * slice.size() + element, slice.get(element));
    }
  }
  values.erase(values.begin() + loop.carried, values.end());
  std::ranges::move(stacked, std::back_inserter(values));
  return values;
}

Columns run_while(const ir::Iteration& loop, Columns values, const GraphArguments& arguments) {
  const int64_t problems = values.front().size();
  std::vector<bool> is_in_doubt(problems);
  while (true) {
    std::vector<int64_t> active;
    for (int64_t problem = 0; problem < problems; ++problem) {
      const Estimate condition = values.front().get(problem);
      if (!condition.is_exact()) is_in_doubt[problem] = true;
      if (condition.value.bits != 0) active.push_back(problem);
    }
    if (active.empty()) break;
    const Columns next = evaluate_region(*loop.body, arguments, values);
    for (int k = 0; k < loop.carried; ++k) {
      const int64_t share = values[k].size() / problems;
      for (const int64_t problem : active) {
        for (int64_t element = problem * share; element < (problem + 1) * share; ++element)
          values[k].set(element, next[k].get(element));
      }
    }
  }
  values.erase(values.begin() + loop.carried, values.end());
  for (int64_t problem = 0; problem < problems; ++problem) {
    if (!is_in_doubt[problem]) continue;
    for (Column& value : values) forget(value, problem * (value.size() / problems), value.size() / problems);
  }
  return values;
}

}  // namespace

Columns compute_control(const ir::Node& node, Columns operands, const GraphArguments& arguments) {
  if (node.op == ir::Op::cond) return choose_branch(node.as<ir::Branches>(), operands, arguments);
  const auto& loop = node.as<ir::Iteration>();
  return loop.count ? run_counted(node, std::move(operands), arguments)
                    : run_while(loop, std::move(operands), arguments);
}

}  // namespace plait::runtime::interpreter
