#include "tests/random/shrinker.h"

#include <algorithm>
#include <set>

#include "tests/random/operation.h"

namespace plait::fuzz {
namespace {

using Candidates = std::vector<Program>;

Program without_dead_steps(const Program& program) {
  std::set<int> live(program.outputs.begin(), program.outputs.end());
  for (int step = static_cast<int>(program.steps.size()) - 1; step >= 0; --step) {
    const Step& current = program.steps[step];
    if (!current.reads.empty() || current.keep != Keep::nothing) live.insert(step);
    if (live.contains(step)) live.insert(current.operands.begin(), current.operands.end());
    for (const Read& read : current.reads) live.insert(read.step);
  }
  Program result = program;
  result.steps.clear();
  std::vector<int> renumbered(program.steps.size());
  for (const int step : live) {
    renumbered[step] = static_cast<int>(result.steps.size());
    Step& copy = result.steps.emplace_back(program.steps[step]);
    for (int& operand : copy.operands) operand = renumbered[operand];
    for (Read& read : copy.reads) read.step = renumbered[read.step];
  }
  for (int& output : result.outputs) output = renumbered[output];
  return result;
}

void add_fewer_runs(const Program& program, Candidates& candidates) {
  if (program.mode != Mode::eager) candidates.emplace_back(program).mode = Mode::eager;
  if (program.mode == Mode::exported) candidates.emplace_back(program).mode = Mode::traced;
  if (program.is_differentiated) candidates.emplace_back(program).is_differentiated = false;
  if (program.other_cores) candidates.emplace_back(program).other_cores.reset();
  if (program.runs.size() < 2) return;
  for (const Variation run : program.runs) std::erase(candidates.emplace_back(program).runs, run);
}

void add_fewer_reads(const Program& program, Candidates& candidates) {
  for (size_t step = 0; step < program.steps.size(); ++step) {
    if (!program.steps[step].reads.empty()) candidates.emplace_back(program).steps[step].reads.pop_back();
    if (program.steps[step].keep != Keep::nothing) candidates.emplace_back(program).steps[step].keep = {};
  }
}

void add_fewer_outputs(const Program& program, Candidates& candidates) {
  if (program.outputs.size() < 2) return;
  for (const int output : program.outputs) candidates.emplace_back(program).outputs = {output};
  for (int position = 0; position < std::ssize(program.outputs); ++position) {
    std::vector<int>& outputs = candidates.emplace_back(program).outputs;
    outputs.erase(outputs.begin() + position);
  }
}

// The readers of a step read one of its operands instead, or a join loses a part.
void add_bypasses(const Program& program, Candidates& candidates) {
  for (int step = static_cast<int>(program.steps.size()) - 1; step >= 0; --step) {
    const std::vector<int>& operands = program.steps[step].operands;
    for (const int operand : std::set(operands.begin(), operands.end())) {
      Program& candidate = candidates.emplace_back(program);
      for (Step& reader : candidate.steps) std::ranges::replace(reader.operands, step, operand);
      std::ranges::replace(candidate.outputs, step, operand);
      candidate.steps[step].reads.clear();
      candidate.steps[step].keep = Keep::nothing;
      for (Step& reader : candidate.steps) {
        for (Read& read : reader.reads) read.step = read.step == step ? operand : read.step;
      }
    }
    if (program.steps[step].operation->arity == Arity::many_alike && operands.size() > 1) {
      candidates.emplace_back(program).steps[step].operands.pop_back();
    }
  }
}

// A step becomes a stored input of its shape and dtype.
void add_cuts(const Program& program, Candidates& candidates) {
  const Operation* input = sources().data();
  std::vector<Value> values;
  for (size_t step = 0; step < program.steps.size(); ++step) {
    try {
      record_next(program, values);
    } catch (const std::exception&) {
      return;  // this is the failure, so there are no later values
    }
    if (program.steps[step].operation == input) continue;
    candidates.emplace_back(program).steps[step] = {
        .operation = input, .shape = values[step].shape(), .dtype = values[step].tensor.dtype()};
  }
}

// An extent changes in every source at once, so that shapes that agreed still do.
void add_smaller_extents(const Program& program, Candidates& candidates) {
  std::set<int64_t, std::greater<>> extents;
  for (const Step& step : program.steps) extents.insert(step.shape.begin(), step.shape.end());
  for (const int64_t extent : extents) {
    for (const int64_t smaller : std::set<int64_t>{1, 2, extent / 2, extent - 1 - extent / 8}) {
      if (smaller < 1 || smaller >= extent) continue;
      for (Step& step : candidates.emplace_back(program).steps)
        std::ranges::replace(step.shape, extent, smaller);
    }
  }
}

}  // namespace

// Every candidate is simpler than the program that it came from, so this ends.
Program shrink(Program program, absl::FunctionRef<bool(const Program&)> fails) {
  const auto adopt_if_failing = [&](const Program& candidate) {
    Program pruned = without_dead_steps(candidate);
    try {
      if (!fails(pruned)) return false;
    } catch (const Inapplicable&) {
      return false;
    }
    program = std::move(pruned);
    return true;
  };
  while (true) {
    Candidates candidates;
    add_fewer_runs(program, candidates);
    add_fewer_reads(program, candidates);
    add_fewer_outputs(program, candidates);
    add_bypasses(program, candidates);
    add_cuts(program, candidates);
    add_smaller_extents(program, candidates);
    if (std::ranges::none_of(candidates, adopt_if_failing)) return program;
  }
}

}  // namespace plait::fuzz
