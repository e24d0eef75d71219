// A rule knows nothing of a batch, and holds the extents that were traced. So after a replay it is traced on
// parameters of the old types, and what it records is replayed as its op was.
#include <algorithm>
#include <memory>
#include <utility>

#include <plait/function.h>

#include "frontend/gradients/backward.h"
#include "frontend/transforms/replay.h"

namespace plait::detail {
namespace {

struct Slot {
  Spec type;  // as it was traced
  bool is_batched;
};

// It holds no tensor. An entry has the mask of active elements, if there is one, as its last input.
struct RuleContext {
  Call call;
  std::vector<Slot> inputs;
  std::vector<Slot> outputs;
  std::vector<ir::Counter> counters;
  Substitution substitution;
  bool has_mask = false;
};

// One call of the rule, from its trace to its replay.
class RuleCall {
 public:
  RuleCall(const RuleContext& context, const TapeEntry& real)
      : context_(context), real_(real), trace_(std::in_place, context.counters) {
    for (size_t k = 0; k < context.inputs.size(); ++k)
      entry_.inputs.push_back(parameter(context.inputs[k], real.inputs[k]));
    for (size_t k = 0; k < context.outputs.size(); ++k)
      entry_.outputs.push_back(parameter(context.outputs[k], real.outputs[k]));
  }

  const TapeEntry& entry() const { return entry_; }

  // Nothing stands for nothing.
  Tensor parameter(const Slot& slot, const Tensor& value) {
    if (!value.defined()) return {};
    values_.push_back({value, slot.is_batched});
    const Caller where = TensorAccess::node(real_.outputs.front())->where;
    return parameters_.emplace_back(
        record_parameter(slot.type.dtype, slot.type.shape, slot.type.device, where));
  }

  Replay finish() {
    const uint32_t number = trace_->number();
    const std::vector<ir::Program::Requirement> requirements = trace_->take_requirements();
    trace_.reset();
    Substitution substitution = context_.substitution;
    if (context_.has_mask) substitution.active = real_.inputs.back();
    for (const ir::Program::Requirement& requirement : requirements) {
      context_.call.require<ShapeError>(substitution.of(extent_of(requirement.nonnegative)),
                                        [&] { return requirement.complaint; });
    }
    Replay replay(context_.call, number, std::move(substitution));
    replay.bind(parameters_, values_);
    return replay;
  }

 private:
  const RuleContext& context_;
  const TapeEntry& real_;
  std::optional<Trace> trace_;
  TapeEntry entry_;
  Tensors parameters_;
  std::vector<Mapped> values_;
};

void pull_back_replayed(const RuleContext& context, const Rule& rule, Backward& backward) {
  const bool is_batched = context.outputs.front().is_batched;
  RuleCall call(context, backward.entry());
  Tensors cotangents;
  for (size_t k = 0; k < context.outputs.size(); ++k)
    cotangents.push_back(call.parameter(context.outputs[k], backward.cotangents()[k]));
  Gradients gradients;
  for (size_t k = 0; k < context.inputs.size(); ++k) {
    if (!backward.wants(k)) continue;
    // The rule continues the gradient so far, which it may then change in place.
    const Tensor so_far = context.inputs[k].is_batched == is_batched ? backward.take_total(k) : Tensor();
    gradients.emplace(TensorAccess::node(call.entry().inputs[k]), call.parameter(context.inputs[k], so_far));
  }
  Backward traced(call.entry(), std::move(cotangents), gradients);
  rule(traced);

  Replay replay = call.finish();
  for (size_t k = 0; k < context.inputs.size(); ++k) {
    if (!traced.wants(k) || !traced.total(k).defined()) continue;
    const Tensor& gradient = traced.total(k);
    if (context.inputs[k].is_batched) {
      backward.add(k, {backward.call(), replay.batched(gradient)});
    } else {
      backward.add(k, {backward.call(), is_batched ? replay.summed(gradient) : replay(gradient).tensor});
    }
  }
}

Tensors push_forward_replayed(const RuleContext& context, const ForwardRule& rule, const TapeEntry& entry,
                              const Tensors& tangents) {
  RuleCall call(context, entry);
  Tensors given;
  for (size_t k = 0; k < context.inputs.size(); ++k)
    given.push_back(call.parameter(context.inputs[k], tangents[k]));
  const Tensors traced = rule(call.entry(), given);

  Replay replay = call.finish();
  Tensors results(traced.size());
  for (size_t k = 0; k < traced.size(); ++k) {
    if (traced[k].defined())
      results[k] = context.outputs[k].is_batched ? replay.batched(traced[k]) : replay(traced[k]).tensor;
  }
  return results;
}

Slot slot_for(const Tensor& x, bool is_batched) { return {{x.dtype(), x.shape(), x.device()}, is_batched}; }

}  // namespace

TapeEntry replay_rule(const Call& call, const NotedRule& rule, std::span<const Tensor> traced_outputs,
                      std::span<const Mapped> inputs, bool is_batched, const Substitution& substitution) {
  TapeEntry entry = static_cast<const TapeEntry&>(rule);
  entry.inputs.clear();
  for (const Mapped& input : inputs) entry.inputs.push_back(input.tensor);
  // A rule from with_rule may run a user's code, which may check indices or have captured a traced tensor.
  const bool is_plain = rule.values.empty();
  if (is_plain && !is_batched && substitution.sizes.empty()) return entry;

  const auto context = std::make_shared<RuleContext>(RuleContext{call, {}, {}, rule.counters, substitution});
  for (size_t k = 0; k < inputs.size(); ++k)
    context->inputs.push_back(slot_for(rule.inputs[k], inputs[k].is_batched));
  for (const Tensor& output : traced_outputs) context->outputs.push_back(slot_for(output, is_batched));
  if (is_plain && is_batched && !entry.name.text.empty()) {
    entry.name.text.insert(0, kMappedRule);
    double& bits = entry.name.arguments.emplace_back();
    for (size_t k = 0; k < inputs.size(); ++k) bits += inputs[k].is_batched ? 1 << k : 0;
  }
  context->substitution.active = Tensor();
  context->substitution.batches_users_rules = false;
  context->has_mask = !is_plain && is_batched && substitution.active.defined();
  if (context->has_mask) entry.inputs.push_back(substitution.active);

  entry.rule = [context, own = rule.rule](Backward& backward) {
    pull_back_replayed(*context, own, backward);
  };
  if (rule.forward) {
    entry.forward = [context, own = rule.forward](const TapeEntry& replayed, const Tensors& tangents) {
      return push_forward_replayed(*context, own, replayed, tangents);
    };
  }
  return entry;
}

}  // namespace plait::detail
