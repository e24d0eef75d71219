#include <map>
#include <string>
#include <vector>

#include <absl/strings/ascii.h>
#include <plait/contractions.h>

#include "frontend/ops/contraction.h"
#include "frontend/ops/einsum_equation.h"
#include "frontend/ops/einsum_order.h"
#include "ir/float_environment.h"

namespace plait {
namespace {

using detail::Call, detail::describe, detail::same, detail::Term, detail::united;

// What a named extent counts as, where the order of the pairs is chosen.
constexpr double kTypicalExtent = 256;

struct Factor {
  Term value;
  std::string labels;
};

class Einsum {
 public:
  Einsum(const Call& call, std::string result) : call_(call), result_(std::move(result)) {}

  void add(const Term& operand, const std::string& labels) {
    for (size_t axis = 0; axis < labels.size(); ++axis) {
      const Extent extent = operand.shape().extent(static_cast<int>(axis));
      Extent& known = extents_.try_emplace(labels[axis], extent).first->second;
      const size_t first = labels.find(labels[axis]);
      const Extent other = first < axis ? operand.shape().extent(static_cast<int>(first)) : known;
      const bool broadcasts = first == axis && (same(known, 1) || same(extent, 1));
      if (!broadcasts && !call_.agree(other, extent)) {
        const std::string name = absl::ascii_isalpha(labels[axis]) ? labels.substr(axis, 1) : "...";
        call_.fail<ShapeError>("'", name, "' is ", describe(extent), " on axis ", axis, " of ",
                               describe(operand.shape()), ", and ", describe(other), " elsewhere");
      }
      if (same(known, 1)) known = extent;
    }
    factors_.push_back({operand, labels});
  }

  Term run() && {
    if (factors_.size() == 1) return summed_to(factors_[0], result_).value.copy();
    const detail::ContractionOrder order = choose_order();
    for (size_t k = 0; k < factors_.size(); ++k) {
      if (order.operands[k] != factors_[k].labels) factors_[k] = summed_to(factors_[k], order.operands[k]);
    }
    for (const auto& [first, second, kept] : order.steps) {
      // Its handle goes now, so that the engine does not materialize it for our sake.
      const Factor taken = std::move(factors_[second]);
      factors_[first] = multiplied(factors_[first], taken, kept);
    }
    return factors_[0].value;
  }

 private:
  detail::ContractionOrder choose_order() const {
    std::vector<std::string> operands;
    operands.reserve(factors_.size());
    for (const Factor& factor : factors_) operands.push_back(factor.labels);
    const ir::DefaultFloatEnvironment environment;
    std::map<char, double> sizes;
    for (const auto& [label, extent] : extents_)
      sizes[label] = extent.is_number() ? static_cast<double>(extent.value()) : kTypicalExtent;
    return detail::order_contractions(operands, result_, sizes);
  }

  Term over(const std::string& space, const Factor& factor) const {
    detail::ExtentList extents;
    for (const char label : space) extents.push_back(extents_.at(label));
    detail::Labels axes;
    for (const char label : factor.labels) axes.push_back(static_cast<int>(space.find(label)));
    return spread(factor.value, axes, Shape(extents));
  }

  Factor summed_to(const Factor& factor, const std::string& kept) const {
    const std::string space = united(kept, factor.labels);
    const Term all = over(space, factor);
    const ir::VariableSet axes = ir::VariableSet::below(static_cast<int>(space.size())) -
                                 ir::VariableSet::below(static_cast<int>(kept.size()));
    if (same(detail::element_count(all.shape()), 0))
      return {all.constant(0, detail::reduced_shape(all.shape(), axes, KeepDims::no)), kept};
    return {all.reduce(ir::Combiner::sum, axes, KeepDims::no), kept};
  }

  Factor multiplied(const Factor& a, const Factor& b, const std::string& kept) const {
    const std::string space = united(kept, a.labels + b.labels);
    const int depth = static_cast<int>(space.size() - kept.size());
    return {contract(ir::Combiner::dot, over(space, a), over(space, b), depth), kept};
  }

  const Call& call_;
  std::string result_;
  std::map<char, Extent> extents_;
  std::vector<Factor> factors_;
};

}  // namespace

Tensor einsum(std::string_view equation, const Tensors& operands, Caller caller) {
  const Call call{"einsum", caller};
  if (operands.empty()) call.fail<ShapeError>("there are no operands");
  detail::ContractionTypes types(call, operands.front());
  for (const Tensor& operand : operands) types.add(operand);
  const detail::Equation parsed = parse_equation(call, equation, operands);
  Einsum sum(call, parsed.result);
  for (size_t k = 0; k < operands.size(); ++k) sum.add(types.working(operands[k]), parsed.operands[k]);
  return types.finish(std::move(sum).run());
}

}  // namespace plait
