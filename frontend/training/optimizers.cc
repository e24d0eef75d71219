// SGD and AdamW. A step records every new value, lets go of the old ones and the gradients, and only then
// evaluates: so each result can take over the memory of the value that it replaces.
#include <cmath>
#include <limits>
#include <utility>

#include <plait/binding.h>
#include <plait/training.h>

#include "frontend/engine/laziness/policy.h"
#include "frontend/engine/update_guard.h"
#include "frontend/ops/promotion.h"
#include "frontend/ops/term.h"
#include "frontend/record.h"
#include "ir/float_environment.h"

namespace plait {
namespace {

using detail::Call, detail::describe, detail::Term, detail::working_dtype;
using ir::Op;

void check_parameters(const Call& call, const Tensors& parameters) {
  if (parameters.empty()) call.fail<Error>("there are no parameters");
  for (size_t i = 0; i < parameters.size(); ++i) {
    call.check_same_device(parameters.front(), call.defined(parameters[i]));
    if (!detail::is_float(parameters[i].dtype()))
      call.fail<DTypeError>("parameter ", i, " is ", describe(parameters[i]), ", which is no float");
  }
}

void check_gradients(const Call& call, const Tensors& parameters, const Tensors& gradients,
                     const std::vector<bool>& decays) {
  check_parameters(call, parameters);
  if (gradients.size() != parameters.size())
    call.fail<Error>("there are ", gradients.size(), " gradients for ", parameters.size(), " parameters");
  if (!decays.empty() && decays.size() != parameters.size())
    call.fail<Error>("decays has ", decays.size(), " entries for ", parameters.size(), " parameters");
  for (size_t i = 0; i < parameters.size(); ++i) {
    call.check_same_device(parameters[i], call.defined(gradients[i]));
    if (!detail::is_float(gradients[i].dtype()))
      call.fail<DTypeError>("gradient ", i, " is ", describe(gradients[i]), ", which is no float");
    check_assignment(call, parameters[i], gradients[i].dtype());
    if (!detail::same(gradients[i].shape(), parameters[i].shape())) {
      call.fail<ShapeError>("gradient ", i, " is ", describe(gradients[i]), ", but its parameter is ",
                            describe(parameters[i]));
    }
  }
}

void check_option(const Call& call, const char* name, double value,
                  double limit = std::numeric_limits<double>::infinity()) {
  if (value >= 0 && value < limit) return;
  call.fail<Error>(name, " must be 0 or more, and ",
                   std::isinf(limit) ? "finite" : absl::StrCat("below ", limit), ", not ", value);
}

// What an optimizer's state holds.
struct StateLayout {
  const char* maker;
  size_t per_parameter;
  bool counts_steps;

  // Materialized zeros, so that the first step has the plan of all the others.
  Tensors initial(const Call& call, const Tensors& parameters) const {
    Tensors state;
    for (size_t i = 0; i < size(parameters); ++i) {
      const auto [dtype, shape] = entry(parameters, i);
      state.push_back(Term(call, parameters.front()).constant({detail::to_ir(dtype), 0}, shape).tensor());
    }
    eval(state, call.caller);
    return state;
  }

  void check(const Call& call, const Tensors& parameters, const Tensors& state) const {
    if (state.size() != size(parameters)) {
      call.fail<Error>("the state has ", state.size(), " tensors, not the ", size(parameters), " that ",
                       maker, " gives for these parameters");
    }
    for (size_t i = 0; i < state.size(); ++i) {
      call.check_same_device(parameters.front(), call.defined(state[i]));
      const auto [dtype, shape] = entry(parameters, i);
      if (state[i].dtype() == dtype && detail::same(state[i].shape(), shape)) continue;
      const std::string problem = absl::StrCat("tensor ", i, " of the state is ", describe(state[i]),
                                               ", not ", describe(dtype), describe(shape));
      if (state[i].dtype() != dtype) call.fail<DTypeError>(problem);
      call.fail<ShapeError>(problem);
    }
  }

  size_t size(const Tensors& parameters) const { return per_parameter * parameters.size() + counts_steps; }

  std::pair<DType, Shape> entry(const Tensors& parameters, size_t position) const {
    if (position == per_parameter * parameters.size()) return {i64, {}};
    const Tensor& parameter = parameters[position % parameters.size()];
    return {working_dtype(parameter.dtype()), parameter.shape()};
  }
};

constexpr StateLayout kSgdLayout{.maker = "sgd_state", .per_parameter = 1, .counts_steps = false};
constexpr StateLayout kAdamWLayout{.maker = "adamw_state", .per_parameter = 2, .counts_steps = true};

// f64[]. Factors are worked out at that precision, and rounded once to each parameter's working dtype.
Term rate_of(const Call& call, const Operand& rate, const Tensor& parameter) {
  const Tensor* given = rate.tensor();
  if (given == nullptr) {
    const ir::Literal number = convert_number(call, detail::OperandAccess::number(rate), f64);
    check_option(call, "the rate", number.to_double());
    return Term(call, parameter).scalar(number);
  }
  call.check_same_device(parameter, call.defined(*given));
  if (given->ndim() != 0) call.fail<ShapeError>("the rate must have rank 0, but is ", describe(*given));
  verify_indices(call, {given, 1});
  return {call, parameter.dtype() == f64 ? promoted(call, *given, f64) : cast(call, *given, f64)};
}

template <class Options>
bool decays(const Options& options, size_t parameter) {
  return options.weight_decay != 0 && (options.decays.empty() || options.decays[parameter]);
}

struct Update {
  Tensors parameters;
  Tensors state;
};

Update record_sgd(const Tensors& parameters, const Tensors& state, const Tensors& gradients, const Term& rate,
                  const SgdOptions& options) {
  const detail::laziness::WholeExpression whole;
  const Call& call = rate.call();
  Update next{.state = options.momentum == 0 ? state : Tensors()};
  for (size_t i = 0; i < parameters.size(); ++i) {
    const DType dtype = working_dtype(parameters[i].dtype());
    const Term x = Term(call, parameters[i]).cast(dtype);
    Term direction(call, promoted(call, gradients[i], dtype));
    if (decays(options, i)) direction = direction + x * x.scalar(options.weight_decay);
    if (options.momentum != 0) {
      const Term momentum = x.scalar(options.momentum);
      const Term velocity = Term(call, state[i]) * momentum + direction;
      direction = options.nesterov ? direction + velocity * momentum : velocity;
      next.state.push_back(velocity.tensor());
    }
    next.parameters.push_back((x - x.rounded_alike(rate) * direction).cast(parameters[i].dtype()).tensor());
  }
  return next;
}

Update record_adamw(const Tensors& parameters, const Tensors& state, const Tensors& gradients,
                    const Term& rate, const AdamWOptions& options) {
  const detail::laziness::WholeExpression whole;
  const Call& call = rate.call();
  const Term steps = Term(call, state.back()) + 1;
  const Term one = rate.constant(1);
  const auto correction = [&](double beta) {
    return one - rate.scalar(beta).apply(Op::pow, steps.cast(f64));
  };
  const Term step_size = rate / correction(options.beta1);
  const Term root_correction = correction(options.beta2).apply(Op::sqrt);
  const Term retained = one - rate * rate.scalar(options.weight_decay);

  Update next;
  Tensors second_moments;
  for (size_t i = 0; i < parameters.size(); ++i) {
    const DType dtype = working_dtype(parameters[i].dtype());
    const Term gradient(call, promoted(call, gradients[i], dtype));
    const Term old_first(call, state[i]);
    const Term old_second(call, state[parameters.size() + i]);
    Term x = Term(call, parameters[i]).cast(dtype);
    if (decays(options, i)) x = x * x.rounded_alike(retained);
    const Term first = old_first + (gradient - old_first) * x.scalar(1 - options.beta1);
    const Term second =
        old_second * x.scalar(options.beta2) + gradient * x.scalar(1 - options.beta2) * gradient;
    const Term divisor = second.apply(Op::sqrt) / x.rounded_alike(root_correction) + x.scalar(options.eps);
    next.parameters.push_back(
        (x - x.rounded_alike(step_size) * first / divisor).cast(parameters[i].dtype()).tensor());
    next.state.push_back(first.tensor());
    second_moments.push_back(second.tensor());
  }
  next.state.insert(next.state.end(), second_moments.begin(), second_moments.end());
  next.state.push_back(steps.tensor());
  return next;
}

// One bad label would otherwise make every parameter unreadable.
void verify_inputs(const Call& call, const Tensors& parameters, const Tensors& state,
                   const Tensors& gradients) {
  for (const Tensors* group : {&gradients, &parameters, &state}) verify_indices(call, *group);
}

void commit(Update next, Tensors& parameters, Tensors& state, Tensors& gradients) {
  gradients.clear();
  parameters = std::move(next.parameters);
  state = std::move(next.state);
}

void evaluate(const Tensors& parameters, const Tensors& state, Caller caller) {
  Tensors results = parameters;
  results.insert(results.end(), state.begin(), state.end());
  eval(results, caller);
}

}  // namespace

Tensors sgd_state(const Tensors& parameters, Caller caller) {
  const Call call{"sgd_state", caller};
  check_parameters(call, parameters);
  return kSgdLayout.initial(call, parameters);
}

void detail::record_sgd_step(Tensors& parameters, Tensors& state, Tensors gradients, Operand rate,
                             const SgdOptions& options) {
  const ir::DefaultFloatEnvironment environment;
  const Call call{"sgd_step", rate.caller()};
  check_gradients(call, parameters, gradients, options.decays);
  check_option(call, "momentum", options.momentum);
  check_option(call, "weight_decay", options.weight_decay);
  if (options.nesterov && options.momentum == 0) call.fail<Error>("nesterov needs a momentum above 0");
  if (options.momentum != 0 || !state.empty()) kSgdLayout.check(call, parameters, state);
  verify_inputs(call, parameters, state, gradients);
  Update next = record_sgd(parameters, state, gradients, rate_of(call, rate, parameters.front()), options);
  commit(std::move(next), parameters, state, gradients);
}

void sgd_step(Tensors& parameters, Tensors& state, Tensors gradients, Operand rate,
              const SgdOptions& options) {
  detail::record_sgd_step(parameters, state, std::move(gradients), rate.lend(), options);
  evaluate(parameters, state, rate.caller());
}

Tensors adamw_state(const Tensors& parameters, Caller caller) {
  const Call call{"adamw_state", caller};
  check_parameters(call, parameters);
  return kAdamWLayout.initial(call, parameters);
}

void detail::record_adamw_step(Tensors& parameters, Tensors& state, Tensors gradients, Operand rate,
                               const AdamWOptions& options) {
  const ir::DefaultFloatEnvironment environment;
  const Call call{"adamw_step", rate.caller()};
  check_gradients(call, parameters, gradients, options.decays);
  check_option(call, "beta1", options.beta1, 1);
  check_option(call, "beta2", options.beta2, 1);
  check_option(call, "eps", options.eps);
  check_option(call, "weight_decay", options.weight_decay);
  kAdamWLayout.check(call, parameters, state);
  verify_inputs(call, parameters, state, gradients);
  Update next = record_adamw(parameters, state, gradients, rate_of(call, rate, parameters.front()), options);
  commit(std::move(next), parameters, state, gradients);
}

void adamw_step(Tensors& parameters, Tensors& state, Tensors gradients, Operand rate,
                const AdamWOptions& options) {
  detail::record_adamw_step(parameters, state, std::move(gradients), rate.lend(), options);
  evaluate(parameters, state, rate.caller());
}

}  // namespace plait
