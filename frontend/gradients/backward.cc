#include "frontend/gradients/backward.h"

#include <algorithm>
#include <utility>

#include "frontend/gradients/forward.h"
#include "frontend/gradients/rules.h"
#include "frontend/ops/promotion.h"
#include "ir/check.h"

namespace plait::detail {
namespace {

const Node* node_of(const Tensor& x) { return TensorAccess::node(x); }

Term summed_to(const Term& x, const Shape& shape) {
  const int rank = x.tensor().ndim();
  ir::VariableSet axes;
  for (int axis = 0; axis < rank; ++axis) {
    const bool lacks = rank - axis > std::ssize(shape) || same(shape.extent(axis - rank), 1);
    if (lacks && !same(x.shape().extent(axis), 1)) axes.insert(axis);
  }
  const Term sum = axes.empty() ? x : widened(x).reduce(ir::Combiner::sum, axes, KeepDims::no);
  return {x.call(), record_reshape(sum.tensor(), shape, x.call().caller)};
}

void primitive_rule(Backward& backward, const Node& node) {
  switch (node.form) {
    case Form::elementwise:
      return elementwise_rule(backward, node);
    case Form::reduce:
      return (backward.input_count() > 1 ? contraction_rule : reduction_rule)(backward, node);
    case Form::scan:
      return scan_rule(backward, node);
    case Form::sort:
      return sort_rule(backward, node);
    case Form::fourier:
      return fourier_rule(backward, node);
    case Form::affine:
      return view_rule(backward, node);
    case Form::reshape:
      return backward.add(0, {backward.call(), record_reshape(backward.cotangent().tensor(),
                                                              backward.input().shape(), node.where)});
    case Form::pad:
      return pad_rule(backward, node);
    case Form::concat:
      return concat_rule(backward, node);
    case Form::update:
      return update_rule(backward, node);
    case Form::indexed:
      return (node.op == ir::Op::gather ? gather_rule : scatter_rule)(backward, node);
    case Form::input:
    case Form::parameter:
    case Form::constant:
    case Form::scalar:
    case Form::iota:
    case Form::control:
    case Form::linalg:
    case Form::result:
      break;
  }
  ir::fail("a node on a tape is a float that has operands");
}

}  // namespace

Backward::Backward(const TapeEntry& entry, Tensors cotangents, Gradients& gradients)
    : call_{"grad", node_of(entry.outputs.front())->where},
      entry_(entry),
      cotangents_(std::move(cotangents)),
      gradients_(gradients) {}

bool Backward::wants(size_t position) const { return gradients_.contains(node_of(entry_.inputs[position])); }

Tensor& Backward::total(size_t position) { return gradients_.at(node_of(entry_.inputs[position])); }

void Backward::add(size_t position, const Term& gradient) {
  if (!wants(position) || same(element_count(gradient.shape()), 0)) return;
  const Tensor& input = entry_.inputs[position];
  accumulate(total(position), in_dtype_of({gradient.call(), input}, summed_to(gradient, input.shape())));
}

Tensors Backward::take_totals() {
  Tensors totals;
  for (size_t k = 0; k < input_count(); ++k) totals.push_back(wants(k) ? take_total(k) : Tensor());
  return totals;
}

Tensors pull_back(std::vector<TapeEntry> entries, const Tensors& at, const Tensors& results,
                  const Tensors& cotangents, Caller where) {
  Gradients gradients;
  for (const Tensor& x : at) gradients.try_emplace(node_of(x));
  const auto depends = [&](const TapeEntry& entry) {
    return std::ranges::any_of(entry.inputs, [&](const Tensor& x) { return gradients.contains(node_of(x)); });
  };
  for (const TapeEntry& entry : entries) {
    if (!depends(entry)) continue;
    for (const Tensor& output : entry.outputs) {
      if (is_inexact(output.dtype())) gradients.try_emplace(node_of(output));
    }
  }
  for (size_t k = 0; k < results.size(); ++k) {
    const auto found = gradients.find(node_of(results[k]));
    if (found != gradients.end() && cotangents[k].defined())
      accumulate(found->second, {{"grad", where}, cotangents[k]});
  }

  // An entry takes its cotangents away. So one with a rule leaves none for the primitive that it stands for.
  for (; !entries.empty(); entries.pop_back()) {
    const TapeEntry& entry = entries.back();
    if (!depends(entry)) continue;
    Tensors taken;
    for (const Tensor& output : entry.outputs) {
      const auto found = gradients.find(node_of(output));
      taken.push_back(found == gradients.end() ? Tensor() : std::move(found->second));
    }
    if (std::ranges::none_of(taken, &Tensor::defined)) continue;
    Backward backward(entry, std::move(taken), gradients);
    if (entry.rule) {
      entry.rule(backward);
    } else {
      primitive_rule(backward, *node_of(entry.outputs.front()));
    }
  }

  Tensors found;
  for (const Tensor& x : at) found.push_back(std::move(gradients.at(node_of(x))));
  return found;
}

Tensors gradients_through(const Backward& backward, const Formula& formula, const Tensors& so_far) {
  const Caller where = backward.call().caller;
  Recording recording;
  Tensors arguments;
  Tensors watched;
  Tensors cotangents;  // first those of the watched arguments themselves
  for (size_t k = 0; k < backward.input_count(); ++k) {
    const Tensor& input = backward.entry().inputs[k];
    arguments.push_back(backward.wants(k) ? watched.emplace_back(recording.watch(input, where)) : input);
    if (backward.wants(k)) cotangents.push_back(so_far[k]);
  }
  Tensors results = formula(arguments);
  results.insert(results.begin(), watched.begin(), watched.end());
  cotangents.insert(cotangents.end(), backward.cotangents().begin(), backward.cotangents().end());
  const Tensors found = pull_back(recording.finish(), watched, results, cotangents, where);
  recording.leave_to_outer_ones();
  Tensors gradients;
  const Tensor* next = found.data();
  for (size_t k = 0; k < backward.input_count(); ++k)
    gradients.push_back(backward.wants(k) ? *next++ : Tensor());
  return gradients;
}

void pull_back_through(Backward& backward, const Formula& formula) {
  const Tensors gradients = gradients_through(backward, formula, backward.take_totals());
  for (size_t k = 0; k < gradients.size(); ++k) {
    if (gradients[k].defined()) backward.add(k, {backward.call(), gradients[k]});
  }
}

Tensors record_formulas(const Call& call, const Formulas& formulas, const Tensors& inputs) {
  Tensors constants;
  for (const Tensor& input : inputs) constants.push_back(unwatched(input, call.caller));
  const auto forward = [call, formula = formulas.for_tangents](const TapeEntry& entry,
                                                               const Tensors& tangents) {
    return push_forward_through(formula, entry.inputs, tangents, call.caller).second;
  };
  return with_rule({.inputs = {inputs.begin(), inputs.end()},
                    .rule = [formula = formulas.for_gradient](
                                Backward& backward) { pull_back_through(backward, formula); },
                    .forward = forward,
                    .mode = formulas.mode,
                    .name = {std::string(formulas.name), {}}},
                   formulas.values(constants), call.caller);
}

Tensor unwatched(const Tensor& x, Caller where) { return is_watched(x) ? record_alias(x, where) : x; }

Term detached(const Term& x) {
  const Term constant(x.call(), unwatched(x.tensor(), x.call().caller));
  return may_need_gradient(constant.tensor()) ? constant.apply(ir::Op::stop_gradient) : constant;
}

Tensor or_zeros(Tensor derivative, const Term& x) {
  return derivative.defined() ? std::move(derivative) : x.constant(0, x.shape()).tensor();
}

void accumulate(Tensor& total, const Term& gradient) {
  total = total.defined() ? (Term(gradient.call(), total) + gradient).tensor() : gradient.tensor();
}

Term in_dtype_of(const Term& x, const Term& derivative) {
  if (is_complex(derivative.dtype()) && !is_complex(x.dtype())) return in_dtype_of(x, real(derivative));
  return part_dtype(derivative.dtype()) == f64 ? x.rounded_alike(derivative) : derivative.cast(x.dtype());
}

Term widened(const Term& x) { return is_float(x.dtype()) ? x.cast(working_dtype(x.dtype())) : x; }

}  // namespace plait::detail
