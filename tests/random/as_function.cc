#include "tests/random/as_function.h"

#include <plait/plait.h>

#include "tests/random/operation.h"

namespace plait::fuzz {
namespace {

// A plain sum gives a cotangent that is broadcast, and a sum of squares one that is computed.
Tensor loss_of(const Program& program, const Tensors& outputs) {
  Tensor loss;
  for (size_t k = 0; k < outputs.size(); ++k) {
    if (!is_float(outputs[k])) continue;
    const bool squares = program.steps[program.outputs[k]].seed % 3 == 0;
    const Tensor term = (squares ? square(outputs[k]) : outputs[k]).sum();
    loss = loss.defined() ? loss + term : term;
  }
  require(loss.defined());
  return loss;
}

}  // namespace

std::vector<int> source_steps(const Program& program) {
  std::vector<int> steps;
  for (int step = 0; step < std::ssize(program.steps); ++step) {
    if (program.steps[step].operands.empty()) steps.push_back(step);
  }
  return steps;
}

Tensors sources_of(const Program& program, Variation variation) {
  const std::vector<Value> values = record(program, variation);
  Tensors sources;
  for (const int step : source_steps(program)) sources.push_back(values[step].tensor);
  return sources;
}

Tensors outputs_of(const Program& program, const Tensors& sources, Variation variation,
                   const std::function<void(const Tensor&)>& observe) {
  std::vector<Value> values;
  auto next_source = sources.begin();
  for (int step = 0; step < std::ssize(program.steps); ++step) {
    if (program.steps[step].operands.empty()) {
      values.push_back({*next_source++});
    } else {
      record_next(program, values, variation);
      if (observe) observe(values.back().tensor);
    }
    for (const Event& event : events_after(program, step)) {
      Tensor& x = values[event.step].tensor;
      if (!event.way) {
        x = {};
      } else if (event.way == Read::Way::eval) {
        x.eval();
      } else {
        x.to_bytes();
      }
    }
  }
  Tensors outputs;
  for (const int output : program.outputs) outputs.push_back(values[output].tensor);
  return outputs;
}

Tensors results_of(const Program& program, const Tensors& sources, Variation variation) {
  if (!program.is_differentiated) return outputs_of(program, sources, variation);
  Tensors floats;
  for (const Tensor& source : sources) {
    if (is_float(source)) floats.push_back(source);
  }
  require(!floats.empty());
  const Loss loss = [&](const Tensors& watched) {
    Tensors arguments = sources;
    auto next = watched.begin();
    for (Tensor& argument : arguments) {
      if (is_float(argument)) argument = *next++;
    }
    return loss_of(program, outputs_of(program, arguments, variation));
  };
  return grad(loss, floats);
}

}  // namespace plait::fuzz
