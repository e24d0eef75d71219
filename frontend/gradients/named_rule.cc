#include "frontend/gradients/named_rule.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "frontend/gradients/backward.h"
#include "frontend/ops/promotion.h"

namespace plait::detail {

// The first input gets the whole gradient. It may have another float's dtype than the output.
const NamedRule kPassThroughRule{
    "pass_through", [](Backward& backward, RuleArguments /*none*/) { backward.add(0, backward.cotangent()); },
    [](const TapeEntry& entry, RuleArguments /*none*/) {
      return broadcasts_to({"gradient", Caller()}, entry.inputs.front().shape(),
                           entry.outputs.front().shape());
    }};

const NamedRule* find_rule(std::string_view name) {
  for (const NamedRule* rule :
       {&kAttentionRule,    &kClipRule,      &kCofactorsRule,  &kConvolutionRule,
        &kCrossEntropyRule, &kGeluRule,      &kGeluTanhRule,   &kHalfPowerRule,
        &kIndexedPoolRule,  &kLogAddExpRule, &kLogSoftmaxRule, &kLstsqRule,
        &kMaxPoolRule,      &kNormRule,      &kOverlapAddRule, &kPassThroughRule,
        &kPinvRule,         &kReluRule,      &kRunFilterRule,  &kSigmoidRule,
        &kSiluRule,         &kSoftmaxRule,   &kStddevRule,     &kTransposedConvolutionRule}) {
    if (rule->name == name) return rule;
  }
  return nullptr;
}

TapeEntry with_named_rule(TapeEntry entry, const NamedRule& rule, RuleArguments arguments) {
  entry.name = {std::string(rule.name), {arguments.begin(), arguments.end()}};
  entry.rule = [&rule, own = entry.name.arguments](Backward& backward) { rule.pull_back(backward, own); };
  return entry;
}

void note_rule(const NamedRule& rule, std::initializer_list<const Tensor*> inputs, const Tensor& output,
               std::initializer_list<double> arguments) {
  if (std::ranges::none_of(inputs, [](const Tensor* x) { return may_need_gradient(*x); })) return;
  TapeEntry entry{.outputs = {output}};
  for (const Tensor* input : inputs) entry.inputs.push_back(*input);
  note_rule(with_named_rule(std::move(entry), rule, arguments));
}

bool have_one_type(const Tensor& a, const Tensor& b) {
  return a.dtype() == b.dtype() && same(a.shape(), b.shape());
}

bool is_integer_in(double argument, int64_t first, int64_t end) {
  return argument >= static_cast<double>(first) && argument < static_cast<double>(end) &&
         argument == std::floor(argument);
}

bool is_elementwise_of(const TapeEntry& entry, size_t count) {
  const Tensor& output = entry.outputs.front();
  return entry.inputs.size() == count && std::ranges::all_of(entry.inputs, [&](const Tensor& x) {
           return x.dtype() == output.dtype() &&
                  broadcasts_to({"gradient", Caller()}, x.shape(), output.shape());
         });
}

bool fits_unary(const TapeEntry& entry, RuleArguments arguments) {
  return arguments.empty() && entry.inputs.size() == 1 &&
         have_one_type(entry.inputs.front(), entry.outputs.front());
}

bool is_wide_float(const Tensor& x) { return x.dtype() == f32 || x.dtype() == f64; }

}  // namespace plait::detail
