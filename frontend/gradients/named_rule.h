// The gradient rules of the library's composite ops. Each has a name, by which a graph file refers to it, so
// neither a name nor the meaning of its inputs and arguments may change.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <span>
#include <string_view>

#include "frontend/gradients/tape.h"

namespace plait::detail {

using RuleArguments = std::span<const double>;

// It has one output, which is a float.
struct NamedRule {
  std::string_view name;
  void (*pull_back)(Backward&, RuleArguments);
  // Whether it may be applied to these, which come from a file that is not trusted. It may also throw.
  bool (*fits)(const TapeEntry&, RuleArguments);
};

// Each is defined beside its op.
extern const NamedRule kAttentionRule, kClipRule, kCofactorsRule, kConvolutionRule, kCrossEntropyRule,
    kGeluRule, kGeluTanhRule, kHalfPowerRule, kIndexedPoolRule, kLogAddExpRule, kLogSoftmaxRule, kLstsqRule,
    kMaxPoolRule, kNormRule, kOverlapAddRule, kPassThroughRule, kPinvRule, kReluRule, kRunFilterRule,
    kSigmoidRule, kSiluRule, kSoftmaxRule, kStddevRule, kTransposedConvolutionRule;

// Null if there is none.
const NamedRule* find_rule(std::string_view name);

// `entry` with the rule and its name.
TapeEntry with_named_rule(TapeEntry entry, const NamedRule& rule, RuleArguments arguments);
// As the note_rule of tape.h.
void note_rule(const NamedRule& rule, std::initializer_list<const Tensor*> inputs, const Tensor& output,
               std::initializer_list<double> arguments = {});

// The rest are for writing `fits`.

bool have_one_type(const Tensor& a, const Tensor& b);
bool is_integer_in(double argument, int64_t first, int64_t end);
// Whether there are so many inputs, with the output's dtype and with shapes that broadcast to its shape.
bool is_elementwise_of(const TapeEntry& entry, size_t count);
// Whether it has no arguments, and one input with the type of its output.
bool fits_unary(const TapeEntry& entry, RuleArguments arguments);
// Whether the dtype is one that reductions take.
bool is_wide_float(const Tensor& x);

}  // namespace plait::detail
